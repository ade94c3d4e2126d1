"""Parse a long or wide table into entries, each a row, a station, a variable and a number."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.record import check_size
from fieldcast.data.units import split_unit
from fieldcast.data.variables import Stamps, is_wanted
from fieldcast.data.wording import listed
from fieldcast.io.read.columns import UNNAMED_STATION, UNNAMED_VARIABLE, find_roles
from fieldcast.io.read.numbers import read_numbers
from fieldcast.io.read.positions import read_positions
from fieldcast.io.read.stamps import read_times, stamps_of
from fieldcast.io.read.table import Column, NotReadings, Roles, Table, distinct_text, first_row
from fieldcast.options.reading import ReadOptions

RowSelection = slice | Indices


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


def read_sheet(table: Table, wanted: Sequence[str], options: ReadOptions, may_move: bool) -> Sheet:
    """Parse a table's times, stations and `wanted` variables (all, if none is named).

    If sensors `may_move`, a position tells rows apart as a station's name does.
    """
    roles = table.hints.roles or find_roles(table, options, may_move)
    check_size(len(roles.values), 1, 1)
    keys = [name for name in (roles.station, roles.variable) if name]
    times = read_times(table, roles.time, keys, options)
    columns_are_variables = not (roles.variable or roles.is_wide)
    columns = roles.values
    if columns_are_variables and wanted:
        columns = [name for name in columns if is_wanted(name, wanted)]
    numbers = read_numbers(table, columns, options.missing)
    if not numbers.columns and columns == roles.values:
        raise NotReadings(table.error("no column holds readings. They must be numbers."))
    if list(numbers.columns) == table.named(("value",)):  # the other columns held words
        roles = replace(roles, is_wide=False)
    if roles.variable and not roles.is_wide and len(numbers.columns) > 1:
        raise table.error(f"with a '{roles.variable}' column, name the column of readings 'value'.")

    stations = [UNNAMED_STATION]
    station_of_row = np.broadcast_to(0, len(times))
    if roles.station:
        station_of_row, stations = _required_names(table, roles.station)
    elif roles.is_wide:
        stations = list(numbers.columns)
    if not may_move:
        check_size(len(stations), 1, 1)

    entries = []
    described = _describe_columns(table, roles, list(numbers.columns))
    for number, (name, values) in enumerate(numbers.columns.items()):
        column = described[name]
        station_codes = np.broadcast_to(number, len(times)) if roles.is_wide else station_of_row
        flags = None if column.provisional is None else column.provisional.to_numpy(bool)
        for variable, unit, rows in _rows_by_variable(table, roles, name, column):
            provisional = None if flags is None else flags[rows]
            entries.append(
                Entries(variable, unit, rows, station_codes[rows], values[rows], provisional)
            )
    offered = roles.values if columns_are_variables else [each.variable for each in entries]
    entries = [each for each in entries if is_wanted(each.variable, wanted)]

    notes = [*table.hints.notes, *numbers.notes]
    if unused := roles.unused + [name for name in columns if name not in numbers.columns]:
        notes.insert(0, f"not readings, so left out: {listed([repr(name) for name in unused])}.")
    positions = None
    if roles.station and roles.position:
        positions = read_positions(table, roles.station, roles.position)
    stamps = table.hints.stamps or options.stamps or stamps_of(table, roles.time)
    notes = [f"{table.source}: {note}" for note in notes]
    return Sheet(table, roles, times, stamps, stations, entries, offered, positions, notes)


def _describe_columns(table: Table, roles: Roles, names: Sequence[str]) -> Mapping[str, Column]:
    """Return each column's description, with the unit and provisional flag of a plain table."""
    columns = {name: table.hints.columns.get(name, Column()) for name in names}
    if table.hints.roles:
        return columns
    flags = table.named(("provisional",))
    provisional = table.text(flags[0]).str.casefold().isin(["true", "1"]) if flags else None
    on_rows = table.text(roles.unit) if roles.unit and roles.has_one_variable_a_row else None
    return {
        name: replace(
            column,
            unit=(column.unit or split_unit(name)[1]) if on_rows is None else on_rows,
            provisional=provisional,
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
    units, spellings = distinct_text(
        pd.Series([column.unit]) if isinstance(column.unit, str) else column.unit
    )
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
