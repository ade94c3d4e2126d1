"""The many small covariance matrices of a long record in time, from one table of its kernel."""

from dataclasses import replace

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import covariance
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum
from fieldcast.kernels.terms import multiply_out

NODES = 24
"""The table has this many nodes in a cycle of the highest frequency, for errors under 1e-4."""
MOST_ENTRIES = 6_000_000
TO_CUBIC = np.linalg.inv(np.vander(np.arange(-1, 3), increasing=True))
"""This turns four successive entries into the coefficients of the cubic through them."""


class KernelTable:
    """A kernel in one dimension, tabulated once and interpolated by cubics.

    It covers lags up to `reach`, as far as it has room. Longer lags are worked out in full.
    """

    def __init__(self, kernel: Kernel | Sum, reach: float) -> None:
        self._kernel = kernel
        self._terms = [multiply_out(each.components) for each in kernel.parts]
        self.tasks = kernel.tasks
        highest = max(each.highest_frequencies()[0] for each in self._terms)
        self._spacing = 1 / (NODES * highest)
        # A Matérn kernel has a kink at zero, which no cubic follows.
        has_kink = any(each.heavy_tails for each in self._terms)
        room = 0 if has_kink else MOST_ENTRIES // self.tasks**2 // 2
        self._half = int(min(reach / self._spacing + 2, room))
        lags = self._spacing * np.arange(-self._half - 1, self._half + 3)[:, None]
        table = kernel.covariance(lags).transpose(1, 2, 0)
        windows = np.lib.stride_tricks.sliding_window_view(table, 4, axis=2)
        self._cubics = [(windows @ power).ravel() for power in TO_CUBIC[::-1]]

    def matrix(self, rows: Points, columns: Points) -> Array:
        """Return the covariance between two sets of points, as rows by columns."""
        middle, reach = np.median(rows.inputs), self._half * self._spacing / 2
        near_rows, near_columns = (
            np.abs(each.inputs[:, 0] - middle) < reach for each in (rows, columns)
        )
        if not (near_rows.any() and near_columns.any()):
            return covariance(self._kernel, rows, columns)
        if near_rows.all() and near_columns.all():
            return self._looked_up(rows, columns)
        # Those of a station in a long gap lie far from all the rest.
        matrix = np.empty((len(rows), len(columns)))
        matrix[np.ix_(near_rows, near_columns)] = self._looked_up(
            rows[near_rows], columns[near_columns]
        )
        for some, others in ((~near_rows, np.ones(len(columns), bool)), (near_rows, ~near_columns)):
            if some.any() and others.any():
                matrix[np.ix_(some, others)] = covariance(self._kernel, rows[some], columns[others])
        return matrix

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
        result = np.zeros(len(lags))
        for terms in self._terms:
            if terms.is_shared:  # each thread needs its own copy, as terms keep their last waves
                result += replace(terms).entries(tasks * (self.tasks + 1), lags[:, None])
                continue
            for task in np.unique(tasks):
                own = tasks == task
                result[own] += terms.pair(task, task).table(lags[own, None])[0, 0]
        return result
