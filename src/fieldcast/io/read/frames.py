"""Read the sources whose columns already have names and types: Parquet and JSON."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fieldcast.data.errors import InputError
from fieldcast.data.wording import listed
from fieldcast.io.read.columns import TIME_NAMES
from fieldcast.io.read.delimited import decoded
from fieldcast.io.read.dialects import read_export
from fieldcast.io.read.sources import File, check_bytes, check_document_bytes, check_rows
from fieldcast.io.read.table import Table, clean_text, plain_name
from fieldcast.options.reading import ReadOptions


@dataclass(frozen=True)
class FrameCells:
    """A frame as a `RawTable`, with its names as the first row, for the formats to recognise."""

    source: str
    frame: pd.DataFrame
    separator = ""

    @property
    def name(self) -> str:
        return Path(self.source).stem if Path(self.source).suffix else ""

    @cached_property
    def head(self) -> list[list[str]]:
        first = self.frame.iloc[0, :100]
        return [self.frame.columns.tolist(), list(map(clean_text, first))]

    def body(self, start: int, ragged: bool = False) -> pd.DataFrame:
        cells = self.frame.set_axis(range(self.frame.shape[1]), axis=1)
        return cells.iloc[start - 1 :] if start else pd.concat([pd.DataFrame(self.head[:1]), cells])


def recognised(table: Table) -> list[Table]:
    """Return a frame's table as its format describes it, if it is in a known one."""
    return read_export(FrameCells(table.source, table.frame)) or [table]


def read_parquet(file: File) -> pd.DataFrame:
    try:
        with file.open() as binary:
            parquet = pq.ParquetFile(binary)
            check_rows(file.source, parquet.metadata.num_rows)
            groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
            check_bytes(file.source, sum(group.total_byte_size for group in groups))
            return parquet.read().to_pandas()
    except pa.ArrowException as error:
        raise InputError(f"{file.source}: this is not a readable Parquet file ({error})") from None


def read_json(file: File, options: ReadOptions) -> pd.DataFrame:
    """Read JSON that has an object on each line, or a document with one array of objects."""
    check_document_bytes(file.source, file.size)
    with decoded(file, options) as text:
        content = text.read()
    try:
        arrays = _arrays_of_objects(json.loads(content))
    except (ValueError, RecursionError):
        arrays = None
    if arrays is None or (not arrays and "\n" not in content.strip()):
        return _flattened(_objects_by_line(file, content))
    if len(arrays) != 1:
        raise InputError(
            f"{file.source}: this must have one array with an object for each row, and has "
            f"{listed(list(arrays)) or 'none'}."
        )
    return _flattened(arrays.popitem()[1])


def _objects_by_line(file: File, content: str) -> list[Any]:
    objects: list[Any] = []
    for number, line in enumerate(content.split("\n"), start=1):
        try:
            found = json.loads(line) if line.strip() else {}
        except (ValueError, RecursionError):
            found = None
        objects.append(found)
        if not isinstance(found, dict):
            raise InputError(f"{file.source}, row {number}: this is not a JSON object. Correct it.")
    return objects


def _flattened(objects: list[Any]) -> pd.DataFrame:
    """Return a row for each object, or for each timed object in an array within it.

    The fields of inner objects are named by their paths.
    """
    for key, cell in objects[0].items():
        if _arrays_of_objects(cell).get("") and TIME_NAMES & {*map(plain_name, cell[0])}:
            inner = (
                (each, _arrays_of_objects(each.pop(key, None)).get("", ())) for each in objects
            )
            return _flattened([outer | row for outer, rows in inner for row in rows])
    is_nested = any(isinstance(cell, dict) for cell in objects[0].values())
    return pd.json_normalize(objects) if is_nested else pd.DataFrame(objects)


def _arrays_of_objects(part: Any, name: str = "") -> dict[str, list[Any]]:
    """Return the outermost arrays of objects in a part of a document, by their paths."""
    if isinstance(part, dict):
        inner = (_arrays_of_objects(each, f"{name}/{key}") for key, each in part.items())
        return {path: array for found in inner for path, array in found.items()}
    is_rows = isinstance(part, list) and part and all(isinstance(each, dict) for each in part)
    return {name: part} if is_rows else {}


def open_folder(path: Path) -> Any:
    """Open a Parquet file or folder. Partition keys are text, so that `007` keeps its zeros."""
    import pyarrow.dataset as ds  # which is slow to load

    try:
        whole = str(path.resolve())
        if not (found := ds.dataset(whole, partitioning="hive" if path.is_dir() else None)).files:
            raise InputError(f"{path}: there is no Parquet file here.")
        own = next(found.get_fragments()).physical_schema
        keys = [pa.field(name, pa.string()) for name in found.schema.names if name not in own.names]
        partitioning = ds.partitioning(pa.schema(keys), flavor="hive") if keys else None
        dataset = ds.dataset(whole, partitioning=partitioning)
        # The first file's columns need not be all that there are.
        schemas = [dataset.schema, *(each.physical_schema for each in dataset.get_fragments())]
        return ds.dataset(
            whole,
            pa.unify_schemas(schemas, promote_options="permissive"),
            partitioning=partitioning,
        )
    except (pa.ArrowException, OSError) as error:
        raise unreadable(str(path), error) from None


def read_rows(source: str, dataset: Any, rows: Any = None) -> pd.DataFrame:
    """Read a Parquet dataset, or the rows of it that a filter picks."""
    try:
        check_rows(source, dataset.count_rows(filter=rows))
        return dataset.to_table(filter=rows).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise unreadable(source, error) from None


def unreadable(source: str, error: Exception) -> InputError:
    reason = "it does not exist" if isinstance(error, FileNotFoundError) else error
    return InputError(f"{source}: this is not readable Parquet ({reason})")
