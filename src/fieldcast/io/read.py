"""Files and frames to `Readings`."""

import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fieldcast.data.errors import InputError
from fieldcast.data.readings import Readings
from fieldcast.io.assemble import assemble
from fieldcast.io.delimited import read_delimited
from fieldcast.io.stamps import DateOrder, TimeOptions
from fieldcast.io.table import Table, table_from_frame

Source = pd.DataFrame | str | os.PathLike[str]
PARQUET_SUFFIXES = (".parquet", ".pq")
UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".nc", ".json", ".jsonl", ".zip", ".gz")


def read(
    data: Source | Sequence[Source],
    *,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    timezone: str | None = None,
    date_order: DateOrder | None = None,
) -> Readings:
    """Read long or wide tables: pandas frames, or paths of CSV and Parquet files."""
    if date_order not in (None, "day-first", "month-first"):
        raise InputError("The date order must be day-first or month-first.")
    sources = list(data) if isinstance(data, list | tuple) else [data]
    if not sources:
        raise InputError("There is no table to read.")
    return assemble(
        [_open(source, "the frame") for source in sources],
        None if stations is None else _open(stations, "the stations frame"),
        [variables] if isinstance(variables, str) else variables,
        TimeOptions(timezone, date_order),
    )


def _open(source: object, frame_name: str) -> Table:
    if isinstance(source, pd.DataFrame):
        return table_from_frame(source, frame_name)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Expected a pandas DataFrame or a path, not a {type(source).__name__}.")
    path = Path(source)
    suffix = path.suffix.lower()
    if suffix in UNREAD_SUFFIXES:
        raise InputError(f"{path}: {suffix} files cannot be read. Save it as CSV or Parquet.")
    try:
        if path.is_file() and path.stat().st_size == 0:
            raise InputError(f"{path}: the file is empty.")
        if suffix not in PARQUET_SUFFIXES:
            return read_delimited(path)
        with path.open("rb") as file:
            frame = pq.ParquetFile(file).read().to_pandas()
    except pa.ArrowException as error:
        raise InputError(f"{path}: this is not a readable Parquet file ({error})") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Check the path.") from None
    return table_from_frame(frame, str(path))
