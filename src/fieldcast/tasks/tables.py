"""Lay out results, held as stations by steps for each variable and column, as a table."""

from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import within_span
from fieldcast.data.readings import Readings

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
    if only_within_span:
        table = table[stacked([within_span(part["observed"]) for part in parts])]
    return table.reset_index(drop=True)


def wide_table(readings: Readings, results: Results) -> pd.DataFrame:
    values = np.stack([part["value"].T for part in results.values()], axis=1)
    table = pd.DataFrame(
        values.reshape(-1, len(readings.stations)), columns=list(readings.stations)
    )
    if len(results) > 1:
        table.insert(0, "variable", list(results) * len(readings.times))
    table.insert(0, "time", readings.times.repeat(len(results)))
    return table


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
