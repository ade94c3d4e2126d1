"""Estimates as NetCDF, by the CF conventions: a grid, or a time series for each place."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fieldcast.data.maps import COLUMNS, Estimates
from fieldcast.store.atomic import replacing

LATITUDE = {"standard_name": "latitude", "units": "degrees_north"}
LONGITUDE = {"standard_name": "longitude", "units": "degrees_east"}
WGS84 = {
    "grid_mapping_name": "latitude_longitude",
    "semi_major_axis": 6378137.0,
    "inverse_flattening": 298.257223563,
    "longitude_of_prime_meridian": 0.0,
}


def write_netcdf(estimates: Estimates, path: Path) -> None:
    times, places, grid = estimates.times, estimates.places, estimates.places.grid
    time = {"standard_name": "time", "axis": "T"}
    if times.tz is None:
        time["comment"] = "On the clock of the readings, which gave no time zone."
    coordinates: dict[str, Any] = {
        "time": ("time", times.tz_convert(None) if times.tz else times, time)
    }
    attributes = {"Conventions": "CF-1.8", "source": "fieldcast", "title": "Estimated field"}
    attributes["history"] = "Made by fieldcast map."
    variables: dict[str, Any] = {"crs": ((), np.int32(0), WGS84)}
    if grid:
        coordinates["lat"] = "lat", grid.latitudes, LATITUDE | {"axis": "Y"}
        coordinates["lon"] = "lon", grid.longitudes, LONGITUDE | {"axis": "X"}
    else:
        attributes["featureType"] = "timeSeries"
        coordinates["lat"] = "station", places.positions[:, 0], LATITUDE
        coordinates["lon"] = "station", places.positions[:, 1], LONGITUDE
        role = {"long_name": "station", "cf_role": "timeseries_id"}
        coordinates["station_name"] = "station", np.array(places.names, object), role

    interval = f"bound of the {100 * estimates.level:g}% interval"
    meanings = ("median", f"lower {interval}", f"upper {interval}", "mean")
    for variable, columns in estimates.values.items():
        names = _free_names(variable, {*variables, *coordinates, "station"})
        for name, meaning, values in zip(names, meanings, columns, strict=True):
            about = {"long_name": f"{variable}, {meaning}", "grid_mapping": "crs"}
            if name == names[0]:
                about["ancillary_variables"] = " ".join(names[1:])
            variables[name] = (
                (("time", "lat", "lon"), values.reshape(len(times), len(grid.latitudes), -1), about)
                if grid
                else (("station", "time"), values.T, about)
            )
    encoding: dict[str, Any] = {name: {"_FillValue": None} for name in ("time", "lat", "lon")}
    encoding["time"] |= {"dtype": "float64", "units": "seconds since 1970-01-01 00:00:00"}
    dataset = xr.Dataset(variables, coordinates, attributes)
    with replacing(path) as file:
        file.write(dataset.to_netcdf(engine="scipy", encoding=encoding))


def _free_names(variable: str, taken: set[str]) -> list[str]:
    """CF names start with a letter, and hold only letters, digits and underscores."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", unicodedata.normalize("NFKC", variable)).strip("_")[:200]
    stem = stem if stem[:1].isalpha() else f"v{stem}"
    while taken & set(names := [stem, *(f"{stem}_{column}" for column in COLUMNS[1:])]):
        stem += "_"
    return names
