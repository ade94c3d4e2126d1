"""Time series from NetCDF and xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import read
from sample_tables import TIMES

import fieldcast
from fieldcast import InputError


def test_netcdf_flags_valid_range_and_zone(tmp_path):
    flags = {"flag_values": np.array([1, 3, 4], "i1"), "flag_meanings": "good suspect bad"}
    about = {"ancillary_variables": "qc", "valid_max": 50.0, "units": "K"}
    variables = {
        "t": ("time", [1, 2, 3, 99.0], about),
        "qc": ("time", np.array([1, 3, 4, 1], "i1"), flags),
    }
    xr.Dataset(variables, {"time": pd.date_range("2024", periods=4, freq="h")}).to_netcdf(
        tmp_path / "a.nc"
    )
    readings = read(tmp_path / "a.nc")
    np.testing.assert_equal(readings.values, {"t": [[1, 2, np.nan, np.nan]]})
    assert readings.provisional["t"].tolist() == [[False, True, False, False]]
    assert (str(readings.times.tz), readings.conventions.units) == ("UTC", {"t": "K"})


def test_a_gridded_dataset_is_refused():
    with pytest.raises(InputError, match="Select stations"):
        read(xr.DataArray(np.ones((3, 2, 2)), {"time": TIMES, "y": [1, 2], "x": [1, 2]}))


HOURS = pd.date_range("2024", periods=4, freq="h")


@pytest.mark.parametrize(
    "flags",
    [
        {"flag_masks": [1, 2], "flag_meanings": "low_battery bad_data"},
        {"flag_values": [0, 3], "flag_meanings": "no_test_failed failed"},
        {"flag_masks": [6, 6], "flag_values": [2, 4], "flag_meanings": "invalid warm"},
    ],
)
def test_flags_as_masks_and_in_negated_words(flags):
    variables = {
        "t": ("time", [1, 2, 500, 4.0], {"ancillary_variables": "qc"}),
        "qc": ("time", [0, 1, 3, 0], flags),
    }
    np.testing.assert_equal(
        read(xr.Dataset(variables, {"time": HOURS})).values["t"], [[1, 2, np.nan, 4]]
    )


def test_an_unwritten_integer_is_missing(tmp_path):
    packed = ("time", np.array([10, -32767, 30, 40], "i2"), {"scale_factor": 0.5})
    xr.Dataset({"t": packed}, {"time": HOURS}).to_netcdf(tmp_path / "a.nc")
    np.testing.assert_equal(read(tmp_path / "a.nc").values["t"], [[5, np.nan, 15, 20]])


@pytest.mark.parametrize("stamps", ["start", "end"])
def test_bounds_zone_and_sums_survive_a_fill(tmp_path, stamps):
    times = pd.date_range("2024", periods=30, freq="h", tz="Asia/Kolkata")
    frame = pd.DataFrame({"time": times, "station": "a", "tipped": np.arange(30.0) % 7})
    fieldcast.fill(frame, stamps=stamps, kinds={"tipped": "amount"}, output=tmp_path / "a.nc")
    record = read(tmp_path / "a.nc")
    assert (record.stamps, record.variables["tipped"].kind) == (stamps, "amount")
    assert record.times.astype(str).tolist() == times.astype(str).tolist()


def test_a_fills_rejected_reading_is_read_back_whatever_its_flag():
    def flags(numbers, meanings):
        return "time", numbers, {"flag_values": [0, 1], "flag_meanings": meanings}

    variables = {
        "t": ("time", [1, 2, 3, 4.0], {"ancillary_variables": "t_observed t_flag t_reading"}),
        "t_observed": flags([1, 0, 0, 1], "estimated observed"),
        "t_flag": flags([0, 0, 1, 0], "none fail"),
        "t_reading": ("time", [np.nan, np.nan, 77, np.nan]),
    }
    record = read(xr.Dataset(variables, {"time": HOURS}))
    np.testing.assert_equal(record.values, {"t": [[1, np.nan, 77, 4]]})
