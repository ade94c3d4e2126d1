"""Condition a periodic GP on its readings, by solving for the missing cells only.

With Q the precision, the missing cells solve Q_mm x = -Q_mo y. `Posterior` does so by conjugate
gradients, and `Preconditioner` and the helpers after it keep the iterations few. "Copies" are
right-hand sides that are solved together.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.gp.device import accelerator
from fieldcast.gp.grid.spectrum import Spectrum, mix
from fieldcast.kernels.bands import Bands

MOST_LEADING_MODES = 8


@dataclass(frozen=True)
class Effort:
    """The limits at which conjugate gradients stop."""

    tolerance: float
    """The remaining error of a cell, in posterior standard deviations."""
    most_iterations: int


class Posterior:
    """The distribution of a record's missing cells, in row order, given the others."""

    def __init__(self, spectrum: Spectrum, missing: Mask) -> None:
        self.spectrum = spectrum
        self.missing = missing
        self._cells = np.flatnonzero(self.missing)
        self._dtype = np.float64 if spectrum.needs_double() else np.float32
        self._precondition = Preconditioner(spectrum, self.missing, self._dtype)
        self._on_device = None
        if device := accelerator():
            from fieldcast.gp.accelerated import DeviceSolver

            self._on_device = DeviceSolver(
                spectrum, missing, self._precondition, self._dtype, device
            )
        bands = spectrum.bands
        self.own_variance = bands.counts.sum() / (spectrum.station_precision() @ bands.counts)
        """For each station, the variance of a cell given all the others."""

    def mean(self, start: Array, effort: Effort) -> Array:
        """Return the completed record `start`, with its missing cells refined to their mean."""
        field = start.copy()
        pull = -self._gather(self.spectrum.precision_times(field[:, :, None]))
        field[self.missing] += self._solve(pull.astype(self._dtype), effort)[:, 0]
        return field

    def errors(self, copies: int, rng: np.random.Generator, effort: Effort) -> Array:
        """Return joint draws of the missing cells around their mean, as cells by copies."""
        return self._solve(self._noise(copies, rng), effort)

    def variance(self, copies: int, rng: np.random.Generator, effort: Effort) -> Array:
        """Return an unbiased estimate of each missing cell's variance, from draws.

        A cell's variance given all the others is known, so only the rest is sampled.
        """
        noise = self._noise(copies, rng)
        own = np.repeat(self.own_variance, self.missing.sum(axis=1))
        rest = self._solve(noise, effort) - noise * own[:, None].astype(noise.dtype)
        return own + np.einsum("ij,ij->i", rest, rest) / copies

    def leave_one_out(self, field: Array) -> Array:
        """Return each cell of a completed record as all the other cells predict it."""
        pull = self.spectrum.precision_times(field[:, :, None])[:, :, 0]
        return field - pull * self.own_variance[:, None]

    def _noise(self, copies: int, rng: np.random.Generator) -> Array:
        """Return draws whose covariance is Q_mm, as missing cells by copies."""
        return self._gather(self.spectrum.precision_noise(copies, rng, self._dtype))

    def _gather(self, fields: Array) -> Array:
        """Pick the missing cells out of whole fields, as cells by copies."""
        return fields.reshape(-1, fields.shape[2]).take(self._cells, axis=0)

    def _solve(self, pull: Array, effort: Effort) -> Array:
        """Solve Q_mm x = pull by preconditioned conjugate gradients, for all columns at once."""
        if self._on_device:
            return self._on_device.solve(pull, effort.tolerance, effort.most_iterations)
        fields = np.zeros((*self.missing.shape, pull.shape[1]), pull.dtype)
        solution = np.zeros_like(pull)
        residual = pull.copy()
        direction = self._precondition(residual)
        energy = _dot(residual, direction)
        for _ in range(effort.most_iterations):
            if np.all(energy <= effort.tolerance**2 * len(pull)):
                break
            fields.reshape(-1, pull.shape[1])[self._cells] = direction
            image = self._gather(self.spectrum.precision_times(fields))
            step = energy / _dot(direction, image)
            solution += step * direction
            residual -= step * image
            smoothed = self._precondition(residual)
            previous, energy = energy, _dot(residual, smoothed)
            direction *= energy / previous
            direction += smoothed
        return solution


def _dot(left: Array, right: Array) -> Array:
    """Return the dot product of each pair of matching columns, kept away from zero."""
    # BLAS sums in blocks, which keeps single precision accurate over millions of cells.
    return np.diagonal(left.T @ right) + np.finfo(left.dtype).tiny


class Preconditioner:
    """A cheap approximation to the posterior covariance of the missing cells.

    It is a sum of three terms: each station's gaps given all the other stations; the leading modes,
    as far as the stations that are running leave them open; and the other modes in outages of the
    whole network. Each series is a first-order autoregression, whose precision is tridiagonal.
    Higher orders save iterations, but LAPACK's banded solver is too slow for that to pay.
    """

    def __init__(self, spectrum: Spectrum, missing: Mask, dtype: type) -> None:
        bands = spectrum.bands
        precision = spectrum.station_precision()
        modes = _autoregressions(bands, spectrum.mode_precision())
        leading = min(MOST_LEADING_MODES, (len(missing) + 3) // 4)
        rows, steps = np.nonzero(missing)

        self._stations = _among_cells(_autoregressions(bands, precision), rows, steps, dtype)

        patterns = spectrum.basis[:, :leading]
        typical = _autoregressions(bands, np.exp(np.log(precision).mean(axis=0))[None])[0]
        self._leading = _given_readings(modes[:leading], typical, patterns, missing, dtype)
        self._to_cells = sparse.csr_array(
            (
                patterns.astype(dtype)[rows].ravel(),
                (steps[:, None] + bands.length * np.arange(leading)).ravel(),
                leading * np.arange(len(rows) + 1),
            ),
            shape=(len(rows), leading * bands.length),
        )

        outage = np.broadcast_to(missing.all(axis=0), missing.shape)
        self._other_patterns: Array = spectrum.basis[:, leading:].astype(dtype)
        self._outage_cells = np.flatnonzero(outage[missing])
        other_modes, outage_steps = np.nonzero(outage[leading:])
        self._others = _among_cells(modes[leading:], other_modes, outage_steps, dtype)

    def __call__(self, residuals: Array) -> Array:
        """Multiply `residuals` (missing cells by copies) by the approximate covariance."""
        result = self._stations.solve(residuals)
        result += self._to_cells @ self._leading.solve(self._to_cells.T @ residuals)
        patterns, copies = self._other_patterns, residuals.shape[1]
        in_outage = residuals.take(self._outage_cells, axis=0)
        modes = mix(patterns.T, in_outage.reshape(len(patterns), -1))
        modes = self._others.solve(modes.reshape(-1, copies)).reshape(modes.shape)
        result[self._outage_cells] += (patterns @ modes).reshape(-1, copies)
        return result

    def factors(self, missing: Mask) -> tuple[Array, Array]:
        """Return the L D L' factors of the stations' term, and those of all the modes'.

        Each result holds 1 / D and the off-diagonal of L, laid out as two whole records.
        """
        modes = np.tile(missing.all(axis=0), (len(missing), 1))
        leading = len(missing) - self._other_patterns.shape[1]
        modes[:leading] = True
        by_modes = np.hstack([self._leading.factors(), self._others.factors()])
        return _laid_out(self._stations.factors(), missing), _laid_out(by_modes, modes)


def _laid_out(entries: Array, cells: Mask) -> Array:
    """Spread each row of `entries` over the chosen cells of a record of zeros."""
    whole = np.zeros((len(entries), *cells.shape), entries.dtype)
    whole[:, cells] = entries
    return whole


class _Tridiagonal:
    """A positive definite tridiagonal matrix, factored in double precision."""

    def __init__(self, diagonal: Array, off_diagonal: Array, dtype: type) -> None:
        if len(diagonal) > 1:
            diagonal, off_diagonal, _ = linalg.lapack.dpttrf(diagonal, off_diagonal)
        self._factor: tuple[Array, Array] = diagonal.astype(dtype), off_diagonal.astype(dtype)
        self._pttrs = linalg.get_lapack_funcs("pttrs", dtype=dtype)

    def factors(self) -> Array:
        """Return two rows: 1 / D, and the off-diagonal of L padded with a zero."""
        diagonal, off_diagonal = self._factor
        return np.array(
            [1 / diagonal, np.pad(off_diagonal, (0, len(diagonal) - len(off_diagonal)))]
        )

    def solve(self, residuals: Array) -> Array:
        if len(residuals) <= 1:
            return residuals / self._factor[0][:, None]
        return np.ascontiguousarray(self._pttrs(*self._factor, residuals)[0])


def _autoregressions(bands: Bands, precision: Array) -> Array:
    """Return, for each row, the diagonal and off-diagonal of a like autoregression's precision.

    `precision` is an inverse spectrum, as rows by knots. The match is in logarithms, with every
    octave counted, because slow errors are few but large.
    """
    roughness = 4 * np.sin(np.pi * bands.knots / bands.length) ** 2
    weights = bands.counts / (bands.knots + 8)
    weights /= weights.sum()
    corners = np.geomspace(1e-8, 1e2, 60)
    shapes = np.log(corners[:, None] + roughness)
    shapes_mean, logs = shapes @ weights, np.log(precision)
    centred = shapes - shapes_mean[:, None]
    best = np.argmin(centred**2 @ weights - 2 * (logs * weights) @ centred.T, axis=1)
    scale = np.exp(logs @ weights - shapes_mean[best])
    return np.column_stack([scale * (corners[best] + 2), -scale])


def _among_cells(
    autoregressions: Array, rows: Indices, steps: Indices, dtype: type
) -> _Tridiagonal:
    """Return the autoregressions' precision among some cells, given all the other cells."""
    adjacent = (np.diff(rows) == 0) & (np.diff(steps) == 1)
    return _Tridiagonal(autoregressions[rows, 0], autoregressions[rows[1:], 1] * adjacent, dtype)


def _given_readings(
    modes: Array, station: Array, patterns: Array, missing: Mask, dtype: type
) -> _Tridiagonal:
    """Return each mode's prior precision, plus what the running stations tell of it."""
    seen = (patterns**2).T @ ~missing
    information = seen / (1.001 - seen)
    off_diagonal = modes[:, 1:] + station[1] * np.sqrt(
        information * np.roll(information, -1, axis=1)
    )
    off_diagonal[:, -1] = 0
    diagonal = modes[:, :1] + station[0] * information
    return _Tridiagonal(diagonal.ravel(), off_diagonal.ravel()[:-1], dtype)
