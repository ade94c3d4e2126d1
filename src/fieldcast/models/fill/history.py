"""Lay a new record over the one that a model has seen, and find which earlier fills still hold."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from fieldcast.data.arrays import Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.record import Grid, check_size

REVISION_REACH = 24
"""A changed reading renews the fills within this many steps of it, at every station."""


@dataclass(frozen=True)
class Overlay:
    """Two grids as one, which has the later grid's cells wherever that grid has the cell at all."""

    grid: Grid
    earlier_columns: Indices
    """Where each step of the earlier grid went."""
    outdated: Mapping[str, Mask]
    """For each variable, the cells whose earlier fills rested on readings that have changed."""


def overlay(earlier: Grid, later: Grid) -> Overlay:
    """Join the grids. The later one must have the earlier one's step."""
    times, earlier_columns, later_columns = _joined_times(earlier, later)
    stations = pd.Index(sorted({*earlier.stations, *later.stations}))
    names = sorted({*earlier.values, *later.values}, key=str.casefold)
    check_size(len(stations), len(times), len(names))
    shape = len(stations), len(times)
    earlier_rows, later_rows = (
        stations.get_indexer(pd.Index(each.stations)) for each in (earlier, later)
    )
    earlier_cells, later_cells = (
        np.ix_(earlier_rows, earlier_columns),
        np.ix_(later_rows, later_columns),
    )

    values, outdated = {}, {}
    for name in names:
        values[name], changed = np.full(shape, np.nan), np.zeros(shape, bool)
        if name in earlier.values:
            values[name][earlier_cells] = earlier.values[name]
        if name in later.values:
            values[name][later_cells] = later.values[name]
        if name in earlier.values:
            # The tolerance lets a file in single precision stand for one in double.
            now, before = values[name][earlier_cells], earlier.values[name]
            changed[earlier_cells] = ~np.isclose(now, before, rtol=1e-6, atol=0, equal_nan=True)
        outdated[name] = _near_changes(changed, np.isnan(values[name]))

    positions = np.full((len(stations), 2), np.nan)
    positions[earlier_rows] = earlier.positions
    is_placed = np.isfinite(later.positions[:, 0])
    positions[later_rows[is_placed]] = later.positions[is_placed]
    grid = Grid(times, earlier.step, tuple(stations), values, positions, earlier.is_regular)
    return Overlay(grid, earlier_columns, outdated)


def columns_in(whole: Grid, part: Grid) -> Indices:
    """Return the column of a grid in which each time of a part of it lies."""
    if whole.is_regular and whole.times is not part.times:
        return whole.clock.steps_at(part.times)[0]
    return whole.times.searchsorted(part.times)


def _joined_times(earlier: Grid, later: Grid) -> tuple[pd.DatetimeIndex, Indices, Indices]:
    """Return the times of both grids, and the columns that each grid's own times take there."""
    if (earlier.times.tz is None) != (later.times.tz is None):
        raise InputError(
            "Only one of the model's record and this one has a time zone. Read both with the "
            "same `timezone`."
        )
    if not earlier.is_regular:
        own = later.times.tz_convert(earlier.times.tz) if later.times.tz else later.times
        times = pd.DatetimeIndex(earlier.times.union(own))
        return times, times.searchsorted(earlier.times), times.searchsorted(own)
    steps, fits = earlier.clock.steps_at(later.times)
    if not (later.is_regular and later.step == earlier.step and fits.all()):
        raise InputError(
            f"The model was fitted to steps of {earlier.step}, through {earlier.times[-1]}, and "
            "this record's times are not on them. Fit a model to this record."
        )
    first, last = min(int(steps[0]), 0), max(int(steps[-1]), len(earlier.times) - 1)
    check_size(len(earlier.stations), last + 1 - first, len(earlier.values))
    times = earlier.clock.times(np.arange(first, last + 1))
    return times, np.arange(len(earlier.times)) - first, steps - first


def _near_changes(changed: Mask, missing: Mask) -> Mask:
    """Mark the steps near any change, and the whole of each gap that a change touches."""
    if not changed.any():
        return changed
    near = ndimage.maximum_filter1d(changed.any(axis=0), 2 * REVISION_REACH + 1)
    along_time = [[0, 0, 0], [1, 1, 1], [0, 0, 0]]
    return near | ndimage.binary_propagation(changed, along_time, missing | changed)
