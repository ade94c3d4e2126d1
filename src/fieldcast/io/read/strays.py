"""Keep rows that say nothing about the record's times from setting its step or its span."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Mask
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import DAY, Step, find_grid
from fieldcast.data.wording import counted
from fieldcast.io.read.entries import Sheet

EPOCHS = pd.DatetimeIndex(["1900", "1970", "1980", "1980-01-06", "2000", "2001"]).as_unit("s")
"""A clock that has lost its power starts again at one of these."""
RESET_GAP = 3 * 365 * DAY


def without_reset_clock(sheet: Sheet, notes: list[str]) -> Sheet:
    """Leave out a short run of rows that starts at a clock's epoch, years before all the others."""
    first = sheet.times[int(sheet.times.argmin())].tz_localize(None)
    if min(abs(epoch - first) for epoch in EPOCHS) > DAY:
        return sheet
    times = sheet.times.tz_localize(None)
    stamps = times.unique().sort_values()
    if not (is_gap := stamps[1:] - stamps[:-1] > RESET_GAP).any():
        return sheet
    last = int(is_gap.argmax())
    span, gap = stamps[last] - stamps[0], stamps[last + 1] - stamps[last]
    # One such row may be mistyped, and is refused. Whole days come from no logger's clock.
    if not last or 20 * span > gap or stamps[: last + 1].is_normalized:
        return sheet
    is_reset = np.asarray(times <= stamps[last])
    rows = sheet.table.frame.index[is_reset]
    notes.append(
        f"{sheet.table.source}: {counted(len(rows), 'row')} from a clock that was reset to "
        f"{stamps[0]:%Y-%m-%d} left out (rows {rows[0]} to {rows[-1]})."
    )
    return _without_rows(sheet, is_reset)


def without_idle_rows(sheet: Sheet, notes: list[str]) -> Sheet:
    """Leave out the rows with no reading, if they break the readings' step or lie far from them.

    Otherwise they stay, as they may ask for estimates before or after the readings.
    """
    has_reading = np.zeros(len(sheet.times), bool)
    for each in sheet.entries:
        has_reading[each.rows] |= np.isfinite(each.values)
    # Neighbouring rows often share a time, and one of each run is enough.
    ticks = sheet.times.astype(np.int64).to_numpy()
    starts = np.flatnonzero(np.append(True, ticks[1:] != ticks[:-1]))
    if (is_used := np.logical_or.reduceat(has_reading, starts)).all():
        return sheet
    every, own = (sheet.times[rows].unique().sort_values() for rows in (starts, starts[is_used]))
    if len(every) == len(own) or not (step := _step_of(own)):
        return sheet
    # Many empty rows on a finer step are gaps that someone has listed.
    whole_step = _step_of(every)
    keeps_step = whole_step == step or (whole_step and len(every) > 1.3 * len(own))
    jumps = every[1:] - every[:-1]
    is_outside = (every[1:] <= own[0]) | (every[:-1] >= own[-1])
    if keeps_step and not (jumps[is_outside] > own[-1] - own[0]).any():
        return sheet
    is_idle = ~sheet.times.isin(own)
    notes.append(f"{sheet.table.source}: {counted(is_idle.sum(), 'row')} with no reading left out.")
    return _without_rows(sheet, is_idle)


def _step_of(stamps: pd.DatetimeIndex) -> Step | None:
    try:
        return find_grid(stamps).step
    except InputError:
        return None


def _without_rows(sheet: Sheet, rows: Mask) -> Sheet:
    """Empty the rows and give them another row's time, so that all keep their numbers."""
    entries = [
        replace(each, values=np.where(rows[each.rows], np.nan, each.values))
        for each in sheet.entries
    ]
    return replace(sheet, times=sheet.times.where(~rows, sheet.times[~rows][0]), entries=entries)
