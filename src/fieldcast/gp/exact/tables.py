"""Make a covariance matrix from a table of the kernel at fewer lags than the matrix has cells."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy import sparse

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.gp.backend import HOST, Backend, Linear, Tensor
from fieldcast.gp.exact.points import Points
from fieldcast.kernels.lattice import LatticeWaves
from fieldcast.kernels.terms import Terms, blas_product

STENCIL = np.arange(-2, 4)
TO_POWERS = np.linalg.inv(np.vander(STENCIL, increasing=True))
"""This turns a table's values on the stencil into the coefficients of their polynomial."""
ENTRIES_AT_ONCE = 2_000_000


class Lags(Protocol):
    """The lags of a table. It lacks their negatives, which swapping the tasks gives."""

    count: int
    stencil: int
    """How many entries of the table make one cell."""

    def locate(self, rows: Array, columns: Array, cells: Mask) -> tuple[Mask, Indices, Array]:
        """For some cells between two sets of inputs, say whether each lag is the negative one.

        Also return its entries and their weights, each as cells by `stencil`.
        """

    def table(self, terms: Terms) -> Array:
        """Return the kernel, as tasks by tasks by lags."""

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        """Return the gradient of sum(weights * table(terms)) by the terms."""


class ListedLags:
    """The part of `Lags` that evaluates the kernel at each of its `lags` in full."""

    lags: Array

    def table(self, terms: Terms) -> Array:
        return terms.table(self.lags)

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        total = terms.zeros()
        terms.add_gradient(total, self.lags, weights)
        return total


class SiteLags(ListedLags):
    """`Lags` between the distinct inputs, for tasks that are read at the same sites."""

    stencil = 1

    def __init__(self, sites: Array) -> None:
        self._sites = {site.tobytes(): number for number, site in enumerate(sites + 0.0)}
        later, earlier = np.tril_indices(len(sites))
        self.lags, self.count = sites[later] - sites[earlier], len(later)

    def locate(self, rows: Array, columns: Array, cells: Mask) -> tuple[Mask, Indices, Array]:
        own, theirs = (
            np.array([self._sites[site.tobytes()] for site in each + 0.0])[at]
            for each, at in zip((rows, columns), np.nonzero(cells), strict=True)
        )
        later = np.maximum(own, theirs)
        entries = later * (later + 1) // 2 + np.minimum(own, theirs)
        return own < theirs, entries[:, None], np.ones((len(entries), 1))


class Lattice(ListedLags):
    """`Lags` at multiples of each dimension's `spacing`. Those `between` them are interpolated."""

    def __init__(self, spans: Array, spacing: Array, between: bool) -> None:
        self.spacing, self._offsets = spacing, STENCIL if between else np.zeros(1, int)
        last = np.ceil(np.minimum(spans / spacing, 1e12) + 1e-6).astype(int)
        self._first = np.r_[-last[:-1], 0] + self._offsets[0]
        self._shape = last + self._offsets[-1] + 1 - self._first
        self.count, self.last_axis = math.prod(self._shape.tolist()), int(self._shape[-1])
        self.stencil = len(self._offsets) ** len(spans)
        self._waves: LatticeWaves | None = None

    @cached_property
    def _axes(self) -> list[Array]:
        return [
            spacing * np.arange(first, first + count)
            for spacing, first, count in zip(self.spacing, self._first, self._shape, strict=True)
        ]

    @cached_property
    def lags(self) -> Array:  # type: ignore[override]
        return np.stack(np.meshgrid(*self._axes, indexing="ij"), -1).reshape(self.count, -1)

    def locate(self, rows: Array, columns: Array, cells: Mask) -> tuple[Mask, Indices, Array]:
        lags = [
            (rows[:, [axis]] - columns[:, axis])[cells] / step
            for axis, step in enumerate(self.spacing)
        ]
        is_negative = lags[-1] < 0
        signs, between = 1 - 2.0 * is_negative, len(self._offsets) > 1
        nodes, offsets, weights = 0, np.zeros(1, np.int32), np.ones((len(signs), 1))
        for own, first, count in zip(lags, self._first, self._shape, strict=True):
            own *= signs
            whole = np.floor(own) if between else np.rint(own)
            nodes = nodes * count + (whole - first)
            offsets = (offsets[:, None] * count + self._offsets).ravel().astype(np.int32)
            if between:
                powers = np.ones((len(STENCIL), len(own)))
                for row in range(1, len(STENCIL)):  # far quicker than np.vander
                    np.multiply(powers[row - 1], own - whole, out=powers[row])
                shares = blas_product(powers.T, TO_POWERS)
                weights = np.einsum("ci,cj->cij", weights, shares).reshape(len(signs), -1)
        return is_negative, np.asarray(nodes, np.int32)[:, None] + offsets, weights

    def table(self, terms: Terms) -> Array:
        return super().table(terms) if terms.heavy_tails else self._waves_of(terms).table()

    def gradient(self, terms: Terms, weights: Array) -> Terms:
        if terms.heavy_tails:
            return super().gradient(terms, weights)
        return self._waves_of(terms).gradient(weights)

    def _waves_of(self, terms: Terms) -> LatticeWaves:
        if self._waves is None or self._waves.terms is not terms:
            self._waves = LatticeWaves(terms, self._axes)
        return self._waves


class LagTable:
    """A `Layout` whose cells are a sparse matrix times a table of the kernel.

    One that `is_fitted` is used many times, so it keeps that sparse matrix on the device. It fills
    only the upper triangle, which is all that a likelihood reads.
    """

    def __init__(
        self,
        rows: Points,
        columns: Points,
        tasks: int,
        lags: Lags,
        is_fitted: bool = False,
        backend: Backend = HOST,
    ) -> None:
        self._rows, self._columns, self._tasks = rows, columns, tasks
        self.lags, self._is_fitted, self._backend = lags, is_fitted, backend

    def matrix(self, terms: Terms) -> Tensor:
        table, shape = self.lags.table(terms).ravel(), (len(self._rows), len(self._columns))
        if self._is_fitted:
            return self._backend.xp.reshape(self._products[0](self._backend.put(table)), shape)
        matrix = np.empty(shape)
        for span, operator in self._operators():
            matrix[span] = (operator @ table).reshape(-1, shape[1])
        return self._backend.put(matrix)

    def gradient(self, terms: Terms, weights: Tensor) -> Terms:
        by_table = self._backend.get(self._products[1](self._backend.xp.reshape(weights, (-1,))))
        return self.lags.gradient(terms, by_table.reshape(self._tasks, self._tasks, -1))

    @cached_property
    def _products(self) -> tuple[Linear, Linear]:
        """The maps from the table to the cells, and back."""
        operator = sparse.vstack([operator for _, operator in self._operators()], "csr")
        return self._backend.sparse_product(operator), self._backend.sparse_product(operator.T)

    def _operators(self) -> Iterator[tuple[slice, sparse.csr_array]]:
        """Yield some rows at a time, with the sparse matrix that takes the table to their cells."""
        columns, tasks, lags = self._columns, self._tasks, self.lags
        size = max(ENTRIES_AT_ONCE // (len(columns) * lags.stencil), 1)
        for start in range(0, len(self._rows), size):
            rows = self._rows[span := slice(start, start + size)]
            cells = np.ones((len(rows), len(columns)), bool)
            cells = np.triu(cells, start) if self._is_fitted else cells
            is_negative, entries, weights = lags.locate(rows.inputs, columns.inputs, cells)
            own, theirs = rows.tasks[:, None].astype(np.int32), columns.tasks.astype(np.int32)
            pairs = np.where(
                is_negative, (theirs * tasks + own)[cells], (own * tasks + theirs)[cells]
            )
            entries = (entries + pairs[:, None] * lags.count).astype(np.int32, copy=False)
            ends = (
                np.cumulative_sum(cells.ravel(), dtype=np.int32, include_initial=True)
                * lags.stencil
            )
            shape = cells.size, tasks**2 * lags.count
            yield span, sparse.csr_array((weights.ravel(), entries.ravel(), ends), shape)
