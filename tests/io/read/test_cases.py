"""Small files with the structure of real exports, where a copy lies beside the checkout."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import read

from fieldcast.data.timegrid import Step

SHARED = Path(__file__).parents[4] / "shared"
CASES = SHARED / "cases"
pytestmark = pytest.mark.skipif(not CASES.is_dir(), reason="the sample files are not at hand")
STATED = json.loads((CASES / "readings.json").read_text("utf-8")) if CASES.is_dir() else []


@pytest.mark.parametrize("case", STATED, ids=lambda case: case["file"])
def test_each_file_gives_its_stated_reading(case):
    record = read(CASES / case["file"])
    values = {name.split(" (")[0].split("[")[0]: each for name, each in record.values.items()}
    assert (len(record.stations), sorted(values)) == (case["stations"], sorted(case["variables"]))
    assert (
        record.step == Step.parse(case["step"])
        if record.is_regular
        else case["step"] == "irregular"
    )
    for cell in case["cells"] + case["missing"]:
        time = pd.Timestamp(cell["time"])
        times = record.times if time.tz else record.times.tz_localize(None)
        row = record.stations.index(cell["station"]) if cell["station"] else 0
        found = values[cell["variable"]][row, times.get_loc(time)]
        np.testing.assert_equal(found, cell.get("value", np.nan))


@pytest.mark.parametrize(
    ("pattern", "limit", "days"),
    [
        ("eea_?.parquet", 50, 0),
        ("aqs_hourly.csv", 35, 1),
        ("openaq_explorer.csv", 50, 1),
        ("aqs_ozone_daily.csv", 0.07, 6),
        ("aqs_partial_day.csv", 35, 0),
        ("openaq_archive.csv", 50, 1),
        ("cf_bounds_end.nc", 50, 1),
        ("ukair_selector.csv", 50, 1),
    ],
)
def test_days_over_a_limit(pattern, limit, days):
    record = read(CASES / pattern)
    (values,) = record.values.values()
    starts = record.times - record.step.duration * int(record.stamps == "end")
    assert (pd.DataFrame(values.T, starts).resample("D").mean() > limit).sum(axis=None) == days


@pytest.mark.parametrize(
    ("names", "stations", "variable", "least", "most"),
    [
        (["aqs_no2.csv", "plain_no2.csv"], 2, "no2", 38, 44),
        (["cf_flag_masks.nc"], 1, "pm10", 10, 14),
        (["cf_flag_nofail.nc"], 1, "pm10", 10, 14),
        (["cf_short_fill.nc"], 1, "pm10", 10, 14),
        (["toa5_long.dat"], 1, "Count", 50, 53),
        (["41001c2020.txt"], 1, "GDR", 99, 101),
        (["41001h2003.txt"], 1, "PRES", 1015, 1015),
        (["ghcn_*.csv"], 2, "TMAX", 30, 31),
        (["usgs_api_two.csv"], 1, "Gage height", 2, 3),
        (["usgs_?.rdb"], 3, "Temperature, water", 5, 10),
        (["ukair_flat.csv"], 1, "pm10", 10, 14),
        (["Raw_Data_*.csv"], 2, "pm25", 40, 95),
        (["smhi_cloud.csv"], 1, "Total molnmängd", 100, 100),
    ],
)
def test_each_source_is_read_as_its_makers_describe_it(names, stations, variable, least, most):
    record = read([CASES / name for name in names], variables=variable)
    (values,) = record.values.values()
    assert len(record.stations) == stations
    assert (np.nanmin(values), np.nanmax(values)) == pytest.approx((least, most), abs=0.7)


@pytest.mark.parametrize(
    "name", ["swiss_groundwater", "rivers", "stockholm_daily", "irish_wind", "logan_river"]
)
def test_a_network_with_words_for_names_is_stations(name):
    long = pd.read_parquet(SHARED / "data" / name / "readings.parquet")
    frame = long.pivot(index="time", columns="station", values=long.columns[2])
    assert read(frame).stations == tuple(frame.columns)
