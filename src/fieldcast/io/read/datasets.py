"""Read time series that follow the CF conventions, from NetCDF or xarray, as a long table."""

import re
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.variables import Stamps
from fieldcast.io.read.columns import LATITUDE, LONGITUDE, NOT_MEASURED, STATION, is_flag
from fieldcast.io.read.sources import File, check_rows
from fieldcast.io.read.table import Column, Hints, Roles, Table, plain_name, words_of
from fieldcast.io.write.netcdf import FLAGS, LOCAL_ZONE, NO_ZONE

DEFAULT_FILL = 9.9692e36
"""NetCDF puts this in a cell that was never written, or one of the next in a cell of integers."""
INTEGER_FILLS = {"i2": -32767, "u2": 65535, "i4": -2147483647, "u4": 4294967295}


def read_netcdf(file: File) -> Table:
    """Return a NetCDF file's time series as a long table."""
    with file.open() as binary:
        content = binary.read()
    try:
        with xr.open_dataset(
            content, engine="netcdf4", decode_timedelta=False, create_default_indexes=False
        ) as dataset:
            table = table_from_dataset(dataset, file.source)
            about = _time_variable(dataset, file.source).attrs
    except InputError:
        raise
    except (OSError, ValueError, RuntimeError, OverflowError) as error:
        raise InputError(
            f"{file.source}: this is not a readable NetCDF file ({error}). It may be cut short."
        ) from None
    times = table.frame["time"]
    # CF times are in UTC. Whole days stay dates, as they do in any other table.
    is_utc = about.get("comment") != NO_ZONE and (times != times.dt.normalize()).any()
    local = about.get(LOCAL_ZONE)
    return table.hinted(
        format="CF NetCDF", zone="UTC" if is_utc or local else None, local_zone=local
    )


def table_from_dataset(data: xr.Dataset | xr.DataArray, source: str) -> Table:
    """Return a long table from any CF layout: one station, orthogonal, incomplete or ragged."""
    dataset = data.to_dataset(name=data.name or "value") if isinstance(data, xr.DataArray) else data
    check_rows(source, max((each.size for each in dataset.variables.values()), default=0))
    dataset = _unragged(dataset)
    keys = {"time": _time_variable(dataset, source)}
    keys["time"], stamps = _stamps_by_bounds(dataset, keys["time"])
    if zone := getattr(keys["time"].dtype, "tz", None):
        in_utc = pd.DatetimeIndex(keys["time"].to_index()).tz_convert(None)
        keys["time"] = xr.DataArray(in_utc.to_numpy(), dims=keys["time"].dims)
    lat, lon = (
        _find_variable(dataset, LATITUDE, "latitude"),
        _find_variable(dataset, LONGITUDE, "longitude"),
    )
    if lat is not None and lon is not None:
        keys |= {"lat": lat, "lon": lon}
    along_time = {
        str(name): each
        for name, each in dataset.data_vars.items()
        if set(keys["time"].dims) <= set(each.dims)
    }
    readings = _reading_variables(dataset, along_time, [key.name for key in keys.values()])
    own_names = {name: str(each.attrs.get("variable", name)) for name, each in readings.items()}
    readings = {own_names[name]: _as_read(dataset, each) for name, each in readings.items()}
    if not readings:
        raise InputError(f"{source}: no variable has numbers along the time.")
    sizes = {dim: size for each in readings.values() for dim, size in each.sizes.items()}
    stations = _station_names(dataset, _station_dimension(sizes, keys["time"], source))

    def flat(array: xr.DataArray) -> Array:
        """Broadcast an array to one value for each row of the table."""
        own = array.variable.isel({dim: 0 for dim in array.dims if dim not in sizes})
        return own.set_dims(sizes).to_numpy().ravel()

    names = [
        each.decode(errors="replace") if isinstance(each, bytes) else each
        for each in stations.to_numpy().ravel().tolist()
    ]
    station_codes = flat(stations.copy(data=np.arange(stations.size).reshape(stations.shape)))
    frame = pd.DataFrame({name: _mask_invalid(each, flat(each)) for name, each in readings.items()})
    frame = frame.assign(
        station=pd.Categorical(names).take(station_codes),
        **{role: flat(each) for role, each in keys.items()},
    )
    if zone:
        frame["time"] = pd.to_datetime(frame["time"], utc=True).dt.tz_convert(zone)

    def flagged(variable: xr.DataArray, words: str) -> Any:
        """Return the rows that the variable's flags mark with one of the words, or None."""
        marks = [flat(each) for each in _flag_masks(dataset, variable, words)]
        return pd.Series(np.any(marks, axis=0)[is_row]) if marks else None

    is_row = frame["time"].notna().to_numpy()
    columns = {
        name: Column(
            str(each.attrs.get("units", "")),
            invalid=flagged(each, "bad|fail|invalid|missing"),
            provisional=flagged(each, "provisional|preliminary|suspect"),
            kind="amount" if "time: sum" in str(each.attrs.get("cell_methods")) else None,
        )
        for name, each in readings.items()
    }
    position = ("lat", "lon") if "lat" in keys else None
    roles = Roles(
        ["time"],
        "station",
        None,
        position,
        list(readings),
        [name for name in along_time if name not in (*frame, *own_names)],
    )
    frame.index += 1
    return Table(source, frame[is_row], Hints("xarray", roles, columns, stamps=stamps))


def _stamps_by_bounds(
    dataset: xr.Dataset, time: xr.DataArray
) -> tuple[xr.DataArray, Stamps | None]:
    """Return the times, and which end of its bounds each is. One between them goes to the start."""
    bounds = dataset.get(time.attrs.get("bounds", ""))
    if bounds is None or bounds.dtype.kind != "M" or bounds.ndim != time.ndim + 1:
        return time, None
    starts, ends = (bounds.to_numpy()[..., side] for side in (0, -1))
    if np.array_equal(starts, ends):
        return time, "instant"
    return (time, "end") if np.array_equal(time, ends) else (time.copy(data=starts), "start")


def _as_read(dataset: xr.Dataset, variable: xr.DataArray) -> xr.DataArray:
    """Return a variable, or only the readings behind one that `fill` has written."""
    observed = dataset.get(f"{variable.name}_observed")
    if observed is None or observed.attrs.get("flag_meanings") != FLAGS["observed"]:
        return variable
    rejected = dataset.get(f"{variable.name}_reading", np.nan)
    readings = variable.copy(data=variable.where(observed == 1, rejected).to_numpy())
    # The fill's own verdicts are left out, so that the readings are judged afresh.
    return readings.assign_attrs(ancillary_variables=f"{variable.name}_provisional")


def _reading_variables(
    dataset: xr.Dataset, along_time: dict[str, xr.DataArray], keys: list[Hashable]
) -> dict[str, xr.DataArray]:
    """Return the numeric variables along the time that are not keys, flags or bounds."""
    described = [
        name
        for each in dataset.variables.values()
        for kind in ("ancillary_variables", "bounds")
        for name in str(each.attrs.get(kind, "")).split()
    ]
    return {
        name: each
        for name, each in along_time.items()
        if each.dtype.kind in "fiu"
        and name not in (*described, *keys)
        and not {"flag_meanings", "cf_role"} & each.attrs.keys()
        and plain_name(name) not in (*NOT_MEASURED, *STATION)
        and not (is_flag(name) and len(words_of(name)) == 1)
    }


def _station_dimension(
    sizes: dict[Hashable, int], time: xr.DataArray, source: str
) -> Hashable | None:
    """Return the dimension beside the time, or None for one station. A grid is refused."""
    others = sorted(
        (dim for dim in sizes if dim not in time.dims[-1:]), key=lambda dim: -sizes[dim]
    )
    if len(others) > 1 and sizes[others[1]] > 1:
        raise InputError(
            f"{source}: the readings run along {', '.join(map(str, sizes))}. Select stations, so "
            "that one dimension is left beside the time."
        )
    return next(iter(others), None)


def _unragged(dataset: xr.Dataset) -> xr.Dataset:
    """Return a ragged dataset with each station's name and place repeated for each reading."""
    for name, variable in dataset.variables.items():
        if sample := variable.attrs.get("sample_dimension"):
            stations = variable.dims[0]
            owners = np.repeat(np.arange(variable.size), variable.to_numpy())
        elif stations := variable.attrs.get("instance_dimension"):
            sample = variable.dims[0]
            owners = variable.to_numpy().astype(int)
        else:
            continue
        if stations not in dataset.coords:
            dataset = dataset.assign_coords({stations: range(dataset.sizes[stations])})
        return dataset.drop_vars([name]).isel({stations: xr.DataArray(owners, dims=[sample])})
    return dataset


def _time_variable(dataset: xr.Dataset, source: str) -> xr.DataArray:
    """Return the variable of times, preferring the name `time` and then the fewest dimensions."""
    times = [
        name for name, each in dataset.variables.items() if each.dtype.kind == "M" and each.ndim
    ]
    if not times:
        raise InputError(
            f"{source}: there is no time on the standard calendar. Give one, with units like "
            "'hours since 2024-01-01'."
        )
    return dataset[min(times, key=lambda name: (name != "time", dataset[name].ndim))]


def _find_variable(
    dataset: xr.Dataset, names: tuple[str, ...], standard: str
) -> xr.DataArray | None:
    """Return the first variable with one of the `names` or with the `standard` name."""
    for name, each in dataset.variables.items():
        if each.attrs.get("standard_name") == standard or plain_name(str(name)) in names:
            return dataset[name]
    return None


def _station_names(dataset: xr.Dataset, dimension: Hashable | None) -> xr.DataArray:
    """Return the variable that names the stations, or else the labels of their dimension."""
    for name, each in dataset.variables.items():
        if each.attrs.get("cf_role") in ("timeseries_id", "trajectory_id"):
            return dataset[name]
    named = _find_variable(dataset, STATION, "platform_name")
    if named is not None:
        return named
    return xr.DataArray("station") if dimension is None else dataset[dimension]


def _mask_invalid(variable: xr.DataArray, values: Array) -> Array:
    """Return the values with NaN for those outside the variable's valid range.

    xarray applies `_FillValue`, but not the valid range, which CF gives in packed numbers.
    """
    attributes, packing = variable.attrs, variable.encoding
    ends = attributes.get(
        "valid_range", [attributes.get("valid_min", -np.inf), attributes.get("valid_max", np.inf)]
    )
    scale = packing.get("scale_factor", 1)
    lowest, highest = np.sort(np.asarray(ends, float) * scale + packing.get("add_offset", 0))
    slack = abs(scale) / 2 if "scale_factor" in packing else 0
    is_valid = (values >= lowest - slack) & (values <= highest + slack) & (values < DEFAULT_FILL)
    if "_FillValue" not in packing and (stored := packing.get("dtype")):
        unwritten = INTEGER_FILLS.get(np.dtype(stored).str[1:], np.nan)
        is_valid &= ~(
            abs(values - unwritten * scale - packing.get("add_offset", 0)) < abs(scale) / 2
        )
    return np.where(is_valid, values, np.nan)


def _flag_masks(dataset: xr.Dataset, variable: xr.DataArray, words: str) -> Iterator[xr.DataArray]:
    """Yield, for each of a variable's flags, the cells whose meaning has one of the words."""
    for name in set(str(variable.attrs.get("ancillary_variables", "")).split()) & set(dataset):
        flag = dataset[name]
        meanings = str(flag.attrs.get("flag_meanings", "")).casefold().split()
        masks, codes = (flag.attrs.get(key) for key in ("flag_masks", "flag_values"))
        for at, meaning in enumerate(meanings):
            if not re.search(words, meaning) or re.search(r"(^|_)(no|not|none|never)_", meaning):
                continue
            # With both, the masked bits must equal the value.
            mask, code = (
                np.ravel(() if each is None else each)[at : at + 1] for each in (masks, codes)
            )
            bits = flag.fillna(0).astype(np.int64) & int(mask[0]) if mask.size else flag
            if mask.size or code.size:
                yield bits == code[0] if code.size else bits != 0
