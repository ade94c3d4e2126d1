"""Small networks for the tests, as wide frames."""

import numpy as np
import pandas as pd

import fieldcast
from fieldcast.data.simulate import simulate_network
from fieldcast.io.read import record as reader
from fieldcast.io.write.tables import readings_table, stations_table
from fieldcast.options.reading import RecordOptions


def wide(values, freq="h"):
    names = [f"s{row:03}" for row in range(len(values))]
    times = pd.date_range("2024-01-01", periods=values.shape[1], freq=freq, name="time")
    return pd.DataFrame(values.T, times, names)


def long(values, variable):
    return (
        wide(values).melt(var_name="station", value_name=variable, ignore_index=False).reset_index()
    )


def simulated(stations=5, steps=400, seed=0):
    """Values with gaps, and the truth."""
    return [each.values["pm25"] for each in simulate_network(stations, steps, seed)]


def with_blocks_hidden(values, share, length, seed=0):
    blocks = (
        np.random.default_rng(seed).random((len(values), values.shape[1] // length + 1)) < share
    )
    return np.where(np.repeat(blocks, length, axis=1)[:, : values.shape[1]], np.nan, values)


def filled_values(values, **options):
    return column_as_grid(fieldcast.fill(wide(values), **options), "value")


def gap_mae(estimate, truth, seen):
    return np.abs(estimate - truth)[np.isnan(seen)].mean()


def network(stations=6, steps=200, seed=0):
    """A simulated long table with gaps, and its stations."""
    readings = simulate_network(stations, steps, seed)[0]
    return readings_table(readings).dropna(), stations_table(readings)


def roaming(sensors=15, steps=120, seed=0):
    """Nameless sensors at new places every hour, over a drifting field."""
    rng = np.random.default_rng(seed)
    hours = np.repeat(np.arange(steps), sensors)
    lat, lon = rng.random((2, len(hours)))
    field = np.sin(4 * lat + hours / 20) + np.cos(3 * lon)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(hours, "h"),
            "lat": (48 + lat).round(5),
            "lon": (11 + lon).round(5),
            "temp": (field + rng.normal(0, 0.05, len(hours))).round(3),
        }
    )


def sphere_points(count, seed=0):
    points = np.random.default_rng(seed).normal(size=(count, 3))
    return points / np.linalg.norm(points, axis=1, keepdims=True)


def read(data, **options):
    return reader.read(data, RecordOptions(**options))


def column_as_grid(table, column):
    """A column of one variable's whole long table, as stations by steps."""
    return table[column].to_numpy().reshape(-1, table["station"].nunique()).T
