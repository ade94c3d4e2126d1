"""Delimited text: find its separator and its header, and keep every cell as text."""

import csv
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.columns import KEY_NAMES
from fieldcast.io.table import Table, clean_text, plain_name

SEPARATORS = "\t;|,"
"""On a tie the earlier wins: a file with semicolons may also hold decimal commas."""
SAMPLE_LINES = 200
STARTS_WITH_DATE = re.compile(r"\s*\d{1,4}([-/.])\w{1,3}\1\d{2,4}")


def read_delimited(path: Path) -> Table:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(islice(file, SAMPLE_LINES))
            if not "".join(lines).strip():
                raise InputError(f"{path}: the file is empty.")
            separator = max(SEPARATORS, key=lambda mark: _agreement(_split(lines, mark)))
            rows = _split(lines, separator)
            above = _header_position(rows)
            width = max(len(row) for row in rows[above:])
            file.seek(0)
            frame = pd.read_csv(
                file,
                sep=separator,
                skiprows=above,
                names=range(width),
                dtype=str,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=separator != "\t",
            )
    except UnicodeDecodeError:
        raise InputError(f"{path}: this is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (pd.errors.ParserError, csv.Error) as error:
        detail = str(error).rpartition("error: ")[2].strip()
        raise InputError(f"{path}: {detail}. Check that row's separators and quotes.") from None
    frame.index += above + 1
    return _with_header(frame, str(path))


def _split(lines: list[str], separator: str) -> list[list[str]]:
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"))


def _agreement(rows: list[list[str]]) -> int:
    """How many rows share the commonest number of cells, if that is more than one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _header_position(rows: list[list[str]]) -> int:
    """The fullest row that names a key column; or the last above the dates; or the first."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    dated = [any(STARTS_WITH_DATE.match(cell) for cell in row) for row in rows]
    candidates = [at for at, count in enumerate(filled) if count and not dated[at]]
    named = [at for at in candidates if any(plain_name(cell) in KEY_NAMES for cell in rows[at])]
    if named:
        return max(named, key=filled.__getitem__)
    above_dates = [at for at in candidates if dated[at + 1 : at + 2] == [True]]
    return (
        above_dates[0] if above_dates else next((at for at, count in enumerate(filled) if count), 0)
    )


def _with_header(cells: pd.DataFrame, source: str) -> Table:
    """Name the columns; drop empty rows, comments, repeats of the header, and empty margins."""
    header = [clean_text(cell) for cell in cells.iloc[0]]
    if any(STARTS_WITH_DATE.match(name) for name in header):
        raise InputError(
            f"{source}, row {cells.index[0]}: the header holds dates. The first row must name "
            "the columns, and times must run down a column."
        )
    blank = cells.apply(lambda column: column.str.strip() == "")
    is_comment = cells[0].str.match(r"#(\s|$)") & blank.iloc[:, 1:].all(axis=1)
    is_header = pd.concat([cells[at] == cells[at].iloc[0] for at in cells], axis=1).all(axis=1)
    body = ~(blank.all(axis=1) | is_comment | is_header)
    for at, name in enumerate(header):
        if at and not name and not blank[at][body].all() and any(header[:at]):
            raise InputError(
                f"{source}, row {blank[at][body].idxmin()}: cell {at + 1} has no name in the "
                "header. Name that column, or check the row's separators."
            )
    kept = [at for at, name in enumerate(header) if name or not blank[at][body].all()]
    return Table(source, cells.loc[body, kept].set_axis([header[at] for at in kept], axis=1))
