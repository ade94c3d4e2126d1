"""Readings gathered into steps, in a file and on a stream."""

import numpy as np
import pandas as pd
import pytest
from helpers import long

import fieldcast
from fieldcast.api.stream import Stream
from fieldcast.options.verbs import StreamOptions

HOURLY = np.random.default_rng(0).choice([0, 0, 0.2, 0.2, 3], (2, 24 * 12))
DAYS = HOURLY.reshape(2, -1, 24)


def daily_forecast(values):
    table = long(values, "x")
    table["time"] += (table["time"] - table["time"].min()) * 23
    return fieldcast.forecast(table, bounds={"x": (0, None)})["value"]


def streamed(table, **options):
    rows, lines = [], table.sort_values("time").to_csv(index=False).encode().splitlines()
    Stream(StreamOptions(step="1d", **options), rows.extend, len).follow(lines)
    return [row[3][0] for row in rows[-2:]]


@pytest.mark.parametrize(
    ("name", "kinds", "statistic"),
    [
        ("rain (mm)", {}, np.sum),
        ("x", {"x": "amount"}, np.sum),
        ("x", {}, np.mean),
        ("rain", {"rain": "level"}, np.mean),
    ],
)
def test_amounts_are_summed_and_levels_averaged(name, kinds, statistic):
    table = long(HOURLY, name)
    table = pd.concat([table, table[::3]])  # a repeated row counts once
    found = fieldcast.forecast(table, step="1d", kinds=kinds)["value"]
    np.testing.assert_allclose(found, daily_forecast(statistic(DAYS, axis=2)), rtol=0.03)
    assert streamed(table, kinds=kinds) == list(found)
    early = table["time"] < "2024-01-08"
    forecaster = fieldcast.Forecaster(step="1d").fit(table[early], kinds=kinds)
    assert list(forecaster.update(table[~early]).predict()["value"]) == list(found)


@pytest.mark.parametrize("hours", [4, 20])
def test_a_partly_read_step_is_no_small_amount(hours):
    counts = np.random.default_rng(0).poisson(100.0, (2, 24 * 9 + hours)) + 0.0
    found = fieldcast.forecast(long(counts, "count"), step="1d")
    np.testing.assert_allclose(found["value"], 2400, rtol=0.03)


def test_a_running_total_is_not_summed_for_its_name():
    table = long(HOURLY.cumsum(axis=1), "rain")
    found = fieldcast.forecast(table, step="1d")["value"]
    np.testing.assert_allclose(found, HOURLY.sum(axis=1), rtol=0.2)
    assert streamed(table) == list(found)
