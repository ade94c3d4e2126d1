"""Lay estimates out as a long or a wide table."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.record import Record
from fieldcast.data.rejection import FLAGS


def long_table(estimates: Estimates, is_coded: bool = False) -> pd.DataFrame:
    """Return a row for each time, then place, then variable.

    If it `is_coded`, its columns of text are categorical, which takes far less memory.
    """
    places, names = estimates.places, list(estimates.variables)
    shape = len(estimates.times), len(places.names), len(names)
    _, place, variable = (np.broadcast_to(each, shape) for each in np.indices(shape, sparse=True))

    def in_row_order(arrays: Iterable[Array]) -> Array:
        return np.stack([array.T for array in arrays], axis=2).ravel()

    def labels(texts: Sequence[str], numbers: Indices) -> Any:
        return pd.array(list(texts), "category" if is_coded else "str").take(numbers.ravel())

    columns: dict[str, Any] = {
        "time": estimates.times.repeat(shape[1] * shape[2]),
        "station": labels(places.names, place),
        "variable": labels(names, variable),
    }
    for column in estimates.columns[names[0]]:
        columns[column] = in_row_order(estimates.columns[name][column] for name in names)
        if column == "flag":
            columns[column] = labels(FLAGS, columns[column])
        if column == PROBABILITY:
            limits = np.array([estimates.request.limit(name) for name in names])
            columns["limit"] = limits[variable.ravel()]
    if not places.are_sensors:
        columns["lat"], columns["lon"] = places.positions[place.ravel()].T
    if any(units := [each.unit for each in estimates.variables.values()]):
        columns["unit"] = labels(units, variable)
    if "provisional" in columns:  # what the input said of a reading comes last
        columns["provisional"] = columns.pop("provisional")
    if estimates.origins:
        columns["origin"] = _origins(estimates).take(variable.ravel())
    table = pd.DataFrame(columns, copy=False)
    if estimates.listed_cells:
        table = table[in_row_order(estimates.listed_cells[name] for name in names)]
    return table.reset_index(drop=True)


def wide_table(estimates: Estimates) -> pd.DataFrame:
    """Return a row for each time and variable, and a column of medians for each place."""
    places, times, names = estimates.places.names, estimates.times, list(estimates.variables)
    check_wide(places, has_origin=bool(estimates.origins))
    medians = np.stack([estimates.columns[name]["value"].T for name in names], axis=1)
    table = pd.DataFrame(medians.reshape(-1, len(places)), columns=list(places))
    if any(units := [each.unit for each in estimates.variables.values()]) and "unit" not in places:
        table["unit"] = units * len(times)
    if len(names) > 1:
        table.insert(0, "variable", names * len(times))
    table.insert(0, "time", times.repeat(len(names)))
    if estimates.origins:
        table["origin"] = _origins(estimates).take(np.tile(np.arange(len(names)), len(times)))
    if cells := estimates.listed_cells:  # a time that no place has is left out
        table = table[np.stack([cells[name].any(axis=0) for name in names], axis=1).ravel()]
    return table.reset_index(drop=True)


def check_wide(places: Sequence[str], has_origin: bool = False) -> None:
    """Refuse names that cannot be the columns of a wide table."""
    others = {"time", "variable", "origin"} if has_origin else {"time", "variable"}
    if taken := others & set(places):
        raise InputError(f"A station named '{taken.pop()}' cannot be a column. Drop `wide`.")
    if len(set(places)) < len(places):
        raise InputError("Two places have one name, so they cannot be columns. Drop `wide`.")


def readings_table(record: Record) -> pd.DataFrame:
    """Return the readings as a user would supply them: long, with a column for each variable."""
    keys = pd.MultiIndex.from_product([record.times, record.stations], names=["time", "station"])
    columns = {name: values.T.ravel() for name, values in record.values.items()}
    return pd.DataFrame(columns, keys).reset_index()


def stations_table(record: Record) -> pd.DataFrame:
    lat, lon = record.positions.T
    return pd.DataFrame({"station": record.stations, "lat": lat, "lon": lon})


def _origins(estimates: Estimates) -> pd.DatetimeIndex:
    return pd.DatetimeIndex([estimates.origins[name] for name in estimates.variables])
