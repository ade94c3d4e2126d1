"""A network's record as separate readings, on the exact solver or on Vecchia's."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.exact.fit import ExactFit, Recipe
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.exact.start import binned, measure
from fieldcast.gp.network import ConditionedGP, Moments, Process
from fieldcast.gp.periods import find_periods
from fieldcast.gp.vecchia.posterior import VecchiaPosterior
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.spectral import Kernel

ITERATIONS_A_ROUND = 15
MOST_FITTED_EXACTLY = 1_000
"""Past this many readings the fit is Vecchia's on either solver, as it needs many iterations."""
MOST_EXACT_READINGS = 6_000
MOST_JOINT_CELLS = 5_000
"""Draws of more missing cells than this are Vecchia's on either solver."""


@dataclass(frozen=True)
class PointwiseParameters:
    """The `FittedParameters` of these solvers."""

    process: Process

    def conditioned(self, values: Array, times: Array, seed: int, wanted: slice) -> ConditionedGP:
        is_exact = np.isfinite(values).sum() <= MOST_EXACT_READINGS
        return ConditionedPoints(self.process, values, times, seed, bool(is_exact))


class ConditionedPoints:
    """A `ConditionedGP`. `times` are those of the columns, in steps, and need not be whole."""

    def __init__(
        self, process: Process, values: Array, times: Array, seed: int, is_exact: bool
    ) -> None:
        self._process, self._values, self._times = process, values, times
        self._solver = ExactPosterior if is_exact else VecchiaPosterior
        self._rng = np.random.default_rng(seed)
        self._conditioned: ExactPosterior | VecchiaPosterior | None = None

    def rough_centre(self, cells: Mask) -> Array:
        return self._posterior.mean(_points(self._times, cells))

    def predict(self) -> Moments:
        missing = np.isnan(self._values)
        centre, residuals = self._values.copy(), np.full(missing.shape, np.nan)
        spread, gaps = np.zeros(missing.shape), _points(self._times, missing)
        centre[missing], variance = self._posterior.moments(gaps)
        spread[missing] = np.sqrt(variance + self._process.noise[gaps.tasks])
        if not missing.all():  # a saved model may meet an outage that is longer than its window
            residuals[~missing] = self._posterior.leave_one_out()
        return Moments(centre, spread, residuals)

    def errors(self, count: int) -> Array:
        gaps = _points(self._times, np.isnan(self._values))
        posterior = self._posterior
        if len(gaps) > MOST_JOINT_CELLS and isinstance(posterior, ExactPosterior):
            posterior = VecchiaPosterior(self._process, *_readings(self._times, self._values))
        return posterior.errors(gaps, count, self._rng, noisy=True)

    @property
    def _posterior(self) -> ExactPosterior | VecchiaPosterior:
        """It is made only when it is used, as most rounds of a fit need none."""
        if self._conditioned is None:
            self._conditioned = self._solver(self._process, *_readings(self._times, self._values))
        return self._conditioned


class PointwiseGP(ConditionedPoints):
    """A `KernelGP`. Only the exact solver has `share`."""

    def __init__(
        self, values: Array, seed: int, times: Array, kernel: str, is_exact: bool = True
    ) -> None:
        points, readings = _readings(times, values)
        self._fit = ExactFit.from_recipe(Recipe(kernel), points, readings)
        super().__init__(self._learned(points, readings, 0), values, times, seed, is_exact)
        self.delays = self._process.shifts[:, 0]
        self.levels = np.broadcast_to(self._process.levels[:, None], values.shape)

        extent = measure(points)
        grid, spacing = binned(points, readings, extent), float(extent.spacing[0])
        periods = find_periods(grid / (np.nanstd(grid, axis=1, keepdims=True) + 1e-300))
        self.periods = [period * spacing for period in periods]
        bands = make_bands(max(grid.shape[1], 4), periods)
        self.frequencies = bands.knots / bands.length / spacing

    def learn(self) -> None:
        self._process = self._learned(*_readings(self._times, self._values), ITERATIONS_A_ROUND)
        self._conditioned = None

    def update(self, values: Array) -> None:
        self._values, self._conditioned = values, None

    def parameters(self) -> PointwiseParameters:
        return PointwiseParameters(self._process)

    def process(self) -> Process:
        return self._process

    def share(self, part: Kernel) -> Array:
        assert isinstance(self._posterior, ExactPosterior)
        everywhere = _points(self._times, np.ones(self._values.shape, bool))
        return self._posterior.share(everywhere, part).reshape(self._values.shape)

    def _learned(self, points: Points, readings: Array, iterations: int) -> Process:
        return self._fit.learn(points, readings, iterations, len(points) > MOST_FITTED_EXACTLY)


def _readings(times: Array, values: Array) -> tuple[Points, Array]:
    observed = np.isfinite(values)
    return _points(times, observed), values[observed]


def _points(times: Array, cells: Mask) -> Points:
    stations, columns = np.nonzero(cells)
    return Points(times[columns, None], stations)
