import pandas as pd
import pytest

from fieldcast.data.timegrid import Step


@pytest.mark.parametrize(
    ("span", "steps"), [(5, 5), ("5", 5), ("2h", 8), ("1.5 hours", 6), ("1D", 96), ("20min", 1)]
)
def test_durations_become_steps(span, steps):
    assert Step(pd.Timedelta(minutes=15)).steps_in(span) == steps
