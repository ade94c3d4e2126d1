"""Find the header and the rows of data among the raw cells of a text file or a worksheet."""

import re
from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Mask
from fieldcast.data.errors import InputError
from fieldcast.data.units import find_unit
from fieldcast.data.wording import counted
from fieldcast.io.read.columns import KEY_NAMES
from fieldcast.io.read.table import (
    Column,
    Hints,
    NotReadings,
    Table,
    clean_text,
    distinct_text,
    plain_name,
)

HEAD_ROWS = 200
STARTS_WITH_DATE = re.compile(r"\s*\d{1,4}([-/.])\w{1,3}\1\d{2,4}")
SUMMARY_WORDS = r"(grand |sub)?(totals?|sum|mean|average|avg|count|min(imum)?|max(imum)?|median)\b"


class RawTable(Protocol):
    """Rows of cells, before anyone knows which row is the header."""

    @property
    def source(self) -> str:
        """The name that messages give it."""

    @property
    def name(self) -> str:
        """The file's own name, without its folder and suffix. It is empty for standard input."""

    @property
    def head(self) -> list[list[str]]:
        """The first `HEAD_ROWS` rows."""

    def body(self, start: int, ragged: bool = False) -> pd.DataFrame:
        """Return the rows from `start` on, in numbered columns.

        The index counts all the rows from 1. With `ragged`, rows past the head may be wider than
        any in it.
        """

    def split_at_spaces(self) -> "RawTable":
        """Return the same lines with spaces as their separator. A worksheet is unchanged."""


def find_header(raw: RawTable, *names: str) -> int | None:
    """Return the first row that has all these columns, however they are spelled, or None."""
    wanted = set(map(plain_name, names))
    undated = ((at, row) for at, row in enumerate(raw.head) if not _is_dated(row))
    return next((at for at, row in undated if wanted <= set(map(plain_name, row))), None)


def table_at(raw: RawTable, header: int, skip: int = 0) -> Table:
    """Return the table under a known header. `skip` rows lie between them."""
    return _known_table(raw.source, raw.head[header], raw.body(header + 1 + skip))


def stacked_tables(raw: RawTable, first_cell: str, date_column: int) -> Iterator[Table]:
    """Yield tables that stand one under another.

    Each header starts with `first_cell`, and each row of data has a date in `date_column`.
    """
    cells = raw.body(0, ragged=True)
    is_header = cells[0].astype(str).str.strip() == first_cell
    is_dated = cells[date_column].astype(str).str.match(STARTS_WITH_DATE.pattern)
    numbers = is_header.cumsum()
    for number, (_, header) in enumerate(cells[is_header].iterrows(), start=1):
        if (rows := (numbers == number) & is_dated).any():
            yield _known_table(raw.source, header.tolist(), cells[rows])


def has_times(raw: RawTable, key_names: Sequence[str]) -> bool:
    """Return whether the cells could be a table at all, and not prose."""
    names = KEY_NAMES | set(map(plain_name, key_names))
    rows = [row for row in raw.head if sum(map(bool, row)) > 1]
    is_dated = sum(map(_is_dated, rows)) > len(rows) / 2
    return is_dated or any(plain_name(cell) in names for row in rows for cell in row)


def plain_table(raw: RawTable, key_names: Sequence[str] = ()) -> Table:
    """Return the table in cells of no known format.

    `key_names` are columns that the user has named.
    """
    if not any(cell.strip() for row in raw.head for cell in row):
        raise NotReadings(f"{raw.source}: the file is empty.")
    above = _header_position(raw.head, KEY_NAMES | set(map(plain_name, key_names)))
    header = [clean_text(cell) for cell in raw.head[above]]
    if _is_dated(header):
        raise InputError(
            f"{raw.source}, row {above + 1}: the header holds dates. The first row must name "
            "the columns, and times must run down a column."
        )
    units = _unit_row(raw.head[above + 1 : above + 3])
    cells = raw.body(above + 2 if units else above + 1)
    header += [""] * (cells.shape[1] - len(header))
    rows, filled, notes = _data_rows(header, cells)
    for at, name in enumerate(header):
        if at and not name and (stray := filled[at] & rows).any() and any(header[:at]):
            row = cells.index[int(stray.argmax())]
            raise InputError(
                f"{raw.source}, row {row}: cell {at + 1} has no name in "
                "the header. Name that column, or check the row's separators."
            )
    kept = [at for at, name in enumerate(header) if name or (filled[at] & rows).any()]
    data = cells if rows.all() else cells[rows]
    frame = data[kept].set_axis([header[at] for at in kept], axis=1)
    columns = {name: Column(unit) for name, unit in zip(header, units, strict=False) if unit}
    return Table(raw.source, frame, Hints(columns=columns, notes=notes))


def _is_dated(row: list[str]) -> bool:
    return any(map(STARTS_WITH_DATE.match, row))


def _known_table(source: str, header: list[str], cells: pd.DataFrame) -> Table:
    """Return the table of the cells under a header.

    Columns with no name are dropped, and a repeated name gains its column's number.
    """
    header = [clean_text(cell) for cell in header]
    kept = [at for at, name in enumerate(header) if name and at < cells.shape[1]]
    rows, _, notes = _data_rows([header[at] for at in kept], cells[kept])
    names = [f"{header[at]} {at}" if header[at] in header[:at] else header[at] for at in kept]
    return Table(source, cells.loc[rows, kept].set_axis(names, axis=1), Hints(notes=notes))


def _data_rows(header: list[str], cells: pd.DataFrame) -> tuple[Mask, list[Mask], tuple[str, ...]]:
    """Find the rows that are not empty, comments, repeats of the header or a footer.

    Returns their mask, each column's mask of cells that hold something, and any note on the rows
    left out.
    """
    if cells.empty:
        return np.zeros(len(cells), bool), [np.zeros(len(cells), bool)] * len(header), ()
    filled: list[Mask] = []
    is_header = np.ones(len(cells), bool)
    is_comment = np.zeros(len(cells), bool)
    for name, (_, column) in zip(header, cells.items(), strict=True):
        if column.dtype.kind == "f":
            filled.append(column.notna().to_numpy())
            is_header[:] = False
            continue
        codes, text = distinct_text(column)
        if not filled:
            is_comment = text.str.match(r"#(\s|$)").to_numpy(bool)[codes]
        filled.append((text != "").to_numpy()[codes])
        is_header &= (text == name).to_numpy()[codes]
    has_more = np.any(filled[1:], axis=0)
    is_empty = ~(filled[0] | has_more)
    rows = ~(is_empty | is_header | (is_comment & ~has_more))
    last = np.flatnonzero(rows)[-12:]
    rows[last[len(last) - _footer_length(cells.iloc[last]) :]] = False
    others = int(np.sum(~rows & ~is_empty))
    note = f"{counted(others, 'row')} of comments, repeated headers, totals or footnotes left out."
    return rows, filled, (note,) if others else ()


def _footer_length(last_rows: pd.DataFrame) -> int:
    """Count the closing rows of totals and footnotes, if rows with dates stand above them."""
    columns = [[column.iloc[at] for at in range(len(column))] for _, column in last_rows.items()]
    for count, cells in enumerate(reversed(list(zip(*columns, strict=True)))):
        row = [text for text in map(clean_text, cells) if text]
        if _is_dated(row):
            return count
        is_note = len(row) == 1 and re.search(r"[^\W\d]{3}|^\D+$", row[0])
        if not (is_note or re.match(SUMMARY_WORDS, row[0].casefold())):
            break
    return 0


def _unit_row(rows: list[list[str]]) -> list[str]:
    """Return the cells of a row of units under the header, if the first of two `rows` is one."""
    if len(rows) < 2 or not _is_dated(rows[1]):
        return []
    cells = [cell.strip().strip("[]()") for cell in rows[0]]
    has_number = any(re.match(r"[<+-]?[\d.]", cell) for cell in cells)
    is_plain = (
        any(map(find_unit, cells)) or not cells[0] or plain_name(cells[0]) in ("unit", "units")
    )
    return cells if any(cells) and is_plain and not has_number else []


def _header_position(rows: list[list[str]], key_names: frozenset[str]) -> int:
    """Return the header's row.

    It is the fullest that names a key column, or else the last above the dates, or else the first.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    dated = list(map(_is_dated, rows))
    candidates = [at for at, count in enumerate(filled) if count and not dated[at]]
    named = [at for at in candidates if any(plain_name(cell) in key_names for cell in rows[at])]
    if named:
        return max(named, key=filled.__getitem__)
    above_dates = [at for at in candidates if dated[at + 1 : at + 2] == [True]]
    return above_dates[0] if above_dates else next(at for at, count in enumerate(filled) if count)
