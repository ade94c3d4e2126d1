"""Read what only a map can use: the readings of a single time, and points with no time at all."""

from dataclasses import replace
from glob import has_magic
from pathlib import Path

import numpy as np

from fieldcast.data.record import Record
from fieldcast.io.read.columns import STATION, position_columns
from fieldcast.io.read.positions import NAME_COLUMNS, read_covariates
from fieldcast.io.read.record import Data, read_movable
from fieldcast.io.read.table import Table
from fieldcast.io.read.time_columns import NoTimeColumn
from fieldcast.options.reading import RecordOptions

NO_TIME = "1970-01-01"


def read_mappable(data: Data, options: RecordOptions, label: object = None) -> Record:
    """Read any record, however short. Points with no time get the `label` for one."""
    try:
        return _read_any_length(data, options)
    except NoTimeColumn as error:
        table, sources = error.table, data if isinstance(data, list | tuple) else [data]
        is_pattern = isinstance(sources[0], str | Path) and has_magic(str(sources[0]))
        if len(sources) > 1 or is_pattern or not (table and _has_one_row_a_point(table, options)):
            raise
    return _read_points(table, options, label)


def _read_any_length(data: Data, options: RecordOptions) -> Record:
    record = read_movable(data, options, may_be_single=True)
    if not record.moves or record.step_count > 1:
        return record
    # Within one step nothing moves, so each position is a station.
    names = np.array([f"at {lat:.8g} {lon:.8g}" for lat, lon in record.rows.positions], object)
    return replace(record, source=replace(record.rows, stations=names))


def _has_one_row_a_point(table: Table, options: RecordOptions) -> bool:
    """Tell points from series whose column of times was not recognised."""
    if keys := _positions(table, options):
        return bool(table.frame.duplicated(keys).mean() < 0.5)
    keys = _given(table, options, "station") or table.named(NAME_COLUMNS)[:1]
    return bool(keys) and not table.frame.duplicated(keys).any()


def _read_points(table: Table, options: RecordOptions, label: object) -> Record:
    """Read the points as stations. Their other numbers, such as elevation, can be covariates."""
    frame = table.frame.assign(time=str(NO_TIME if label is None else label))
    columns = {**options.columns, "time": ("time",)}
    covariates = {}
    if _positions(table, options) and options.stations is None:
        # Names may repeat, as those of fields or villages do, so the rows' numbers serve.
        named = {*table.named((*NAME_COLUMNS, *STATION)), *_given(table, options, "station")}
        names = [f"row {number}" for number in frame.index]
        frame = frame.drop(columns=list(named)).assign(station=names)
        columns["station"], covariates = ("station",), read_covariates(table)
    record = _read_any_length(replace(table, frame=frame), replace(options, columns=columns))
    mapped = {name.casefold() for name in record.variables}
    own = {
        name: {
            who: value
            for who, value in zip(frame["station"], values, strict=True)
            if value == value
        }
        for name, values in covariates.items()
        if name not in mapped
    }
    notes = []
    if label is None:
        notes.append(f"{table.source}: the points have no time, so the map is dated {NO_TIME}.")
    return replace(record, covariates={**record.covariates, **own}, notes=(*record.notes, *notes))


def _positions(table: Table, options: RecordOptions) -> list[str]:
    given = _given(table, options, "lat") + _given(table, options, "lon")
    return given or list(position_columns(table) or ())


def _given(table: Table, options: RecordOptions, role: str) -> list[str]:
    return [table.column(name) for name in options.columns.get(role, ())]
