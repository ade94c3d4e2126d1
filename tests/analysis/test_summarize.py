import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import long, network, read, wide, with_blocks_hidden
from hypothesis import given
from hypothesis import strategies as st

import fieldcast
from fieldcast.analysis.calendar import Calendar
from fieldcast.analysis.limits import Limit
from fieldcast.analysis.summarize import summarize_record, whole_interval
from fieldcast.data.simulate import simulate_network
from fieldcast.options.verbs import SummarizeOptions
from fieldcast.screening.screen import screen


def record(times, seed=0, missing=0.2):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random(len(times)) < missing, np.nan, rng.gamma(4, 10, len(times)))
    return pd.DataFrame({"a": values}, times.rename("time"))


@given(
    st.sampled_from(["h", "15min", "3h", "D"]),
    st.sampled_from([None, "Europe/Berlin", "Asia/Kolkata", "America/Sao_Paulo"]),
    st.sampled_from([("day", "D"), ("month", "M"), ("year", "Y")]),
    st.integers(0, 800),
)
def test_means_and_counts_equal_pandas(step, zone, period, day):
    start = pd.Timestamp("2017-01-01 12:00") + pd.Timedelta(days=day)
    frame = record(pd.date_range(start, periods=1500, freq=step, tz=zone), day)
    readings = read(frame)
    calendar, values = Calendar(readings, period[0], "mean", True), readings.values["value"]
    series = frame["a"].tz_localize(None)
    np.testing.assert_allclose(
        calendar.statistic("mean", values, False, None)[0],
        series.groupby(series.index.to_period(period[1])).mean(),
    )
    around = pd.date_range(end=frame.index[0], periods=200, freq=step).union(
        pd.date_range(frame.index[0], periods=1700, freq=step)
    )
    sizes = around.tz_localize(None).normalize().value_counts()
    days = series.groupby(series.index.normalize()).agg(["mean", "count"])
    valid = days["mean"].where(days["count"] >= 0.75 * sizes[days.index])
    counts = (valid > 40).where(valid.notna()).groupby(days.index.to_period(period[1]))
    np.testing.assert_array_equal(
        calendar.statistic("days_above", values, False, Limit(40))[0],
        counts.sum(min_count=1).astype(float),
    )


@pytest.mark.parametrize("step", ["h", "20min"])
def test_the_highest_8_hour_mean_follows_the_directive(step):
    frame = record(pd.date_range("2024-01-01", "2024-01-20 23:59", freq=step), missing=0.08)
    hours = frame["a"].resample("h").mean()
    hours = hours.where(frame["a"].resample("h").count() >= 0.75 * len(frame) / len(hours))
    expected = []
    for day in pd.date_range("2024-01-01", "2024-01-20"):
        # From 17:00 the day before until 01:00, to 16:00 until 24:00.
        starts = pd.date_range(day - pd.Timedelta(hours=7), periods=24, freq="h")
        windows = [hours[first : first + pd.Timedelta(hours=7)] for first in starts]
        means = [window.mean() for window in windows if window.count() >= 6]
        expected.append(max(means) if len(means) >= 18 else np.nan)
    readings = read(frame)
    calendar = Calendar(readings, "day", "max-8h", False)
    found = calendar.statistic("max_8h", readings.values["value"], False, None)[0]
    np.testing.assert_allclose(found, expected)
    assert np.isfinite(expected).sum() > 3


def test_an_hour_ending_at_midnight_belongs_to_the_day_before():
    frame = record(pd.date_range("2023-12-31 01:00", "2024-01-02 00:00", freq="h"), missing=0)
    table = fieldcast.summarize(frame, period="day", stamps="end")
    assert list(table["time"].dt.day) == [31, 1]
    np.testing.assert_allclose(table["value"], frame["a"].to_numpy().reshape(2, 24).mean(1), 1e-4)
    assert (table[["capture", "in_record"]] == 1).all(axis=None)
    assert (table["lower"] == table["upper"]).all()


def test_intervals_cover_and_means_beat_the_observed_ones():
    whole = simulate_network(8, 24 * 30)[1]
    truth = whole.values["pm25"]
    seen = with_blocks_hidden(truth, 0.3, 15)
    seen[:, [0, -1]] = truth[:, [0, -1]]
    table = summarize_record(
        screen(whole.with_values({"pm25": seen})), SummarizeOptions(period="day")
    ).table
    table["truth"] = truth.reshape(8, 30, 24).mean(axis=2).T.ravel()
    gappy = table[table["capture"].between(0.01, 0.99)]
    assert 0.82 < gappy["truth"].between(gappy["lower"], gappy["upper"]).mean() < 0.97
    errors = gappy[["value", "observed_only"]].sub(gappy["truth"], axis=0).abs().mean()
    assert errors["value"] < 0.5 * errors["observed_only"]


def test_intervals_of_counts_hold_about_their_level():
    rng = np.random.default_rng(0)
    draws = rng.binomial(6, rng.uniform(0.1, 0.9, 2000), (201, 2000))
    lower, upper = whole_interval(draws[1:], 0.9)
    assert 0.87 < np.mean((lower <= draws[0]) & (draws[0] <= upper)) < 0.93
    assert whole_interval(np.full((50, 1), 3), 0.9) == (3, 3)


def test_partial_periods_closed_stations_and_limits_by_variable(run, tmp_path):
    values = simulate_network(4, 50)[1].values["pm25"]
    values[0, 25:], values[1] = np.nan, 7
    frame = long(values, "PM10").assign(no2=lambda table: 2 * table["PM10"])
    frame["time"] = pd.Timestamp("2024-01-01") + (frame["time"] - frame["time"][0]) * 24
    frame.to_csv(path := tmp_path / "days.csv", index=False)
    code, out, _ = run("summarize", path, "--period", "month", "--above", "pm10=20", "--json")
    summary = json.loads(out)
    rows = (
        pd.DataFrame(summary["rows"])
        .set_index(["station", "variable", "statistic", "time"])
        .sort_index()
    )
    assert code == 0
    assert "only part of 1 month" in " ".join(summary["notes"])
    assert rows.loc["s000"].index.unique("time").tolist() == ["2024-01-01"]
    assert rows.loc["s001", "value"].isna().all()
    assert set(rows.xs("days_above", level="statistic").index.unique("variable")) == {"PM10"}
    february = rows.loc["s002", "PM10", "days_above", "2024-02-01"]
    assert february["value"] == february["observed_only"] == np.sum(values[2, 31:] > 20)
    assert february["capture"] == february["in_record"] == round(19 / 29, 4)


@pytest.mark.parametrize(
    ("step", "options", "message"),
    [
        ("D", {"daily": "max-8h"}, "divides an hour"),
        ("MS", {"above": 3}, "cannot be counted"),
        ("MS", {"period": "day"}, "longer than a day"),
        ("h", {"period": "week"}, "not a period"),
        ("h", {"above": {"no2": 3}}, "the variables are: value"),
        ("h", {"above": float("nan")}, "must be a number"),
        ("h", {"draws": 30, "level": 0.99}, "at least 200 draws"),
    ],
)
def test_bad_requests_are_refused(step, options, message):
    with pytest.raises(fieldcast.InputError, match=message):
        fieldcast.summarize(wide(np.arange(60.0)[None], step), **options)


def test_forecasts_and_maps_give_probabilities_that_agree_with_their_intervals(run, tmp_path):
    table, stations = network(4, 60)
    table.to_csv(data := tmp_path / "data.csv", index=False)
    stations.to_csv(places := tmp_path / "places.csv", index=False)
    for verb, options in ((fieldcast.forecast, {}), (fieldcast.map, {"at": stations})):
        plain = verb(table, stations=stations, horizon=2, **options)
        asked = verb(table, stations=stations, horizon=2, above=plain["upper"][0], **options)
        assert asked["probability_above"][0] == pytest.approx(0.05, abs=0.01)
        pd.testing.assert_frame_equal(asked[plain.columns], plain, check_flags=False)
    for command, more in (("forecast", []), ("map", ["--grid", "10km"])):
        output = tmp_path / f"{command}.nc"
        assert run(command, data, "--stations", places, "--above", 20, "-o", output, *more)[0] == 0
        chance = xr.load_dataset(output)["pm25_probability_above"]
        assert chance.attrs["long_name"] == "probability of pm25 above 20"
        assert 0 <= chance.min() <= chance.max() <= 1
    for more in (["--wide"], ["--above", "pm25=3"], ["--above", "high"]):
        assert run("forecast", data, "--above", 20, "-o", tmp_path / "out.csv", *more)[0] == 2
