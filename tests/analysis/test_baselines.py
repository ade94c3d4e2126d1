import numpy as np
import pytest

from fieldcast.analysis.baselines import inverse_distance
from fieldcast.data.gaps import linear_in_time

NAN = np.nan


def test_baselines_by_hand():
    assert linear_in_time(np.array([[NAN, 1, NAN, 4]])).tolist() == [[1, 1, 2.5, 4]]
    assert linear_in_time(np.array([[350, NAN, 20]]), is_direction=True)[0, 1] == 5
    values = np.array([[10, NAN], [0, 4], [5, 3]])
    distances = np.array([[0, 1, 2], [1, 0, 1], [2, 1, 0]])
    assert inverse_distance(values, distances)[0, 1] == pytest.approx(10 + (2 - 1 / 4) / 1.25)
