"""Results by the CF conventions: a grid, or a time series for each place."""

import re
import unicodedata
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import xarray as xr

from fieldcast.data.clock import Clock, zone_name
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import PROBABILITY, Estimates, Request
from fieldcast.data.places import Places
from fieldcast.data.rejection import VERDICTS
from fieldcast.data.timegrid import find_grid
from fieldcast.data.units import find_unit
from fieldcast.data.variables import Variable

LATITUDE = {"standard_name": "latitude", "units": "degrees_north"}
LONGITUDE = {"standard_name": "longitude", "units": "degrees_east"}
WGS84 = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
}
NO_ZONE = "On the clock of the readings, which gave no time zone."
LOCAL_ZONE = "local_time_zone"
"""The time's attribute that keeps the zone of the readings, as CF times are in UTC."""
FLAGS = {
    "observed": "estimated observed",
    "provisional": "final provisional",
    "flag": " ".join(["none", *VERDICTS]),
}


def estimates_dataset(estimates: Estimates) -> xr.Dataset:
    """Return a raster as time by lat by lon, and other places as station by time."""
    dataset, raster = _frame(estimates.times, estimates.places), estimates.places.raster
    has_bounds = _add_time_bounds(dataset, estimates)
    for variable in estimates.variables.values():
        name, ancillaries = _free_name(variable.name, dataset), []
        for column, values in estimates.columns[variable.name].items():
            if values.dtype.kind in "bi":
                values = values.astype(np.int8 if column in FLAGS else np.int32)
            own = name if column == "value" else _free_name(f"{name}_{column}", dataset)
            attributes = _attributes(variable, column, estimates.request)
            if raster:
                cells = values.T.reshape(len(estimates.times), len(raster.latitudes), -1)
                dataset[own] = ("time", "lat", "lon"), cells, attributes
            else:
                dataset[own] = ("station", "time"), values, attributes
            if own != name:
                ancillaries.append(own)
        if has_bounds and variable.kind == "amount":
            dataset[name].attrs["cell_methods"] = "time: sum"
        dataset[name].attrs |= {
            "variable": variable.name,
            "ancillary_variables": " ".join(ancillaries),
        }
        if own_origin := estimates.origins.get(variable.name):
            dataset[name].attrs["origin"] = own_origin.isoformat()
    if estimates.origins:
        origin = _in_utc(pd.DatetimeIndex([max(estimates.origins.values())]))[0]
        dataset.coords["origin"] = (), origin, {"standard_name": "forecast_reference_time"}
    return dataset


def dataset_table(dataset: xr.Dataset) -> pd.DataFrame:
    """Turn a result's dataset back into a long table."""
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


def write_netcdf(estimates: Estimates, file: BinaryIO) -> None:
    """Write the classic format, which everything reads."""
    dataset = estimates_dataset(estimates)
    encoding: dict[Any, Any] = {
        name: {"_FillValue": None} for name in ("time", "lat", "lon") if name in dataset.variables
    }
    for name in {"time", "time_bounds", "origin"} & set(dataset.variables):
        encoding[name] = {
            "_FillValue": None,
            "dtype": "float64",
            "units": "seconds since 1970-01-01 00:00:00",
        }
    file.write(dataset.to_netcdf(engine="scipy", encoding=encoding))


def _frame(times: pd.DatetimeIndex, places: Places) -> xr.Dataset:
    time = {"standard_name": "time", "axis": "T"}
    if zone := zone_name(times):
        time[LOCAL_ZONE] = zone
    else:
        time["comment"] = NO_ZONE
    coordinates: dict[str, Any] = {"time": ("time", _in_utc(times), time)}
    attributes = {"Conventions": "CF-1.8", "source": "fieldcast", "title": "Estimated field"}
    attributes["history"] = "Made by fieldcast."
    if raster := places.raster:
        coordinates["lat"] = "lat", raster.latitudes, LATITUDE | {"axis": "Y"}
        coordinates["lon"] = "lon", raster.longitudes, LONGITUDE | {"axis": "X"}
    else:
        attributes["featureType"] = "timeSeries"
        coordinates["lat"] = "station", places.positions[:, 0], LATITUDE
        coordinates["lon"] = "station", places.positions[:, 1], LONGITUDE
        role = {"long_name": "station", "cf_role": "timeseries_id"}
        coordinates["station_name"] = "station", np.array(places.names, object), role
    return xr.Dataset({"crs": ((), np.int32(0), WGS84)}, coordinates, attributes)


def _add_time_bounds(dataset: xr.Dataset, estimates: Estimates) -> bool:
    """Say which period each time stands for, and return whether that is known."""
    if estimates.stamps not in ("start", "end"):
        return False
    try:
        clock = Clock.through(estimates.times, find_grid(estimates.times).step)
    except InputError:  # the times keep to no step
        return False
    steps = clock.steps_at(estimates.times)[0]
    is_end = estimates.stamps == "end"
    own, other = _in_utc(estimates.times), _in_utc(clock.times(steps + (-1 if is_end else 1)))
    sides = np.column_stack([other, own] if is_end else [own, other])
    dataset["time_bounds"] = ("time", "side"), sides
    dataset["time"].attrs["bounds"] = "time_bounds"
    return True


def _in_utc(times: pd.DatetimeIndex) -> pd.DatetimeIndex:
    return times.tz_convert(None) if times.tz else times


def _attributes(variable: Variable, column: str, request: Request) -> dict[str, Any]:
    interval = f"bound of the {100 * request.level:g}% interval"
    meanings = {"value": "median", "lower": f"lower {interval}", "upper": f"upper {interval}"}
    about: dict[str, Any] = {
        "long_name": f"{variable.name}, {meanings.get(column, column)}",
        "grid_mapping": "crs",
    }
    if column in FLAGS:
        numbers = np.arange(len(FLAGS[column].split()), dtype=np.int8)
        about |= {"flag_values": numbers, "flag_meanings": FLAGS[column]}
    elif column == PROBABILITY:
        limit = f"{request.limit(variable.name):g} {variable.unit}".rstrip()
        about |= {"long_name": f"probability of {variable.name} above {limit}", "units": "1"}
    elif column != "gap_steps" and variable.unit:
        about["units"] = known.symbol if (known := find_unit(variable.unit)) else variable.unit
    return about


def _free_name(wanted: str, dataset: xr.Dataset) -> str:
    """CF names start with a letter, and hold only letters, digits and underscores."""
    name = re.sub(r"[^A-Za-z0-9]+", "_", unicodedata.normalize("NFKC", wanted)).strip("_")[:200]
    name = name if name[:1].isalpha() else f"v{name}"
    while name in (*dataset.variables, "station", "origin"):
        name += "_"
    return name
