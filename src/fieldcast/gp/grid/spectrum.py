"""What the solver needs of a cross-spectrum."""

from functools import cache
from typing import Protocol

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array
from fieldcast.gp.backend import Backend, Tensor
from fieldcast.kernels.bands import Bands

SINGLE_PRECISION_RANGE = 1e10
"""The widest range of a spectrum that filters in single precision can serve."""


class Precision(Protocol):
    """The inverse Q of a covariance, on a device. Fields are copies by stations by steps."""

    def times(self, fields: Tensor) -> Tensor:
        """Return Q times each field."""

    def noise(self, copies: int, rng: np.random.Generator) -> Tensor:
        """Return random fields whose covariance is Q."""


class Spectrum(Protocol):
    """A stationary periodic covariance, known through its inverse. It is small, and on the host."""

    @property
    def bands(self) -> Bands: ...

    @property
    def basis(self) -> Array:
        """Patterns over the stations, as orthonormal columns, with nearly independent series."""

    def precision(self, backend: Backend, dtype: type) -> Precision:
        """Return the inverse, for fields of this floating-point type."""

    def station_precision(self) -> Array:
        """Return the diagonal of the inverse spectrum, as stations by knots."""

    def mode_precision(self) -> Array:
        """Return the diagonal of the inverse spectrum in `basis`, as modes by knots."""

    def instant_precision(self) -> Array:
        """Return the block of Q among the stations at one step."""

    def needs_double(self) -> bool:
        """Tell whether single precision would lose the weakest directions of Q."""


def white_noise(
    backend: Backend, shape: tuple[int, ...], rng: np.random.Generator, dtype: type
) -> Tensor:
    """Return standard normal numbers, which are the same on any device.

    Each is the quantile that 16 random bits pick. That is three times as fast as NumPy's own
    normals, and only the bits travel to the device.
    """
    xp, count = backend.xp, int(np.prod(shape))
    bits = rng.bit_generator.random_raw(-(-count // 4)).view(np.int16)[:count]
    places = backend.cast(backend.put(bits), np.int64)
    places += 2**15
    return xp.reshape(xp.take(backend.put(_normal_quantiles(dtype)), places), shape)


@cache
def _normal_quantiles(dtype: type) -> Array:
    return special.ndtri((np.arange(2**16) + 0.5) / 2**16).astype(dtype)
