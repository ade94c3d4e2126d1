"""Hours, days or months side by side."""

import calendar

import numpy as np
import pandas as pd
import pytest
from helpers import read

DAYS = pd.date_range("2024-01-01", periods=10)
SMOOTH = np.sin(np.arange(240) / 9).round(3)


@pytest.mark.parametrize(
    ("names", "first"),
    [(range(24), 0), (range(1, 25), 1), ([f"H{hour:02}" for hour in range(1, 25)], 1)],
)
def test_hours_as_columns(names, first):
    record = read(pd.DataFrame(SMOOTH.reshape(10, 24), DAYS, names))
    assert record.values["value"].tolist() == [SMOOTH.tolist()]
    assert (record.times[0].hour, record.stamps) == (first, "end" if first else None)


def test_stations_numbered_to_24_stay_stations():
    values = SMOOTH[::24, None] + np.random.default_rng(0).normal(0, 0.1, (10, 24))
    assert len(read(pd.DataFrame(values, DAYS, range(1, 25))).stations) == 24


def test_keys_in_another_language_are_known_by_their_contents():
    keys = pd.DataFrame({"站": "Hill", "日": DAYS[:5].repeat(2), "項": ["O3", "PM2.5"] * 5})
    record = read(keys.join(pd.DataFrame(SMOOTH.reshape(10, 24))))
    assert (record.stations, list(record.values)) == (("Hill",), ["O3", "PM2.5"])
    assert record.values["PM2.5"][0, 0] == SMOOTH[24]


def test_months_as_columns_beside_the_years_total():
    months = pd.DataFrame(SMOOTH.reshape(20, 12), columns=calendar.month_name[1:])
    record = read(months.assign(Year=range(2000, 2020), Annual=9.5))
    assert (record.values["value"].tolist(), str(record.step)) == ([SMOOTH.tolist()], "1 month")


def test_days_as_columns_end_with_their_month():
    days = pd.DataFrame(np.ones((2, 31)), columns=range(1, 32))
    assert len(read(days.assign(year=2023, month=[2, 3])).times) == 28 + 31


@pytest.mark.parametrize("name", ["{}時", "{} Uhr", "hora {}"])
def test_hours_are_named_in_other_languages(write, name):
    rows = [["date", *map(name.format, range(24))], ["2024-01-01", *map(str, range(24))]]
    record = read(write("\n".join(map(",".join, rows))))
    assert record.values["value"].tolist() == [list(range(24))]
