"""Take a table from the raw cells of a text file, a worksheet or a frame."""

import re
from collections.abc import Iterator, Sequence
from statistics import mode
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.wording import counted
from fieldcast.io.read.columns import KEY_NAMES, TIME_NAMES, is_flag
from fieldcast.io.read.header import (
    LOOKED_AT,
    STARTS_WITH_DATE,
    explained_marks,
    has_number,
    header_position,
    is_dated,
    is_unit_row,
    preamble_facts,
    scaled_units,
)
from fieldcast.io.read.numbers import RARE_SHARE
from fieldcast.io.read.table import (
    Column,
    Hints,
    NotReadings,
    Table,
    clean_text,
    plain_name,
    shared_text,
    shown_row,
)

HEAD_ROWS = 200
STRAY_SHARE = 0.05
"""Numbers with no column's name are strays while they are in at most this share of the rows."""
_STAMP_IN_DIGITS = re.compile(r"(1[0-9]|20)\d\d(\d{4,}.*|\.0|-\d\d)?\s*$")
BY_NUMBER = " Or take columns by their numbers, like `columns={'time': '1', 'value': '2'}`."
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
    def separator(self) -> str:
        """What parts the cells of a line. It is empty where there are no lines."""

    @property
    def head(self) -> list[list[str]]:
        """The first `HEAD_ROWS` rows."""

    def body(self, start: int, ragged: bool = False) -> pd.DataFrame:
        """Return the rows from `start` on, in numbered columns.

        The index counts all the rows from 1. With `ragged`, rows past the head may be wider than
        any in it.
        """


def find_header(raw: RawTable, *names: str) -> int | None:
    """Return the first row that has all these columns, however they are spelled, or None."""
    wanted = set(map(plain_name, names))
    undated = (
        (at, row) for at, row in enumerate(raw.head) if not is_dated(row) and not has_number(row)
    )
    return next((at for at, row in undated if wanted <= set(map(plain_name, row))), None)


def table_at(raw: RawTable, header: int, skip: int = 0) -> Table:
    """Return the table under a known header. `skip` rows lie between them."""
    return _known_table(raw.source, raw.head[header], raw.body(header + 1 + skip))


def stacked_tables(
    raw: RawTable, name: str, date_column: int | None, column: int = 0
) -> Iterator[Table]:
    """Yield tables that stand one under another.

    Each header has `name` in `column`, and each row of data has a date in `date_column`, or
    in any column if that is None.
    """
    cells = raw.body(0, ragged=True)
    is_header = cells[column].astype(str).str.strip() == name
    dated = cells.iloc[:, :9] if date_column is None else cells[[date_column]]
    is_data = dated.astype(str).apply(lambda each: each.str.match(STARTS_WITH_DATE.pattern))
    numbers = is_header.cumsum()
    for number, (_, header) in enumerate(cells[is_header].iterrows(), start=1):
        if (rows := (numbers == number) & is_data.any(axis=1)).any():
            yield _known_table(raw.source, header.tolist(), cells[rows])


def has_times(raw: RawTable, key_names: Sequence[str]) -> bool:
    """Return whether the cells could be a table at all, and not prose."""
    names = KEY_NAMES | set(map(plain_name, key_names))
    rows = [row for row in raw.head if sum(map(bool, row)) > 1]
    return sum(map(_has_time, rows)) > len(rows) / 2 or any(
        plain_name(cell) in names for row in rows for cell in row
    )


def plain_tables(raw: RawTable, key_names: Sequence[str] = ()) -> list[Table]:
    """Return the table in cells of no known format, or several if the header changes part way.

    `key_names` are columns that the user has named.
    """
    if not any(cell.strip() for row in raw.head for cell in row):
        raise NotReadings(f"{raw.source}: the file is empty.")
    above = header_position(raw.head, KEY_NAMES | set(map(plain_name, key_names)))
    header = [clean_text(cell) for cell in raw.head[above]]
    if key_names and all(map(str.isdigit, key_names)):
        return [_numbered_table(raw)]
    if is_dated(header) or (_has_time(header) and has_number(header[:1])):
        raise InputError(
            f"{raw.source}, row {above + 1}: there are dates where the header should be. Add a row "
            f"that names the columns; times must run down a column.{BY_NUMBER}{shown_row(header)}"
        )
    if is_spaced := raw.separator == " ":
        header = [name for name in header if name not in ("", "#")]
    start, units = _under_header(raw, above, len(header))
    first_cells = [cell for row in raw.head[start : start + 1] for cell in row]
    # R writes the rows' numbers with no name above them.
    if (
        len(first_cells) == len(header) + 1
        and first_cells[0].isdigit()
        and is_dated(first_cells[1:2])
    ):
        header = ["", *header] if plain_name(header[0]) in TIME_NAMES else header
    cells, width = raw.body(start), len(header)
    header += [""] * (cells.shape[1] - width)
    if is_dated(first_cells[:1]) and _has_other_header(cells, header):
        return list(stacked_tables(raw, header[0], date_column=0))
    rows, filled, notes = _data_rows(header, cells)
    if is_spaced and (is_short := rows & ~filled[width - 1]).any():
        problem = "a cell is lacking, and spaces do not tell which. Write NA in its place."
        raise _row_error(raw, cells, is_short, problem)
    named = [at for at, name in enumerate(header) if name]
    unnamed = [at for at, name in enumerate(header) if not name and (filled[at] & rows).any()]
    strays = [at for at in unnamed if named and at > named[0]]
    for at in strays:
        _check_stray(raw, cells, at, rows & filled[at], is_spill=at == width and filled[at - 1])
        first = cells.index[rows & filled[at]][0]
        notes += (f"cell {at + 1} has no name in the header, so it was left out (row {first}).",)
    kept = sorted({*named, *unnamed} - {*strays})
    # Each column of readings may be followed by a flag, all under one name.
    names = [
        f"{header[at]} {at}" if is_flag(header[at]) and header[at] in header[:at] else header[at]
        for at in kept
    ]
    facts = preamble_facts(raw.head[:above], raw.separator)
    stated = [*scaled_units(raw.head[:above]).items(), *zip(header, units, strict=False)]
    hints = Hints(
        columns={name: Column(unit) for name, unit in stated if unit and name in header},
        facts=facts,
        marks=explained_marks(raw.head[:above]),
        may_group_by_points=raw.separator == ";"
        and any(re.match(r"\d\d?\.\d\d?\.\d\d", cell) for cell in first_cells),
        notes=notes,
    )
    data = cells if rows.all() else cells[rows]
    return [Table(raw.source, data[kept].set_axis(names, axis=1), hints)]


def _numbered_table(raw: RawTable) -> Table:
    """Return the rows from the first that is like the data, in columns numbered from 1."""
    rows = [(at, len(row)) for at, row in enumerate(raw.head) if has_number(row)] or [(0, 0)]
    usual = mode(width for _, width in rows)
    cells = raw.body(next(at for at, width in rows if width == usual))
    return _known_table(raw.source, [str(at + 1) for at in range(cells.shape[1])], cells)


def _has_other_header(cells: pd.DataFrame, header: list[str]) -> bool:
    """Say whether a later row starts as the header does, and then names other columns."""
    later = np.flatnonzero(cells[0] == header[0])[:HEAD_ROWS] if header[0] else ()
    return any(list(map(clean_text, cells.iloc[at])) != header for at in later)


def _under_header(raw: RawTable, header: int, width: int) -> tuple[int, list[str]]:
    """Return the row at which the data starts, and any units in the rows of words before it."""
    rows = raw.head[header + 1 : header + 5]
    skipped = next((at for at, row in enumerate(rows) if has_number(row) or is_dated(row)), 0)
    if not (rows and _has_time(rows[skipped])):
        return header + 1, []
    found = next(filter(is_unit_row, rows[:skipped]), [])
    units = [re.sub(r"^[(\[](.*)[)\]]$|^-+$", r"\1", cell.strip()) for cell in found]
    if raw.separator == " ":  # the time's columns, which come first, may have none
        units = ([""] * width + units[: len(list(filter(None, found)))])[-width:]
    return header + 1 + skipped, units


def _check_stray(raw: RawTable, cells: pd.DataFrame, at: int, rows: Mask, is_spill: Any) -> None:
    """Refuse a column with no name, unless its cells are remarks or a few stray numbers.

    Just past the header's end, a cell may have been pushed there by a separator too many.
    """
    is_number = cells[at].astype(str).str.match(r"\s*[+-]?\d").to_numpy(bool) & rows
    follows_words = cells[at - 1].astype(str).str.match(r"\s*[^\W\d]").mean() > 0.5
    wrong = (rows if follows_words else is_number) & is_spill
    if is_number.sum() > max(1, STRAY_SHARE * len(cells)):
        wrong = is_number
    if wrong.any():
        problem = "has no name in the header. Name that column, or check the row's separators."
        raise _row_error(raw, cells, wrong, f"cell {at + 1} {problem}")


def _row_error(raw: RawTable, cells: pd.DataFrame, wrong: Mask, problem: str) -> InputError:
    row = cells.iloc[int(wrong.argmax())]
    problem += BY_NUMBER if wrong.mean() > 0.5 else ""
    return InputError(f"{raw.source}, row {row.name}: {problem}{shown_row(row)}")


def _has_time(row: list[str]) -> bool:
    return is_dated(row) or any(map(_STAMP_IN_DIGITS.match, row[:3]))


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
    columns = [column for _, column in cells.items()]
    written = [at for at, column in enumerate(columns) if column.dtype.kind == "O"]
    indices, text = shared_text(columns[at] for at in written)
    codes, is_filled = dict(zip(written, indices, strict=True)), (text != "").to_numpy()
    filled = [
        is_filled[codes[at]] if at in codes else column.notna().to_numpy()
        for at, column in enumerate(columns)
    ]
    counts = np.zeros(len(cells), np.int16 if len(columns) < 30_000 else int)
    for each in filled:
        counts += each
    is_empty, is_header = counts == 0, np.full(len(cells), len(written) == len(columns))
    for at in written:
        if is_header.any():
            is_header &= (text == header[at]).to_numpy()[codes[at]]
    is_remark = counts == 1
    if is_remark.any():
        # A cell alone in its row is a remark or a stray, unless it is a time with no reading.
        is_timed = any(_has_time([*map(clean_text, row)]) for row in cells.head(3).to_numpy())
        is_stamp = text.str.match(r"\d.*\d|.{3,12} \d{4}(?:$| \d)").to_numpy(bool)
        is_kept = is_stamp if is_timed else ~text.str.match(r"#(\s|$)").to_numpy(bool)
        for at, each in enumerate(filled):
            if header[at] or not at:
                is_remark &= ~(each & (is_kept[codes[at]] if at in codes else True))
    if 0 in codes:
        is_remark |= text.str.match(r"#\s+[^\W\d]").to_numpy(bool)[codes[0]]
        is_remark |= _is_untimed(cells, text, codes[0])
    rows = ~(is_empty | is_header | is_remark)
    last = np.flatnonzero(rows)[-40:]
    rows[last[len(last) - _footer_length(cells.iloc[last]) :]] = False
    others = int(np.sum(~rows & ~is_empty))
    note = f"{counted(others, 'row')} of comments, repeated headers, totals or footnotes left out."
    return rows, filled, (note,) if others else ()


def _is_untimed(cells: pd.DataFrame, text: "pd.Series[str]", codes: Indices) -> Mask:
    """Mark a few rows of numbers that have a phrase for a date, such as `clock not set`."""
    rows = text.str.contains(r"[A-Za-z]{3} [a-z]{3}").to_numpy(bool)[codes]
    if not 0 < rows.mean() <= RARE_SHARE or not is_dated([text[codes[rows.argmin()]]]):
        return np.zeros(len(cells), bool)
    found = ([*map(clean_text, row)] for row in cells[rows].to_numpy())
    rows[rows] = [has_number(row) and not is_dated(row) for row in found]
    return rows


def _footer_length(last_rows: pd.DataFrame) -> int:
    """Count the closing rows of totals and footnotes, if rows with dates stand above them."""
    for count, cells in enumerate(last_rows.iloc[::-1, :LOOKED_AT].astype(object).to_numpy()):
        row = [text for text in map(clean_text, cells) if text] or [""]
        if _has_time(row) and not re.match(SUMMARY_WORDS, row[0].casefold()):
            return count
        is_note = re.search(r"[^\W\d]{3}|^\D+$", row[0]) and not has_number(row[1:])
        if not (is_note or re.match(SUMMARY_WORDS, row[0].casefold())):
            break
    return 0
