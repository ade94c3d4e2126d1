"""A network's record as separate readings, on the exact solver or on Vecchia's."""

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.gp.exact.fit import ExactFit, Recipe
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.exact.start import binned, measure
from fieldcast.gp.network import Moments
from fieldcast.gp.periods import find_periods
from fieldcast.gp.process import Process
from fieldcast.gp.vecchia import VecchiaPosterior
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.spectral import Kernel

ITERATIONS_A_ROUND = 15
MOST_FITTED_EXACTLY = 1_000
"""Past this the fit is Vecchia's on either solver, as a fill needs many iterations."""


class PointwiseGP:
    """A `KernelGP`. `times` are those of the columns, in steps, and need not be whole.

    Only the exact solver has `errors` and `share`.
    """

    def __init__(
        self, values: Array, seed: int, times: Array, kernel: str, is_exact: bool = True
    ) -> None:
        self._solver = ExactPosterior if is_exact else VecchiaPosterior
        self._times, self._rng = times, np.random.default_rng(seed)
        self._values = values
        points, readings = self._readings()
        self._fit = ExactFit.from_recipe(Recipe(kernel), points, readings)
        self._conditioned: ExactPosterior | VecchiaPosterior | None = None
        self._refit(0)
        self.delays = self.process().shifts[:, 0]
        self.levels = np.broadcast_to(self.process().levels[:, None], values.shape)
        extent = measure(points)
        grid, spacing = binned(points, readings, extent), float(extent.spacing[0])
        periods = find_periods(grid / (np.nanstd(grid, axis=1, keepdims=True) + 1e-300))
        self.periods = [period * spacing for period in periods]
        bands = make_bands(max(grid.shape[1], 4), periods)
        self.frequencies = bands.knots / bands.length / spacing

    def learn(self) -> None:
        self._refit(ITERATIONS_A_ROUND)

    def update(self, values: Array) -> None:
        self._values, self._conditioned = values, None

    def rough_centre(self, cells: Mask) -> Array:
        return self._posterior.mean(self._points(cells))

    def predict(self) -> Moments:
        missing = np.isnan(self._values)
        centre, residuals = self._values.copy(), np.full(missing.shape, np.nan)
        spread, gaps = np.zeros(missing.shape), self._points(missing)
        centre[missing], variance = self._posterior.moments(gaps)
        spread[missing] = np.sqrt(variance + self.process().noise[gaps.tasks])
        residuals[~missing] = self._posterior.leave_one_out()
        return Moments(centre, spread, residuals)

    def errors(self, count: int) -> Array:
        assert isinstance(self._posterior, ExactPosterior)
        gaps = self._points(np.isnan(self._values))
        return self._posterior.errors(gaps, count, self._rng, noisy=True)

    def process(self) -> Process:
        return self._process

    def share(self, part: Kernel) -> Array:
        assert isinstance(self._posterior, ExactPosterior)
        everywhere = np.ones(self._values.shape, bool)
        return self._posterior.share(self._points(everywhere), part).reshape(everywhere.shape)

    def _refit(self, iterations: int) -> None:
        points, readings = self._readings()
        approximate = len(points) > MOST_FITTED_EXACTLY
        self._process = self._fit.learn(points, readings, iterations, approximate)
        self._conditioned = None

    @property
    def _posterior(self) -> ExactPosterior | VecchiaPosterior:
        """Made only when it is used: most rounds need none."""
        self._conditioned = self._conditioned or self._solver(self._process, *self._readings())
        return self._conditioned

    def _readings(self) -> tuple[Points, Array]:
        observed = np.isfinite(self._values)
        return self._points(observed), self._values[observed]

    def _points(self, cells: Mask) -> Points:
        stations, columns = np.nonzero(cells)
        return Points(self._times[columns, None], stations)
