"""A result in the kind of container that the data came in."""

import json
from datetime import timezone
from typing import Any

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.read.opening import library_of

Result = Any
"""A frame of pandas or Polars, or a dataset of xarray."""


def container_of(data: object) -> str:
    first = data[0] if isinstance(data, list | tuple) and data else data
    return library_of(first) or "pandas"


def delivered(table: pd.DataFrame, container: str, **attributes: Any) -> Result:
    """`attributes` go to `attrs`, which Polars lacks. xarray needs `positions` and a `summary`."""
    if container == "polars":
        import polars

        # Polars knows zones by name alone.
        offsets = [
            name
            for name in table.columns
            if isinstance(getattr(table[name].dtype, "tz", None), timezone)
        ]
        return polars.from_pandas(
            table.assign(**{name: table[name].dt.tz_convert("UTC") for name in offsets})
        )
    if container == "xarray":
        from fieldcast.io.write.netcdf import table_dataset

        summary = attributes["summary"]
        dataset = table_dataset(table, attributes["positions"], summary["level"])
        dataset = dataset.assign_coords(station=dataset["station_name"].to_numpy())
        return dataset.assign_attrs(summary=json.dumps(summary))
    table.attrs |= attributes
    return table


def delivered_by_keys(
    table: pd.DataFrame, container: str, keys: list[str], summary: dict[str, Any]
) -> Result:
    """For a table that is not one of cells. Its dataset has `keys`, or else rows, as dimensions."""
    if container != "xarray":
        return delivered(table, container, summary=summary)
    indexed = table.set_index(keys) if keys else table
    return indexed.to_xarray().assign_attrs(summary=json.dumps(summary))


def check_layout(container: str, wide: bool, above: object = None) -> None:
    if wide and above is not None:
        raise InputError("A wide table has no room for probabilities. Drop --wide or --above.")
    if wide and container == "xarray":
        raise InputError("A dataset has stations side by side already. Drop wide=True.")
