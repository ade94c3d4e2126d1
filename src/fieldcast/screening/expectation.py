"""What each station should read, going by the stations that are most like it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.quantile import quantile

NEIGHBOURS, FEWEST_NEIGHBOURS, NO_NEIGHBOUR = 7, 2, -1
FEWEST_SHARED_STEPS, MOST_SAMPLED_STEPS = 40, 1_200
LEAST_CORRELATION, CLOSE_CORRELATION = 0.5, 0.7
BLOCKS, BLOCK_RATIO, RANKED_PARTS = 12, 3, 6
SMOOTHING_STEPS = 13
LEAST_ERROR_SHARE = 0.04
"""Of a station's interquartile range. Twin sensors agree so well that any slip would look large."""


@dataclass(frozen=True)
class Scale:
    """Where errors are compared: on a logarithm that bends at `knee`, or with none, as they are."""

    knee: float | None

    @classmethod
    def of(cls, values: Array, is_positive: bool) -> "Scale":
        """A concentration's errors grow with its level, and a temperature's do not."""
        positive = values[values > 0] if is_positive else values[:0]
        return cls(float(np.median(positive)) if positive.size else None)

    def forward(self, values: Array) -> Array:
        return values if self.knee is None else np.arcsinh(values / self.knee)

    def inverse(self, latent: Array) -> Array:
        return latent if self.knee is None else self.knee * np.sinh(np.clip(latent, -50, 50))


@dataclass(frozen=True)
class Likeness:
    """How the stations' readings rank together, at a sample of the steps."""

    steps: Indices
    correlations: Array
    """Stations by stations, with NaN where a pair shares too few steps."""
    neighbours: Indices
    """Stations by neighbours, the best first. `NO_NEIGHBOUR` stands in where there are too few."""

    @classmethod
    def of(cls, values: Array) -> "Likeness":
        steps = np.flatnonzero(np.isfinite(values).sum(axis=0) > FEWEST_NEIGHBOURS)
        if len(steps) > MOST_SAMPLED_STEPS:  # at random, as a stride could keep to one hour
            steps = np.sort(np.random.default_rng(0).choice(steps, MOST_SAMPLED_STEPS, False))
        sample = values[:, steps]
        known = np.isfinite(sample).astype(np.float32)
        shared = known @ known.T
        # Ranks within each part of the record are hardly spoilt by a lasting change of level.
        in_parts = np.hstack(
            [_ranks(each) for each in np.array_split(sample, RANKED_PARTS, axis=1)]
        )
        correlations = np.maximum(*(correlate(each, known) for each in (_ranks(sample), in_parts)))
        correlations[shared < FEWEST_SHARED_STEPS] = np.nan
        np.fill_diagonal(correlations, np.nan)
        # A neighbour is of little use if it ran for only a part of the station's time.
        merit = correlations + 0.2 * shared / np.maximum(shared.diagonal(), 1)[:, None]
        highest = np.fmax.reduce(correlations, axis=1, initial=-1)
        least = np.full(len(values), LEAST_CORRELATION)
        if 2 * np.sum(highest > CLOSE_CORRELATION) > np.sum(highest > -1):
            # In a close network, it may be a fault that has spoilt a station's correlations.
            least = np.clip(0.6 * highest, 0.1, LEAST_CORRELATION)
        merit[~(correlations >= least[:, None])] = -np.inf
        best = np.argsort(-merit, axis=1, kind="stable")[:, :NEIGHBOURS]
        is_alike = np.isfinite(np.take_along_axis(merit, best, axis=1))
        return cls(steps, correlations, np.where(is_alike, best, NO_NEIGHBOUR))


@dataclass(frozen=True)
class Expectation:
    """One station's expected readings, with NaN where too few of its neighbours have any."""

    centre: Array
    scale: Array
    """The usual size of its error, which is larger while the neighbours disagree."""
    width: float
    """The interquartile range of its readings."""


def expect(
    values: Array, baseline: Array, rows: Indices, likeness: Likeness, readings: Array
) -> dict[int, Expectation]:
    """Take the median of a robust line on each neighbour, for the rows that have enough lines.

    The lines are fitted to `baseline` and applied to `values`. `readings` are the stations' own.
    """
    neighbours, own = likeness.neighbours[rows].T, baseline[rows]
    intercepts, slopes, widths = _lines(baseline, likeness.steps, rows, neighbours)
    guesses = intercepts[..., None] + slopes[..., None] * values[neighbours]
    counts = np.isfinite(guesses).sum(axis=0, dtype=np.int8)
    lower, upper = _middle_pair(guesses, counts)
    middle, readings = (lower + upper) / 2, readings[rows]
    # Of two middle guesses the nearer counts, so that one bad neighbour of two blames nobody.
    centres = np.where(np.isnan(readings), middle, np.clip(readings, lower, upper))
    centres[counts < FEWEST_NEIGHBOURS] = np.nan
    guesses -= middle
    discords = _middle_pair(np.abs(guesses, out=guesses), counts)[1]
    expectations = {}
    for row, centre, errors, discord, width in zip(
        rows.tolist(), centres, np.abs(own - middle), discords, widths.tolist(), strict=True
    ):
        known = np.isfinite(centre)
        errors = errors[known & np.isfinite(errors)]
        if len(errors) >= FEWEST_SHARED_STEPS:
            usual = max(quantile(errors, 0.5), LEAST_ERROR_SHARE * width)
            discord = ndimage.uniform_filter1d(discord[known], SMOOTHING_STEPS)
            scale = np.full_like(centre, np.nan)
            scale[known] = usual * np.maximum(discord / max(quantile(discord, 0.5), usual / 2), 1)
            expectations[row] = Expectation(centre, scale, width)
    return expectations


def _lines(
    baseline: Array, steps: Indices, rows: Indices, neighbours: Indices
) -> tuple[Array, Array, Array]:
    """Match each neighbour's quartiles to its station's, at those of the steps that both have.

    Returns the intercepts and the slopes, which are laid out as `neighbours` and are NaN where no
    line fits, and each station's interquartile range.
    """
    own, theirs = (baseline[each].take(steps, axis=-1) for each in (rows, neighbours))
    theirs[neighbours == NO_NEIGHBOUR] = np.nan
    pairs = np.array([own + 0 * theirs, theirs + 0 * own])
    low, high = quantiles(pairs, (0.25, 0.75))
    is_fit = (np.isfinite(pairs[0]).sum(axis=-1) >= FEWEST_SHARED_STEPS / 2) & (high > low).all(0)
    widths = np.where(is_fit, high - low, np.nan)
    slopes = widths[0] / widths[1]
    (intercepts,) = quantiles(own - slopes[..., None] * theirs, (0.5,))
    return intercepts, slopes, np.add(*_middle_pair(widths[0])) / 2


def likely_healthy(values: Array, likeness: Likeness) -> Mask:
    """Leave out the stretches in which a station is far further from its neighbours than at best.

    Without this, a fault that lasts half the record would pass for the station's usual state.
    """
    healthy = np.ones(values.shape, bool)
    for row, best in enumerate(likeness.neighbours):
        neighbours = best[best != NO_NEIGHBOUR]
        steps = likeness.steps[np.isfinite(values[row, likeness.steps])]
        length = len(steps) // BLOCKS
        if len(neighbours) < FEWEST_NEIGHBOURS or not length:
            continue
        steps = steps[: length * BLOCKS]
        theirs = values[np.ix_(neighbours, steps)]
        distances = np.abs(values[row, steps] - np.clip(values[row, steps], *_middle_pair(theirs)))
        spreads = np.subtract(*quantiles(theirs.T, (0.75, 0.25)))
        distance, spread = quantiles(np.reshape([distances, spreads], (2, BLOCKS, -1)), (0.5,))[0]
        is_far = distance > BLOCK_RATIO * np.fmax(quantiles(distance, (0.2,))[0], spread / 2)
        if is_far[0] and is_far.mean() > 0.5:  # so from the start, and mostly: that is the site
            continue
        edges = np.r_[0, steps[length::length], values.shape[1]]
        healthy[row] = ~np.repeat(is_far, np.diff(edges))
    return healthy


def quantiles(values: Array, shares: tuple[float, ...]) -> Array:
    """Return the nearest-rank quantiles along the last axis, skipping NaN. NumPy's are slow."""
    ordered, last = np.sort(values), np.isfinite(values).sum(axis=-1) - 1
    firsts = np.arange(last.size).reshape(last.shape) * values.shape[-1]
    places = np.rint(np.multiply.outer(shares, np.maximum(last, 0))).astype(int)
    return np.asarray(ordered.take(firsts + places))


def correlate(values: Array, known: Array) -> Array:
    """Return each pair of rows' correlation at the steps that both have. Gaps must hold 0."""
    counts, sums = np.maximum(known @ known.T, 1), values @ known.T
    squares = np.maximum(values**2 @ known.T - sums**2 / counts, 1e-3)
    return (values @ values.T - sums * sums.T / counts) / np.sqrt(squares * squares.T)


def _ranks(values: Array) -> Array:
    """Return each reading's rank in its row, from -1 to 1, with 0 in the gaps."""
    ranks = pd.DataFrame(values.T).rank(pct=True).to_numpy(np.float32).T
    return np.nan_to_num(2 * ranks - 1)


def _middle_pair(values: Array, counts: Indices | None = None) -> tuple[Array, Array]:
    """Return the two middle values along the first axis, which are the same if its count is odd.

    NaN is skipped. `counts` may give the number of other values, if that is known.
    """
    counts = np.isfinite(values).sum(axis=0) if counts is None else counts
    # With so few rows, an insertion sort of whole rows is far quicker. It leaves NaN last.
    least: list[Array] = []
    for row in values:
        for place, kept in enumerate(least):
            least[place], row = np.fmin(kept, row), np.maximum(kept, row)
        if len(least) <= len(values) // 2:
            least.append(row)
    lower, upper = least[0].copy(), least[0].copy()
    for place, kept in enumerate(least[1:], start=1):
        np.copyto(lower, kept, where=counts > 2 * place)
        np.copyto(upper, kept, where=counts >= 2 * place)
    return lower, upper
