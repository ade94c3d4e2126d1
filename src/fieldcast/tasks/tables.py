"""Lay out results, held as stations by steps for each variable and column, as a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import within_span
from fieldcast.data.places import Estimates
from fieldcast.data.readings import Readings
from fieldcast.tasks.requests import check_wide

Results = dict[str, dict[str, Array]]


def long_table(readings: Readings, results: Results, only_within_span: bool) -> pd.DataFrame:
    """Rows by time, then station, then variable."""
    shape = len(readings.times), len(readings.stations), len(results)

    def stacked(arrays: list[Array]) -> Array:
        return np.stack([array.T for array in arrays], axis=2).ravel()

    def labels(names: list[str], axis: int) -> Any:
        return pd.array(names, "str").take(
            np.broadcast_to(np.indices(shape, sparse=True)[axis], shape).ravel()
        )

    parts = list(results.values())
    draws = [column for column in parts[0] if column.startswith("draw_")]
    table = pd.DataFrame(
        {
            "time": readings.times.repeat(shape[1] * shape[2]),
            "station": labels(list(readings.stations), 1),
            "variable": labels(list(results), 2),
            **{
                column: stacked([part[column] for part in parts])
                for column in ("value", "lower", "upper", "mean", "observed", "gap_steps", *draws)
            },
        },
        copy=False,
    )
    if any(units := [readings.conventions.units.get(name, "") for name in results]):
        table["unit"] = labels(units, 2)
    if readings.provisional:
        never = np.zeros(shape[1::-1], bool)
        table["provisional"] = stacked([readings.provisional.get(name, never) for name in results])
    if only_within_span:
        table = table[stacked([within_span(part["observed"]) for part in parts])]
    return table.reset_index(drop=True)


def wide_table(readings: Readings, results: Results) -> pd.DataFrame:
    medians = {name: part["value"].T for name, part in results.items()}
    return _wide(readings.times, readings.stations, medians, readings.conventions.units)


def estimates_table(estimates: Estimates, with_positions: bool = False) -> pd.DataFrame:
    """Rows by time, then place, then variable."""
    places, variables = estimates.places, list(estimates.values)
    time, place, variable = np.indices(
        (len(estimates.times), len(places.names), len(variables))
    ).reshape(3, -1)
    question = estimates.question
    stacked = np.stack(list(estimates.values.values()), axis=-1).reshape(len(question.columns), -1)
    columns = {
        "time": estimates.times[time],
        "station": pd.array(list(places.names), "str").take(place),
        "variable": pd.array(variables, "str").take(variable),
        **dict(zip(question.columns, stacked, strict=True)),
    }
    if question.limits:
        columns["limit"] = np.array([question.limit(name) for name in variables])[variable]
    if with_positions:
        columns["lat"], columns["lon"] = places.positions[place].T
    if any(units := [estimates.units.get(name, "") for name in variables]):
        columns["unit"] = pd.array(units, "str").take(variable)
    return pd.DataFrame(columns, copy=False)


def wide_estimates(estimates: Estimates) -> pd.DataFrame:
    check_wide(estimates.places.names, ("time", "variable"))
    medians = {name: values[0] for name, values in estimates.values.items()}
    return _wide(estimates.times, estimates.places.names, medians, estimates.units)


def readings_table(readings: Readings) -> pd.DataFrame:
    """The readings as a long table with one column a variable, as a user would supply them."""
    keys = pd.MultiIndex.from_product(
        [readings.times, readings.stations], names=["time", "station"]
    )
    columns = {name: values.T.ravel() for name, values in readings.values.items()}
    return pd.DataFrame(columns, keys).reset_index()


def stations_table(readings: Readings) -> pd.DataFrame:
    lat, lon = readings.positions.T
    return pd.DataFrame({"station": readings.stations, "lat": lat, "lon": lon})


def column_as_grid(table: pd.DataFrame, column: str) -> Array:
    """A column of one variable's whole long table, back as stations by steps."""
    return table[column].to_numpy().reshape(-1, table["station"].nunique()).T


def significant_decimals(values: Array) -> int:
    """Enough for five digits of the quietest station's variation; more would be noise."""
    spreads = np.nanstd(values, axis=1)
    return 4 - int(np.floor(np.log10(spreads[spreads > 0].min()))) if spreads.any() else 12


def _wide(
    times: pd.DatetimeIndex,
    names: Sequence[str],
    values: dict[str, Array],
    units: Mapping[str, str],
) -> pd.DataFrame:
    """`values` has times by names for each variable."""
    stacked = np.stack(list(values.values()), axis=1)
    table = pd.DataFrame(stacked.reshape(-1, len(names)), columns=list(names))
    if any(stated := [units.get(name, "") for name in values]) and "unit" not in names:
        table["unit"] = stated * len(times)
    if len(values) > 1:
        table.insert(0, "variable", list(values) * len(times))
    table.insert(0, "time", times.repeat(len(values)))
    return table
