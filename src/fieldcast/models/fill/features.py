"""The features of a missing cell, for the correction and for the calibration.

`differences` and `circumstances` are what the correcting perceptron sees: the station's own
readings, its neighbours and the whole network. `error_features` predict the size of a fill's error.
Records are stations by steps, and `residuals` are the GP's leave-one-out errors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import steps_to_reading
from fieldcast.gp.network import Moments

OWN_LAGS = (-8, -4, -2, -1, 1, 2, 4, 8)
NEIGHBOURS = 8
CLOSE_NEIGHBOURS = 5
MOST_NAMED_STATIONS = 40
"""In a network of up to this size, each station has a feature that marks its cells."""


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
        later = np.minimum.accumulate(backwards, axis=1)[:, ::-1]
        before, after = earlier[self.rows, self.steps], later[self.rows, self.steps]
        return (
            before,
            after,
            earlier[self.rows, np.maximum(before - 1, 0)],
            later[self.rows, np.minimum(after + 1, last)],
        )

    @cached_property
    def distances(self) -> tuple[Array, Array]:
        """The steps since the reading before each cell, and until the one after."""
        before, after = self.ends[:2]
        return np.maximum(self.steps - before, 1), np.maximum(after - self.steps, 1)

    def here(self, field: Array) -> Array:
        """Return a record's value at each cell."""
        return field[self.rows, self.steps]

    def line(self, field: Array) -> Array:
        """Return the value at each cell of the straight line across its gap."""
        (before, after), (since, until) = self.ends[:2], self.distances
        first, last = field[self.rows, before], field[self.rows, after]
        return (first * until + last * since) / (since + until)

    def usual(self, field: Array, width: int) -> Array:
        """Return the mean at the station's readings within a window, less the cell's own value.

        It is 0 where the window of `width` steps holds no reading.
        """
        share = self.here(running_mean(self.observed, width))
        total = self.here(running_mean(field * self.observed, width))
        return (total - share * self.here(field)) / (share + 0.1 / width)


def choose_neighbours(field: Array) -> Indices:
    """Return stations by neighbours: those that say most of its changes, given all the others."""
    weights = partial_weights(field[:, 3:] - field[:, :-3], 0.1)
    np.fill_diagonal(weights, -np.inf)
    return np.argsort(-weights, axis=1, kind="stable")[:, : min(NEIGHBOURS, len(field) - 1)]


def partial_weights(series: Array, ridge: float) -> Array:
    """Regress each standardised series on the others: series by series, with 0 for itself."""
    centred = series - series.mean(axis=1, keepdims=True)
    centred = np.clip(centred / (centred.std(axis=1, keepdims=True) + 1e-12), -3, 3)
    ridge += len(series) / series.shape[1]
    precision = np.linalg.inv(centred @ centred.T / series.shape[1] + ridge * np.eye(len(series)))
    return np.eye(len(series)) - precision / np.diag(precision)[:, None]


def differences(
    cells: Cells, field: Array, residuals: Array, neighbours: Indices
) -> Iterator[Array]:
    """Yield the features that have a sign, each with a value for every cell.

    `field` is the GP's completed record, in units of a typical error.
    """
    rows, steps, own = cells.rows, cells.steps, cells.here(field)
    before, after, earlier, later = cells.ends
    first, last = field[rows, before], field[rows, after]
    yield from (first - own, last - own, cells.line(field) - own)
    yield from (field[rows, earlier] - first, field[rows, later] - last)
    yield from (residuals[rows, end] for end in cells.ends)
    yield from (field[rows, cells.shifted(lag)] - own for lag in OWN_LAGS)
    if len(field) == 1:
        return

    network = field.mean(axis=0)
    yield from (network[steps] - own, np.median(field, axis=0)[steps] - own)
    for other in (before, after, cells.shifted(-1), cells.shifted(1)):
        yield network[other] - network[steps]
    local = field - field[neighbours[:, :3]].mean(axis=1)
    yield from (cells.usual(local, width) for width in (13, 49, 241))
    for other in neighbours[rows].T[:CLOSE_NEIGHBOURS]:
        theirs = field[other, steps]
        yield from (theirs - own, residuals[other, steps])
        yield from (theirs - field[other, end] + field[rows, end] - own for end in (before, after))
        yield from (field[other, cells.shifted(lag)] - theirs for lag in (-1, 1))
    yield from _lookalikes(cells, field, neighbours)


def circumstances(
    cells: Cells, field: Array, residuals: Array, neighbours: Indices, phases: Array
) -> Iterator[Array]:
    """Yield the features that have no sign, each with a value for every cell.

    `phases` are the steps' angles in the day or the year.
    """
    rows, steps, observed = cells.rows, cells.steps, cells.observed
    (before, after, earlier, later), (since, until) = cells.ends, cells.distances
    yield from (np.log(since), np.log(until), 1 / since, 1 / until, since / (since + until))
    yield from (
        field[rows, before] == field[rows, after],
        before - earlier == 1,
        later - after == 1,
    )
    yield cells.here(field) / (field.std(axis=1) + 1e-6)[rows]
    yield from (wave(turns * phases)[steps] for wave in (np.sin, np.cos) for turns in (1, 2))

    running, sizes = observed.mean(axis=0), np.minimum(np.abs(residuals), 6)
    yield from (running[at] for at in (steps, before, after, cells.shifted(-1), cells.shifted(1)))
    yield from (running[steps] == 0, np.log(field.std(axis=0) + 0.1)[steps])
    for width in (7, 25, 101):
        total, count = (cells.here(running_mean(each, width)) * width for each in (sizes, observed))
        yield np.log((np.abs(total) + 0.8) / (count + 1))
    for width in (1, 5, 25):
        total, count = (running_mean(each.sum(axis=0), width) * width for each in (sizes, observed))
        yield np.log((np.abs(total) + 0.8) / (count + 1))[steps]
    yield from observed[neighbours[rows].T[:CLOSE_NEIGHBOURS], steps]
    if len(field) <= MOST_NAMED_STATIONS:
        yield from (rows == station for station in range(len(field)))


def error_features(prediction: Moments, level_ends: Mask, cells: Mask) -> Array:
    """Return the features that predict an error's size, as chosen cells by features."""
    observed = np.isfinite(prediction.residuals)
    sizes = np.minimum(np.abs(np.nan_to_num(prediction.residuals)), 6)
    typical = sizes.sum() / max(observed.sum(), 1) + 1e-9
    stations, steps = observed.shape
    rows, columns = np.nonzero(cells)

    def unrest(sums: Array, counts: Array, width: int) -> Array:
        """Return the log of a window's mean residual size, which is 0 with no readings."""
        total, count = (
            width * ndimage.uniform_filter1d(part.astype(float), width, axis=-1, mode="constant")
            for part in (sums, counts)
        )
        return np.log((np.maximum(total, 0) / typical + 2) / (count + 2))

    centre = prediction.centre
    spreads = centre.std(axis=1, keepdims=True) + 1e-300
    level = np.clip((centre - centre.mean(axis=1, keepdims=True)) / spreads, -3, 3)[cells]
    running = observed.sum(axis=0)
    features = [
        np.log(prediction.spread[cells] / spreads[rows, 0] + 1e-9).clip(max=3),
        np.log(steps_to_reading(observed)[cells]) / 2,
        level,
        np.abs(level),
        level_ends[cells],
        running[columns] == 0,
        running[columns] / stations,
        *(unrest(sizes, observed, width)[cells] for width in (13, 101, 2 * steps + 1)),
        *(unrest(sizes.sum(axis=0), running, width)[columns] for width in (3, 25)),
    ]
    return np.column_stack(features)


def running_mean(values: Array, width: int) -> Array:
    """Return the mean over a centred window of `width` steps, in single precision."""
    return ndimage.uniform_filter1d(values.astype(np.float32, copy=False), width, axis=-1)


def _lookalikes(cells: Cells, field: Array, neighbours: Indices) -> Iterator[Array]:
    """Yield features of the neighbours, weighted by how well each lately matched the station."""
    around = field[neighbours[cells.rows].T, cells.steps] - cells.here(field)
    yield from np.sort(around, axis=0)[[0, len(around) // 2, -1]]
    trust = 0.3 + cells.observed[neighbours[cells.rows].T, cells.steps]
    for width in (9, 61):
        share = cells.here(running_mean(cells.observed, width)) + 0.1 / width
        offsets, misfits = np.empty((2, *around.shape))
        for rank, others in enumerate(neighbours.T):
            apart = (field - field[others]) * cells.observed
            offsets[rank] = cells.here(running_mean(apart, width)) / share
            misfits[rank] = cells.here(running_mean(np.abs(apart), width)) / share
        weights = trust / (np.abs(misfits) + 0.3) ** 3
        weights /= weights.sum(axis=0)
        yield from ((weights * around).sum(axis=0), (weights * (around + offsets)).sum(axis=0))
