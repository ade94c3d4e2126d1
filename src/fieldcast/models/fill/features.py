"""What surrounds a missing cell, and the features that predict the size of its fill's error.

Records are stations by steps, and `residuals` are the GP's leave-one-out errors.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import steps_to_reading
from fieldcast.gp.network import Moments


@dataclass(frozen=True)
class Cells:
    """Missing cells, and the readings on either side of each."""

    observed: Mask
    rows: Indices
    steps: Indices

    def shifted(self, lag: int) -> Indices:
        """Return each cell's step plus `lag`, kept within the record."""
        return np.clip(self.steps + lag, 0, self.observed.shape[1] - 1)

    @cached_property
    def ends(self) -> tuple[Indices, Indices, Indices, Indices]:
        """The steps of the readings before and after, and of the next ones out.

        The record's first or last step stands in where there is none.
        """
        last = self.observed.shape[1] - 1
        steps = np.arange(last + 1, dtype=np.int32)
        earlier = np.maximum.accumulate(np.where(self.observed, steps, 0), axis=1)
        backwards = np.where(self.observed, steps, last)[:, ::-1]
        later = np.minimum.accumulate(backwards, axis=1)[:, ::-1].copy()
        before, after = self.here(earlier), self.here(later)
        return (
            before,
            after,
            self.at(earlier, np.maximum(before - 1, 0)),
            self.at(later, np.minimum(after + 1, last)),
        )

    @cached_property
    def distances(self) -> tuple[Array, Array]:
        """The steps since the reading before each cell, and until the one after."""
        before, after = self.ends[:2]
        since, until = np.maximum([self.steps - before, after - self.steps], 1).astype(np.float32)
        return since, until

    def at(self, field: Array, steps: Indices, rows: Indices | None = None) -> Array:
        """Return a record's value at one step for each cell, in its own row unless one is given."""
        return field.take((self.rows if rows is None else rows) * field.shape[1] + steps)

    def here(self, field: Array) -> Array:
        """Return a record's value at each cell."""
        return self.at(field, self.steps)

    def line(self, field: Array) -> Array:
        """Return the value at each cell of the straight line across its gap."""
        (before, after), (since, until) = self.ends[:2], self.distances
        first, last = self.at(field, before), self.at(field, after)
        return (first * until + last * since) / (since + until)

    def usual(self, field: Array, width: int) -> Array:
        """Return the mean at the station's readings within a window, less the cell's own value.

        It is 0 where the window of `width` steps holds no reading.
        """
        share = self.here(running_mean(self.observed, width))
        total = self.here(running_mean(field * self.observed, width))
        return (total - share * self.here(field)) / (share + 0.1 / width)


def partial_weights(series: Array, ridge: float) -> Array:
    """Regress each standardised series on the others: series by series, with 0 for itself."""
    centred = series - series.mean(axis=1, keepdims=True)
    centred = np.clip(centred / (centred.std(axis=1, keepdims=True) + 1e-12), -3, 3)
    ridge += len(series) / series.shape[1]
    precision = np.linalg.inv(centred @ centred.T / series.shape[1] + ridge * np.eye(len(series)))
    return np.eye(len(series)) - precision / np.diag(precision)[:, None]


def error_features(prediction: Moments, level_ends: Mask, cells: Mask) -> Array:
    """Return the features that predict an error's size, as chosen cells by features."""
    observed = np.isfinite(prediction.residuals)
    sizes = np.where(observed, np.minimum(np.abs(prediction.residuals, dtype=np.float32), 6), 0)
    typical = sizes.sum(dtype=float) / max(observed.sum(), 1) + 1e-9
    rows, columns = np.nonzero(cells)

    def unrest(total: Array, count: Array) -> Array:
        """Return the log of some residuals' mean size, which is 0 with no readings."""
        return np.log((np.maximum(total, 0) / typical + 2) / (count + 2))

    def around(values: Array, width: int) -> Array:
        single = values.astype(np.float32, copy=False)
        return width * ndimage.uniform_filter1d(single, width, axis=-1, mode="constant")

    centre = prediction.centre
    spreads = centre.std(axis=1, keepdims=True) + 1e-300
    level = np.clip((centre[cells] - centre.mean(axis=1)[rows]) / spreads[rows, 0], -3, 3)
    network, running = sizes.sum(axis=0), observed.sum(axis=0)
    features = [
        np.log(prediction.spread[cells] / spreads[rows, 0] + 1e-9).clip(max=3),
        np.log(steps_to_reading(observed)[cells]) / 2,
        level,
        np.abs(level),
        level_ends[cells],
        running[columns] == 0,
        running[columns] / len(observed),
        *(unrest(around(sizes, each)[cells], around(observed, each)[cells]) for each in (13, 101)),
        unrest(sizes.sum(axis=1), observed.sum(axis=1))[rows],
        *(unrest(around(network, each), around(running, each))[columns] for each in (3, 25)),
    ]
    return np.column_stack(features)


def running_mean(values: Array, width: int) -> Array:
    """Return the mean over a centred window of `width` steps, in single precision."""
    return ndimage.uniform_filter1d(values.astype(np.float32, copy=False), width, axis=-1)
