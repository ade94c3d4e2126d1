"""A cheap approximation to the posterior covariance, which keeps conjugate gradients short."""

from collections.abc import Iterable, Iterator

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import steps_to_reading
from fieldcast.gp.backend import Backend, Linear, Tensor
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.spectrum import Spectrum
from fieldcast.kernels.bands import Bands

MOST_LEADING_MODES = 8
SMOOTHING = 0.1
"""The leading modes are smoother than any autoregression, so each step takes this of the next."""
FADING_STEPS, LEAST_SHARE = 2, 0.02
"""The stations' term is halved so many steps into an outage, and fades to this share."""


class Preconditioner:
    """An approximate covariance of the missing cells.

    It is a sum of three terms: each station's gaps given all the other stations; the leading modes,
    as far as the stations that are running leave them open; and the other modes in outages of the
    whole network. Each mode is a first-order autoregression, whose precision is tridiagonal, and
    each station is a sum of two. Higher orders save iterations, but banded solvers are too slow.
    """

    def __init__(self, spectrum: Spectrum, gaps: Gaps, dtype: type) -> None:
        self._gaps, backend, bands = gaps, gaps.backend, spectrum.bands
        precision = spectrum.station_precision()
        leading = min(MOST_LEADING_MODES, (len(precision) + 3) // 4)
        unsmoothed = spectrum.mode_precision().copy()
        unsmoothed[:leading] *= (1 - SMOOTHING * _roughness(bands)) ** 2
        # The fast changes count for more than their octaves, as too much of them slows a solve.
        modes = _autoregressions(bands, unsmoothed, bands.counts / (bands.knots + 8) ** 0.7)
        self._fast, self._slow = _among_cells(_fast_and_slow(bands, precision), gaps, dtype)

        self._patterns = backend.put(spectrum.basis[:, :leading], dtype)
        typical = _autoregressions(bands, np.exp(np.log(precision).mean(axis=0))[None])[0]
        seen = (self._patterns**2).T @ backend.cast(~gaps.mask, dtype)
        self._leading = _given_readings(backend, modes[:leading], typical, seen, dtype)

        self._other_patterns = backend.put(spectrum.basis[:, leading:], dtype)
        follows = backend.put(np.diff(gaps.outages, append=-1) == 1, float)
        others = backend.put(modes[leading:])
        self._others = _of_rows(
            backend, others[:, :1] + 0 * follows, others[:, 1:] * follows, dtype
        )

    def __call__(self, residuals: Tensor, fields: Tensor) -> Tensor:
        """Multiply `residuals` (copies by missing cells) by the approximate covariance.

        `fields` is room to work in: whole records that are zero at the readings.
        """
        gaps, xp, patterns = self._gaps, self._gaps.backend.xp, self._patterns
        result = self._fast(residuals)
        result += self._slow(residuals)
        leading = _smoothed(patterns.T @ gaps.scatter(residuals, fields))
        result += gaps.gather(patterns @ _smoothed(self._leading(leading)))
        patterns, copies = self._other_patterns, residuals.shape[0]
        shape = copies, patterns.shape[0], len(gaps.outages)
        modes = self._others(patterns.T @ xp.reshape(gaps.in_outage.gather(residuals), shape))
        added = xp.reshape(patterns @ modes, (copies, gaps.in_outage.count))
        return gaps.in_outage.scatter(gaps.in_outage.gather(result) + added, result)


def _autoregressions(bands: Bands, precision: Array, weights: Array | None = None) -> Array:
    """Return, for each row, the diagonal and off-diagonal of a like autoregression's precision.

    `precision` is an inverse spectrum, as rows by knots. The match is in logarithms. By default its
    `weights` count every octave, because slow errors are few but large.
    """
    weights = bands.counts / (bands.knots + 8) if weights is None else weights
    weights = weights / weights.sum()
    corners = np.geomspace(1e-8, 1e2, 60)
    shapes = np.log(corners[:, None] + _roughness(bands))
    shapes_mean, logs = shapes @ weights, np.log(precision)
    centred = shapes - shapes_mean[:, None]
    best = np.argmin(centred**2 @ weights - 2 * (logs * weights) @ centred.T, axis=1)
    scale = np.exp(logs @ weights - shapes_mean[best])
    return np.column_stack([scale * (corners[best] + 2), -scale])


def _fast_and_slow(bands: Bands, precision: Array) -> tuple[Array, Array]:
    """Return an autoregression for each row, and another for the slow power that the first lacks.

    Without the second, a station's level in a long gap is the last thing to converge.
    """
    fast = _autoregressions(bands, precision)
    power = 1 / (fast[:, :1] + fast[:, 1:] * (2 - _roughness(bands)))
    lacking = np.maximum(1 / precision - power, 0.02 * power)
    return fast, _autoregressions(bands, 1 / lacking, bands.counts / (bands.knots + 1) ** 1.5)


def _roughness(bands: Bands) -> Array:
    """Return the power that taking differences passes at each knot."""
    return 4 * np.sin(np.pi * bands.knots / bands.length) ** 2


def _smoothed(series: Tensor) -> Tensor:
    """Let each step take a share of the steps beside it, in place."""
    flows = SMOOTHING * (series[..., 1:] - series[..., :-1])
    series[..., :-1] += flows
    series[..., 1:] -= flows
    return series


def _among_cells(terms: Iterable[Array], cells: Gaps, dtype: type) -> Iterator[Linear]:
    """Yield each term's covariance among some cells, given all the other cells.

    It fades in an outage, where the modes' terms hold all the variance and it would count twice.
    """
    backend, is_running = cells.backend, ~cells.chosen.all(axis=0, keepdims=True)
    # The record is periodic, so its padding also borders on its start.
    depths = steps_to_reading(np.tile(is_running, (1, 2)))[:, : cells.chosen.shape[1]]
    shares = np.maximum(FADING_STEPS / (FADING_STEPS + depths), LEAST_SHARE)
    own = np.broadcast_to(1 / shares, cells.chosen.shape)[cells.chosen]
    shared = backend.put(np.sqrt(own * np.roll(own, -1)) * cells.continues)
    for autoregressions in terms:
        diagonal, off_diagonal = (cells.of_stations(each) for each in autoregressions.T)
        yield backend.tridiagonal_inverse(diagonal * backend.put(own), off_diagonal * shared, dtype)


def _given_readings(
    backend: Backend, modes: Array, station: Array, seen: Tensor, dtype: type
) -> Linear:
    """Return the modes' covariance, given the share of each that is `seen` at each step."""
    xp, prior, seen = backend.xp, backend.put(modes), backend.cast(seen, float)
    information = seen / (1.001 - seen)
    shared = xp.sqrt(information * xp.roll(information, -1, axis=1))
    off_diagonal = prior[:, 1:] + float(station[1]) * shared
    off_diagonal[:, -1] = 0
    return _of_rows(backend, prior[:, :1] + float(station[0]) * information, off_diagonal, dtype)


def _of_rows(backend: Backend, diagonals: Tensor, off_diagonals: Tensor, dtype: type) -> Linear:
    """Return the inverses of a tridiagonal matrix for each row, for copies by rows by steps."""
    xp, size = backend.xp, diagonals.shape[0] * diagonals.shape[1]
    solve = backend.tridiagonal_inverse(
        xp.reshape(diagonals, (size,)), xp.reshape(off_diagonals, (size,)), dtype
    )
    return lambda series: xp.reshape(
        solve(xp.reshape(series, (series.shape[0], size))), series.shape
    )
