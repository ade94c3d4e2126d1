"""What the forecasters have in common."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask

UNNAMED = -1
EVERY_LEAD_UP_TO = 24
LEAD_RATIO = 1.25


@dataclass(frozen=True)
class Batch:
    """One step's readings of one variable."""

    stations: Indices
    """Each reading's station number, or `UNNAMED`. A number may come more than once."""
    points: Array
    """On the unit sphere; NaN where unknown, which only a named station may be."""
    values: Array

    def only(self, chosen: Mask) -> "Batch":
        return Batch(self.stations[chosen], self.points[chosen], self.values[chosen])


NO_READINGS = Batch(np.zeros(0, int), np.zeros((0, 3)), np.zeros(0))


class Engine(Protocol):
    """Values are centred near 0, on a scale where a step typically changes them by 1."""

    def update(self, batch: Batch) -> tuple[Mask, Mask]:
        """Take the next step. Returns the readings far outside their interval, and those unused."""

    def skip(self, steps: int) -> None:
        """Move the clock over steps of a long silence, without running them."""

    def quantiles(
        self, stations: Indices, points: Array, leads: Indices, probabilities: Array
    ) -> Array:
        """Probabilities by leads by targets. Lead 0 is the last step; a place is `UNNAMED`."""


def ladder(horizon: int) -> Indices:
    """The leads that are learned and calibrated. Those between them are interpolated."""
    leads = list(range(1, min(horizon, EVERY_LEAD_UP_TO) + 1))
    while leads[-1] < horizon:
        leads.append(round(leads[-1] * LEAD_RATIO))
    return np.array(leads)


def at_leads(table: Array, learned: Indices, wanted: Indices) -> Array:
    """Rows of a table that has one for each learned lead, interpolated to the wanted leads."""
    place = np.interp(wanted, learned, np.arange(len(learned)))
    below = place.astype(int)
    share = (place - below).reshape(-1, *[1] * (table.ndim - 1))
    return (1 - share) * table[below] + share * table[np.minimum(below + 1, len(learned) - 1)]
