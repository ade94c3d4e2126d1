import numpy as np
import pandas as pd
import pytest

from fieldcast.data.errors import InputError
from fieldcast.data.record import Grid
from fieldcast.data.simulate import simulate_network
from fieldcast.data.timegrid import Step


def test_a_grid_refuses_a_wrong_shape():
    times = pd.date_range("2024", periods=3)
    with pytest.raises(InputError, match="stations by steps"):
        Grid(times, Step(times[1] - times[0]), ("a",), {"x": np.zeros((3, 1))}, np.zeros((1, 2)))


def test_the_two_views_hold_the_same_readings():
    record = simulate_network(5, 80)[1]
    record.values["pm25"][1:, 10:30] = np.nan
    again = record.with_source(record.rows)
    assert (record.is_gridded, again.is_gridded, again.moves) == (True, False, False)
    assert len(record.rows) == np.isfinite(record.values["pm25"]).sum()
    assert again.stations == record.stations
    np.testing.assert_array_equal(again.values["pm25"], record.values["pm25"])
    np.testing.assert_array_equal(again.positions, record.positions)
