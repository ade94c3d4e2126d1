"""Positions from a stations table."""

import numpy as np
import pytest
from helpers import read
from sample_tables import CLEAN

from fieldcast import InputError


def test_positions_are_matched_by_name(write):
    stations = write(
        "Station;Latitude;Longitude;height\nna;0;0;1\n7;48,5;350;2\nextra;1;1;3\n", "s.csv"
    )
    readings = read(write(CLEAN), stations=stations)
    np.testing.assert_array_equal(readings.positions, [[48.5, -10], [np.nan, np.nan]])
    assert "0,0, for: NA" in readings.notes[0]
    assert "not in the readings: extra" in readings.notes[1]
    with pytest.raises(InputError, match="no station here"):
        read(write(CLEAN), stations=write("station,lat,lon\nx,1,1\n", "s.csv"))
