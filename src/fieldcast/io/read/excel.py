"""Read the sheets of a workbook as `RawTable`s."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import IO

import numpy as np
import pandas as pd
import python_calamine

from fieldcast.data.errors import InputError
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.sources import File, check_document_bytes

MOST_EMPTY_ROWS = 10_000
MOST_STRAY_ROWS = 10
_FAR_RIGHT_CELL = rb'<c r="[I-X][A-Z]{2}\d+"[^>]*?(?:/>|>.*?</c>)'
"""A cell past the 6,000th column, which no table within the limit on stations reaches."""


@dataclass(frozen=True)
class Worksheet:
    """One sheet of a workbook as a `RawTable`, with every cell as text."""

    source: str
    name: str
    rows: list[list[str]]
    separator = ""

    @property
    def head(self) -> list[list[str]]:
        return self.rows[:HEAD_ROWS]

    def body(self, start: int, ragged: bool = False) -> pd.DataFrame:
        numbers = range(start + 1, len(self.rows) + 1)
        return pd.DataFrame(self.rows[start:], numbers, range(len(self.rows[0])), str)


def read_workbook(file: File, notes: list[str]) -> Iterator[Worksheet]:
    """Yield each sheet of a workbook that has any rows."""
    with file.open() as binary:
        if zipfile.is_zipfile(binary):
            size = sum(member.file_size for member in zipfile.ZipFile(binary).infolist())
            check_document_bytes(file.source, size)
            if trimmed := _without_far_cells(zipfile.ZipFile(binary)):
                notes.append(f"{file.source}: stray cells far from the table left out.")
                binary = trimmed
        binary.seek(0)
        try:
            workbook = python_calamine.load_workbook(binary)
            for name in (names := workbook.sheet_names):
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                rows = [[_as_text(cell) for cell in row] for row in sheet.to_python(False)]
                if rows:
                    source = f"{file.source}, sheet '{name}'" if len(names) > 1 else file.source
                    yield Worksheet(source, file.name.stem, rows)
        except python_calamine.CalamineError as error:
            raise InputError(f"{file.source}: this is not a readable workbook ({error}).") from None


def _without_far_cells(book: zipfile.ZipFile) -> IO[bytes] | None:
    """Return the workbook without a few cells far below or beside its tables, if it has any.

    A sheet is loaded as a full rectangle, so one such cell would take gigabytes.
    """
    trimmed = {}
    for name in filter(re.compile(r"xl/worksheets/[^/]+\.xml").fullmatch, book.namelist()):
        whole = book.read(name)
        sheet = re.sub(_FAR_RIGHT_CELL, b"", whole)
        rows = list(re.finditer(rb'<row r="(\d+)"', sheet))[-MOST_STRAY_ROWS - 1 :]
        if (is_far := np.diff([int(row[1]) for row in rows]) > MOST_EMPTY_ROWS).any():
            start, end = rows[is_far.argmax() + 1].start(), sheet.rfind(b"</sheetData>")
            sheet = sheet[:start] + sheet[end:]
        if len(sheet) < len(whole):
            trimmed[name] = sheet
    if not trimmed:
        return None
    with zipfile.ZipFile(content := io.BytesIO(), "w") as copy:
        for name in book.namelist():
            copy.writestr(name, trimmed.get(name) or book.read(name))
    return content


def _as_text(cell: object) -> str:
    """Return a cell as text that the parsers of numbers and times read back unchanged."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # Beside text with decimal commas, 1.234 would pass for a thousand.
        return text + "0" if text[-4:-3] == "." and 1 <= abs(cell) < 1000 else text
    if isinstance(cell, timedelta):  # as 24:00 is
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, time):
        return _as_text(datetime.combine(datetime.min, cell) - datetime.min)
    if isinstance(cell, datetime):  # a cell's fraction of a day is a little off its second
        nearest = (cell + timedelta(milliseconds=10)).replace(microsecond=0)
        return str(nearest if abs(nearest - cell) <= timedelta(milliseconds=10) else cell)
    return str(cell)
