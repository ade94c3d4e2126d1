"""The interface of the online forecasters, and the ladder of leads that they learn."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask

UNNAMED = -1
"""The station number of a reading or place that belongs to no named station."""
EVERY_LEAD_UP_TO = 24
LEAD_RATIO = 1.25


@dataclass(frozen=True)
class Batch:
    """One step's readings of one variable."""

    stations: Indices
    """Each reading's station number, or `UNNAMED`. A number may come more than once."""
    points: Array
    """Unit vectors, as readings by 3. Only a named station's may be unknown, and so NaN."""
    values: Array

    def only(self, chosen: Mask | Indices) -> "Batch":
        return Batch(self.stations[chosen], self.points[chosen], self.values[chosen])


NO_READINGS = Batch(np.zeros(0, int), np.zeros((0, 3)), np.zeros(0))


@dataclass(frozen=True)
class Targets:
    """The stations or places to forecast at."""

    stations: Indices
    """Each target's station number, or `UNNAMED` for one that is only a place."""
    points: Array
    covariates: Array | None = None
    """Targets by covariates, such as elevation."""
    station_covariates: Array | None = None
    """The same for every station, by its number, with NaN where one is unknown."""

    def __getitem__(self, chosen: slice | Mask) -> "Targets":
        own = None if self.covariates is None else self.covariates[chosen]
        return Targets(self.stations[chosen], self.points[chosen], own, self.station_covariates)


class Engine(Protocol):
    """An online forecaster of one variable.

    Its values are centred near 0, on a scale where a step typically changes them by 1.
    """

    def update(self, batch: Batch) -> tuple[Mask, Mask]:
        """Take the next step's readings.

        Return two masks over them: those far outside their interval, and those left unused.
        """

    def skip(self, steps: int) -> None:
        """Move the clock over steps of a long silence, without running them."""

    def quantiles(self, targets: Targets, leads: Indices, probabilities: Array) -> Array:
        """Return the forecast's quantiles, as probabilities by leads by targets.

        Lead 0 is the last step taken.
        """


def ladder(horizon: int) -> Indices:
    """Return the leads that are learned and calibrated. Those between them are interpolated."""
    leads = list(range(1, min(horizon, EVERY_LEAD_UP_TO) + 1))
    while leads[-1] < horizon:
        leads.append(round(leads[-1] * LEAD_RATIO))
    return np.array(leads)


def at_leads(table: Array, learned: Indices, wanted: Indices) -> Array:
    """Interpolate a table with a row for each `learned` lead to a row for each `wanted` one."""
    place = np.interp(wanted, learned, np.arange(len(learned)))
    below = place.astype(int)
    share = (place - below).reshape(-1, *[1] * (table.ndim - 1))
    return (1 - share) * table[below] + share * table[np.minimum(below + 1, len(learned) - 1)]
