"""What the correcting perceptron sees of a missing cell.

`field` is the GP's completed record, as stations by steps in units of a typical error, and
`residuals` are its leave-one-out errors. Every feature has a value for each cell.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.backend import HOST
from fieldcast.models.fill.features import Cells, partial_weights, running_mean

OWN_LAGS = (-8, -4, -2, -1, 1, 2, 4, 8)
CLOSE_NEIGHBOURS, LOOKALIKES, PATTERNS = 5, 12, 4
MOST_NAMED_STATIONS = 40
"""In a network of up to this size, each station has a feature that marks its cells."""
BLOCK = 4
"""Local regressions take the steps in blocks of this many."""
MEMORIES = (1.2, 6.0)
"""How far they look to either side, in blocks."""


@dataclass(frozen=True)
class Kinship:
    """How the stations of a network go together."""

    weights: Array
    """Stations by stations: the weights by which the others predict each one's changes."""
    unlikeness: Array
    """Stations by stations: how far apart their changes usually are."""
    patterns: Array
    """Patterns by stations: the main ways in which they depart from the network's mean."""

    @classmethod
    def of(cls, field: Array) -> Self:
        changes = field[:, 3:] - field[:, :-3]
        products = changes @ changes.T / changes.shape[1]
        squares = np.diag(products)
        unlikeness = np.sqrt(np.abs(squares[:, None] + squares - 2 * products)) + 0.01
        departures = field - field.mean(axis=0)
        patterns = np.linalg.eigh(departures @ departures.T)[1].T[::-1][:PATTERNS]
        matrices = partial_weights(changes, 0.1), unlikeness, patterns
        return cls(*(each.astype(np.float32) for each in matrices))

    @cached_property
    def neighbours(self) -> Indices:
        """Stations by neighbours: those that say most of each, given all the others."""
        return _least(-self.weights, CLOSE_NEIGHBOURS)

    @cached_property
    def lookalikes(self) -> Indices:
        """Stations by lookalikes: those whose changes are nearest to each one's."""
        return _least(self.unlikeness, LOOKALIKES)


def differences(cells: Cells, field: Array, residuals: Array, kinship: Kinship) -> Iterator[Array]:
    """Yield the features that are measured in typical errors."""
    own = cells.here(field)
    first, last, earlier, later = (cells.at(field, end) for end in cells.ends)
    yield from (first - own, last - own, cells.line(field) - own, earlier - first, later - last)
    yield from (cells.at(residuals, end) for end in cells.ends)
    yield from (cells.at(field, cells.shifted(lag)) - own for lag in OWN_LAGS)
    if len(field) == 1:
        return

    steps, (before, after) = cells.steps, cells.ends[:2]
    network, beside = field.mean(axis=0), (cells.shifted(-1), cells.shifted(1))
    yield from (network[steps] - own, np.median(field, axis=0)[steps] - own)
    yield from (network[other] - network[steps] for other in (before, after, *beside))
    for others in kinship.neighbours.T:
        rows = others[cells.rows]
        theirs = cells.at(field, steps, rows)
        yield from (theirs - own, cells.at(residuals, steps, rows))
        yield theirs - cells.at(field, before, rows) + first - own
        yield theirs - cells.at(field, after, rows) + last - own
        yield from (cells.at(field, other, rows) - theirs for other in beside)
    yield from _lookalikes(cells, field, kinship)
    yield from _local_regressions(cells, field, kinship)
    for pattern in kinship.patterns:
        series = pattern @ (field - network)
        loading, size = pattern[cells.rows], series.std() + 1e-6
        yield from (loading * series[steps], loading * np.float32(np.sqrt(len(field))))
        yield from (series[steps] / size, 3 * (series[beside[1]] - series[beside[0]]) / size)


def circumstances(
    cells: Cells, field: Array, residuals: Array, kinship: Kinship, phases: Array
) -> Iterator[Array]:
    """Yield the other features. `phases` are the steps' angles in the day or the year."""
    rows, steps, observed = cells.rows, cells.steps, cells.observed
    (before, after, earlier, later), (since, until) = cells.ends, cells.distances
    yield from (np.log(since), np.log(until), 1 / since, 1 / until, since / (since + until))
    yield cells.at(field, before) == cells.at(field, after)
    yield from (before - earlier == 1, later - after == 1)
    yield cells.here(field) / (field.std(axis=1) + 1e-6)[rows]
    yield from (wave(turns * phases)[steps] for wave in (np.sin, np.cos) for turns in (1, 2))

    running, sizes = observed.mean(axis=0), np.minimum(np.abs(residuals), 6)
    yield from (running[at] for at in (steps, before, after, cells.shifted(-1), cells.shifted(1)))
    yield from (running[steps] == 0, np.log(field.std(axis=0) + 0.1)[steps])
    blocks = _in_blocks(sizes), _in_blocks(observed)
    for memory in (*MEMORIES, 20):
        total, count = (_remembered(each, memory) for each in blocks)
        yield cells.at(np.log((total + 0.8) / (count + 1)), steps // BLOCK)
    for width in (1, 5, 25):
        total, count = (running_mean(each.sum(axis=0), width) * width for each in (sizes, observed))
        yield np.log((np.abs(total) + 0.8) / (count + 1))[steps]
    yield from (cells.at(observed, steps, others[rows]) for others in kinship.neighbours.T)
    if len(field) <= MOST_NAMED_STATIONS:
        yield from (rows == station for station in range(len(field)))


def _lookalikes(cells: Cells, field: Array, kinship: Kinship) -> Iterator[Array]:
    """Yield means over like stations, which favour those that matched at the ends of the gap."""
    others, (since, until) = kinship.lookalikes, cells.distances
    rows = others.T[:, cells.rows]
    now, before, after = (
        cells.at(field, steps, rows) - cells.at(field, steps)
        for steps in (cells.steps, *cells.ends[:2])
    )
    share = until / (since + until)
    change = now - share * before - (1 - share) * after
    usual = np.take_along_axis(kinship.unlikeness, others, axis=1).T[:, cells.rows] ** -4
    usual *= np.float32(0.2) + cells.at(cells.observed, cells.steps, rows)
    usual /= usual.sum(axis=0)
    for misfit in (share * np.abs(before) + (1 - share) * np.abs(after), now, before - after):
        weights = usual / (1 + np.abs(misfit)) ** 2
        total = weights.sum(axis=0)
        yield from (np.einsum("nc,nc->c", weights, each) / total for each in (now, change))
    for each in (now, change):
        for form in (each, 3 * np.tanh(each), np.abs(each)):
            yield np.einsum("nc,nc->c", usual, form)
    yield from (now.min(axis=0), now.max(axis=0))


def _local_regressions(cells: Cells, field: Array, kinship: Kinship) -> Iterator[Array]:
    """Yield what the others' prediction of a station lacks, by regressions on the steps nearby.

    The GP weights the neighbours alike at all times, but which one matters turns with the wind.
    """
    predicted = kinship.weights @ field
    lack, observed = field - predicted, cells.observed.astype(np.float32)
    seen_lack, blocks = lack * observed, cells.steps // BLOCK

    def nearby(values: Array) -> Array:
        """Return memories by cells: the sums over the steps around each cell."""
        sums = _in_blocks(values)
        return np.array([cells.at(_remembered(sums, memory), blocks) for memory in MEMORIES])

    counts = nearby(observed) + 0.01
    usual_lack = nearby(seen_lack) / counts
    yield from usual_lack - cells.here(lack)
    yield cells.usual(lack, 241)
    regressors = [predicted, predicted - field.mean(axis=0), np.gradient(predicted, axis=1)]
    regressors += [field[others] - predicted for others in kinship.neighbours.T[:2]]
    for regressor in regressors:
        seen = regressor * observed
        mean = nearby(seen) / counts
        covariance = nearby(seen * lack) / counts - mean * usual_lack
        variance = np.abs(nearby(seen * regressor) / counts - mean**2)
        yield from covariance / (variance + 1) * (cells.here(regressor) - mean)


def _in_blocks(values: Array) -> Array:
    """Sum each row's steps in blocks."""
    padded = np.zeros((len(values), -(-values.shape[1] // BLOCK) * BLOCK), np.float32)
    padded[:, : values.shape[1]] = values
    return (padded.reshape(-1, BLOCK) @ np.ones(BLOCK, np.float32)).reshape(len(values), -1)


def _remembered(values: Array, memory: float) -> Array:
    """Sum along each row, with weights that fall off to both sides as exp(-distance / memory)."""
    decay = np.exp(-1 / memory)
    # The matrix of those weights has a tridiagonal inverse.
    diagonal, off_diagonal = np.repeat([[1 + decay**2], [-decay]], values.shape[1], axis=1)
    diagonal[[0, -1]], off_diagonal[-1] = 1, 0
    gain = 1 / (1 - decay**2)
    solve = HOST.tridiagonal_inverse(gain * diagonal, gain * off_diagonal, np.float32)
    # Sums that faded to subnormal numbers would be slow.
    return solve(values + np.float32(1e-12))


def _least(costs: Array, count: int) -> Indices:
    """Return, for each station, the other stations of least cost."""
    costs = np.where(np.eye(len(costs), dtype=bool), np.inf, costs)
    return np.argsort(costs, axis=1, kind="stable")[:, : min(count, len(costs) - 1)]
