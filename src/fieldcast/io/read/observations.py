"""Files and frames to `Observations`: fixed stations on a step, or moving and irregular sensors."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.conventions import Conventions
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations, Rows
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import MOST_CELLS, MOST_STEPS, Readings
from fieldcast.data.timegrid import StampError, Step, find_grid, find_times, refuse_strays
from fieldcast.data.wording import counted
from fieldcast.io.read.alignment import round_step, usual_spacing
from fieldcast.io.read.assemble import assemble
from fieldcast.io.read.entries import Sheet
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.positions import (
    SAME_PLACE_DEGREES,
    read_stations,
    row_positions,
    settle_positions,
    station_covariates,
)
from fieldcast.io.read.reconcile import ReconciledTables, examine_stamps, gathered
from fieldcast.io.read.record import DEFAULTS, Data, open_stations, read_record
from fieldcast.io.read.table import Table
from fieldcast.screening.rules import is_stuck, unusable_stations
from fieldcast.screening.structure import structure_notes

IS_DIRECTION = "a direction cannot be forecast or mapped"


def read_observations(
    data: Data,
    *,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    step: str | Clock | None = None,
    options: ReadOptions = DEFAULTS,
    like: Conventions | None = None,
) -> Observations:
    """`step` is a length to gather the readings into, or the clock of an earlier record, whose
    conventions are `like`."""
    length = step if step is None or isinstance(step, Clock) else Step.parse(step)
    record = read_record(data, variables, options, step=length, may_move=True, like=like)
    table = open_stations(stations, options)
    if length is None and not any(_moves(sheet, table) for sheet in record.sheets):
        if examine_stamps(record, find_times)[0].is_regular:
            return _screened(assemble(record, table))
        spacings = filter(None, (usual_spacing(sheet, 0.5) for sheet in record.sheets))
        length = Step(round_step(max(spacings, default=pd.Timedelta(hours=1))))
        note = (
            f"The times keep to no step, so they were averaged over steps of {length}; see `step`."
        )
        record = gathered(replace(record, notes=[*record.notes, note]))
    observations = _row_by_row(record, table, length)
    series = {name: column[:, None] for name, column in observations.rows.values.items()}
    observations = _without_directions(observations, series)
    # A few later steps are too little to judge a station by.
    return observations if isinstance(length, Clock) else _without_stuck(observations)


def _without_directions(observations: Observations, series: Mapping[str, Array]) -> Observations:
    """`series` has each variable's readings, with any order in time running along the rows."""
    for name, values in series.items():
        if judge_quantity(name, values).is_direction:
            observations = observations.without(name, IS_DIRECTION)
    return observations


def _without_stuck(observations: Observations) -> Observations:
    """Their readings would mislead their neighbours."""
    rows, values, unusable = observations.rows, {}, dict(observations.unusable)
    for name, column in rows.values.items():
        ranges = pd.Series(column).groupby(rows.stations).agg(["count", "min", "max"])
        stuck = ranges[is_stuck(*ranges.to_numpy().T)].drop("", errors="ignore")
        reasons = {str(who): f"stuck at {level:g}" for who, level in stuck["min"].items()}
        unusable[name] = {**unusable.get(name, {}), **reasons}
        values[name] = np.where(pd.Index(rows.stations).isin(stuck.index), np.nan, column)
    heard = np.any(
        [np.isfinite(column) for column in values.values()] or [np.zeros(len(rows.stations), bool)],
        axis=0,
    )
    kept = replace(rows, values=values)[heard]
    return replace(observations, steps=observations.steps[heard], rows=kept, unusable=unusable)


def _moves(sheet: Sheet, stations: Table | None) -> bool:
    """Whether positions on the rows say more than where each named station is."""
    if not sheet.roles.position:
        return False
    if sheet.positions is None:
        return True
    places = sheet.positions[sheet.positions[["lat", "lon"]].any(axis=1)].groupby("station")
    return stations is None and bool(
        (places.max() - places.min()).gt(SAME_PLACE_DEGREES).any(axis=None)
    )


def _screened(readings: Readings) -> Observations:
    unusable = {
        name: {readings.stations[row]: why for row, why in unusable_stations(grid).items()}
        for name, grid in readings.values.items()
    }
    notes = [note for name, grid in readings.values.items() for note in structure_notes(name, grid)]
    noted = replace(readings, notes=(*readings.notes, *notes))
    observations = _without_stuck(replace(Observations.of_grid(noted), unusable=unusable))
    return _without_directions(observations, readings.values)


def _row_by_row(
    record: ReconciledTables, stations: Table | None, step: Step | Clock | None
) -> Observations:
    variables, notes = list(record.conventions.units), list(record.notes)
    (clock, steps), stamps_of_rows = examine_stamps(record, lambda at: _find_steps(at, step))
    parts = []
    for sheet, stamps in zip(record.sheets, stamps_of_rows, strict=True):
        names, positions = np.array(sheet.stations, object), np.full((len(stamps), 2), np.nan)
        if sheet.roles.position:
            positions = row_positions(sheet.table, sheet.roles.position)
            positions[~positions.any(axis=1)] = np.nan  # a receiver with no fix writes 0,0
            names = names if sheet.roles.station else np.array([""], object)
        for each in sheet.entries:
            variable = np.full(len(each.values), variables.index(each.variable))
            columns = steps[stamps[each.rows]], names[each.stations], positions[each.rows]
            parts.append((*columns, variable, each.values.astype(float)))
    at, names, positions, variable, numbers = map(np.concatenate, zip(*parts, strict=True))
    if len(at) * len(variables) > 4 * MOST_CELLS:
        raise InputError(
            f"{record.source}: too many readings. Choose one variable with `variables`."
        )

    if stations:
        notes += _place_stations(names, positions, stations)
    lost = (names == "") & np.isnan(positions[:, 0]) & np.isfinite(numbers)
    if lost.any():
        notes.append(f"{counted(lost.sum(), 'reading')} with no station and no position left out.")
    values = {
        name: np.where(variable == number, numbers, np.nan) for number, name in enumerate(variables)
    }
    kept = np.flatnonzero(np.isfinite(numbers) & ~lost)
    order = kept[np.argsort(at[kept], kind="stable")]
    rows = Rows(names, positions, values)[order]
    return Observations(
        clock,
        at[order],
        rows,
        int(steps.max()),
        tuple(notes),
        conventions=record.conventions,
        covariates=station_covariates(stations, list(pd.unique(names))) if stations else {},
    )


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
    """A stations table takes precedence over positions on the rows."""
    codes, distinct = pd.factorize(names, sort=True)
    listed, notes = settle_positions([read_stations(stations, list(distinct))], list(distinct))
    known = np.isfinite(listed[codes, 0])
    positions[known] = listed[codes[known]]
    return notes
