"""Time series from NetCDF and xarray."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import read
from sample_tables import TIMES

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
