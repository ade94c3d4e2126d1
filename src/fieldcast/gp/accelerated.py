"""The solvers' heavy steps in JAX. Importing this module imports JAX."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy import linalg

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.gp.grid.coupled import CoupledSpectrum
from fieldcast.gp.grid.posterior import Preconditioner
from fieldcast.gp.grid.shared import SharedSpectrum
from fieldcast.gp.grid.spectrum import Spectrum


@contextmanager
def precisely_on(device: Any) -> Iterator[None]:
    """Run JAX on `device` at full precision.

    By default it drops to single precision, and multiplies on a GPU with even fewer digits.
    """
    with jax.default_device(device), jax.enable_x64(True), jax.default_matmul_precision("highest"):
        yield


def cholesky(matrix: Array, device: Any) -> tuple[Array, bool]:
    """Return the lower Cholesky factor, and whether it failed, which JAX shows by NaN."""
    with precisely_on(device):
        factor = np.array(jnp.linalg.cholesky(matrix.T, symmetrize_input=False), order="F")
    return factor, not np.isfinite(np.diag(factor)).all()


def lower_inverse(factor: Array, device: Any) -> Array:
    """Return the lower triangle of the factored matrix's inverse."""
    with precisely_on(device):
        return np.array(_lower_inverse(factor), order="F")


def whitened(factor: Array, columns: Array, device: Any) -> Array:
    """Return the inverse of the lower triangular `factor` times `columns`."""
    with precisely_on(device):
        return np.asarray(linalg.solve_triangular(factor, columns, lower=True))


@jax.jit
def _lower_inverse(factor: Any) -> Any:
    return jnp.tril(linalg.cho_solve((factor, True), jnp.eye(len(factor))))


# The grid solver's conjugate gradients, with the whole loop on the device.
#
# Fields are whole records that are zero at the readings, so one compilation serves any gaps.
#


RUN = 32
"""This many frequencies share one product with their knots' matrices."""


class Knots(NamedTuple):
    """A coupled spectrum's inverse, with the frequencies in padded runs between two knots."""

    matrices: Any
    below: Any
    """Each run's lower knot."""
    frequencies: Any
    """The frequencies' numbers, as runs by `RUN`."""
    rises: Any
    """How far each of those lies from its lower knot to the next, from 0 to 1."""
    places: Any
    """Each frequency's place among all the runs' entries."""


class System(NamedTuple):
    """The arrays that a solve needs on the device."""

    missing: Any
    basis: Any
    spectrum: Any
    """The inverse spectrum: either `Knots`, or each mode's gain at each frequency."""
    stations: Any
    """This and `modes` are the two results of `Preconditioner.factors`."""
    modes: Any


class DeviceSolver:
    """Solves for the missing cells of one record, keeping its system on the device."""

    def __init__(
        self,
        spectrum: Spectrum,
        missing: Mask,
        preconditioner: Preconditioner,
        dtype: type,
        device: Any,
    ) -> None:
        self._missing, self._device = missing, device
        inverse: Array | Knots
        if isinstance(spectrum, CoupledSpectrum):
            inverse = _in_runs(spectrum.knot_precision, spectrum.bands.knots, dtype)
        else:
            assert isinstance(spectrum, SharedSpectrum)
            inverse = spectrum.bands.to_frequencies(spectrum.mode_precision()).astype(dtype)
        system = System(
            missing, spectrum.basis.astype(dtype), inverse, *preconditioner.factors(missing)
        )
        with precisely_on(device):
            self._system = jax.device_put(system, device)

    def solve(self, pull: Array, tolerance: float, most_iterations: int) -> Array:
        """Solve Q_mm x = pull. Both `pull` and the result are missing cells by copies."""
        fields = np.zeros((*self._missing.shape, pull.shape[1]), pull.dtype)
        fields[self._missing] = pull
        with precisely_on(self._device):
            solution = _solve(self._system, fields, tolerance**2 * len(pull), most_iterations)
        return np.asarray(solution)[self._missing]


def _in_runs(matrices: Array, knots: Indices, dtype: type) -> Knots:
    """Lay the frequencies between each two knots out in runs of equal length."""
    ends = np.r_[knots[1:-1], knots[-1] + 1]
    counts = -(-(ends - knots[:-1]) // RUN)
    below = np.repeat(np.arange(len(ends)), counts)
    within = np.arange(len(below)) - np.repeat(np.cumsum(counts) - counts, counts)
    frequencies = (knots[below] + RUN * within)[:, None] + np.arange(RUN)
    rises = (frequencies - knots[below, None]) / np.diff(knots)[below, None]
    places = np.flatnonzero(frequencies < ends[below, None])
    matrices = matrices.astype(np.result_type(dtype, np.complex64))
    return Knots(matrices, below, np.minimum(frequencies, knots[-1]), rises.astype(dtype), places)


@jax.jit
def _solve(system: System, pull: Any, enough: Any, most_iterations: Any) -> Any:
    """Run preconditioned conjugate gradients until no copy's energy is over `enough`."""

    def dot(left: Any, right: Any) -> Any:
        return jnp.sum(jnp.sum(left * right, axis=1), axis=0) + jnp.finfo(left.dtype).tiny

    def goes_on(state: Any) -> Any:
        *_, energy, iterations = state
        return jnp.any(energy > enough) & (iterations < most_iterations)

    def iterate(state: Any) -> Any:
        solution, residual, direction, energy, iterations = state
        image = _precision_times(system, direction) * system.missing[..., None]
        step = energy / dot(direction, image)
        residual = residual - step * image
        smoothed = _precondition(system, residual)
        later = dot(residual, smoothed)
        return (
            solution + step * direction,
            residual,
            smoothed + later / energy * direction,
            later,
            iterations + 1,
        )

    direction = _precondition(system, pull)
    start = jnp.zeros_like(pull), pull, direction, dot(pull, direction), 0
    return jax.lax.while_loop(goes_on, iterate, start)[0]


def _precision_times(system: System, fields: Any) -> Any:
    """Multiply fields (stations by steps by copies) by the precision Q."""
    length = fields.shape[1]
    if not isinstance(knots := system.spectrum, Knots):
        coefficients = jnp.fft.rfft(_mix(system.basis.T, fields), axis=1)
        return _mix(system.basis, jnp.fft.irfft(coefficients * knots[..., None], length, axis=1))
    runs = jnp.fft.rfft(fields, axis=1)[:, knots.frequencies]
    low, high = (
        jnp.einsum("rmn,nrfc->mrfc", knots.matrices[knots.below + side], runs) for side in (0, 1)
    )
    mixed = (low + (high - low) * knots.rises[..., None]).reshape(len(fields), -1, fields.shape[2])
    return jnp.fft.irfft(mixed[:, knots.places], length, axis=1)


def _precondition(system: System, residuals: Any) -> Any:
    """Apply the preconditioner to residuals that are laid out as whole records."""
    modes = _tridiagonal_solve(system.modes, _mix(system.basis.T, residuals))
    result = _tridiagonal_solve(system.stations, residuals) + _mix(system.basis, modes)
    return result * system.missing[..., None]


def _tridiagonal_solve(factors: Any, fields: Any) -> Any:
    """Solve with L D L', whose two substitutions are recurrences that are scanned in parallel."""

    def chained(first: Any, second: Any) -> Any:
        return first[0] * second[0], second[0] * first[1] + second[1]

    inverse_diagonal, to_next = factors[0][..., None], -factors[1][..., None]
    forward = jax.lax.associative_scan(chained, (jnp.roll(to_next, 1, axis=1), fields), axis=1)[1]
    return jax.lax.associative_scan(
        chained, (to_next, forward * inverse_diagonal), reverse=True, axis=1
    )[1]


def _mix(matrix: Any, fields: Any) -> Any:
    return jnp.tensordot(matrix, fields, 1)
