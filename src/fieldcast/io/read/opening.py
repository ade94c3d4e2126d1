"""Open any source as tables, with the reader that suits its kind."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.read.delimited import DelimitedText
from fieldcast.io.read.dialects import read_export
from fieldcast.io.read.frames import open_folder, read_json, read_parquet, read_rows, recognised
from fieldcast.io.read.raw_table import RawTable, has_times, plain_tables
from fieldcast.io.read.sources import (
    File,
    as_input_errors,
    check_rows,
    expand,
    is_url,
    open_path,
    unpack,
)
from fieldcast.io.read.table import NotReadings, Table, table_from_frame
from fieldcast.options.reading import ReadOptions


class Labelled(Protocol):
    """A frame of pandas or Polars, or an array or dataset of xarray."""

    def pipe(self, *arguments: Any, **keywords: Any) -> Any: ...


Source = Labelled | File | Table | str | os.PathLike[str]


def library_of(data: object) -> str:
    """Return "pandas", "polars" or "xarray" for that library's data, and otherwise "".

    Nothing is imported: Polars need not be installed, and xarray is slow to load.
    """
    libraries = [each.__module__.partition(".")[0] for each in type(data).__mro__]
    return next((name for name in libraries if name in ("pandas", "polars", "xarray")), "")


def open_tables(
    source: Any, frame_name: str, options: ReadOptions, notes: list[str]
) -> Iterator[tuple[Table, bool]]:
    """Yield each table of a source, and whether it is optional.

    An optional table, such as a worksheet or an archive's member, may hold something other than
    readings. `frame_name` names data in memory in messages.
    """
    if isinstance(source, Table):
        yield source, False
    elif library_of(source) == "xarray":
        from fieldcast.io.read.datasets import table_from_dataset

        yield table_from_dataset(source, frame_name), False
    elif library_of(source):
        yield from _tables_in_frame(_as_pandas(source), frame_name, options)
    elif is_url(source):
        from fieldcast.io.read.database import read_query

        yield from _tables_in_frame(*read_query(str(source), options.query), options)
    elif isinstance(source, str | os.PathLike) and Path(source).is_dir():
        frame = read_rows(str(source), open_folder(Path(source)))
        yield from _tables_in_frame(frame, str(source), options)
    elif isinstance(source, File | str | os.PathLike):
        files = [source] if isinstance(source, File) else map(open_path, expand([Path(source)]))
        for packed in files:
            for file in unpack(packed, notes):
                with as_input_errors(file.source):
                    yield from _tables_in_file(file, options, notes)
    else:
        raise InputError(
            f"Expected a path, or data of pandas, Polars or xarray, not a {type(source).__name__}."
        )


def _tables_in_frame(
    frame: pd.DataFrame, source: str, options: ReadOptions, is_optional: bool = False
) -> Iterator[tuple[Table, bool]]:
    table = table_from_frame(frame, source)
    yield from ((each, is_optional) for each in ([table] if options.columns else recognised(table)))


def _as_pandas(frame: Any) -> pd.DataFrame:
    if library_of(frame) == "polars":
        frame = (frame.collect() if type(frame).__name__ == "LazyFrame" else frame).to_pandas()
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("value" if frame.name is None else frame.name)
    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"Expected a table, not a {type(frame).__name__}.")
    check_rows("the frame", len(frame))
    return frame


def _tables_in_file(
    file: File, options: ReadOptions, notes: list[str]
) -> Iterator[tuple[Table, bool]]:
    kind = file.kind
    if kind == "netcdf":
        from fieldcast.io.read.datasets import read_netcdf

        yield read_netcdf(file), False
    elif kind in ("parquet", "json"):
        frame = read_parquet(file) if kind == "parquet" else read_json(file, options)
        yield from _tables_in_frame(frame, file.source, options, file.is_member)
    elif kind == "excel":
        from fieldcast.io.read.excel import read_workbook

        for sheet in read_workbook(file, notes):
            is_one_of_several = file.is_member or sheet.source != file.source
            yield from _tables_in_cells(sheet, options, is_one_of_several, notes)
    else:
        yield from _tables_in_cells(
            DelimitedText.open(file, options), options, file.is_member, notes
        )


def _tables_in_cells(
    raw: RawTable, options: ReadOptions, is_optional: bool, notes: list[str]
) -> Iterator[tuple[Table, bool]]:
    """Yield the tables of a known export, or else the cells as one plain table."""
    named = [name for role in ("time", "station") for name in options.columns.get(role, ())]
    try:
        # Naming a column says that the format's own rules are not wanted.
        if not options.columns and (tables := read_export(raw)) is not None:
            if not tables:
                raise NotReadings(f"{raw.source}: there are no rows of data.")
            yield from ((table, False) for table in tables)
        elif is_optional and not has_times(raw, named):
            raise NotReadings(raw.source)
        else:
            yield from ((table, is_optional) for table in plain_tables(raw, named))
    except NotReadings:
        if not is_optional:
            raise
        notes.append(f"{raw.source}: not a table of readings, so left out.")
