import numpy as np
import pandas as pd
import pytest

from fieldcast.data.timegrid import Step, step_to_suggest


@pytest.mark.parametrize(
    ("span", "steps"), [(5, 5), ("5", 5), ("2h", 8), ("1.5 hours", 6), ("1D", 96), ("20min", 1)]
)
def test_durations_become_steps(span, steps):
    assert Step(pd.Timedelta(minutes=15)).steps_in(span) == steps


def test_the_step_to_suggest_is_near_each_stations_own_spacing():
    times = pd.to_datetime(["2024-01-03 08:00", "2024-01-03 09:10", "2024-02-04 10:00"])
    assert step_to_suggest(times, np.array([[1, np.nan, 2], [np.nan, 3, np.nan]])) == "1month"
