"""How a covariance matrix is made from a kernel's terms, and its gradient summed back onto them."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.exact.points import Points, regular_step
from fieldcast.kernels.terms import Terms

STENCIL = np.arange(-2, 4)
TO_POWERS = np.linalg.inv(np.vander(STENCIL, increasing=True))
"""This turns a table's values on the stencil into the coefficients of their polynomial."""
FEWEST_GROUPED = 2_000
"""Cells are grouped by their pair of tasks if there are this many for each pair."""
FITTING_NODES = 12
CONDITIONING_NODES = 64
"""A table's nodes in a cycle of the highest frequency, in a fit and in predictions.

The relative errors are under 1e-4 and 1e-8.
"""


class Layout(Protocol):
    """A way to evaluate a kernel between fixed rows and columns of points."""

    def matrix(self, terms: Terms) -> Array:
        """Return the covariance, as rows by columns."""

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        """Return the gradient of sum(weights * matrix(terms)) by the terms."""


class LagTable:
    """A `Layout` that evaluates the kernel only at multiples of `spacing`, for each pair of tasks.

    Lags that fall `between` them are interpolated. A negative lag is the swapped pair's positive.
    """

    def __init__(
        self, rows: Points, columns: Points, tasks: int, spacing: float, between: bool
    ) -> None:
        self.spacing = spacing
        lags = (rows.inputs - columns.inputs.T) / spacing
        index = rows.tasks[:, None] * tasks + columns.tasks
        np.copyto(index, rows.tasks[:, None] + tasks * columns.tasks, where=lags < 0)
        whole = (np.floor if between else np.rint)(np.abs(lags, out=lags))
        self._fractions: Array | None = np.subtract(lags, whole, out=lags) if between else None
        self._length = int(whole.max(initial=0)) + 1
        index *= self._length
        self._index = np.add(index, whole, out=index, casting="unsafe")
        first, last = STENCIL[[0, -1]] if between else (0, 0)
        self._lags = spacing * np.arange(first, self._length + last, dtype=float)[:, None]
        self._shape = (tasks, tasks, self._length)

    def matrix(self, terms: Terms) -> Array:
        table = terms.table(self._lags)
        if self._fractions is None:
            return table.take(self._index, mode="clip")
        windows = np.lib.stride_tricks.sliding_window_view(table, len(STENCIL), axis=2)
        matrix = np.zeros(self._index.shape)
        for power in TO_POWERS[::-1]:
            matrix *= self._fractions
            matrix += (windows @ power).take(self._index, mode="clip")
        return matrix

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        if self._fractions is None:
            by_table = self._summed(weights)
        else:
            by_table = np.zeros((*self._shape[:2], len(self._lags)))
            for power in TO_POWERS:
                moment = self._summed(weights)
                for start, share in enumerate(power):
                    by_table[:, :, start : start + self._length] += share * moment
                weights = weights * self._fractions
        total = terms.zeros()
        terms.add_gradient(total, self._lags, by_table)
        return total

    def _summed(self, weights: Array) -> Array:
        """Sum the weights of the matrix's cells onto the table, as tasks by tasks by lags."""
        size = int(np.prod(self._shape))
        return np.bincount(self._index.ravel(), weights.ravel(), size).reshape(self._shape)


class EveryPair:
    """A `Layout` that evaluates the kernel at each pair of points, in any number of dimensions."""

    def __init__(self, rows: Points, columns: Points) -> None:
        self._rows, self._columns = rows, columns

    def matrix(self, terms: Terms) -> Array:
        matrix = np.empty((len(self._rows), len(self._columns)))
        for tasks, cells, lags in self._blocks():
            matrix[cells] = terms.pair(*tasks).table(lags)[0, 0]
            if self._rows is self._columns:
                matrix[cells[::-1]] = matrix[cells]
        return matrix

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        total = terms.zeros()
        for tasks, cells, lags in self._blocks():
            own = weights[cells]
            if self._rows is self._columns:
                own += weights[cells[::-1]] * (cells[0] != cells[1])
            terms.pair(*tasks).add_gradient(total.pair(*tasks), lags, own[None, None])
        return total

    def _blocks(self) -> Iterator[tuple[tuple[int, int], tuple[Indices, Indices], Array]]:
        """Yield each pair of tasks, its cells and their lags: only half of a symmetric matrix."""
        for first in np.unique(self._rows.tasks):
            for second in np.unique(self._columns.tasks):
                own = np.flatnonzero(self._rows.tasks == first)
                theirs = np.flatnonzero(self._columns.tasks == second)
                rows, columns = own.repeat(len(theirs)), np.tile(theirs, len(own))
                if self._rows is self._columns:
                    rows, columns = rows[rows >= columns], columns[rows >= columns]
                lags = self._rows.inputs[rows] - self._columns.inputs[columns]
                yield (first, second), (rows, columns), lags


class AllAtOnce:
    """A `Layout` like `EveryPair` that does not group the cells by their pair of tasks.

    It suits many tasks that share their shapes, where too few cells are alike to group.
    """

    def __init__(self, rows: Points, columns: Points, tasks: int) -> None:
        self._shape, self._is_symmetric = (len(rows), len(columns)), rows is columns
        wanted = np.tri(len(rows), dtype=bool) if rows is columns else np.ones(self._shape, bool)
        self._cells = first, second = np.nonzero(wanted)
        self._pairs = rows.tasks[first] * tasks + columns.tasks[second]
        self._lags = rows.inputs[first] - columns.inputs[second]

    def matrix(self, terms: Terms) -> Array:
        matrix = np.empty(self._shape)
        matrix[self._cells] = entries = terms.entries(self._pairs, self._lags)
        if self._is_symmetric:
            matrix[self._cells[::-1]] = entries
        return matrix

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        first, second = self._cells
        own = weights[self._cells]
        total = terms.zeros()
        if self._is_symmetric:
            own += weights[second, first] * (first != second)
        terms.add_entries_gradient(total, self._pairs, self._lags, own)
        return total


class Layouts:
    """Picks the cheapest layout for a kernel, and keeps it while it suits."""

    def __init__(self, rows: Points, columns: Points, nodes: int = CONDITIONING_NODES) -> None:
        self._rows, self._columns, self._nodes = rows, columns, nodes
        self._is_line = rows.inputs.shape[1] == 1
        inputs = np.r_[rows.inputs, columns.inputs]
        self._span = np.ptp(inputs)
        self._step = regular_step(inputs) if self._is_line else None
        self._table: LagTable | None = None

    def suiting(self, terms: Terms) -> Layout:
        """Return the layout that is cheapest for these terms, and accurate enough."""
        tasks = terms.amplitudes.shape[1]
        # Where tasks share their shapes, most of a table's cost does not grow with their number.
        cost = 1 + tasks**2 / 10 if terms.is_shared else tasks**2
        affordable = max(len(self._rows) * len(self._columns) / cost / 2, 1)
        options = [(self._step, False)] if self._step else []
        if self._is_line and not terms.heavy_tails:
            highest = np.max(np.abs(terms.centres) + 3 * np.sqrt(terms.variances))
            options.append((2.0 ** np.floor(-np.log2(self._nodes * highest)), True))
        for spacing, between in options:
            if self._span / spacing < affordable:
                if self._table is None or self._table.spacing != spacing:
                    self._table = LagTable(self._rows, self._columns, tasks, spacing, between)
                return self._table
        if terms.is_shared and len(self._rows) * len(self._columns) < FEWEST_GROUPED * tasks**2:
            return AllAtOnce(self._rows, self._columns, tasks)
        return EveryPair(self._rows, self._columns)
