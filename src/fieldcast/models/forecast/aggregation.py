"""Make one value of each sensor's readings in a step: a level's mean, or an amount's sum."""

from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.variables import FEWEST_RISES
from fieldcast.models.forecast.stations import LastReadings, with_rows
from fieldcast.online.engine import UNNAMED, Batch
from fieldcast.online.field.sites import SAME_PLACE

REMEMBERED_STEPS = 8
STEADY_SHARE = 0.7
"""A logger keeps to a pace if its typical step has this share of a full step's readings."""
VALID_SHARE = 0.75
"""A step with less of its readings says too little of its mean or sum, and is a gap."""


@dataclass
class Aggregation:
    """How one variable's readings are gathered, on a clock whose steps take in several times."""

    is_amount: bool = False
    may_be_total: bool = False
    """Whether only its name makes it an amount, and its readings have not yet fallen."""
    held: int = 0
    rises: int = 0
    """How often a reading above zero has been kept up, and how often passed."""
    last: LastReadings = field(default_factory=LastReadings)
    paces: Array = field(default_factory=lambda: np.zeros((0, REMEMBERED_STEPS)))
    """Each station's readings an hour, in its last steps."""

    def proves_a_total(self, batch: Batch) -> bool:
        """Say whether the readings, in order of time, now show an amount to be a running total."""
        if not self.may_be_total:
            return False
        named = batch.only(np.flatnonzero(batch.stations != UNNAMED))
        changes = self.last.take(named)
        self.held += int(np.sum((changes >= 0) & (named.values > 0)))
        self.rises += int(np.sum(changes > 0))
        self.may_be_total = not np.any(changes < 0)
        if self.may_be_total and self.held >= FEWEST_RISES and self.rises >= 3:
            self.is_amount = self.may_be_total = False
        return not self.is_amount

    def gathered(self, batch: Batch, steps: Indices, hours: Array) -> tuple[Batch, Indices]:
        """Return a value for each step, sensor and place, and the first reading of each.

        Each reading comes with its step, and the length of that step in `hours`.
        """
        sensors, firsts = _groups(steps, batch.stations)
        homes = batch.points[firsts][sensors]
        has_left = np.linalg.norm(batch.points - homes, axis=1) > SAME_PLACE
        points = np.where((has_left | (batch.stations == UNNAMED))[:, None], batch.points, homes)
        groups, firsts = _groups(sensors, *np.nan_to_num(points).T)
        order = np.lexsort([batch.values, groups])  # so that rounding ignores the rows' order
        counts, sums = np.bincount(groups), np.bincount(groups[order], batch.values[order])
        shares = self._shares_read(batch.stations[firsts], counts / hours[firsts])
        values = sums / counts
        if self.is_amount:
            # A gauge that logs each tip has as many readings as it had rain.
            differing = np.bincount(groups, batch.values != batch.values[firsts][groups])
            shares[(differing == 0) & (sums > 0)] = 1
            values = sums / shares
        # One reading more or less may be only a matter of where a step's edge falls.
        kept = counts + 1 > VALID_SHARE * counts / shares
        return Batch(batch.stations[firsts], points[firsts], values).only(kept), firsts[kept]

    def _shares_read(self, stations: Indices, paces: Array) -> Array:
        """Return the share of a full step that each sensor read, or 1 if it keeps to no pace."""
        named = np.flatnonzero(stations != UNNAMED)
        named = named[np.argsort(stations[named], kind="stable")]
        earlier = self._paces_before(stations[named], paces[named])
        ranked, known = np.sort(earlier)[:, ::-1], np.count_nonzero(earlier, axis=1)
        full, typical = ranked[:, 1], ranked[np.arange(len(ranked)), known // 2]
        is_steady = (full > 0) & (typical >= STEADY_SHARE * full)
        shares = np.ones(len(stations))
        shares[named] = np.minimum(paces[named] / np.where(is_steady, full, paces[named]), 1)
        return shares

    def _paces_before(self, stations: Indices, paces: Array) -> Array:
        """Keep the paces of some sorted stations, and return the last few before each."""
        self.paces = with_rows(self.paces, int(stations.max(initial=UNNAMED)) + 1, 0)
        rows, firsts = np.arange(len(stations))[:, None], stations.searchsorted(stations)[:, None]
        back = rows + np.arange(-REMEMBERED_STEPS, 1)
        kept = self.paces[stations[:, None], np.minimum(back - firsts, -1)]
        windows = np.where(back >= firsts, paces[np.maximum(back, 0)], kept)
        is_last = np.diff(stations, append=UNNAMED) != 0
        self.paces[stations[is_last]] = windows[is_last, 1:]
        return windows[:, :-1]


def _groups(*keys: Array) -> tuple[Indices, Indices]:
    """Number the distinct rows of some columns in their order, and return each one's first row."""
    order = np.lexsort(keys[::-1])
    is_first = np.r_[True, np.any([np.diff(each[order]) != 0 for each in keys], axis=0)]
    groups = np.empty(len(order), int)
    groups[order] = np.cumsum(is_first) - 1
    return groups, order[is_first]
