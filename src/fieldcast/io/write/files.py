"""Results to files, whole or not at all."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from fieldcast.data.atomic import replacing
from fieldcast.data.errors import InputError
from fieldcast.io.read.sources import SUFFIXES, expand

SEPARATORS = {".csv": ",", ".tsv": "\t"}


def check_output(path: Path, inputs: Iterable[Path], others: Sequence[str] = ()) -> None:
    """Refuse a bad output path before the work is done. `others` are suffixes besides tables'."""
    check_target(path, inputs)
    if path.suffix.lower() not in (*SEPARATORS, *SUFFIXES["parquet"], ".xlsx", *others):
        suffixes = [*SEPARATORS, ".parquet", ".xlsx", *others]
        *first, last = suffixes
        raise InputError(f"{path}: the output's name must end in {', '.join(first)} or {last}.")


def check_target(path: Path, inputs: Iterable[Path]) -> None:
    if path.exists() and any(each.exists() and path.samefile(each) for each in expand(inputs)):
        raise InputError(f"{path}: the output would overwrite an input. Choose another path.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: this is not a plain file. Choose another path.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: the folder {path.parent} does not exist. Create it first.")


def write_table(table: pd.DataFrame, path: Path) -> None:
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix in SUFFIXES["parquet"]:
            pq.write_table(pa.Table.from_pandas(table, preserve_index=False), file)
        elif suffix == ".xlsx":
            from fieldcast.io.write.workbook import write_workbook

            write_workbook(table, file)
        else:
            _write_delimited(table, file, SEPARATORS[suffix])


def _write_delimited(table: pd.DataFrame, file: BinaryIO, separator: str) -> None:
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
    """Text that a spreadsheet will not run as a formula."""
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
