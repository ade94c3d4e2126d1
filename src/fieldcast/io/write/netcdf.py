"""Results by the CF conventions: a grid, or a time series for each place."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fieldcast.data.atomic import replacing
from fieldcast.data.places import Estimates, Places
from fieldcast.data.question import PROBABILITY, Question
from fieldcast.data.units import find_unit

LATITUDE = {"standard_name": "latitude", "units": "degrees_north"}
LONGITUDE = {"standard_name": "longitude", "units": "degrees_east"}
WGS84 = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
}
NO_ZONE = "On the clock of the readings, which gave no time zone."
FLAGS = {"observed": "estimated observed", "provisional": "final provisional"}
KEYS = ("time", "station", "variable", "unit", "lat", "lon", "origin", "limit")


def estimates_dataset(estimates: Estimates) -> xr.Dataset:
    places, grid = estimates.places, estimates.places.grid
    dataset = _frame(estimates.times, places)
    for variable, columns in estimates.values.items():
        for name, values in zip(estimates.question.columns, columns, strict=True):
            cells = (
                (("time", "lat", "lon"), values.reshape(len(values), len(grid.latitudes), -1))
                if grid
                else (("station", "time"), values.T)
            )
            _add(
                dataset,
                variable,
                name,
                cells,
                estimates.units.get(variable, ""),
                estimates.question,
            )
    return dataset


def table_dataset(
    table: pd.DataFrame, positions: Mapping[str, Sequence[float]], level: float
) -> xr.Dataset:
    """Of a long table of results. Rows that it lacks are missing."""
    steps, times = pd.factorize(table["time"], sort=True)
    rows, names = pd.factorize(table["station"])
    where = np.array([positions.get(name, (np.nan, np.nan)) for name in names]).reshape(-1, 2)
    dataset = _frame(pd.DatetimeIndex(times), Places(tuple(names), where))
    for variable, chosen in table.groupby("variable", sort=False).indices.items():
        own = table.iloc[chosen]
        unit = own["unit"].iloc[0] if "unit" in own else ""
        limits = {str(variable).casefold(): own["limit"].iloc[0]} if "limit" in own else {}
        for name, column in own.drop(columns=list(KEYS), errors="ignore").items():
            is_whole = column.dtype.kind in "bi"
            kind = np.int8 if name in FLAGS else np.int32 if is_whole else column.to_numpy().dtype
            values = np.full((len(names), len(times)), 0 if is_whole else np.nan, kind)
            values[rows[chosen], steps[chosen]] = column
            _add(
                dataset,
                str(variable),
                str(name),
                (("station", "time"), values),
                unit,
                Question(level, limits),
            )
    if "origin" in table:
        origin = _in_utc(pd.DatetimeIndex(table["origin"][:1]))[0]
        dataset.coords["origin"] = (), origin, {"standard_name": "forecast_reference_time"}
    return dataset


def dataset_table(dataset: xr.Dataset) -> pd.DataFrame:
    """A result's dataset, back as a long table."""
    mains = [each for each in dataset.data_vars.values() if "variable" in each.attrs]
    if not mains:
        return (
            dataset.to_dataframe().reset_index().dropna(subset=list(dataset.data_vars), how="all")
        )
    tables = []
    for main in mains:
        others = main.attrs["ancillary_variables"].split()
        columns = {main.name: "value"} | {
            each: each.removeprefix(f"{main.name}_") for each in others
        }
        table = dataset[list(columns)].to_dataframe().rename(columns=columns).reset_index()
        if "station" in table:
            table = table.assign(station=table["station_name"]).drop(columns=["lat", "lon"])
        else:
            table["station"] = ""
        tables.append(table.assign(variable=main.attrs["variable"]))
    return pd.concat(tables)


def write_dataset(dataset: xr.Dataset, path: Path) -> None:
    """In the classic format, which everything reads."""
    encoding: dict[Any, Any] = {
        name: {"_FillValue": None} for name in ("time", "lat", "lon") if name in dataset.variables
    }
    for name in {"time", "origin"} & set(dataset.variables):
        encoding[name] = {
            "_FillValue": None,
            "dtype": "float64",
            "units": "seconds since 1970-01-01 00:00:00",
        }
    with replacing(path) as file:
        file.write(dataset.to_netcdf(engine="scipy", encoding=encoding))


def write_netcdf(estimates: Estimates, path: Path) -> None:
    write_dataset(estimates_dataset(estimates), path)


def _frame(times: pd.DatetimeIndex, places: Places) -> xr.Dataset:
    time = {"standard_name": "time", "axis": "T"} | ({} if times.tz else {"comment": NO_ZONE})
    coordinates: dict[str, Any] = {"time": ("time", _in_utc(times), time)}
    attributes = {"Conventions": "CF-1.8", "source": "fieldcast", "title": "Estimated field"}
    attributes["history"] = "Made by fieldcast."
    if grid := places.grid:
        coordinates["lat"] = "lat", grid.latitudes, LATITUDE | {"axis": "Y"}
        coordinates["lon"] = "lon", grid.longitudes, LONGITUDE | {"axis": "X"}
    else:
        attributes["featureType"] = "timeSeries"
        coordinates["lat"] = "station", places.positions[:, 0], LATITUDE
        coordinates["lon"] = "station", places.positions[:, 1], LONGITUDE
        role = {"long_name": "station", "cf_role": "timeseries_id"}
        coordinates["station_name"] = "station", np.array(places.names, object), role
    return xr.Dataset({"crs": ((), np.int32(0), WGS84)}, coordinates, attributes)


def _in_utc(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    return times.tz_convert(None) if times.tz else times


def _add(
    dataset: xr.Dataset,
    variable: str,
    column: str,
    cells: tuple[Any, Any],
    unit: str,
    question: Question,
) -> None:
    """`value` comes first for each variable, and the other columns are ancillary to it."""
    interval = f"bound of the {100 * question.level:g}% interval"
    meanings = {"value": "median", "lower": f"lower {interval}", "upper": f"upper {interval}"}
    about: dict[str, Any] = {
        "long_name": f"{variable}, {meanings.get(column, column)}",
        "grid_mapping": "crs",
    }
    if column in FLAGS:
        about |= {"flag_values": np.array([0, 1], np.int8), "flag_meanings": FLAGS[column]}
    elif column == PROBABILITY:
        limit = f"{question.limit(variable):g} {unit}".rstrip()
        about |= {"long_name": f"probability of {variable} above {limit}", "units": "1"}
    elif column != "gap_steps" and unit:
        about["units"] = known.symbol if (known := find_unit(unit)) else unit
    if column == "value":
        name = _free_name(variable, dataset)
    else:
        main = next(
            each for each in reversed(list(dataset.data_vars.values())) if "variable" in each.attrs
        )
        name = _free_name(f"{main.name}_{column}", dataset)
        main.attrs["ancillary_variables"] = (
            f"{main.attrs.get('ancillary_variables', '')} {name}".lstrip()
        )
    dataset[name] = *cells, about | ({"variable": variable} if column == "value" else {})


def _free_name(wanted: str, dataset: xr.Dataset) -> str:
    """CF names start with a letter, and hold only letters, digits and underscores."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", unicodedata.normalize("NFKC", wanted)).strip("_")[:200]
    name = name if name[:1].isalpha() else f"v{name}"
    while name in (*dataset.variables, "station", "origin"):
        name += "_"
    return name
