"""Sort a record's rows into the batches and spans that a variable's forecaster takes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.record import Rows
from fieldcast.online.engine import Batch, Span

LONGEST_GAP_IN_SPAN = 64
"""A longer silence lies between spans, where most of a very long one can be passed over."""


def fixed_stations(rows: Rows, may_repeat: bool) -> tuple[Indices, Indices] | None:
    """Return a code for each row's station, and each station's first row.

    The result is None unless each row is a named and fixed station's, and its only one in that
    step if it may not repeat.
    """
    codes, names = pd.factorize(rows.stations)
    if not len(rows) or "" in names:
        return None
    firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    has_repeats = np.bincount((rows.steps - rows.steps[0]) * len(names) + codes).max() > 1
    homes = rows.positions.take(firsts[codes], axis=0)
    is_fixed = np.array_equal(rows.positions, homes, equal_nan=True)
    return (codes, firsts) if is_fixed and (may_repeat or not has_repeats) else None


def spans_of(readings: Batch, steps: Indices) -> Iterator[tuple[int, Span]]:
    """Yield readings, whose `steps` are sorted, as spans. Each comes with its first step."""
    breaks = np.flatnonzero(np.diff(steps) > LONGEST_GAP_IN_SPAN) + 1
    for own in np.split(np.arange(len(steps)), breaks) if len(steps) else ():
        edges = steps[own].searchsorted(np.arange(steps[own[0]], steps[own[-1]] + 2))
        yield int(steps[own[0]]), Span(readings.only(slice(own[0], own[-1] + 1)), edges)


def last_rows(rows: Rows, name: str) -> Rows:
    """Return each station's last row that has a reading of a variable."""
    read = np.flatnonzero(np.isfinite(rows.values[name]))
    return rows[read[~pd.Index(rows.stations[read]).duplicated(keep="last")]]


def distinct(rows: Indices, stations: Indices, positions: Array, values: Array) -> Indices:
    """Return these rows with each repeat once, in an order independent of theirs."""
    rows = rows[stations[rows].argsort(kind="stable")]
    if (stations[rows[1:]] > stations[rows[:-1]]).all():
        return rows
    keys = np.vstack([values, positions.T, stations])[:, rows]
    order = np.lexsort(keys)
    return rows[order[np.r_[True, np.diff(keys[:, order]).any(axis=0)]]]
