"""A long or wide table as entries: a row, a station, a variable and a number."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.quantities import recognise
from fieldcast.data.readings import check_size
from fieldcast.data.wording import counted, listed
from fieldcast.io.columns import UNIT, Roles, find_roles
from fieldcast.io.numbers import read_numbers
from fieldcast.io.positions import read_positions
from fieldcast.io.stamps import TimeOptions, read_times
from fieldcast.io.table import Table, first_row

UNNAMED_VARIABLE = "value"
UNNAMED_STATION = "station"


@dataclass(frozen=True)
class Entries:
    """Numbers of one variable."""

    variable: str
    rows: Indices
    stations: Indices
    """Places in the sheet's list of stations."""
    values: Array


@dataclass(frozen=True)
class Sheet:
    table: Table
    times: pd.DatetimeIndex
    stations: list[str]
    entries: list[Entries]
    variables: list[str]
    """All that the table offers, wanted or not."""
    positions: pd.DataFrame | None
    roles: Roles
    notes: list[str]


def read_sheet(
    table: Table, wanted: Sequence[str], options: TimeOptions, may_move: bool = False
) -> Sheet:
    """`wanted` holds case-folded variable names; empty means all.

    If sensors `may_move`, a position tells rows apart as a station's name does.
    """
    roles = _with_unnamed_station(table, find_roles(table))
    check_size(len(roles.values), 1, 1)
    keys = [name for name in (roles.station, roles.variable) if name]
    times = read_times(table, roles.time, keys, options)
    is_keyed = roles.station is not None or (may_move and roles.position is not None)
    columns_are_variables = roles.variable is None and (is_keyed or name_quantities(roles.values))
    columns = roles.values
    if columns_are_variables and wanted:
        columns = [name for name in columns if name.casefold() in wanted]
    numbers = read_numbers(table, columns)
    if not numbers.columns and columns == roles.values:
        raise table.error("no column holds readings. They must be numbers.")

    everywhere = np.arange(len(times))
    by_variable = list(_rows_by_name(table, roles.variable)) if roles.variable else []
    stations, of_row = [UNNAMED_STATION], np.zeros(len(times), int)
    if roles.station:
        of_row, stations = _names(table, roles.station)
    is_wide = not (
        is_keyed or columns_are_variables or list(numbers.columns) == table.named(("value",))
    )
    if is_wide:
        stations = list(numbers.columns)
    elif roles.variable and len(numbers.columns) > 1:
        raise table.error(f"with a '{roles.variable}' column, name the column of readings 'value'.")

    entries = []
    for number, (column, values) in enumerate(numbers.columns.items()):
        only = [(UNNAMED_VARIABLE if is_wide else column, everywhere)]
        for variable, rows in by_variable or only:
            places = np.broadcast_to(number, len(rows)) if is_wide else of_row[rows]
            entries.append(Entries(variable, rows, places, values[rows]))
    variables = (
        roles.values if columns_are_variables else list(dict.fromkeys(e.variable for e in entries))
    )
    entries = [each for each in entries if not wanted or each.variable.casefold() in wanted]
    _refuse_mixed_units(table, entries)

    notes = []
    if unused := roles.unused + [name for name in columns if name not in numbers.columns]:
        notes.append(
            f"{table.source}: not readings, so left out: {listed([repr(name) for name in unused])}."
        )
    if numbers.below_limit:
        notes.append(
            f"{table.source}: {counted(numbers.below_limit, 'reading')} like '<0.5' read as half "
            "the limit."
        )
    positions = None
    if roles.station and roles.position:
        positions = read_positions(table, roles.station, roles.position)
    return Sheet(table, times, stations, entries, variables, positions, roles, notes)


def _with_unnamed_station(table: Table, roles: Roles) -> Roles:
    """Where times repeat, a column of words that tells the rows apart names the stations."""
    keys = [*roles.time, *filter(None, [roles.variable])]
    if roles.station or table.frame.duplicated(keys).mean() < 0.25:
        return roles
    for name in roles.values:
        words = table.distinct_text(name)[1].str.contains(r"[^\W\d]").mean() > 0.9
        if words and table.frame.duplicated([*keys, name]).mean() < 0.25:
            return replace(
                roles, station=name, values=[each for each in roles.values if each != name]
            )
    return roles


def name_quantities(columns: Sequence[str]) -> bool:
    """Whether a table with no station column holds one station's variables, as `pm25, temp` do."""
    words = [found[1] for name in columns if (found := recognise(name))]
    # One quantity throughout, as in `temp_north, temp_south`, is a network.
    return len(words) == len(columns) == 1 or (
        len(set(words)) > 1 and 3 * len(words) > len(columns)
    )


def _names(table: Table, column: str) -> tuple[Indices, list[str]]:
    codes, names = table.distinct_text(column)
    if (names == "").any():
        raise table.error("the name is missing. Fill it in.", first_row(codes, names == ""), column)
    return codes, names.tolist()


def _rows_by_name(table: Table, column: str) -> Iterator[tuple[str, Indices]]:
    codes, names = _names(table, column)
    for code, rows in pd.Series(codes).groupby(codes).indices.items():
        yield names[code], np.asarray(rows)  # type: ignore[call-overload]


def _refuse_mixed_units(table: Table, entries: Sequence[Entries]) -> None:
    for column in table.named(UNIT):
        codes, units = table.distinct_text(column)
        for each in entries:
            found = set(units[np.unique(codes[each.rows[np.isfinite(each.values)]])]) - {""}
            if len({unit.casefold() for unit in found}) > 1:
                problem = (
                    f"'{each.variable}' comes in {listed(sorted(found))}. Convert it to one unit."
                )
                raise table.error(problem, column=column)
