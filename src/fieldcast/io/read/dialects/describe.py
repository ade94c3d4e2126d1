"""The helpers with which a dialect says what its table holds."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from fieldcast.io.read.raw_table import RawTable, find_header
from fieldcast.io.read.table import Column, Roles, Table


def describe_export(
    table: Table,
    name: str,
    *,
    time: list[str],
    station: "str | pd.Series[Any]",
    readings: Mapping[str, Column],
    variable: "str | pd.Series[Any] | None" = None,
    position: tuple[Any, Any] | None = None,
    notes: tuple[str, ...] = (),
    **hints: Any,
) -> Table:
    """Return the table with the hints that let the shared code parse it. `name` is the format's.

    `time` and `readings` name columns. `station`, `variable` and `position` are cells, or one value
    for all rows. Without `variable`, each column of readings is a variable. `hints` go to `Hints`.
    """
    keys = {"station": station}
    if variable is not None:
        keys["variable"] = variable
    if position:
        keys["lat"], keys["lon"] = position
    used = {getattr(cells, "name", None) for cells in keys.values()} | {*time, *readings}
    # A leading space sets these apart from the file's own columns, whose names are trimmed.
    frame = table.frame[[*time, *readings]].assign(**{f" {role}": keys[role] for role in keys})
    roles = Roles(
        time,
        " station",
        None if variable is None else " variable",
        (" lat", " lon") if position else None,
        list(readings),
        [column for column in table.frame.columns if column not in used],
    )
    known = replace(table.hints, format=name, roles=roles, columns=readings, **hints)
    return Table(table.source, frame, replace(known, notes=known.notes + notes))


def find_any_header(raw: RawTable, shared: Sequence[str], *versions: Sequence[str]) -> int | None:
    """Return the header's row, for a format whose versions each add to the `shared` columns."""
    found = (find_header(raw, *shared, *own) for own in versions)
    return next((row for row in found if row is not None), None)


def in_capitals(table: Table) -> Table:
    """Return the table with names spelled like MESS_DATUM, however someone has respelled them."""
    return table.renamed({name: name.upper().replace(" ", "_") for name in table.frame.columns})


def by_pattern(
    table: Table, patterns: Mapping[str, Column | None], missing: tuple[str, ...] = ()
) -> dict[str, Column]:
    """Describe each column by the first pattern that its name fits. None marks no readings."""
    readings = {}
    for name in table.frame.columns:
        if found := next((patterns[each] for each in patterns if re.fullmatch(each, name)), None):
            readings[name] = replace(found, missing=found.missing + missing)
    return readings


def position_in(table: Table, lat: str, lon: str) -> tuple[Any, Any] | None:
    """Return the cells of the two columns, or None unless the table has both."""
    columns = table.named((lat, lon))
    return (table.frame[columns[0]], table.frame[columns[1]]) if len(columns) == 2 else None
