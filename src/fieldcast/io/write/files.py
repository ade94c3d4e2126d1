"""The one table of writers, by suffix, and the checks that come before any work is done."""

import os
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates
from fieldcast.data.wording import one_of
from fieldcast.io.read.sources import SUFFIXES, expand
from fieldcast.io.write.tables import long_table, wide_table
from fieldcast.store.atomic import replacing

GROUP_ROWS = 2**20


@dataclass(frozen=True)
class Writer:
    """A format, and the function that writes it. That is imported only when it is used."""

    function: str
    takes_table: bool = True
    """If not, the function takes `Estimates`."""
    is_for_maps: bool = False
    needs_raster: bool = False
    most_maps: int | None = None
    """The most times by variables that a file holds."""
    most_bands: int | None = None
    """The most times by variables by columns."""

    def write(self, content: pd.DataFrame | Estimates, path: Path) -> None:
        module, _, name = self.function.rpartition(".")
        with replacing(path) as file:
            getattr(import_module(module), name)(content, file)


_GEOTIFF = Writer(
    "fieldcast.io.write.geotiff.write_geotiff",
    takes_table=False,
    is_for_maps=True,
    needs_raster=True,
    most_bands=65_535,
)
WRITERS = {
    ".csv": Writer("fieldcast.io.write.files.write_csv"),
    ".tsv": Writer("fieldcast.io.write.files.write_tsv"),
    **dict.fromkeys(SUFFIXES["parquet"], Writer("fieldcast.io.write.files.write_parquet")),
    ".xlsx": Writer("fieldcast.io.write.workbook.write_workbook"),
    ".nc": Writer("fieldcast.io.write.netcdf.write_netcdf", takes_table=False),
    ".tif": _GEOTIFF,
    ".tiff": _GEOTIFF,
    ".png": Writer(
        "fieldcast.report.maps.write_picture", takes_table=False, is_for_maps=True, most_maps=24
    ),
}
TABLE_SUFFIXES = [suffix for suffix, writer in WRITERS.items() if writer.takes_table]
SERIES_SUFFIXES = [suffix for suffix, writer in WRITERS.items() if not writer.is_for_maps]


def writer_of(path: Path) -> Writer:
    return WRITERS[path.suffix.lower()]


def write_table(table: pd.DataFrame, path: Path) -> None:
    writer_of(path).write(table, path)


def write_estimates(estimates: Estimates, path: Path, wide: bool) -> int:
    """Write estimates in the format that the path's suffix names, and return the number of rows."""
    if (writer := writer_of(path)).takes_table:
        table = wide_table(estimates) if wide else long_table(estimates, is_coded=True)
        writer.write(table, path)
        return len(table)
    writer.write(estimates, path)
    return len(estimates.times) * len(estimates.places.names) * len(estimates.variables)


def check_suffix(path: Path, suffixes: Sequence[str]) -> None:
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the output's name must end in {one_of(suffixes)}.")


def check_targets(outputs: Sequence[Path], inputs: Iterable[Path]) -> None:
    """Refuse outputs that cannot be written, or that would replace an input or each other."""
    existing = [path for path in outputs if path.exists()]
    sources = [status for each in expand(inputs) if (status := _status(each))] if existing else []
    for number, path in enumerate(outputs):
        if path in existing and any(os.path.samestat(path.stat(), each) for each in sources):
            raise InputError(f"{path}: the output would overwrite an input. Choose another path.")
        if path.resolve() in [other.resolve() for other in outputs[:number]]:
            raise InputError(f"{path}: two outputs have this path. Give each its own.")
        if path in existing and not path.is_file():
            raise InputError(f"{path}: this is not a plain file. Choose another path.")
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")


def _status(source: Path) -> os.stat_result | None:
    """Identify an input's file, if it has one. Standard input may be redirected from a file."""
    try:
        return os.fstat(sys.stdin.fileno()) if str(source) == "-" else source.stat()
    except OSError:
        return None


def write_parquet(table: pd.DataFrame, file: BinaryIO) -> None:
    """Write a row group at a time, with any categorical columns as plain text."""
    rows = pa.Table.from_pandas(table, preserve_index=False)
    as_text = dict.fromkeys(table.select_dtypes("category").columns, "str")
    plain = pa.Schema.from_pandas(table[:0].astype(as_text), False) if as_text else rows.schema
    with pq.ParquetWriter(file, plain) as writer:
        for first in range(0, len(rows), GROUP_ROWS):
            writer.write_table(rows.slice(first, GROUP_ROWS).cast(plain))


def write_tsv(table: pd.DataFrame, file: BinaryIO) -> None:
    write_csv(table, file, "\t")


def write_csv(table: pd.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    names = [inert(str(name)) for name in table.columns]
    arrays, words = [], list(names)
    for _, column in table.items():
        if column.dtype.kind in "fiub":
            arrays.append(pa.array(column))
        else:
            codes, distinct = pd.factorize(column)
            text = [inert(cell) for cell in distinct.astype(str)]
            arrays.append(pa.DictionaryArray.from_arrays(codes, pa.array(text, pa.string())))
            words += text
    # Arrow quotes either all text or none.
    quoting = "needed" if re.search('["\r\n,;\t]', "".join(words)) else "none"
    options = arrow_csv.WriteOptions(
        delimiter=separator, quoting_style=quoting, quoting_header=quoting
    )
    arrow_csv.write_csv(pa.table(arrays, names), file, options)


def inert(text: str) -> str:
    """Return the text in a form that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
