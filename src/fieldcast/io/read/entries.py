"""Parse a long or wide table into entries, each a row, a station, a variable and a number."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.record import check_size
from fieldcast.data.units import find_unit, split_unit
from fieldcast.data.variables import Kind, Stamps, is_wanted
from fieldcast.data.wording import listed
from fieldcast.io.read.columns import (
    MOST_KEYS,
    UNNAMED_STATION,
    UNNAMED_VARIABLE,
    VALUE,
    find_roles,
)
from fieldcast.io.read.flags import flagged_rows, flags_by_column
from fieldcast.io.read.layout import Known, choose_layout, quantity_of, station_label
from fieldcast.io.read.numbers import read_numbers
from fieldcast.io.read.positions import read_positions
from fieldcast.io.read.stamps import read_times, stamps_of
from fieldcast.io.read.table import Column, NotReadings, Roles, Table, distinct_text, first_row
from fieldcast.options.reading import ReadOptions

RowSelection = slice | Indices
FEWEST_SETTING_ROWS = 100
_WITH_UNIT = re.compile(r"[<+-]?[\d.,]+ ?([^\d\s.,%].*)")


@dataclass(frozen=True)
class Entries:
    """The numbers of one variable, in one unit, with the table's rows that they come from."""

    variable: str
    unit: str
    rows: RowSelection
    stations: Indices
    """Each number's station, as an index into the sheet's list of stations."""
    values: Array
    provisional: Mask | None
    kind: Kind | None = None
    """What the variable is, if the format says so."""


@dataclass(frozen=True)
class Sheet:
    """A parsed table: each row's time, the stations' names and the entries of each variable."""

    table: Table
    roles: Roles
    times: pd.DatetimeIndex
    stamps: Stamps | None
    stations: list[str]
    entries: list[Entries]
    variables: list[str]
    """All the variables that the table offers, wanted or not."""
    positions: pd.DataFrame | None
    notes: list[str]
    layout: str = ""
    """The note on what the columns were taken to be, if the table left that open."""


def read_sheet(
    table: Table, wanted: Sequence[str], options: ReadOptions, may_move: bool, known: Known
) -> Sheet:
    """Parse a table's times, stations and `wanted` variables (all, if none is named).

    If sensors `may_move`, a position tells rows apart as a station's name does.
    """
    roles = table.hints.roles or find_roles(table, options)
    if len(levels := options.columns.get("station", ())) > 1 and not table.hints.roles:
        texts = pd.concat([table.text(name).astype(str) for name in levels], axis=1)
        joined = texts.iloc[:, 0].str.cat(texts.iloc[:, 1:], " ").str.strip()
        table = replace(table, frame=table.frame.assign(**{str(roles.station): joined}))
    check_size(len(roles.values), 1, 1)
    keys = [name for name in (roles.station, roles.variable) if name]
    times = read_times(table, roles.time, keys, options)
    if not table.hints.roles:
        table = _with_flags(_with_units_of_cells(table, roles.values), roles)
    is_keyed = roles.station or (may_move and roles.position) or "value" in options.columns
    columns = roles.values
    if wanted and not roles.variable:
        chosen = [name for name in columns if is_wanted(name, wanted)]
        columns = chosen if is_keyed or (chosen and options.layout != "stations") else columns
    numbers = read_numbers(table, columns, options)
    if not numbers.columns and columns == roles.values:
        raise NotReadings(table.error("no column holds readings. They must be numbers."))
    lone = table.named((*VALUE, "data", "reading", "result", "state"))
    layout, is_lone_value = "", len(numbers.columns) == 1 and set(numbers.columns) <= set(lone)
    if not (is_keyed or is_lone_value):
        is_wide, layout = choose_layout(table, roles, numbers.columns, options, known)
        roles = replace(roles, is_wide=is_wide)
    columns_are_variables = not (roles.variable or roles.is_wide)
    if columns_are_variables and not (wanted or table.hints.roles):
        is_given = "value" in options.columns
        numbers = numbers if is_given else replace(numbers, columns=_measured(numbers.columns))
    if roles.variable and not roles.is_wide and len(numbers.columns) > 1:
        raise table.error(f"with a '{roles.variable}' column, name the column of readings 'value'.")

    labels = [name for name in columns if name not in numbers.columns]
    if not (roles.station or roles.is_wide or "station" in table.hints.facts):
        roles = replace(roles, station=station_label(table, roles, numbers.columns))
    facts = {} if roles.station or roles.is_wide else table.hints.facts
    stations = [facts.get("station", UNNAMED_STATION)]
    station_of_row = np.broadcast_to(0, len(times))
    if roles.station:
        station_of_row, stations = _required_names(table, roles.station)
    elif roles.is_wide:
        stations = list(numbers.columns)
    if not may_move:
        check_size(len(stations), 1, 1)

    entries = []
    described = _describe_columns(table, roles, list(numbers.columns), facts)
    for number, (name, values) in enumerate(numbers.columns.items()):
        column = described[name]
        station_codes = np.broadcast_to(number, len(times)) if roles.is_wide else station_of_row
        flags = None if column.provisional is None else column.provisional.to_numpy(bool)
        for variable, unit, rows in _rows_by_variable(table, roles, name, column):
            provisional = None if flags is None else flags[rows]
            variable = facts.get("variable", variable) if is_lone_value else variable
            entries.append(
                Entries(
                    variable,
                    unit,
                    rows,
                    station_codes[rows],
                    values[rows],
                    provisional,
                    column.kind,
                )
            )
    offered = roles.values if columns_are_variables else [each.variable for each in entries]
    entries = [each for each in entries if is_wanted(each.variable, wanted)]

    notes = [*table.hints.notes, *numbers.notes]
    if unused := [name for name in roles.unused + labels if name not in (roles.station, *levels)]:
        notes.insert(0, f"not readings, so left out: {listed([repr(name) for name in unused])}.")
    positions = None
    if roles.station and roles.position:
        positions = read_positions(table, roles.station, roles.position)
    elif roles.position and not (roles.is_wide or may_move):
        named = replace(table, frame=table.frame.assign(**{" station": stations[0]}))
        positions = read_positions(named, " station", roles.position)
    elif not roles.position and {"lat", "lon"} <= facts.keys():
        place = pd.DataFrame([{**facts, "station": stations[0]}])
        with suppress(InputError):  # it may be in metres
            positions = read_positions(Table(table.source, place), "station", ("lat", "lon"))
    stamps = table.hints.stamps or options.stamps or stamps_of(table, roles.time)
    notes = [f"{table.source}: {note}" for note in notes]
    return Sheet(table, roles, times, stamps, stations, entries, offered, positions, notes, layout)


def _measured(columns: dict[str, Array]) -> dict[str, Array]:
    """Leave out columns of remarks, events and settings, unless they are named as quantities.

    Those of remarks and events are empty. A setting is one whole number, before all the readings.
    """
    kept: dict[str, Array] = {}
    for name, values in columns.items():
        is_setting = not kept and len(values) >= FEWEST_SETTING_ROWS and values[0] >= 1
        is_setting = is_setting and (values == values[0] // 1).all()
        if quantity_of(name) or split_unit(name)[1] or not (is_setting or np.isnan(values).all()):
            kept[name] = values
    return kept or columns


def _with_units_of_cells(table: Table, names: Sequence[str]) -> Table:
    """Move units that are written in the cells, as in `21.5 °C`, to the table's hints."""
    columns, bare = dict(table.hints.columns), {}
    for name in (each for each in names[:MOST_KEYS] if table.frame[each].dtype.kind == "O"):
        found = map(_WITH_UNIT.fullmatch, table.sample(name))
        units = [each[1] for each in found if each and find_unit(each[1])]
        # A letter after a few numbers is a flag.
        if len(set(units)) == 1 and table.looks_like(name, rf".*\d ?{re.escape(units[0])}$", 0.9):
            bare[name] = table.text(name).astype(str).str.removesuffix(units[0])
            columns[name] = Column(units[0])
    return replace(table, frame=table.frame.assign(**bare)).hinted(columns=columns)


def _with_flags(table: Table, roles: Roles) -> Table:
    """Return a plain table with the verdicts of its flags among its hints."""
    columns = dict(table.hints.columns)
    for name, flags in flags_by_column(table.frame.columns.tolist(), roles.values).items():
        if flags:
            columns[name] = replace(
                columns.get(name, Column()),
                invalid=flagged_rows(table, flags, "invalid"),
                provisional=flagged_rows(table, flags, "provisional"),
            )
    return table.hinted(columns=columns)


def _describe_columns(
    table: Table, roles: Roles, names: Sequence[str], facts: Mapping[str, str]
) -> Mapping[str, Column]:
    """Return each column's description, with the unit that a plain table gives it."""
    columns = {name: table.hints.columns.get(name, Column()) for name in names}
    if table.hints.roles:
        return columns
    is_alone = roles.has_one_variable_a_row or len(names) == 1
    on_rows = table.text(roles.unit) if roles.unit and is_alone else None
    above = facts.get("unit", "") if is_alone else ""
    return {
        name: replace(
            column,
            unit=(column.unit or split_unit(name)[1] or above) if on_rows is None else on_rows,
        )
        for name, column in columns.items()
    }


def _rows_by_variable(
    table: Table, roles: Roles, name: str, column: Column
) -> Iterator[tuple[str, str, RowSelection]]:
    """Yield each variable and unit in a column of readings, with the rows that have them."""
    variables = np.zeros(1, int)
    names = [UNNAMED_VARIABLE if roles.is_wide else name]
    if roles.variable:
        variables, names = _required_names(table, roles.variable)
    units, spellings = (
        np.zeros(1, int),
        [column.unit.strip()] if isinstance(column.unit, str) else [],
    )
    if not isinstance(column.unit, str):
        units, distinct = distinct_text(column.unit)
        spellings = distinct.tolist()
    codes = variables * len(spellings) + units
    if len(names) * len(spellings) == 1:
        groups: dict[int, RowSelection] = {0: slice(None)}
    else:
        groups = pd.Series(codes).groupby(codes).indices  # type: ignore[assignment]
    for code, rows in groups.items():
        variable = names[code // len(spellings)]
        yield variable, spellings[code % len(spellings)] or split_unit(variable)[1], rows


def _required_names(table: Table, column: str) -> tuple[Indices, list[str]]:
    """Return each row's index into a column's distinct names, and those names.

    A blank is refused.
    """
    codes, names = table.distinct_text(column)
    if (names == "").any():
        raise table.error("the name is missing. Fill it in.", first_row(codes, names == ""), column)
    return codes, names.tolist()
