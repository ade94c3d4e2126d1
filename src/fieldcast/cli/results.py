"""Write a table of results in the format that its file's suffix names."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.write.files import check_output, write_table


def check_result_output(path: Path, inputs: Iterable[Path], wide: bool) -> None:
    check_output(path, inputs, [".nc"])
    if wide and path.suffix.lower() == ".nc":
        raise InputError(f"{path}: NetCDF has stations side by side already. Drop --wide.")


def write_result(table: pd.DataFrame, path: Path) -> None:
    """It takes `attrs` off the table, so that they are not stored with it."""
    attributes, table.attrs = table.attrs, {}
    if path.suffix.lower() == ".nc":
        from fieldcast.io.write.netcdf import table_dataset, write_dataset

        level = attributes["summary"]["level"]
        write_dataset(table_dataset(table, attributes["positions"], level), path)
    else:
        write_table(table, path)
