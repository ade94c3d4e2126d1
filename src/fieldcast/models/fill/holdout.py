"""Choose visible readings to hide, in gaps shaped like the record's own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Indices, Mask
from fieldcast.data.gaps import runs
from fieldcast.screening.screen import FEWEST_READINGS

MOST_HIDDEN = 0.12  # of the readings
ENOUGH_CELLS = 5_000
WINDOWS = 100
MOST_COPIES = 3_000


@dataclass(frozen=True)
class Holdout:
    """Readings that a fit does not see, so that they can judge it."""

    hidden: Mask
    withheld: list[Mask]
    """For each companion variable, the cells to hide with them."""


def choose_holdout(
    observed: Mask, rng: np.random.Generator, companions: Sequence[Mask] = ()
) -> Holdout:
    """Copy the gaps that start in a window, all by one shift, so joint failures stay joint.

    `companions` are other variables' readings. What they lacked in a gap, they lack in its copy.
    """
    if observed.all():  # there is no gap to copy, but the model may be kept for later gaps
        return Holdout(made_up_gaps(observed, rng), [~each for each in companions])
    steps = observed.shape[1]
    counts = observed.sum(axis=1)
    budget = min(MOST_HIDDEN * int(counts.sum()), max(2 * int((~observed).sum()), ENOUGH_CELLS))
    rows, origins, starts, lengths = _gaps_to_copy(observed, rng)
    lengths = np.minimum(lengths, np.maximum(counts[rows] // 5, 1))
    windows = starts * WINDOWS // steps
    order = rng.permutation(np.unique(windows))
    spare = counts - np.maximum(FEWEST_READINGS, (counts + 1) // 2)

    hidden, *withheld = np.zeros((1 + len(companions), *observed.shape), bool)
    for window in np.resize(order, MOST_COPIES if order.size else 0):
        if budget <= 0:
            break
        shift = rng.integers(steps)
        for gap in np.flatnonzero(windows == window):
            row, start = rows[gap], (starts[gap] + shift) % steps
            span = slice(start, start + lengths[gap])
            taken = int(np.sum(observed[row, span] & ~hidden[row, span]))
            if taken <= spare[row]:
                hidden[row, span] = observed[row, span]
                spare[row] -= taken
                budget -= taken
                for theirs, mask in zip(companions, withheld, strict=True):
                    copy = mask[row, span]
                    copy |= ~theirs[row, origins[gap] : origins[gap] + len(copy)]
    return Holdout(hidden, withheld)


def made_up_gaps(observed: Mask, rng: np.random.Generator) -> Mask:
    """Hide a tenth of each station's steps, in gaps of 1 step up to a fiftieth of the record."""
    steps, hidden = observed.shape[1], np.zeros(observed.shape, bool)
    for row in hidden:
        lengths = np.exp(rng.uniform(0, np.log(2 + steps / 50), steps // 10)).astype(int)
        for length in lengths[np.cumsum(lengths) <= steps / 10]:
            start = rng.integers(steps - length + 1)
            row[start : start + length] = True
    return hidden & observed


def _gaps_to_copy(observed: Mask, rng: np.random.Generator) -> tuple[Indices, ...]:
    """Return each gap's row, its first step, the step that groups it with others and its length."""
    stations, steps = observed.shape
    rows, origins, lengths = runs(~observed)
    # Stations that open late all share the record's first step, but they did not fail together.
    starts = np.where(origins == 0, rng.integers(steps, size=len(origins)), origins)
    # An outage also covers the stations that were down before it began.
    _, outage_starts, outage_lengths = runs(observed.sum(axis=0, keepdims=True) == 0)
    return (
        np.r_[rows, np.tile(np.arange(stations), len(outage_starts))],
        np.r_[origins, np.repeat(outage_starts, stations)],
        np.r_[starts, np.repeat(outage_starts, stations)],
        np.r_[lengths, np.repeat(outage_lengths, stations)],
    )
