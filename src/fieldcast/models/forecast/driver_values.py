"""A driver's values around the present, which arrive in any order and replace earlier ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.gaps import mean_of_readings
from fieldcast.data.holidays import holiday_shares, is_calendar
from fieldcast.data.places import distances_km

COMPONENTS = {"east": np.sin, "north": np.cos}
"""Angles cannot be averaged, so a direction makes two drivers."""


@dataclass
class DriverValues:
    """The readings of one driver in order of time, or a calendar, which needs none."""

    name: str
    component: str = ""
    is_amount: bool = False
    stations: list[str] = field(default_factory=list)
    """Where it is read, which need not be where the driven variable is."""
    positions: Array = field(default_factory=lambda: np.zeros((0, 2)))
    moments: Array = field(default_factory=lambda: np.zeros(0))
    """Each reading's step, plus the share of that step that had passed."""
    sources: Indices = field(default_factory=lambda: np.zeros(0, int))
    """Each reading's place in `stations`."""
    values: Array = field(default_factory=lambda: np.zeros(0))
    period: int = 1
    """How many steps a reading covers, as a daily total covers 24 hours."""

    def put(self, moments: Array, stations: Array, positions: Array, values: Array) -> None:
        """Add readings. Of those with one moment and station, the last one given stands."""
        values = COMPONENTS[self.component](np.radians(values)) if self.component else values
        codes, names = pd.factorize(stations)
        self.stations += sorted(set(names) - set(self.stations))
        sources = pd.Index(self.stations).get_indexer(pd.Index(names))[codes]
        added = np.full((len(self.stations) - len(self.positions), 2), np.nan)
        self.positions, is_placed = np.r_[self.positions, added], np.isfinite(positions[:, 0])
        self.positions[sources[is_placed]] = positions[is_placed]

        start = np.searchsorted(self.moments, moments.min())
        old = self.moments, self.sources, self.values
        new = [np.r_[a[start:], b] for a, b in zip(old, (moments, sources, values), strict=True)]
        order = np.lexsort([new[1], new[0]])
        order = order[np.r_[(np.diff(new[0][order]) != 0) | (np.diff(new[1][order]) != 0), True]]
        self.moments, self.sources, self.values = (
            np.r_[kept[:start], each[order]] for kept, each in zip(old, new, strict=True)
        )
        # Gaps only lengthen the time from one reading to the next, so a low quantile is taken.
        between = np.diff(self.moments[self.sources == np.bincount(self.sources).argmax()])
        self.period = max(round(np.quantile(between, 0.25)), 1) if len(between) > 1 else 1

    def keep_only(self, windows: Iterable[tuple[float, float]]) -> None:
        """Forget the readings that cover no step from the first to the last of any window."""
        kept = np.zeros(len(self.moments), bool)
        for first, last in windows:
            kept[
                slice(*self.moments.searchsorted([first - self.period, last + self.period + 1]))
            ] = 1
        columns = self.moments, self.sources, self.values
        self.moments, self.sources, self.values = (each[kept] for each in columns)

    def at(
        self, clock: Clock, steps: range, names: Sequence[str], positions: Array, ends: bool
    ) -> Array:
        """Return steps by the named stations, and then one more column with the network's mean.

        A station where the driver is not read takes the nearest one's values, or else the mean.
        With `ends`, a reading covers the steps up to its own, and otherwise those from it.
        """
        if is_calendar(self.name):
            edges = clock.times(np.arange(steps.start, steps.stop + 1) - ends).tz_localize(None)
            return np.repeat(holiday_shares(self.name, edges)[:, None], len(names) + 1, axis=1)
        own = self._in_steps(steps, ends)
        table = np.column_stack([own, mean_of_readings(own, axis=1)])
        columns = pd.Index(self.stations).get_indexer(pd.Index(names))
        if self.stations and (borrows := columns < 0).any():
            distances = np.nan_to_num(distances_km(positions[borrows], self.positions), nan=np.inf)
            is_near = np.isfinite(distances).any(axis=1)
            columns[borrows] = np.where(is_near, distances.argmin(axis=1), -1)
        return table[:, np.r_[columns, -1]]

    def _in_steps(self, steps: range, ends: bool) -> Array:
        """Return steps by this driver's stations: an amount's total, or a level's mean."""
        count, offsets = len(self.stations), np.arange(self.period) - ends * (self.period - 1)
        near = slice(
            *np.searchsorted(self.moments, [steps.start - offsets[-1], steps.stop - offsets[0]])
        )
        rows = np.floor(self.moments[near]).astype(int)[:, None] + offsets - steps.start
        readings, _ = inside = np.nonzero((rows >= 0) & (rows < len(steps)))
        cells = rows[inside] * count + self.sources[near][readings]
        counts = np.bincount(cells, minlength=len(steps) * count)
        sums = np.bincount(cells, self.values[near][readings], len(counts))
        divisors = self.period if self.is_amount else counts
        return (sums / np.where(counts, divisors, np.nan)).reshape(len(steps), count)
