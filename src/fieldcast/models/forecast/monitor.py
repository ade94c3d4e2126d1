"""The direct tests of a file's screening, on the latest steps of readings that arrive one by one.

They take longer than a step of the model, so they run only when a station repeats a value or a
reading leaves the range of the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.variables import Variable
from fieldcast.models.forecast.stations import as_grid, with_rows
from fieldcast.online.engine import UNNAMED, Batch
from fieldcast.screening.direct import FEWEST_STUCK_READINGS, SHORTEST_FREEZE, find_failures

TESTED_REPEATS = np.unique(
    np.r_[FEWEST_STUCK_READINGS, SHORTEST_FREEZE * 1.25 ** np.arange(18)].astype(int)
)
RANGE_MARGIN = 0.05
FEWEST_STEPS_FOR_CODES = 24
"""In fewer steps, a real value that some stations share may lie far from all the others."""
WITNESSES = 8
"""So many other stations are tested along with the doubted ones, to compare them with."""


class Failure(NamedTuple):
    """A station's latest reading, which failed a test, with any earlier ones that failed too."""

    station: int
    kind: str
    value: float
    steps_ago: Indices


@dataclass
class Monitor:
    """Follows one variable's readings as they were sent. Arrays have a row for each station."""

    values: Array = field(default_factory=lambda: np.zeros(0))
    repeats: Array = field(default_factory=lambda: np.zeros(0))
    """How many readings in a row have had that value. It is infinite once the value has failed."""
    usual: tuple[float, float] = (np.inf, -np.inf)
    """Readings within this range need no test for codes and impossible values."""
    faults: dict[str, str] = field(default_factory=dict)
    """The test that each station's value last failed, by the station's number as text."""

    def screen(
        self, batch: Batch, latest: Sequence[Batch], variable: Variable
    ) -> tuple[Mask, list[Failure]]:
        """Mark a step's rejected readings, and return the failures that are new.

        `latest` are the accepted readings of the steps before.
        """
        named = batch.stations != UNNAMED
        stations, values = batch.stations[named], batch.values[named]
        self._make_room(stations)
        repeats = np.where(values == self.values[stations], self.repeats[stations] + 1, 1)
        self.values[stations], self.repeats[stations] = values, repeats

        is_doubted = (values < self.usual[0]) | (values > self.usual[1])
        if repeats.max(initial=0) >= FEWEST_STUCK_READINGS:
            is_dry = (values == 0) & (2 * np.count_nonzero(values) < len(values) - 1)
            is_doubted |= np.isin(repeats, TESTED_REPEATS) & ~is_dry
        is_doubted &= np.isfinite(repeats)
        failures = []
        if is_doubted.any():
            failures = self._test(np.unique(stations[is_doubted]), [*latest, batch], variable)
            self.repeats[[each.station for each in failures]] = np.inf
            self.faults |= {str(each.station): each.kind for each in failures}
        rejected = named.copy()
        rejected[named] = np.isinf(self.repeats[stations])
        return rejected, failures

    def distrust(self, stations: Indices, values: Array) -> None:
        """Go on rejecting these values, which a whole record's screening rejected at its end."""
        self._make_room(stations)
        self.values[stations], self.repeats[stations] = values, np.inf

    def failing(self) -> dict[int, str]:
        """Return the stations whose last reading was rejected, with the test that it failed."""
        stations = np.flatnonzero(np.isinf(self.repeats)).tolist()
        return {station: self.faults.get(str(station), "rejected") for station in stations}

    def _make_room(self, stations: Indices) -> None:
        count = int(stations.max(initial=UNNAMED)) + 1
        self.values, self.repeats = with_rows(self.values, count), with_rows(self.repeats, count, 0)

    def _test(self, doubted: Indices, steps: Sequence[Batch], variable: Variable) -> list[Failure]:
        grid = as_grid(steps, len(self.values))
        others = np.setdiff1d(np.flatnonzero(np.isfinite(grid).any(axis=1)), doubted)
        rows = np.r_[doubted, others[:: len(others) // WITNESSES + 1]]
        failures = []
        for kind, failed in find_failures(grid[rows], variable).items():
            for at in np.flatnonzero(failed[: len(doubted), -1]):
                station, steps_ago = int(doubted[at]), np.flatnonzero(failed[at, ::-1])
                is_early = len(steps) < FEWEST_STEPS_FOR_CODES
                if kind == "code" and is_early and len(steps_ago) < FEWEST_STUCK_READINGS:
                    continue
                failures.append(Failure(station, kind, float(grid[station, -1]), steps_ago))
                grid[station, failed[at]] = np.nan
        # A code is known only once it has been repeated, so the outermost values stay doubted.
        if len(distinct := np.unique(grid[np.isfinite(grid)])):
            tail = min(2, len(distinct) // 5)
            low, high = float(distinct[tail]), float(distinct[-1 - tail])
            self.usual = low - RANGE_MARGIN * (high - low), high + RANGE_MARGIN * (high - low)
        return failures
