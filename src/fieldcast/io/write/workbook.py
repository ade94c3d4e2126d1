"""Write a table as an Excel workbook."""

import traceback
from io import BytesIO
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import pandas as pd
import xlsxwriter

from fieldcast.data.errors import InputError

SHEET_ROWS = 1_048_576
SHEET_COLUMNS = 16_384


def write_workbook(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write a table to an open file as an .xlsx workbook."""
    # After a failed write the library leaves its archive open, so that is packed in memory.
    packed = BytesIO()
    with TemporaryDirectory() as scratch:
        try:
            _write_sheets(table, packed, scratch)
        except xlsxwriter.exceptions.FileCreateError as error:
            cause = error.args[0]  # the system's own error, such as a full disk
            traceback.clear_frames(cause.__traceback__)  # closes the archive before its buffer
            raise cause from None
    file.write(packed.getbuffer())


def _write_sheets(table: pd.DataFrame, file: BinaryIO, scratch: str) -> None:
    """Write the rows, going on in the next sheet when one is full.

    Text is never a formula or a link.
    """
    if table.shape[1] > SHEET_COLUMNS:
        raise InputError(f"A workbook holds {SHEET_COLUMNS:,} columns. Write CSV or Parquet.")
    settings = {"constant_memory": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with xlsxwriter.Workbook(
        file, settings | {"tmpdir": scratch, "use_zip64": len(table) > 5 * SHEET_ROWS}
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
                    elif cell == cell:  # NaN stays an empty cell
                        sheet.write(number, at, cell)


def _as_cells(column: "pd.Series[Any]") -> list[Any]:
    """Return a column's values in types that a cell can hold."""
    if column.dtype.kind == "M" and (column.dt.tz or column.min() < pd.Timestamp("1900-03-01")):
        return column.astype(str).tolist()  # a cell's date has no zone, and starts in 1900
    if column.dtype == "float32":
        return column.astype(str).astype(float).tolist()  # without the digits of the widening
    return column.tolist()
