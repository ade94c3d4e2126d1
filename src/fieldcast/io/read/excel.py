"""Workbooks in and out."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any, BinaryIO, Self

import pandas as pd
import python_calamine
import xlsxwriter

from fieldcast.data.errors import InputError
from fieldcast.io.read import limits
from fieldcast.io.read.page import HEAD_ROWS
from fieldcast.io.read.sources import File

SHEET_ROWS, SHEET_COLUMNS = 1_048_576, 16_384


@dataclass(frozen=True)
class SheetPage:
    source: str
    name: str
    rows: list[list[str]]

    @property
    def head(self) -> list[list[str]]:
        return self.rows[:HEAD_ROWS]

    def body(self, start: int, ragged: bool = False) -> pd.DataFrame:
        numbers = range(start + 1, len(self.rows) + 1)
        return pd.DataFrame(self.rows[start:], numbers, range(len(self.rows[0])), str)

    def split_at_spaces(self) -> Self:
        return self


def read_workbook(file: File) -> Iterator[SheetPage]:
    with file.open() as binary:
        if zipfile.is_zipfile(binary):
            size = sum(member.file_size for member in zipfile.ZipFile(binary).infolist())
            limits.check_bytes(file.source, size, limits.MOST_DOCUMENT_BYTES)
        binary.seek(0)
        try:
            workbook = python_calamine.load_workbook(binary)
            for name in (names := workbook.sheet_names):
                sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
                rows = [[_as_text(cell) for cell in row] for row in sheet.to_python(False)]
                if rows:
                    source = f"{file.source}, sheet '{name}'" if len(names) > 1 else file.source
                    yield SheetPage(source, file.name.stem, rows)
        except python_calamine.CalamineError as error:
            raise InputError(f"{file.source}: this is not a readable workbook ({error}).") from None


def write_workbook(table: pd.DataFrame, file: BinaryIO) -> None:
    try:
        _write_sheets(table, file)
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the system's own error, such as a full disk


def _write_sheets(table: pd.DataFrame, file: BinaryIO) -> None:
    """Text is never a formula or a link. Rows that one sheet cannot hold go on in the next."""
    if table.shape[1] > SHEET_COLUMNS:
        raise InputError(f"A workbook holds {SHEET_COLUMNS:,} columns. Write CSV or Parquet.")
    settings = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(
        file, settings | {"use_zip64": len(table) > 5 * SHEET_ROWS}
    ) as workbook:
        for start in range(0, max(len(table), 1), SHEET_ROWS - 1):
            sheet = workbook.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, table.shape[1] - 1, 13)
            columns = [
                _as_cells(column)
                for _, column in table.iloc[start : start + SHEET_ROWS - 1].items()
            ]
            for at, (name, column) in enumerate(table.items()):
                sheet.write_string(0, at, str(name))
                if column.dtype.kind == "M":
                    sheet.set_column(at, at, 24)
            for number, row in enumerate(zip(*columns, strict=True), start=1):
                for at, cell in enumerate(row):
                    if isinstance(cell, str):
                        sheet.write_string(number, at, cell)
                    elif cell == cell:
                        sheet.write(number, at, cell)


def _as_cells(column: "pd.Series[Any]") -> list[Any]:
    if column.dtype.kind == "M" and (column.dt.tz or column.min() < pd.Timestamp("1900-03-01")):
        return column.astype(str).tolist()  # a cell's date has no zone, and starts in 1900
    if column.dtype == "float32":
        return column.astype(str).astype(float).tolist()  # without the digits of the widening
    return column.tolist()


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        # Beside text with decimal commas, 1.234 would pass for a thousand.
        return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text
    if isinstance(cell, timedelta):  # as 24:00 is
        minutes, seconds = divmod(round(cell.total_seconds()), 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}"
    if isinstance(cell, time):
        return _as_text(datetime.combine(datetime.min, cell) - datetime.min)
    if isinstance(cell, datetime):  # a cell's fraction of a day is a little off its second
        nearest = (cell + timedelta(milliseconds=10)).replace(microsecond=0)
        return str(nearest if abs(nearest - cell) <= timedelta(milliseconds=10) else cell)
    return str(cell)
