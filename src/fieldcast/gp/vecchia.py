"""Vecchia's solver, for long records at irregular times.

The readings are cut into blocks in order of time, and each block is conditioned only on some
neighbours. `KernelTable` makes the many small covariance matrices, `Neighbours` chooses the
readings to condition on, `VecchiaLikelihood` serves the fit and `VecchiaPosterior` predicts.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.device import in_parallel
from fieldcast.gp.exact.layout import Layouts
from fieldcast.gp.exact.likelihood import Likelihood, factorise
from fieldcast.gp.exact.points import Points
from fieldcast.gp.network import Process
from fieldcast.kernels.components import Gradient
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.terms import multiply_out

NODES = 24
"""The table has this many nodes in a cycle of the highest frequency, for errors under 1e-4."""
MOST_ENTRIES = 6_000_000
TO_CUBIC = np.linalg.inv(np.vander(np.arange(-1, 3), increasing=True))
"""This turns four successive entries into the coefficients of the cubic through them."""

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
TARGETS_AT_ONCE = 400


class KernelTable:
    """A kernel in one dimension, tabulated once and interpolated by cubics.

    It covers lags up to `reach`, as far as it has room. Longer lags are worked out in full.
    """

    def __init__(self, kernel: Kernel, reach: float) -> None:
        self._terms = multiply_out(kernel.components)
        self.tasks = kernel.tasks
        highest = np.max(np.abs(self._terms.centres) + 3 * np.sqrt(self._terms.variances))
        self._spacing = 1 / (NODES * highest)
        # A Matérn kernel has a kink at zero, which no cubic follows.
        room = 0 if self._terms.heavy_tails else MOST_ENTRIES // self.tasks**2 // 2
        self._half = int(min(reach / self._spacing + 2, room))
        lags = self._spacing * np.arange(-self._half - 1, self._half + 3)[:, None]
        windows = np.lib.stride_tricks.sliding_window_view(self._terms.table(lags), 4, axis=2)
        self._cubics = [(windows @ power).ravel() for power in TO_CUBIC[::-1]]

    def matrix(self, rows: Points, columns: Points) -> Array:
        """Return the covariance between two sets of points, as rows by columns."""
        middle, reach = np.median(rows.inputs), self._half * self._spacing / 2
        near_rows, near_columns = (
            np.abs(each.inputs[:, 0] - middle) < reach for each in (rows, columns)
        )
        if not (near_rows.any() and near_columns.any()):
            return self._in_full(rows, columns)
        if near_rows.all() and near_columns.all():
            return self._looked_up(rows, columns)
        # Those of a station in a long gap lie far from all the rest.
        matrix = np.empty((len(rows), len(columns)))
        matrix[np.ix_(near_rows, near_columns)] = self._looked_up(
            rows[near_rows], columns[near_columns]
        )
        for some, others in ((~near_rows, np.ones(len(columns), bool)), (near_rows, ~near_columns)):
            if some.any() and others.any():
                matrix[np.ix_(some, others)] = self._in_full(rows[some], columns[others])
        return matrix

    def _in_full(self, rows: Points, columns: Points) -> Array:
        """Compute the covariance matrix without the table."""
        terms = replace(self._terms)  # its own copy, as terms keep their last waves
        return Layouts(rows, columns).suiting(terms).matrix(terms)

    def _looked_up(self, rows: Points, columns: Points) -> Array:
        """Interpolate the covariance matrix from the table, which must cover every lag."""
        origin, length = columns.inputs[0], 2 * self._half + 1
        # One subtraction gives each pair's place in the table, and how far it lies past it.
        places = ((rows.inputs - origin) / self._spacing + self._half)[:, 0]
        places = (places + rows.tasks * self.tasks * length)[:, None] - (
            (columns.inputs[:, 0] - origin) / self._spacing - columns.tasks * length
        )
        nodes = places.astype(np.intp)
        places -= nodes
        matrix = self._cubics[0].take(nodes)
        for coefficients in self._cubics[1:]:
            matrix *= places
            matrix += coefficients.take(nodes)
        return matrix

    def own_covariances(self, tasks: Indices, lags: Array) -> Array:
        """Return the covariance of each of `tasks` with itself, at the matching lag."""
        if self._terms.is_shared:
            return replace(self._terms).entries(tasks * (self.tasks + 1), lags[:, None])
        result = np.empty(len(lags))
        for task in np.unique(tasks):
            own = tasks == task
            result[own] = self._terms.pair(task, task).table(lags[own, None])[0, 0]
        return result


class Neighbours:
    """Chooses the readings that a block is conditioned on. `points` are in order of time."""

    def __init__(self, points: Points, table: KernelTable) -> None:
        self._points, self._table = points, table
        self._by_task = [np.flatnonzero(points.tasks == task) for task in range(table.tasks)]

    def before(self, start: int, count: int) -> Indices:
        """Return the indices of about `count` neighbours before point `start`."""
        return self._strongest(
            [own[: np.searchsorted(own, start)][::-1] for own in self._by_task], start, count
        )

    def after(self, end: int, count: int) -> Indices:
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


class VecchiaLikelihood:
    """A `Loss`: the negative log likelihood of some blocks, each given earlier neighbours.

    That is the loss of a block with its neighbours, less that of the neighbours alone. `kernel`
    chooses the neighbours, which then stay the same.
    """

    def __init__(self, points: Points, values: Array, kernel: Kernel) -> None:
        order = points.order()
        points, values = points[order], values[order]
        neighbours = Neighbours(points, KernelTable(kernel, 0))
        blocks = np.array_split(np.arange(len(values)), -(-len(values) // FITTED_READINGS))
        self._parts = []
        for number in np.unique(np.linspace(0, len(blocks) - 1, MOST_BLOCKS).round().astype(int)):
            given = neighbours.before(blocks[number][0], NEIGHBOURS)
            for sign, chosen in ((1, np.r_[given, blocks[number]]), (-1, given)):
                if len(chosen):
                    self._parts.append((sign, Likelihood(points[chosen], values[chosen])))

    def __call__(self, kernel: Kernel, noise: Array) -> tuple[float, Gradient, Array]:
        parts = [(sign, *likelihood(kernel, noise)) for sign, likelihood in self._parts]
        total = sum(sign * loss for sign, loss, _, _ in parts)
        by_kernel = {
            name: np.sum([sign * gradient[name] for sign, _, gradient, _ in parts], axis=0)
            for name in parts[0][2]
        }
        by_noise = np.sum([sign * each for sign, _, _, each in parts], axis=0)
        return total, by_kernel, by_noise


class VecchiaPosterior:
    """A GP over time, conditioned block by block on its readings."""

    def __init__(self, process: Process, points: Points, values: Array) -> None:
        self.process = process
        points = points.shifted(process.shifts)
        self._order = points.order()
        self._points = points = points[self._order]
        self._values = values[self._order] - process.levels[points.tasks]
        self._starts = np.arange(0, len(points), BLOCK_READINGS)
        usual = 4 * OFFSETS[-1] * process.kernel.tasks + 2 * BLOCK_READINGS
        self._table = KernelTable(
            process.kernel, np.ptp(points.inputs) * min(usual / len(points), 1)
        )
        self._neighbours = Neighbours(points, self._table)
        self._residuals = np.full(len(points), np.nan)

    def mean(self, new: Points) -> Array:
        """Return the posterior mean at each new point."""
        return self._predict(new, with_variance=False)[0]

    def moments(self, new: Points) -> tuple[Array, Array]:
        """Return the mean and variance of the signal, without the noise of a reading."""
        return self._predict(new, with_variance=True)

    def leave_one_out(self) -> Array:
        """Return each reading's error when the others predict it, in standard deviations."""
        if np.isnan(self._residuals).any():  # otherwise `moments` has found them on its way
            self.moments(self._points[:0])
        return self._residuals[np.argsort(self._order)]

    def _predict(self, new: Points, with_variance: bool) -> tuple[Array, Array]:
        """Return the means and variances, predicting each point from the block that spans it.

        Only `with_variance` are the variances valid, and the leave-one-out residuals recorded.
        """
        new = new.shifted(self.process.shifts)
        edges = self._points.inputs[self._starts[1:], 0]
        blocks = np.searchsorted(edges, new.inputs[:, 0], side="right")
        ranked = np.argsort(blocks, kind="stable")
        members = np.split(ranked, np.searchsorted(blocks[ranked], np.arange(1, len(self._starts))))
        means, explained = np.zeros((2, len(new)))

        def solve(start: int, targets: Indices) -> None:
            end = min(start + BLOCK_READINGS, len(self._points))
            sides = (
                self._neighbours.before(start, NEIGHBOURS_A_SIDE),
                self._neighbours.after(end, NEIGHBOURS_A_SIDE),
            )
            chosen = np.r_[start:end, *sides]
            given = self._points[chosen]
            factor = factorise(
                partial(self._table.matrix, given, given), self.process.noise[given.tasks]
            )
            weights = linalg.cho_solve((factor, True), self._values[chosen], check_finite=False)
            if with_variance:
                whitening = linalg.lapack.dtrtri(factor, lower=True)[0]
                sizes = np.linalg.norm(whitening[:, : end - start], axis=0)
                self._residuals[start:end] = weights[: end - start] / sizes
            for first in range(0, len(targets), TARGETS_AT_ONCE):
                some = targets[first : first + TARGETS_AT_ONCE]
                across = self._table.matrix(new[some], given)
                means[some] = across @ weights
                if with_variance:
                    whitened = across @ whitening.T
                    explained[some] = np.einsum("ij,ij->i", whitened, whitened)

        jobs: list[Callable[[], None]] = [
            partial(solve, start, targets)
            for start, targets in zip(self._starts.tolist(), members, strict=True)
            if with_variance or len(targets)
        ]
        for _ in in_parallel(jobs):
            pass
        variances = np.maximum(self.process.kernel.task_variances()[new.tasks] - explained, 0)
        return self.process.levels[new.tasks] + means, variances
