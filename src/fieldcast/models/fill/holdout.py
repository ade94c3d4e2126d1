"""Choose visible readings to hide, in gaps shaped like the record's own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import gap_lengths, runs, within_span
from fieldcast.screening.screen import FEWEST_READINGS

MOST_HIDDEN = 0.12  # of the readings
SCATTERED = 0.15  # of the cells
LONGEST_SCATTERED = 50
"""A scattered copy is cut to one part in so many of the record."""
WORTH_IN_OUTAGE = 0.1
ENOUGH_CELLS = 5_000
WINDOWS = 100
MOST_COPIES = 3_000
FEWEST_OWN_GAPS = 3
SHORTEST_OPEN_END = 0.02
"""A shorter gap at an end, as a share of the record, is copied like any other."""


@dataclass(frozen=True)
class Holdout:
    """Readings that a fit does not see, so that they can judge it."""

    hidden: Mask
    withheld: list[Mask]
    """For each companion variable, the cells to hide with them."""


def choose_holdout(
    observed: Mask, rng: np.random.Generator, companions: Sequence[Mask] = ()
) -> Holdout:
    """Hide readings in gaps like the record's own, so that they test the job that is to be done.

    The gaps that start in a window are copied all by one shift, so joint failures stay joint. A
    station that opens late or closes early is cut shorter still. `companions` are other variables'
    readings: what they lacked in a gap, they lack in its copy.
    """
    steps, counts = observed.shape[1], observed.sum(axis=1)
    budget = min(MOST_HIDDEN * int(counts.sum()), max(2 * int((~observed).sum()), ENOUGH_CELLS))
    hidden, *withheld = np.zeros((1 + len(companions), *observed.shape), bool)
    open_ends = _open_ends(observed)
    if open_ends.any():
        share = open_ends.sum() / (~observed).sum()
        hidden = _cut_shorter(observed, open_ends, min(share, 0.5) * budget, rng)
        for theirs, mask in zip(companions, withheld, strict=True):
            # A station's sensors mostly open and close together.
            lacked = (open_ends & ~theirs).sum(axis=1) > open_ends.sum(axis=1) / 2
            mask |= hidden & lacked[:, None]
        budget -= hidden.sum()

    rows, origins, starts, lengths = _gaps_to_copy(observed | open_ends, rng)
    if len(rows) < FEWEST_OWN_GAPS and (open_ends.any() or not len(rows)):
        # There is next to nothing to copy, but the transform and the intervals still need a test.
        made_up = made_up_gaps(observed & ~hidden, rng)
        made_up[(observed & ~hidden & ~made_up).sum(axis=1) < FEWEST_READINGS] = False
        return Holdout(hidden | made_up, withheld)
    lengths = np.minimum(lengths, np.maximum(counts[rows] // 5, 1))
    windows = starts * WINDOWS // steps
    order = rng.permutation(np.unique(windows))
    spare = counts - np.maximum(FEWEST_READINGS, (counts + 1) // 2) - hidden.sum(axis=1)
    for window in np.resize(order, MOST_COPIES if order.size else 0):
        if budget <= 0:
            break
        gaps = np.flatnonzero(windows == window)
        gap, offset = _cells_of(gaps, lengths)
        row, step = rows[gap], (starts[gap] + rng.integers(steps) + offset) % steps
        is_new = observed[row, step] & ~hidden[row, step]
        # The gaps of an outage overlap with the stations' own.
        cells = np.unique((row * steps + step)[is_new])
        taken = np.bincount(cells // steps, minlength=len(observed))
        taken[taken > spare] = 0
        hidden.flat[cells[taken[cells // steps] > 0]] = True
        spare -= taken
        budget -= taken.sum()
        for theirs, mask in zip(companions, withheld, strict=True):
            lacked = ~theirs[row, origins[gap] + offset] & (taken[row] > 0)
            mask[row[lacked], step[lacked]] = True
    return Holdout(hidden, withheld)


def practice_gaps(
    observed: Mask, rng: np.random.Generator, companions: Sequence[Mask] = ()
) -> Holdout:
    """Hide a holdout, and as much again in copies of single gaps at random stations and times.

    Cells that fail together err together, so the scattered ones teach a correction more.
    """
    holdout, (stations, steps) = choose_holdout(observed, rng, companions), observed.shape
    rows, origins, lengths = runs(~observed)
    if not len(rows):
        return holdout
    lengths = np.minimum(lengths, max(steps // LONGEST_SCATTERED, 1))
    chosen = rng.integers(len(rows), size=int(SCATTERED * observed.size / lengths.mean()))
    copy, offset = _cells_of(np.arange(len(chosen)), lengths[chosen])
    row = rng.integers(stations, size=len(chosen))[copy]
    step = (rng.integers(steps, size=len(chosen))[copy] + offset) % steps
    holdout.hidden[row, step] = observed[row, step]
    for theirs, mask in zip(companions, holdout.withheld, strict=True):
        mask[row, step] |= ~theirs[rows[chosen][copy], origins[chosen][copy] + offset]
    return holdout


def independence(observed: Mask, hidden: Mask) -> Array:
    """Return, for each step, how much each of its hidden readings is worth as evidence, up to 1.

    The cells of an outage err together.
    """
    running, lost = np.maximum([observed.sum(axis=0), hidden.sum(axis=0)], 1)
    return np.clip(WORTH_IN_OUTAGE + 2 * (running - lost) / running, 1 / lost, 1)


def _cells_of(gaps: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """Return, for each cell of some gaps, its gap and its place in that gap."""
    own = lengths[gaps]
    return np.repeat(gaps, own), np.arange(own.sum()) - np.repeat(np.cumsum(own) - own, own)


def _open_ends(observed: Mask) -> Mask:
    """Mark the long gaps before a station's first reading and after its last."""
    outside = ~within_span(observed)
    usual_spacing = within_span(observed).sum(axis=1) / np.maximum(observed.sum(axis=1), 1)
    shortest = np.maximum(observed.shape[1] * SHORTEST_OPEN_END, 5 * usual_spacing + 5)
    return gap_lengths(outside) >= shortest[:, None]


def _cut_shorter(observed: Mask, open_ends: Mask, budget: float, rng: np.random.Generator) -> Mask:
    """Hide the readings next to open ends, up to a fifth of a station's, at stations in turn."""
    hidden = np.zeros(observed.shape, bool)
    rows, starts, lengths = runs(open_ends)
    for gap in rng.permutation(len(rows)):
        readings = np.flatnonzero(observed[rows[gap]] & ~hidden[rows[gap]])
        count = int(min(lengths[gap], len(readings) // 5, budget))
        hidden[rows[gap], (readings if starts[gap] == 0 else readings[::-1])[:count]] = True
        budget -= count
    return hidden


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
