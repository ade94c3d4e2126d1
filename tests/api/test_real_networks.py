"""Real records, where a copy of them lies beside the checkout."""

from pathlib import Path

import pandas as pd
import pytest
from helpers import read

import fieldcast
from fieldcast.analysis.explain.timing import describe_timing

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real networks are not at hand")


def test_aqi36_error_and_coverage():
    table = pd.read_parquet(DATA / "aqi36/readings.parquet")
    filled = fieldcast.fill(table[~table["hidden"]], stations=DATA / "aqi36/stations.csv")
    test = table[table["hidden"] & table["time"].dt.month.isin([3, 6, 9, 12])]
    cells = test.merge(filled, on=["time", "station"])
    assert len(cells) == 20_434
    assert (cells["value"] - cells["pm25"]).abs().mean(skipna=False) <= 9.45
    assert 0.87 <= cells["pm25"].between(cells["lower"], cells["upper"]).mean() <= 0.93


def test_a_century_of_months():
    description = fieldcast.inspect(DATA / "colorado_tmax/readings.parquet")
    assert (description["step"], description["steps"]) == ("1 month", 1236)
    assert description["variables"]["tmax"]["readings"] == 178_337


def hours_behind(network):
    readings = read(DATA / network / "readings.parquet")
    result = describe_timing(readings.grid, *readings.values.values(), readings.stations, 0.9)
    return pd.Series({each["follower"]: each["delay"]["hours"] for each in result["delays"]})


def test_a_river_is_not_a_day_off():
    expected = {"lees_ferry": 0, "grand_canyon": 19, "diamond_creek": 44}
    assert hours_behind("rivers").to_dict() == pytest.approx(expected, abs=1.5)


def test_irish_wind_comes_from_the_west():
    stations = pd.read_csv(DATA / "irish_wind/stations.csv", index_col="station")
    assert hours_behind("irish_wind").corr(stations["lon"]) > 0.9
