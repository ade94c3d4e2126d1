"""Tables put on one grid, at their own step or averaged to another."""

import numpy as np
import pandas as pd
import pytest
from helpers import read
from sample_tables import CLEAN_ROWS, EXPECTED, HEADER, HOURS, table

import fieldcast
from fieldcast import InputError


@pytest.mark.parametrize(
    ("freq", "step"),
    [
        ("10s", "10 seconds"),
        ("15min", "15 minutes"),
        ("3h", "3 hours"),
        ("D", "1 day"),
        ("W", "7 days"),
        ("MS", "1 month"),
        ("ME", "1 month"),
        ("QS", "3 months"),
        ("YS", "1 year"),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Asia/Kolkata"])
def test_any_regular_step_is_restored(freq, step, zone):
    times = pd.date_range("2000-02-01", periods=100, freq=freq, tz=zone)
    readings = read(pd.DataFrame({"a": np.arange(100.0)}, times).drop(times[[3, 4, 50]]))
    assert str(readings.step) == step
    assert readings.times.tolist() == times.tolist()
    assert str(readings.times.tz) == str(times.tz)
    assert np.flatnonzero(np.isnan(readings.values["value"])).tolist() == [3, 4, 50]


def test_several_files_are_joined(write):
    parts = [
        write(HEADER + "".join(CLEAN_ROWS[:2]), "a.csv"),
        write(HEADER + "".join(CLEAN_ROWS[2:]), "b.csv"),
    ]
    np.testing.assert_array_equal(read(parts).values["pm25"], EXPECTED)


@pytest.mark.parametrize("hours", [3, 60 * 8766])
def test_a_mistyped_year_is_named_beside_any_length_of_record(hours):
    times = pd.date_range(end="2024-01-01", periods=hours, freq="h").append(
        pd.DatetimeIndex(["2204-01-01"])
    )
    with pytest.raises(InputError, match=f"row {hours + 1}: 2204-01-01"):
        read(pd.DataFrame({"a": 1.0}, times))


def test_mixed_rates_are_noted_and_a_step_averages_them():
    quarters = pd.date_range(HOURS[0], periods=8, freq="15min")
    fast = table("b", quarters, np.arange(8.0), wind_dir=[350, 10, 340, 20, 80, 100, 90, 90])
    sources = [table(times=HOURS[:2], values=[5, 6]), fast]
    assert "steps of 15 minutes" in read(sources).notes[0]
    hourly = read(sources, step="1h")
    assert hourly.values["o3"].tolist() == [[5, 6], [1.5, 5.5]]
    assert hourly.values["wind_dir"][1].tolist() == [0, 90]


def test_days_of_23_and_25_hours_are_averaged_whole():
    times = pd.date_range("2024-03-30", "2024-10-28 23:00", freq="h", tz="Europe/Paris")
    daily = fieldcast.fill(table(times=times, values=times.day_of_year * 1.0), step="1d")
    assert daily["value"].tolist() == daily["time"].dt.day_of_year.tolist()
