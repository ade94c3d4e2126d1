"""Measure and bridge the holes in a stations-by-steps array."""

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask


def runs(mask: Mask) -> tuple[Indices, Indices, Indices]:
    """Return the row, first step and length of each run of true cells, in row order."""
    edges = np.flatnonzero(np.diff(mask.astype(bool), axis=1, prepend=False, append=False))
    rows, starts = np.divmod(edges[::2], mask.shape[1] + 1)
    return rows, starts, edges[1::2] - edges[::2]


def gap_lengths(missing: Mask) -> Indices:
    """Return the length of the hole that each cell lies in, which is 0 for a reading."""
    lengths = runs(missing)[2]
    result = np.zeros(missing.shape, np.int32)
    result[missing] = np.repeat(lengths, lengths)
    return result


def gap_durations(observed: Mask, times: Array) -> Array:
    """Return, for each cell, the time between the readings around it, or to the record's end."""
    before = np.maximum.accumulate(np.where(observed, times, times[0]), axis=1)
    after = np.minimum.accumulate(np.where(observed, times, times[-1])[:, ::-1], axis=1)[:, ::-1]
    return after - before


def within_span(observed: Mask) -> Mask:
    """Mark the cells from each row's first reading to its last."""
    after_first: Mask = np.logical_or.accumulate(observed, axis=1)
    return after_first & np.logical_or.accumulate(observed[:, ::-1], axis=1)[:, ::-1]


def steps_to_reading(observed: Mask) -> Array:
    """Return the distance from each cell to the nearest reading in its row."""
    length = observed.shape[1]
    steps = np.arange(length, dtype=np.int32)
    before = np.maximum.accumulate(np.where(observed, steps, -length), axis=1)
    after = np.minimum.accumulate(np.where(observed, steps, 2 * length)[:, ::-1], axis=1)[:, ::-1]
    return np.minimum(steps - before, after - steps)


def interpolate(values: Array, times: Array | None = None) -> Array:
    """Fill holes with straight lines, flat beyond a row's ends. Empty rows stay empty."""
    result = values.copy()
    times = np.arange(values.shape[1]) if times is None else times
    for row in result:
        missing = np.isnan(row)
        if not missing.all():
            row[missing] = np.interp(times[missing], times[~missing], row[~missing])
    return result


def mean_of_readings(values: Array, axis: int) -> Array:
    """Return the mean along an axis, skipping holes.

    It is NaN, with no warning, where there is nothing.
    """
    known = np.isfinite(values)
    counts, sums = known.sum(axis), np.where(known, values, 0).sum(axis)
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def linear_in_time(values: Array, is_direction: bool = False, times: Array | None = None) -> Array:
    """Draw straight lines across each station's gaps; for directions, the short way round."""
    if not is_direction:
        return interpolate(values, times)
    unwrapped = values.copy()
    for row in unwrapped:
        known = np.isfinite(row)
        row[known] = np.unwrap(row[known], period=360)
    return interpolate(unwrapped, times) % 360
