"""What the solver needs of a cross-spectrum."""

from typing import Protocol

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.kernels.bands import Bands

SINGLE_PRECISION_RANGE = 1e10
"""The widest range of a spectrum that filters in single precision can serve."""


class Spectrum(Protocol):
    """A stationary periodic covariance, known through its inverse, the precision Q.

    Fields are stations by steps by copies, and results keep their floating-point type.
    """

    @property
    def bands(self) -> Bands: ...

    @property
    def basis(self) -> Array:
        """Patterns over the stations, as orthonormal columns, with nearly independent series."""

    def precision_times(self, fields: Array) -> Array:
        """Return Q times each field."""

    def precision_noise(self, copies: int, rng: np.random.Generator, dtype: type) -> Array:
        """Return random fields whose covariance is Q."""

    def station_precision(self) -> Array:
        """Return the diagonal of the inverse spectrum, as stations by knots."""

    def mode_precision(self) -> Array:
        """Return the diagonal of the inverse spectrum in `basis`, as modes by knots."""

    def needs_double(self) -> bool:
        """Tell whether single precision would lose the weakest directions of Q."""


def mix(matrix: Array, fields: Array) -> Array:
    """Apply a matrix across the stations, as one BLAS product in the fields' precision."""
    flat = fields.reshape(len(fields), -1)
    mixed: Array = matrix.astype(fields.dtype, copy=False) @ flat
    return mixed.reshape(len(matrix), *fields.shape[1:])
