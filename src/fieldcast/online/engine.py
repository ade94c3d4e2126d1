"""The interface of the online forecasters, and the ladder of leads that they learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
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

    def only(self, chosen: Mask | Indices | slice) -> "Batch":
        return Batch(self.stations[chosen], self.points[chosen], self.values[chosen])


NO_READINGS = Batch(np.zeros(0, int), np.zeros((0, 3)), np.zeros(0))


@dataclass(frozen=True)
class Span:
    """The readings of one variable in some successive steps, any of which may have none."""

    readings: Batch
    edges: Indices
    """Where each step's readings start, and then where the last step's end."""
    drivers: Array | None = None
    """Steps by stations by drivers. The last station stands for any that has no place here."""

    @classmethod
    def of(cls, steps: Sequence[Batch]) -> "Span":
        columns = zip(*((each.stations, each.points, each.values) for each in steps), strict=True)
        edges = np.cumsum([0, *(len(each.values) for each in steps)])
        return cls(Batch(*map(np.concatenate, columns)), edges)

    @classmethod
    def silent(cls, steps: int) -> "Span":
        return cls(NO_READINGS, np.zeros(steps + 1, int))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def part(self, start: int, stop: int) -> "Span":
        """Return the steps from `start` up to `stop`, or to the end."""
        if start == 0 and stop >= len(self):
            return self
        edges = self.edges[start : stop + 1]
        drivers = None if self.drivers is None else self.drivers[start:stop]
        return Span(self.readings.only(slice(edges[0], edges[-1])), edges - edges[0], drivers)

    def only(self, chosen: Mask) -> "Span":
        """Return the same steps with some of their readings."""
        if chosen.all():
            return self
        edges = np.searchsorted(self.steps[chosen], np.arange(len(self) + 1))
        return Span(self.readings.only(chosen), edges, self.drivers)

    def with_values(self, values: Array) -> "Span":
        return replace(self, readings=replace(self.readings, values=values))

    def batches(self) -> list[Batch]:
        return [self.readings.only(slice(*ends)) for ends in pairwise(self.edges.tolist())]

    @cached_property
    def steps(self) -> Indices:
        """Each reading's step, counted from the first."""
        return np.repeat(np.arange(len(self)), self.edges[1:] - self.edges[:-1])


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
    drivers: Array | None = None
    """The drivers from the next step on, as a `Span` has them."""

    def __getitem__(self, chosen: slice | Mask) -> "Targets":
        own = None if self.covariates is None else self.covariates[chosen]
        stations, points = self.stations[chosen], self.points[chosen]
        return replace(self, stations=stations, points=points, covariates=own)


class Engine(Protocol):
    """An online forecaster of one variable.

    Its values are centred near 0, on a scale where a step typically changes them by 1.
    """

    def update(self, span: Span) -> tuple[Mask, Mask]:
        """Take the next steps' readings. How the steps are split among calls makes no difference.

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
