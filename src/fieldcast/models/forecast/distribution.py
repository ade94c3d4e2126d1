"""A forecast's distribution in the variable's own unit, and the limits that any must keep to."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.estimates import Distribution, Evaluation
from fieldcast.models.forecast.scale import Scale
from fieldcast.models.forecast.trend import widened
from fieldcast.online.engine import Engine, Targets


@dataclass(frozen=True)
class Forecast(Distribution):
    """An engine's present forecast, whose cells are targets by leads."""

    engine: Engine
    scale: Scale
    targets: Targets
    leads: Indices
    trend: tuple[Array, Array] | None = None
    """The line that the engine's readings were freed of, and the least error around it."""

    def quantiles(self, probabilities: Array) -> Array:
        asked = probabilities if self.trend is None else np.append(probabilities, 0.5)
        latent = self.engine.quantiles(self.targets, self.leads, asked)
        values = self.scale.inverse(latent).swapaxes(1, 2)
        if self.trend is not None:
            line, deviations = self.trend
            values = line + widened(values[:-1], values[-1], probabilities, deviations)
        return self.scale.bounds.clip(values)


@dataclass(frozen=True)
class Limited(Distribution):
    """A distribution whose cells each have their own limits. A limit of NaN is none."""

    free: Distribution
    lowest: Array | float = np.nan
    highest: Array | float = np.nan

    def quantiles(self, probabilities: Array) -> Array:
        return self._clipped(self.free.quantiles(probabilities))

    def evaluate(self, probabilities: Array) -> Evaluation:
        return Evaluation(*map(self._clipped, self.free.evaluate(probabilities)))

    def rounded(self, values: Array, widths: Array) -> Array:
        return self._clipped(self.free.rounded(values, widths))

    def _clipped(self, values: Array) -> Array:
        values = np.where(values < self.lowest, self.lowest, values)
        return np.where(values > self.highest, self.highest, values)
