"""Simple fills, each with its own likely error, for the GP to be mixed with.

Their errors are measured on each station's own readings, at the distance that a cell lies from
them, so they hold even where no hidden reading looks like the cell.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import mean_of_readings
from fieldcast.data.quantile import quantile

FEWEST_SHARED_STEPS = 10
MOST_NEIGHBOURS = 5
FEWEST_TRIPLES, MOST_TRIPLES = 5, 1_000
CELLS_AT_ONCE = 1_000_000
EXTRAPOLATION = 0.5
GROWTH_BEYOND = 0.15
"""Further from a reading than can be tested, an error grows with this power of the distance."""


class SimpleFill(NamedTuple):
    """Estimates of some cells, in row order. The error is infinite where there is no estimate."""

    centre: Array
    error: Array
    """The mean absolute error to expect."""

    @classmethod
    def unknown(cls, count: int) -> Self:
        return cls(np.zeros(count), np.full(count, np.inf))


@dataclass(frozen=True)
class Pairs:
    """Every pair of stations over the steps that both have. Entry [i, j] describes station i."""

    means: Array
    variances: Array
    correlations: Array
    """Zero for a pair that shares too little to tell."""

    @classmethod
    def of(cls, values: Array) -> Self:
        levels = np.nan_to_num(mean_of_readings(values, axis=1))[:, None]
        counts, sums, squares, products = np.zeros((4, len(values), len(values)))
        for part in np.array_split(values, values.size // CELLS_AT_ONCE + 1, axis=1):
            observed = np.isfinite(part).astype(float)
            centred = np.where(observed, part - levels, 0)
            counts += observed @ observed.T
            sums += centred @ observed.T
            squares += centred**2 @ observed.T
            products += centred @ centred.T
        counts = np.maximum(counts, 1)
        means = sums / counts
        variances = squares / counts - means**2
        varies = variances > 1e-12 * squares.diagonal()[:, None] / values.shape[1]
        is_known = (counts >= FEWEST_SHARED_STEPS) & varies & varies.T
        np.fill_diagonal(is_known, False)
        variances[~is_known] = 1
        covariances = is_known * (products / counts - means * means.T)
        return cls(means + levels, variances, covariances / np.sqrt(variances * variances.T))

    def neighbours(self, row: int) -> Indices:
        """Return the stations that correlate best with one, the best first."""
        strengths = np.abs(self.correlations[row])
        best = np.argsort(-strengths, kind="stable")[:MOST_NEIGHBOURS]
        return best[strengths[best] > 0]

    def rescaled(self, values: Array, row: int, other: int) -> Array:
        """Return another station's series, with this one's sign, mean of 0 and spread."""
        gain = np.sqrt(self.variances[row, other] / self.variances[other, row])
        return (
            np.sign(self.correlations[row, other]) * gain * (values[other] - self.means[other, row])
        )


def best_neighbour_regression(values: Array) -> Array:
    """Fill each cell by a straight-line fit to the most correlated station that has a reading."""
    pairs, filled = Pairs.of(values), values.copy()
    for row, own in enumerate(filled):
        for other in pairs.neighbours(row):
            change = abs(pairs.correlations[row, other]) * pairs.rescaled(values, row, other)
            np.copyto(own, pairs.means[row, other] + change, where=np.isnan(own))
    return filled


def simple_fills(values: Array, times: Array, cells: Mask, is_direction: bool) -> list[SimpleFill]:
    """Estimate the cells by straight lines, and by regression on the neighbours."""
    if is_direction:
        north, east = (
            simple_fills(part(np.radians(values)), times, cells, False) for part in (np.cos, np.sin)
        )
        return list(map(_as_direction, north, east))
    pairs, found = Pairs.of(values), []
    for row in np.flatnonzero(cells.any(axis=1)).tolist():
        wanted = np.flatnonzero(cells[row])
        line = bridge(values[row], times, wanted, fades=False)
        found.append(np.array([line, _regression(values, pairs, row, times, wanted)]))
    return [SimpleFill(*each) for each in np.concatenate([np.zeros((2, 2, 0)), *found], axis=2)]


def _regression(values: Array, pairs: Pairs, row: int, times: Array, wanted: Indices) -> SimpleFill:
    """Take a blend of the neighbours for a guide."""
    if not len(others := pairs.neighbours(row)):
        return SimpleFill.unknown(len(wanted))
    series = np.array(
        [pairs.means[row, each] + pairs.rescaled(values, row, each) for each in others]
    )
    weights = (1.000001 - np.abs(pairs.correlations[row, others])) ** -2.0
    is_read = np.isfinite(series)
    support = weights @ is_read
    blend = weights @ np.where(is_read, series, 0) / np.where(support > 0, support, np.nan)
    centre, error = guided(values[row], blend, times, wanted)
    if np.isinf(error).all():
        return SimpleFill(centre, error)
    # It is less sure without its best neighbours.
    usual = quantile(support[np.isfinite(blend + values[row])], 0.5)
    return SimpleFill(centre, error * (usual / np.maximum(support[wanted], 1e-3)) ** 0.25)


def guided(series: Array, guide: Array, times: Array, wanted: Indices) -> SimpleFill:
    """Regress a series on a guide, and carry the nearby residuals to the wanted steps."""
    shared = np.isfinite(guide + series)
    if shared.sum() < FEWEST_SHARED_STEPS or not np.ptp(seen := guide[shared]):
        return SimpleFill.unknown(len(wanted))
    scores = (guide - seen.mean()) / seen.std()
    fitted = series[shared].mean() + scores * np.mean((series * scores)[shared])
    residual, error = bridge(series - fitted, times, wanted, fades=True)
    # It is less sure beyond the values that it was fitted on.
    beyond = np.sqrt(1 + EXTRAPOLATION * np.maximum(np.abs(scores[wanted]) - 1.5, 0) ** 2)
    centre = fitted[wanted] + residual
    return SimpleFill(np.nan_to_num(centre), np.where(np.isnan(centre), np.inf, error * beyond))


def bridge(series: Array, times: Array, wanted: Indices, fades: bool) -> SimpleFill:
    """Draw straight lines to the wanted steps, which may fade to zero with their distance.

    Each reading is predicted from those 1, 2, 4... readings away, on both sides and on one. That
    gives the error, and the best share of the line, at each distance.
    """
    known = np.flatnonzero(np.isfinite(series))
    readings, at, goals = series[known], times[known], times[wanted]
    if len(known) < FEWEST_TRIPLES + 2:
        return SimpleFill.unknown(len(wanted))
    after = np.searchsorted(at, goals)
    since = np.where(after > 0, goals - at[after - 1], np.inf)
    until = np.where(after < len(at), at[np.minimum(after, len(at) - 1)] - goals, np.inf)
    is_inside = np.isfinite(since + until)
    distances = np.where(is_inside, 2 / (1 / since + 1 / until), np.minimum(since, until))

    centre, error = np.interp(goals, at, readings), np.empty(len(wanted))
    for own, is_two_sided in ((is_inside, True), (~is_inside, False)):
        if own.any():
            furthest = distances[own].max() / np.diff(at).min()
            tested, shares, errors = _tested(readings, at, furthest, is_two_sided, fades)
            logs = np.log(distances[own])
            beyond = np.exp(np.maximum(logs - tested[-1], 0))
            centre[own] *= np.interp(logs, tested, shares) / (beyond if fades else 1)
            closer = np.exp(np.minimum(logs - tested[0], 0) * _slope(tested, errors))
            error[own] = np.interp(logs, tested, errors) * closer * beyond**GROWTH_BEYOND
    return SimpleFill(centre, error)


def _tested(readings: Array, at: Array, furthest: float, is_two_sided: bool, fades: bool) -> Array:
    """Return three rows: the logs of distances, the best share of the line, and its error.

    The distances stop once they pass that of `furthest` readings.
    """
    most = min(2 * max(furthest, 1), (len(readings) - FEWEST_TRIPLES) / 2)
    apart = 2 ** np.arange(int(np.log2(most)) + 1)[:, None]
    # An even sample of the readings is enough.
    places = np.linspace(0, 1, min(len(readings), MOST_TRIPLES), endpoint=False)
    middle = apart + (places * (len(readings) - 2 * apart)).astype(int)
    truth, line = readings[middle], readings[middle - apart]
    spans = since = at[middle] - at[middle - apart]
    if is_two_sided:
        until = at[middle + apart] - at[middle]
        line = (until * line + since * readings[middle + apart]) / (since + until)
        spans = 2 * since * until / (since + until)
    shares = np.ones(len(apart))
    if fades:
        shares = np.clip(np.vecdot(line, truth) / (np.vecdot(line, line) + 1e-300), 0, 1)
    distances = np.log(spans).mean(axis=1)
    errors = np.abs(truth - shares[:, None] * line).mean(axis=1)
    # A cycle may look near again after a whole period, which is no reason to trust a line there.
    return np.array(
        [
            np.maximum.accumulate(distances),
            np.minimum.accumulate(shares),
            np.maximum.accumulate(errors) + 1e-300,
        ]
    )


def _slope(log_distances: Array, errors: Array) -> float:
    """Return the power of the distance by which the error first grows."""
    if len(errors) < 2 or log_distances[1] == log_distances[0]:
        return 0.0
    return float(min(np.log(errors[1] / errors[0]) / (log_distances[1] - log_distances[0]), 1))


def _as_direction(north: SimpleFill, east: SimpleFill) -> SimpleFill:
    length = np.maximum(np.hypot(north.centre, east.centre), 0.3)
    error = np.degrees(np.hypot(north.error, east.error) / length) / np.sqrt(2)
    return SimpleFill(np.degrees(np.arctan2(east.centre, north.centre)) % 360, error)
