"""Keep the entries of one or more tables as rows, for sensors that move or keep to no step."""

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.record import MOST_CELLS, MOST_STEPS, Record, Rows
from fieldcast.data.timegrid import StampError, Step, find_grid, refuse_strays
from fieldcast.data.wording import counted
from fieldcast.io.read.entries import Sheet
from fieldcast.io.read.positions import (
    SAME_PLACE_DEGREES,
    read_stations,
    row_positions,
    settle_positions,
    station_covariates,
)
from fieldcast.io.read.reconcile import ReconciledTables, examine_stamps
from fieldcast.io.read.table import Table


def has_moving_sensors(sheet: Sheet, stations: Table | None) -> bool:
    """Say whether positions on the rows say more than where each named station is."""
    if not sheet.roles.position:
        return False
    if sheet.positions is None:
        return True
    places = sheet.positions[sheet.positions[["lat", "lon"]].any(axis=1)].groupby("station")
    return stations is None and bool(
        (places.max() - places.min()).gt(SAME_PLACE_DEGREES).any(axis=None)
    )


def assemble_rows(
    tables: ReconciledTables, stations: Table | None, step: Step | Clock | None
) -> Record:
    """Return a record of rows. `step` is a length to gather them into, or an earlier clock."""
    variables, notes = list(tables.conventions.units), list(tables.notes)
    (clock, steps), stamps_of_rows = examine_stamps(tables, lambda at: _find_steps(at, step))
    parts = []
    for sheet, stamps in zip(tables.sheets, stamps_of_rows, strict=True):
        names, positions = np.array(sheet.stations, object), np.full((len(stamps), 2), np.nan)
        if sheet.roles.position:
            positions = row_positions(sheet.table, sheet.roles.position)
            positions[~positions.any(axis=1)] = np.nan  # a receiver with no fix writes 0,0
            names = names if sheet.roles.station else np.array([""], object)
        for each in sheet.entries:
            variable = np.full(len(each.values), variables.index(each.variable))
            columns = stamps[each.rows], names[each.stations], positions[each.rows]
            parts.append((*columns, variable, each.values.astype(float)))
    at, names, positions, variable, numbers = map(np.concatenate, zip(*parts, strict=True))
    if len(at) * len(variables) > 4 * MOST_CELLS:
        raise InputError(f"{tables.source}: too many readings. Choose one with `variables`.")

    if stations:
        notes += _place_stations(names, positions, stations)
    lost = (names == "") & np.isnan(positions[:, 0]) & np.isfinite(numbers)
    if lost.any():
        notes.append(f"{counted(lost.sum(), 'reading')} with no station and no position left out.")
    if clock.is_binned:
        numbers = _counted_once(numbers, at, names, variable, positions)
    values = {
        name: np.where(variable == number, numbers, np.nan) for number, name in enumerate(variables)
    }
    kept = np.flatnonzero(np.isfinite(numbers) & ~lost)
    order = kept[np.argsort(at[kept], kind="stable")]
    rows = Rows(clock, steps[at], names, positions, values)[order]
    return Record.of(
        rows,
        tables.conventions,
        notes=tuple(notes),
        covariates=station_covariates(stations, list(pd.unique(names))) if stations else {},
        empty_steps_at_end=int(steps.max()) - rows.last_step if len(rows) else 0,
    )


def _counted_once(
    numbers: Array, stamps: Indices, names: Array, variable: Indices, positions: Array
) -> Array:
    """Leave one number of each sensor and time, the mean of any that differ, so none adds twice."""
    keys = pd.DataFrame(positions).assign(stamp=stamps, name=names, variable=variable)
    keys["nameless"] = np.where(names == "", numbers, 0)  # such sensors may share a place
    shared = np.flatnonzero(keys.duplicated(keep=False))
    distinct = keys.iloc[shared].assign(number=numbers[shared]).drop_duplicates()
    means = distinct.groupby(list(keys), dropna=False)["number"].transform("mean")
    firsts = means[~distinct.duplicated(list(keys))]
    numbers = numbers.copy()
    numbers[shared], numbers[firsts.index] = np.nan, firsts
    return numbers


def _find_steps(stamps: pd.DatetimeIndex, step: Step | Clock | None) -> tuple[Clock, Indices]:
    if isinstance(step, Clock):
        clock = step
    elif step:
        refuse_strays(stamps)
        clock = Clock.binning(stamps[0], step)
    else:
        clock = Clock.through(stamps, find_grid(stamps).step)
    steps, fits = clock.steps_at(stamps)
    if not fits.all():
        raise StampError(int(fits.argmin()), f"is off the step of {clock.step}. Correct it.")
    if np.ptp(steps) > MOST_STEPS:
        raise InputError(
            f"the record has over {MOST_STEPS:,} steps of {clock.step}. Use a longer `step`."
        )
    return clock, steps


def _place_stations(names: Array, positions: Array, stations: Table) -> list[str]:
    """Put the stations table's positions in place of those on the rows, and return notes."""
    codes, distinct = pd.factorize(names, sort=True)
    listed, notes = settle_positions([read_stations(stations, list(distinct))], list(distinct))
    known = np.isfinite(listed[codes, 0])
    positions[known] = listed[codes[known]]
    return notes
