"""Small networks for the tests, as wide frames."""

import numpy as np
import pandas as pd

import fieldcast
from fieldcast.data.simulate import simulate_network
from fieldcast.tasks.tables import column_as_grid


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
