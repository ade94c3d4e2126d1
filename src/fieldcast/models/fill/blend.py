"""Lean towards the straight line in the kinds of gap where validation shows that it is better.

A Gaussian process cannot know that a coarse sensor sits on one value, or that a dry spell stays
dry; a straight line between equal readings does.
"""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import runs

LENGTH_CLASSES = (2, 4, 16, 64, 256)
KINDS = 2 * (len(LENGTH_CLASSES) + 1) + 1
SHARES = np.linspace(0, 1, 11)
FEWEST_GAPS = 20
FEWEST_CELLS_TO_SNAP = 500


@dataclass(frozen=True)
class GapKinds:
    """What kind of gap each cell lies in. Every array is stations by steps, with 0 at a reading."""

    kind: Indices
    """The class, by length and by whether both ends are equal. A gap with one end has 0."""
    length: Indices
    level_ends: Mask
    """Whether the readings at the gap's two ends are equal."""


def classify_gaps(values: Array) -> GapKinds:
    """Classify the gaps of `values`, which is stations by steps with NaN where missing."""
    missing = np.isnan(values)
    rows, starts, lengths = runs(missing)
    ends = starts + lengths
    inside = (starts > 0) & (ends < values.shape[1])
    level_ends = inside & (values[rows, starts - 1] == values[rows, ends % values.shape[1]])
    kinds = inside * (1 + 2 * np.digitize(lengths, LENGTH_CLASSES) + level_ends)

    def by_cell(by_gap: Array, dtype: type) -> Array:
        whole: Array = np.zeros(values.shape, dtype)
        whole[missing] = np.repeat(by_gap.astype(dtype), lengths)
        return whole

    return GapKinds(by_cell(kinds, np.int8), by_cell(lengths, np.int32), by_cell(level_ends, bool))


def fit_shares(errors: Array, kinds: Indices, lengths: Indices) -> Array:
    """Return, for each kind of gap, the share of the way to the line with least absolute error.

    The arguments have an entry for each hidden reading, and `errors` a row for each of `SHARES`. A
    share is zero unless its gain is over two standard errors, counting each gap once.
    """
    shares = np.zeros(KINDS)
    for kind in range(1, KINDS):
        chosen = kinds == kind
        gaps = np.sum(1 / lengths[chosen])
        if gaps < FEWEST_GAPS:
            continue
        losses = np.abs(errors[:, chosen])
        best = losses.mean(axis=1).argmin()
        gains = losses[0] - losses[best]
        if gains.mean() > 2 * gains.std() / np.sqrt(gaps):
            shares[kind] = SHARES[best]
    return shares


def snap(estimates: Array, values: Array) -> Array:
    """Round estimates to the nearest reported value, as a coarse sensor's median is one of those.

    An estimate with no reported value within the sensors' usual resolution is left alone.
    """
    reported = np.unique(values[np.isfinite(values)])
    if len(reported) < 2:
        return estimates
    nearest = reported[np.searchsorted((reported[1:] + reported[:-1]) / 2, estimates)]
    return np.where(np.abs(nearest - estimates) <= np.median(np.diff(reported)), nearest, estimates)
