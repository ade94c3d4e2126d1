"""What a forecaster keeps of each station apart from its engine, by the station's number."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.engine import UNNAMED, Batch

LENDERS = 3


@dataclass
class LastReadings:
    """Each station's last reading, and where it was taken. Both are NaN until there is one."""

    values: Array = field(default_factory=lambda: np.zeros(0))
    points: Array = field(default_factory=lambda: np.zeros((0, 3)))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, batch: Batch) -> Array:
        """Keep readings of named stations, in order of time. Return each less the one before it."""
        count = int(batch.stations.max(initial=UNNAMED)) + 1
        self.values, self.points = with_rows(self.values, count), with_rows(self.points, count)
        order = np.argsort(batch.stations, kind="stable")
        follows = batch.stations[order[1:]] == batch.stations[order[:-1]]
        changes = batch.values - self.values[batch.stations]
        changes[order[1:][follows]] = np.diff(batch.values[order])[follows]
        last = batch.only(np.r_[order[:-1][~follows], order[-1:]])
        self.values[last.stations], self.points[last.stations] = last.values, last.points
        return changes

    def of(self, stations: Indices) -> Array:
        """Return these stations' last readings, with NaN for any that has none."""
        return np.append(self.values, np.nan)[np.minimum(stations, len(self))]

    def lenders(self, stations: Indices, points: Array) -> tuple[Indices, Array]:
        """Return the stations that stand for each target, and weights that sum to 1 or else to 0.

        A station stands for itself, and the nearest few for any other place.
        """
        is_own = np.isfinite(self.of(stations))
        rows = np.repeat(np.where(is_own, stations, 0)[:, None], LENDERS, axis=1)
        weights = np.repeat(is_own[:, None] / LENDERS, LENDERS, axis=1)
        others = ~is_own & np.isfinite(points[:, 0])
        if others.any() and np.isfinite(self.points).any():
            rows[others], weights[others] = nearest_lenders(self.points, points[others])
        return rows, weights


def nearest_lenders(sources: Array, targets: Array) -> tuple[Indices, Array]:
    """Return each target's nearest placed sources, and their weights by inverse distance."""
    placed = np.flatnonzero(np.isfinite(sources[:, 0]))
    ranks = np.minimum(np.arange(LENDERS) + 1, len(placed)).tolist()
    chords, found = KDTree(sources[placed]).query(targets, ranks)
    weights = 1 / (chords**2 + 1e-18)
    return placed[found], weights / weights.sum(axis=1, keepdims=True)


def with_rows(table: Array, count: int, fill: float = np.nan) -> Array:
    """Return a table that has at least so many rows."""
    if count <= len(table):
        return table
    return np.concatenate([table, np.full((count - len(table), *table.shape[1:]), fill)])


def as_grid(steps: Sequence[Batch], count: int) -> Array:
    """Return the readings of the first `count` stations, as stations by steps."""
    stations = np.concatenate([batch.stations for batch in steps])
    columns = np.repeat(np.arange(len(steps)), [len(batch.values) for batch in steps])
    values = np.concatenate([batch.values for batch in steps])
    kept, grid = (stations != UNNAMED) & (stations < count), np.full((count, len(steps)), np.nan)
    grid[stations[kept], columns[kept]] = values[kept]
    return grid
