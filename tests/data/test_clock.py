"""The clock that numbers the steps of the online models."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.data.clock import Clock
from fieldcast.data.timegrid import Step, find_grid

seeds = st.integers(0, 999)


@given(
    st.sampled_from(["10min", "h", "D", "7D", "MS", "ME", "QS", "YS"]),
    st.sampled_from([None, "UTC", "Europe/Paris", "Australia/Lord_Howe", "+05:30"]),
    st.integers(0, 400),
)
def test_clock_carries_a_record_on(frequency, zone, day):
    start = pd.Timestamp("2023-01-01") + pd.Timedelta(days=day)
    times = pd.date_range(start, periods=60, freq=frequency, tz=zone)
    clock = Clock.through(times[:20], find_grid(times[:20]).step)
    assert list(clock.times(np.arange(60))) == list(times)
    steps, fits = clock.steps_at(times)
    assert fits.all()
    np.testing.assert_array_equal(steps, np.arange(60))


@given(st.sampled_from(["10min", "1h", "6h", "1d"]), st.sampled_from([None, "Asia/Kolkata"]), seeds)
def test_binning_floors_times(step, zone, seed):
    offsets = pd.to_timedelta(np.sort(np.random.default_rng(seed).integers(0, 10**6, 20)), "s")
    times = pd.Timestamp("2024-03-05", tz=zone) + offsets
    clock = Clock.binning(times[0], Step.parse(step))
    assert list(clock.times(clock.steps_at(times)[0])) == list(
        times.floor(Step.parse(step).duration)
    )


def test_a_local_day_is_an_hour_short_when_the_clocks_go_forward():
    clock = Clock.binning(pd.Timestamp("2024-03-30 05:00", tz="Europe/Berlin"), Step.parse("1d"))
    assert clock.hours_in(np.array([0, 1, 1, 2])).tolist() == [24, 23, 23, 24]
