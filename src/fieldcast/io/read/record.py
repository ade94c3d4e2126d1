"""Files and frames to a `Record`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import pandas as pd
import pyarrow as pa

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.holidays import is_calendar
from fieldcast.data.places import Places
from fieldcast.data.record import Record
from fieldcast.data.timegrid import DAY, Step, find_times
from fieldcast.data.variables import Conventions
from fieldcast.io.read.alignment import round_step, usual_spacing
from fieldcast.io.read.assemble import assemble
from fieldcast.io.read.columns import LATITUDE
from fieldcast.io.read.drivers import check_drivers, kinds_in, split_sheets, with_driver_record
from fieldcast.io.read.entries import Sheet, read_sheet
from fieldcast.io.read.exclusions import with_rejection
from fieldcast.io.read.flags import without_estimates
from fieldcast.io.read.folding import folded
from fieldcast.io.read.layout import Known
from fieldcast.io.read.opening import Source, open_tables
from fieldcast.io.read.positions import NAME_COLUMNS, read_covariates, read_places
from fieldcast.io.read.projection import NAME_THE_CRS, in_degrees, projected_columns
from fieldcast.io.read.reconcile import ReconciledTables, examine_stamps, gathered, reconcile
from fieldcast.io.read.rows import assemble_rows, has_moving_sensors
from fieldcast.io.read.sources import is_url
from fieldcast.io.read.statistics import by_statistic
from fieldcast.io.read.table import NotReadings, Table
from fieldcast.io.read.ungathered import without_failures
from fieldcast.options.reading import ReadOptions, RecordOptions, WithDrivers

Data = Source | Sequence[Source]
"""A path, a frame of pandas or Polars, an array or dataset of xarray, or a list of them."""

DEFAULTS = RecordOptions()


def read(
    data: Data,
    options: RecordOptions = DEFAULTS,
    like: Conventions | None = None,
    part: Step | Literal["choose"] | None = None,
) -> Record:
    """Read fixed stations onto a grid, converted to be `like` an earlier record if one is given.

    With a `part`, the grid has steps of that length, and the option `step` is its `gathering`.
    """
    step = None if options.step is None else Step.parse(options.step)
    stations = open_stations(options.stations, options)
    tables, drivers = _read_tables(data, options, stations, step, like, may_move=False)
    record = assemble(tables, stations, step, kinds_in(tables, options.kinds, drivers), part)
    # Arrow would keep what reading took, which is a quarter of a large fill's memory.
    del tables
    pa.default_memory_pool().release_unused()
    record = with_rejection(record, options, step is not None)
    return _with_drivers(record, drivers, stations, options, like, step is not None)


def read_movable(
    data: Data,
    options: RecordOptions = DEFAULTS,
    like: Conventions | None = None,
    clock: Clock | None = None,
    may_be_single: bool = False,
) -> Record:
    """Read sensors that may move, onto a regular step: by default their own, or else a `clock`.

    If the time `may_be_single`, such a record gets a step of a day, which means nothing.
    """
    step = clock or (None if options.step is None else Step.parse(options.step))
    stations = open_stations(options.stations, options)
    tables, drivers = _read_tables(data, options, stations, step, like, may_move=True)
    kinds = kinds_in(tables, options.kinds, drivers)
    if step is None and may_be_single:
        step = examine_stamps(tables, _clock_of_single_time)[0]
    if step is None and not any(has_moving_sensors(sheet, stations) for sheet in tables.sheets):
        if examine_stamps(tables, find_times)[0].is_regular:
            record = with_rejection(assemble(tables, stations, kinds=kinds), options, False)
            return _with_drivers(record, drivers, stations, options, like, False)
        spacings = filter(None, (usual_spacing(sheet, 0.5) for sheet in tables.sheets))
        step = Step(round_step(max(spacings, default=pd.Timedelta(hours=1))))
        note = f"The times keep to no step, so they were averaged over steps of {step}; see `step`."
        tables = gathered(replace(tables, notes=[*tables.notes, note]))
    record = assemble_rows(tables, stations, step).with_kinds(tables.kinds)
    record = with_rejection(record.with_kinds(kinds), options, record.clock.is_binned)
    return _with_drivers(record, drivers, stations, options, like, record.clock.is_binned)


def _clock_of_single_time(times: pd.DatetimeIndex) -> Clock | None:
    return Clock.through(times, Step(DAY)) if len(times) == 1 else None


def _with_drivers(
    record: Record,
    sheets: list[Sheet],
    stations: Table | None,
    options: RecordOptions,
    like: Conventions | None,
    may_gather: bool,
) -> Record:
    record = replace(record, named_drivers=_named_drivers(options))
    like = like or Conventions()
    return with_driver_record(record, sheets, stations, options.kinds, like, may_gather)


def _named_drivers(options: RecordOptions) -> tuple[str, ...]:
    return tuple(dict.fromkeys(options.driver)) if isinstance(options, WithDrivers) else ()


def _read_tables(
    data: Data,
    options: RecordOptions,
    stations: Table | None,
    step: Step | Clock | None,
    like: Conventions | None,
    may_move: bool,
) -> tuple[ReconciledTables, list[Sheet]]:
    """Return the wanted entries in one set of conventions, and the sheets of any other drivers."""
    sources = list(data) if isinstance(data, list | tuple) else [data]
    named_drivers = _named_drivers(options)
    drivers = [name for name in named_drivers if not is_calendar(name)]
    wanted = [*options.variables, *drivers] if options.variables else []
    notes, sheets, refusals = list[str](), list[Sheet](), list[NotReadings]()
    if options.query and not any(is_url(each) or isinstance(each, Table) for each in sources):
        raise InputError("`query` needs a database's URL as the data, like sqlite:///readings.db.")
    named = stations.named(NAME_COLUMNS) if stations else []
    known_stations = set(stations.text(named[0])) if stations and named else set()
    known_variables = {*wanted, *drivers, *(like.units if like else ())}
    known = Known(known_stations, known_variables)
    for source in sources:
        for table, is_optional in open_tables(source, "the frame", options, notes):
            try:
                table = by_statistic(in_degrees(table, options.crs, options.columns))
                for own in without_estimates(folded(table, options)):
                    sheets.append(sheet := read_sheet(own, wanted, options, may_move, known))
                    # Later tables with the same columns must be read the same way.
                    if sheet.roles.is_wide:
                        known_stations.update(sheet.stations)
                    elif sheet.layout:
                        known_variables.update(sheet.variables)
            except NotReadings as error:
                error.table = table
                if not is_optional:
                    raise
                refusals.append(error)
                notes.append(f"{table.source}: not a table of readings, so left out.")
    if not sheets:
        raise (
            refusals[0]
            if refusals
            else InputError(" ".join(["There is no table to read.", *notes]))
        )
    if options.reject != "none" and (isinstance(step, Step) or (step and step.is_binned)):
        sheets = list(map(without_failures, sheets))
    check_drivers(named_drivers, sheets, like or Conventions())
    chosen, others = split_sheets(sheets, options.variables)
    tables = reconcile(chosen, options.variables, step, like or Conventions())
    layouts = {sheet.roles.is_wide: sheet.layout for sheet in reversed(sheets) if sheet.layout}
    return replace(tables, notes=[*notes, *tables.notes, *layouts.values()]), others


def open_stations(stations: Source | None, options: ReadOptions = DEFAULTS) -> Table | None:
    return None if stations is None else _table_of_places(stations, "the stations frame", options)


def open_places(places: Source, options: ReadOptions = DEFAULTS) -> Places:
    table = _table_of_places(places, "the places frame", options)
    names, positions = read_places(table)
    return Places(tuple(names), positions, covariates=read_covariates(table))


def _table_of_places(source: Source, frame_name: str, options: ReadOptions) -> Table:
    """Open the table. Of several, as in a workbook, take the shortest with a latitude."""
    if is_url(source):
        raise InputError(
            "Only the readings can come from a database. Select lat and lon with them."
        )
    tables = [
        table
        for table, _ in open_tables(source, frame_name, ReadOptions(encoding=options.encoding), [])
    ]
    if not tables:
        raise InputError(f"{source}: there is no table here.")
    table = max(
        tables,
        key=lambda each: (bool(each.named(LATITUDE) or projected_columns(each)), -len(each.frame)),
    )
    table = in_degrees(table, options.crs, {})
    if not table.named(LATITUDE) and (columns := projected_columns(table)):
        raise table.error(f"'{columns[0]}' and '{columns[1]}' are projected. {NAME_THE_CRS}")
    return table
