"""Real records, where a copy of them lies beside the checkout."""

from pathlib import Path

import pandas as pd
import pytest

import fieldcast

DATA = Path(__file__).parents[2] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real networks are not at hand")


def test_aqi36_error_and_coverage():
    table = pd.read_parquet(DATA / "aqi36/readings.parquet")
    filled = fieldcast.fill(table[~table["hidden"]], stations=DATA / "aqi36/stations.csv")
    test = table[table["hidden"] & table["time"].dt.month.isin([3, 6, 9, 12])]
    cells = test.merge(filled, on=["time", "station"])
    assert len(cells) == 20_434
    assert (cells["value"] - cells["pm25"]).abs().mean(skipna=False) <= 9.6
    assert 0.87 <= cells["pm25"].between(cells["lower"], cells["upper"]).mean() <= 0.93


def test_a_century_of_months():
    description = fieldcast.inspect(DATA / "colorado_tmax/readings.parquet")
    assert (description["step"], description["steps"]) == ("1 month", 1236)
    assert description["variables"]["tmax"]["readings"] == 178_337
