"""Jittered clocks, and times that start or end their periods."""

import numpy as np
import pandas as pd
import pytest
from exports import FORMATS
from helpers import read
from hypothesis import given
from hypothesis import strategies as st
from sample_tables import HOURS, OZONE, PPB, table

import fieldcast
from fieldcast import Forecaster


def test_an_hour_ending_export_and_an_hour_starting_one_in_ppb_agree(write):
    ending = write(FORMATS["ukair"].text(OZONE, "2024-03-01 01:00"))
    with_code = np.r_[-999, OZONE[1:] * PPB]
    starting = table(values=with_code, unit="ppb", lat=51.6, lon=-1.4)
    for sources in ([ending, starting], [starting, ending]):
        readings = read(sources)
        assert readings.times.tolist() == HOURS.tolist()
        assert (readings.conventions.units, readings.conventions.stamps) == (
            {"Ozone": "ugm-3"},
            "start",
        )
        np.testing.assert_allclose(
            readings.values["Ozone"], [OZONE, np.r_[np.nan, OZONE[1:]]], rtol=1e-5
        )
    notes = " ".join(readings.notes)
    assert "199 readings converted from ppb to ugm-3 (times 1.9953)" in notes
    assert "moved by 1 hour to the start" in notes

    (lead,) = fieldcast.explain(sources, model="se-lmc").summary["variables"]["Ozone"]["leads"]
    assert lead["delay"]["hours"] < 0.05
    assert fieldcast.fill(sources)["value"][1] == pytest.approx(OZONE[0], rel=0.05)
    ahead = fieldcast.forecast(sources)
    place = fieldcast.map(sources, at=pd.DataFrame({"lat": [51.55], "lon": [-1.45]}), horizon=1)
    np.testing.assert_allclose(ahead["value"], place["value"].item(), rtol=0.05)
    assert {*ahead["unit"], *place["unit"]} == {"ugm-3"}


def test_plain_tables_end_their_periods_by_24_00_by_name_or_by_option(write):
    hours = "".join(f"2024-03-01,{hour},b,{hour}\n" for hour in range(1, 25))
    start = table(times=HOURS[:24].tz_localize(None), values=np.arange(1.0, 25))
    later = start.assign(station="b", time=start["time"] + pd.Timedelta(hours=1))
    for ending in (
        write("date,hour,station,o3\n" + hours),
        later.rename(columns={"time": "time (end)"}),
    ):
        assert np.ptp(read([start, ending]).values["o3"], axis=0).tolist() == [0] * 24
        assert read(ending).times[0].hour == 1
        assert read(ending, step="1d").values["o3"].tolist() == [[12.5]]
    assert read(later, step="1d", stamps="end").values["o3"].tolist() == [[12.5]]


@given(
    st.sampled_from(["10s", "1min", "10min", "h", "D"]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([None, "Asia/Kolkata"]),
    st.integers(0, 999),
)
def test_jittered_clocks_are_put_back_on_their_step(freq, phase, zone, seed):
    rng, times = (
        np.random.default_rng(seed),
        pd.date_range("2024-01-01", periods=40, freq=freq, tz=zone),
    )
    step = times[1] - times[0]
    times = times + phase * step
    loggers = [
        table(name, times + (step * pd.Index(rng.uniform(-0.03, 0.03, 40))).round("ms"), OZONE[:40])
        for name in "ab"
    ]
    readings = read(pd.concat(loggers).drop(index=7))
    assert readings.times.tolist() == times.tolist()
    assert np.isnan(readings.values["o3"]).sum() == 2
    assert "moved onto the step" in readings.notes[0]


def test_loggers_that_are_each_a_few_seconds_off_share_one_step():
    loggers = [table(str(late), HOURS + pd.Timedelta(seconds=late)) for late in (-4, 3, 11)]
    assert read(loggers).times.tolist() == HOURS.tolist()


def test_one_later_row_is_moved_to_the_forecasters_convention_too():
    forecaster = Forecaster().fit(table()[:9], stamps="start")
    origin = forecaster.update(table()[10:11], stamps="end").predict()["origin"].item()
    assert origin == HOURS[9]


def test_bursts_and_days_across_a_clock_change_are_no_jitter():
    bursts = HOURS[:9].repeat(20) + pd.to_timedelta(np.tile(np.arange(20), 9), "s")
    days = pd.date_range("2024-03-20", periods=30, tz="UTC").tz_convert("Europe/Paris")
    for times in (bursts, days):
        readings = read(table(times=times, values=OZONE[: len(times)]))
        assert readings.times[np.isfinite(readings.values["o3"][0])].tolist() == times.tolist()
