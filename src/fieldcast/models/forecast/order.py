"""The variables that keep under others, as a dew point does under the temperature."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.regularities import ordered_pairs
from fieldcast.models.forecast.variable import WARM_UP_READINGS, WARM_UP_STEPS, VariableForecaster

Pairs = list[tuple[str, str]]
"""The keys of pairs of variables, of which the first is never above the second."""


@dataclass(frozen=True)
class Order:
    """Compares the latest readings that the variables' forecasters keep, up to a step."""

    variables: Mapping[str, VariableForecaster]
    step: int
    stations: int

    def reviewed(self, pairs: Pairs) -> Pairs:
        """Add the pairs that are new. An old one need not come near again, but must not break."""
        found = ordered_pairs(self._latest(self.variables, WARM_UP_STEPS))
        return sorted({*self.unbroken(pairs, WARM_UP_STEPS), *found})

    def unbroken(self, pairs: Pairs, steps: int) -> Pairs:
        """Return the pairs that no reading of the last so many steps contradicts."""
        latest = self._latest({key for pair in pairs for key in pair}, steps)
        return [(under, over) for under, over in pairs if not np.any(latest[under] > latest[over])]

    def known_limits(
        self, key: str, pairs: Pairs, stations: Indices, steps: Indices
    ) -> Array | None:
        """Return what the stations read at these steps of the variables that one keeps under."""
        overs, count = (
            [self.variables[over] for under, over in pairs if under == key],
            self.stations,
        )
        known = [each.readings_at(steps, count + 1) for each in overs if each.step >= steps[0]]
        return np.fmin.reduce(known)[np.minimum(stations, count)] if known else None

    def _latest(self, keys: Iterable[str], count: int) -> dict[str, Array]:
        steps = self.step - np.arange(count)
        stations = min(self.stations, WARM_UP_READINGS // WARM_UP_STEPS)
        return {key: self.variables[key].readings_at(steps, stations) for key in keys}
