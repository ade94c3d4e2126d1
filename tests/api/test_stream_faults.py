"""Faulty sensors, which a stream, a file's forecast and a `Forecaster` must treat alike."""

import numpy as np
import pandas as pd
import pytest
from helpers import long

import fieldcast
from fieldcast.api.stream import Stream
from fieldcast.options.verbs import StreamOptions

RNG = np.random.default_rng(0)
HEALTHY = (130 + 2 * RNG.normal(size=90).cumsum() + RNG.normal(0, 2, (4, 90))).round(2)
STATIONS = pd.DataFrame(
    {
        "station": [f"s00{row}" for row in range(4)],
        "lat": [48, 48.1, 48, 48.1],
        "lon": [9, 9, 9.1, 9.1],
    }
)


def faulty(start, value):
    values = HEALTHY.copy()
    values[0, start:] = value
    return long(values, "pm25")


def follow(table, **options):
    """The first station's forecasts as steps by columns, and the messages."""
    rows, messages = [], []
    lines = table.sort_values("time").to_csv(index=False).encode().splitlines()
    Stream(StreamOptions(stations=STATIONS, **options), rows.extend, messages.append).follow(lines)
    return np.array([row[3] for row in rows if row[1] == "s000"]), messages


@pytest.mark.parametrize(("start", "value"), [(60, 0), (0, 5), (60, 65535), (60, 118)])
def test_a_dead_sensor_is_flagged_and_follows_its_neighbours(start, value):
    table = faulty(start, value)
    streamed, messages = follow(table)
    assert sum("; rejected" in each for each in messages) == 1
    told = 12 if value in (5, 118) else 1
    assert np.abs(streamed[start + told :, 0] - HEALTHY[1:, start + told :].mean(axis=0)).max() < 8
    in_file = fieldcast.forecast(table, stations=STATIONS).iloc[0]
    np.testing.assert_allclose(
        streamed[-1, :3], list(in_file[["value", "lower", "upper"]]), rtol=0.03
    )


def test_a_warm_forecaster_takes_a_freeze_back():
    values = np.hstack([HEALTHY, HEALTHY[:, ::-1]] * 4)[:, :600]
    values[0, 575:] = values[0, 574]
    table = long(values, "pm25")
    hours = (table["time"] - table["time"].min()) // pd.Timedelta("1h")
    forecaster = fieldcast.Forecaster().fit(table[hours < 575])
    for _, rows in table[hours >= 575].groupby(hours // 5):
        forecaster.update(rows)
    found = forecaster.predict()["value"]
    assert abs(found[0] - found[1:].mean()) < 0.4 * abs(values[0, -1] - found[1:].mean())


def test_a_forecaster_goes_on_rejecting_what_its_record_ended_in():
    table = faulty(60, 118)
    early = table["time"] < table["time"].max() - pd.Timedelta(hours=4)
    found = fieldcast.Forecaster().fit(table[early]).update(table[~early]).predict()
    pd.testing.assert_frame_equal(found, fieldcast.forecast(table), rtol=1e-3)


def test_a_stream_can_be_told_to_reject_nothing():
    streamed, messages = follow(faulty(60, 0), reject="none")
    assert streamed[-1, 0] < 5
    assert not any("rejected" in each for each in messages)


@pytest.mark.parametrize("step", [None, "3h"])
def test_a_stream_leaves_out_excluded_spells_as_a_file_does(step):
    table = faulty(70, HEALTHY[0, 70:] + 9)
    spells = pd.DataFrame({"station": ["s000"], "start": ["2024-01-03 22:00"], "end": [""]})
    excluded = fieldcast.forecast(table, stations=STATIONS, exclude=spells, step=step)["value"][0]
    assert follow(table, exclude=spells, step=step)[0][-1, 0] == excluded
    assert excluded < fieldcast.forecast(table, step=step)["value"][0] - 4


def test_a_code_does_not_hide_in_the_mean_of_a_step():
    values = np.tile(HEALTHY, 2)[:, :168]
    values[0, -3] = 65535
    streamed, messages = follow(long(values, "pm25"), step="1d")
    assert "65535 at s000" in messages[-1]
    assert (
        streamed[-1, 0]
        == fieldcast.forecast(long(values, "pm25"), stations=STATIONS, step="1d")["value"][0]
    )


def test_the_flag_column_names_a_fault_while_it_lasts_even_across_runs(tmp_path):
    values = HEALTHY.copy()
    values[0, 60:70], values[1, 80] = 65535, 900
    table, rows = long(values, "pm25").sort_values("time"), []
    for part in (table[: 4 * 65], table[4 * 65 :]):
        stream = Stream(StreamOptions(state=tmp_path / "state.npz"), rows.extend, len)
        stream.follow(part.to_csv(index=False).encode().splitlines())
    flagged = {divmod(at, 4): row.flag for at, row in enumerate(rows) if row.flag}
    assert flagged == {(step, 0): "code" for step in range(60, 70)} | {(80, 1): "spike"}
