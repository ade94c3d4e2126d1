"""How a covariance matrix is made from a kernel's terms, and its gradient summed back onto them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.backend import HOST, Backend, Tensor
from fieldcast.gp.exact.points import Points, regular_step
from fieldcast.gp.exact.tables import ENTRIES_AT_ONCE, LagTable, Lattice, SiteLags
from fieldcast.kernels.terms import Terms

FEWEST_GROUPED = 2_000
"""Cells are grouped by their pair of tasks if there are this many for each pair."""
FITTING_NODES = 12
CONDITIONING_NODES = 64
"""A table's nodes in a cycle of the highest frequency, in a fit and in predictions.

The relative errors are under 1e-4 and 1e-8.
"""
WORTH_A_SEARCH = 3e6
"""The distinct sites are sought only if every other layout takes more nanoseconds than this."""
USES_IN_A_FIT = 15
MOST_ENTRIES = 100_000_000
"""Neither a table nor the sparse matrix of a fit may be larger than this."""
WAVE, SHORT_WAVE, PRODUCT, ENTRY, NEW_ENTRY = 50.0, 10.0, 0.4, 2.0, 15.0
"""The rough nanoseconds that choose a layout.

They are those of a term at a lag, in full and along a lattice's axis; of one of its products for a
table; and of an entry of a table or a sparse matrix, to use it and to make it.
"""


class Layout(Protocol):
    """A way to evaluate a kernel between fixed rows and columns of points."""

    def matrix(self, terms: Terms) -> Tensor:
        """Return the covariance, as rows by columns."""

    def gradient(self, terms: Terms, weights: Tensor) -> Terms:
        """Return the gradient of sum(weights * matrix(terms)) by the terms."""


class EveryPair:
    """A `Layout` that evaluates the kernel at each pair of points, in any number of dimensions."""

    def __init__(self, rows: Points, columns: Points, is_fitted: bool = False) -> None:
        self._rows, self._columns = rows, columns
        self._kept = list(self._blocks()) if is_fitted else None

    def matrix(self, terms: Terms) -> Array:
        matrix = np.empty((len(self._rows), len(self._columns)))
        for tasks, cells, lags in self._kept or self._blocks():
            matrix[cells] = terms.pair(*tasks).table(lags)[0, 0]
            if self._rows is self._columns:
                matrix[cells[::-1]] = matrix[cells]
        return matrix

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        total = terms.zeros()
        for tasks, cells, lags in self._kept or self._blocks():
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
                for some in np.array_split(own, len(own) * len(theirs) // ENTRIES_AT_ONCE + 1):
                    rows, columns = some.repeat(len(theirs)), np.tile(theirs, len(some))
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


@dataclass(frozen=True)
class FromHost:
    """A `Layout` on a device, made of one that can be evaluated only on the host."""

    layout: EveryPair | AllAtOnce
    backend: Backend

    def matrix(self, terms: Terms) -> Tensor:
        return self.backend.put(self.layout.matrix(terms))

    def gradient(self, terms: Terms, weights: Tensor) -> Terms:
        return self.layout.gradient(terms, self.backend.get(weights))


class Layouts:
    """Picks the cheapest layout for a kernel, and keeps it while it suits.

    Those for a fit may leave the matrix's lower triangle empty, and ignore weights there.
    """

    def __init__(
        self, rows: Points, columns: Points, is_fitted: bool = False, backend: Backend = HOST
    ) -> None:
        self._rows, self._columns, self._is_fitted = rows, columns, is_fitted
        self._backend = backend
        self._inputs = np.r_[rows.inputs, columns.inputs]
        self._spans = np.ptp(self._inputs, axis=0)
        self._cells = len(rows) * len(columns) / (2 if is_fitted else 1)
        self._table: LagTable | None = None
        self._fine: Lattice | None = None

    def suiting(self, terms: Terms) -> Layout:
        """Return the layout that is cheapest for these terms, and accurate enough."""
        count, tasks, _ = terms.amplitudes.shape
        shapes = 1 if terms.is_shared else tasks**2
        least, best = WAVE * count * self._cells, None
        for lags in filter(None, (self._steps, self._interpolated(terms))):
            along_last = WAVE * lags.count if terms.heavy_tails else SHORT_WAVE * lags.last_axis
            waves = along_last + WAVE * lags.count / lags.last_axis * len(self._spans)
            cost = count * shapes * waves + self._cost(count, tasks, lags.count, lags.stencil)
            least, best = (cost, lags) if cost < least else (least, best)
        if tasks > 1 and least > WORTH_A_SEARCH:
            pairs = len(self._sites) ** 2 // 2
            if WAVE * count * shapes * pairs + self._cost(count, tasks, pairs, 1) < least:
                return self._tabled(self._site_lags, tasks)
        if best:
            return self._tabled(best, tasks)
        if terms.is_shared and len(self._rows) * len(self._columns) < FEWEST_GROUPED * tasks**2:
            return FromHost(AllAtOnce(self._rows, self._columns, tasks), self._backend)
        return FromHost(self._every_pair, self._backend)

    @cached_property
    def _every_pair(self) -> EveryPair:
        return EveryPair(self._rows, self._columns, self._is_fitted)

    def _cost(self, terms: int, tasks: int, lags: int, stencil: int) -> float:
        """Return the cost of a table of so many lags, apart from that of its waves."""
        size, entries = tasks**2 * lags, self._cells * stencil
        if max(size, entries * self._is_fitted) > MOST_ENTRIES:
            return np.inf
        return size * (ENTRY + PRODUCT * terms) + entries * (
            ENTRY + NEW_ENTRY / (USES_IN_A_FIT if self._is_fitted else 1)
        )

    def _tabled(self, lags: Lattice | SiteLags, tasks: int) -> LagTable:
        if self._table is None or self._table.lags is not lags:
            self._table = LagTable(
                self._rows, self._columns, tasks, lags, self._is_fitted, self._backend
            )
        return self._table

    @cached_property
    def _steps(self) -> Lattice | None:
        """The lattice that the inputs lie on, if they do."""
        steps = [regular_step(each) for each in self._inputs.T]
        return None if None in steps else Lattice(self._spans, np.array(steps), between=False)

    def _interpolated(self, terms: Terms) -> Lattice | None:
        """Return a lattice that is fine enough. No polynomial follows a Matérn kernel's kink."""
        if terms.heavy_tails:
            return None
        nodes = FITTING_NODES if self._is_fitted else CONDITIONING_NODES
        widest = 1 / (nodes * terms.highest_frequencies())
        # A new lattice is costly, so each has room for the kernel to change.
        if not self._fine or not np.all(np.abs(self._fine.spacing / widest - 0.8) <= 0.25):
            self._fine = Lattice(
                self._spans, (0.9 if self._is_fitted else 1) * widest, between=True
            )
        return self._fine

    @cached_property
    def _sites(self) -> Array:
        return np.unique(self._inputs, axis=0)

    @cached_property
    def _site_lags(self) -> SiteLags:
        return SiteLags(self._sites)
