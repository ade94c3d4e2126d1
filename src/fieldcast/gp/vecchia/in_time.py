"""Blocks of readings along one dimension."""

from collections.abc import Iterator
from functools import cached_property, partial

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.exact.points import Points
from fieldcast.gp.vecchia.blocks import Block
from fieldcast.gp.vecchia.table import KernelTable
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum

OFFSETS = np.unique(np.geomspace(1, 128, 30).round().astype(int)) - 1
"""The candidates for neighbours lie this many of a station's own readings away.

They thin out, as near ones repeat each other.
"""
FEWEST_A_SIDE = 2

FITTED_READINGS = 120
NEIGHBOURS = 40
MOST_BLOCKS = 24
"""A fit uses this many blocks of `FITTED_READINGS`, each given `NEIGHBOURS` earlier readings."""

BLOCK_READINGS = 100
NEIGHBOURS_A_SIDE = 80


class TimeBlocks:
    """`Blocks` that are runs of readings. `points` are in order of time."""

    scales = np.ones(1)

    def __init__(self, points: Points, kernel: Kernel | Sum) -> None:
        self._points, self._kernel, self._table = points, kernel, KernelTable(kernel, 0)
        self._by_task = [np.flatnonzero(points.tasks == task) for task in range(kernel.tasks)]

    def split(self, new: Points) -> Iterator[Block]:
        starts = np.arange(0, len(self._points), BLOCK_READINGS)
        ranked = np.argsort(new.inputs[:, 0], kind="stable")
        edges = np.searchsorted(new.inputs[ranked, 0], self._points.inputs[starts[1:], 0])
        for start, targets in zip(starts.tolist(), np.split(ranked, edges), strict=True):
            end = min(start + BLOCK_READINGS, len(self._points))
            yield Block(np.arange(start, end), targets, partial(self._around, start, end))

    def sampled(self) -> list[tuple[int, Indices]]:
        """A block's loss, given its neighbours, is that of both less that of the neighbours."""
        count, found = len(self._points), []
        blocks = np.array_split(np.arange(count), -(-count // FITTED_READINGS))
        for number in np.unique(np.linspace(0, len(blocks) - 1, MOST_BLOCKS).round().astype(int)):
            given = self._before(blocks[number][0], NEIGHBOURS)
            found += [(1, np.r_[given, blocks[number]]), (-1, given)]
        return [(sign, chosen) for sign, chosen in found if len(chosen)]

    def matrix(self, rows: Points, columns: Points) -> Array:
        return self._long_table.matrix(rows, columns)

    @cached_property
    def _long_table(self) -> KernelTable:
        usual = 4 * OFFSETS[-1] * self._kernel.tasks + 2 * BLOCK_READINGS
        share = min(usual / len(self._points), 1)
        return KernelTable(self._kernel, np.ptp(self._points.inputs) * share)

    def _around(self, start: int, end: int) -> Indices:
        return np.r_[self._before(start, NEIGHBOURS_A_SIDE), self._after(end, NEIGHBOURS_A_SIDE)]

    def _before(self, start: int, count: int) -> Indices:
        """Return the indices of about `count` neighbours before point `start`."""
        return self._strongest(
            [own[: np.searchsorted(own, start)][::-1] for own in self._by_task], start, count
        )

    def _after(self, end: int, count: int) -> Indices:
        """Return the indices of about `count` neighbours from point `end` on."""
        return self._strongest(
            [own[np.searchsorted(own, end) :] for own in self._by_task], end - 1, count
        )

    def _strongest(self, nearest_first: list[Indices], edge: int, count: int) -> Indices:
        """Choose each station's candidates that correlate most with its value at the edge."""
        each = max(count // len(nearest_first), FEWEST_A_SIDE)
        times: Array = self._points.inputs[:, 0]
        candidates = np.concatenate([own[OFFSETS[len(own) > OFFSETS]] for own in nearest_first])
        tasks = self._points.tasks[candidates]
        strength = np.abs(self._table.own_covariances(tasks, times[candidates] - times[edge]))
        firsts = np.searchsorted(tasks, tasks)
        strength[firsts] = np.inf  # the nearest counts, whatever the phase of a cycle
        ranked = np.lexsort((-strength, tasks))
        return np.sort(candidates[ranked[np.arange(len(ranked)) - firsts < each]])
