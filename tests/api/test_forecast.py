import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, long, network, read, roaming, wide
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

import fieldcast
from fieldcast import Forecaster, InputError
from fieldcast.analysis.backtest import forecast as backtest
from fieldcast.data.estimates import Request
from fieldcast.data.simulate import simulate_network
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice
from fieldcast.online.field.cycles import TIDES

NUMBERS = ["value", "lower", "upper", "mean"]


def assert_sane(table):
    assert np.isfinite(table[NUMBERS]).all(axis=None)
    assert ((table["lower"] <= table["value"]) & (table["value"] <= table["upper"])).all()


def replay(values, horizon, origins):
    """The forecasts as issued: `NUMBERS` by leads by stations by origins."""
    record, origins = read(long(values, "pm25")), np.array(origins)
    issued = backtest.replay(record, "pm25", origins, horizon, Request(), Choice())
    return np.stack(list(issued), -1)


def tide(hours):
    return np.cos(2 * np.pi * hours / 12.4206) + 0.3 * np.cos(2 * np.pi * hours / 12 + 1)


def test_table_has_every_station_and_step_in_the_input_zone():
    readings, stations = network(3, 60)
    readings["time"] = readings["time"].dt.tz_localize("Asia/Kolkata")
    before = readings.copy()
    table = fieldcast.forecast(readings, stations=stations, horizon="3h")
    pd.testing.assert_frame_equal(readings, before)
    assert list(table.columns) == ["time", "station", "variable", *NUMBERS, "origin"]
    assert set(table["origin"]) == {readings["time"].max()}
    assert (
        list((table["time"] - table["origin"]) / pd.Timedelta("1h")) == [1] * 3 + [2] * 3 + [3] * 3
    )
    assert str(table["time"].dt.tz) == "Asia/Kolkata"
    assert_sane(table)
    spread = fieldcast.forecast(readings, stations=stations, horizon=3, wide=True)
    np.testing.assert_array_equal(spread["sim2"], table["value"][1::3])


def test_forecasts_beat_persistence_and_cover_at_each_lead():
    readings, truth = (each.values["pm25"] for each in simulate_network(8, 1500, 3))
    origins, leads = np.arange(600, 1488), np.arange(1, 13)[:, None]
    value, lower, upper, _ = replay(readings, 12, origins)
    truth, last = truth[:, origins + leads].swapaxes(0, 1), truth[:, origins]
    heard = np.isfinite(readings[:, origins])
    for lead in (0, 5, 11):
        errors = [np.abs(each - truth[lead])[heard].mean() for each in (value[lead], last)]
        assert errors[0] < 0.97 * errors[1]
        assert 0.87 < np.mean((lower[lead] <= truth[lead]) & (truth[lead] <= upper[lead])) < 0.93


@pytest.mark.parametrize(
    ("frequency", "period", "steps"),
    [("h", 24, 400), ("D", 7, 400), ("D", 365.25, 1200), ("MS", 12, 80)],
)
def test_cycles_carry_on(frequency, period, steps):
    horizon = int(period) + 40
    truth = 5 * np.sin(2 * np.pi * np.arange(steps + horizon) / period + np.arange(3)[:, None])
    seen = truth[:, :steps] + np.random.default_rng(0).normal(0, 0.5, (3, steps))
    table = fieldcast.forecast(wide(seen, frequency), horizon=horizon)
    assert np.abs(column_as_grid(table, "value") - truth[:, steps:]).mean() < 0.5


def test_tides_that_end_in_a_surge_stay_bounded_and_in_phase_for_a_year():
    levels = tide(np.arange(720)) + np.random.default_rng(0).normal(0, 0.03, (2, 720))
    levels[:, -12:] += np.linspace(0, 1.5, 12)
    table = fieldcast.forecast(wide(levels), horizon="365d")
    assert_sane(table)
    assert table[["lower", "upper"]].abs().max(axis=None) < 10
    later = column_as_grid(table, "value")[0, 200:1500]
    assert np.abs(later - tide(np.arange(920, 2220))).mean() < 0.3


@pytest.mark.parametrize("model", ["auto", "fdybm", "far", "gdybm", "var"])
def test_steps_one_at_a_time_equal_all_at_once(model, tmp_path):
    readings, stations = network(4, 45)
    steps = [rows for _, rows in readings.groupby("time")]
    forecaster = Forecaster(3, model=model).fit(pd.concat(steps[:20]), stations=stations)
    for rows in steps[20:]:
        forecaster.predict()
        forecaster.save(tmp_path / "state.npz")
        forecaster = Forecaster.load(tmp_path / "state.npz").update(rows).update(rows)
    expected = fieldcast.forecast(readings, stations=stations, horizon=3, model=model)
    pd.testing.assert_frame_equal(forecaster.predict(), expected, check_exact=True)
    assert_sane(expected)


@pytest.mark.parametrize("model", ["fdybm", "far", "gdybm", "var"])
def test_paper_models_follow_the_field(model):
    readings, stations = network(8, 400)
    times = readings["time"].unique()
    forecaster = Forecaster(model=model).fit(
        readings[readings["time"] < times[300]], stations=stations
    )
    pairs = []
    for _, rows in readings[readings["time"] >= times[300]].groupby("time"):
        pairs.append(forecaster.predict().merge(rows))
        forecaster.update(rows)
    pairs = pd.concat(pairs)
    assert (pairs["value"] - pairs["pm25"]).abs().mean() < 0.7 * (
        pairs["pm25"] - readings["pm25"].median()
    ).abs().mean()
    assert pairs["pm25"].between(pairs["lower"], pairs["upper"]).mean() > 0.8


@pytest.mark.parametrize("model", ["fdybm", "var"])
def test_paper_models_stay_near_the_readings_far_ahead(model):
    readings, stations = network(4, 40)
    table = fieldcast.forecast(readings, stations=stations, horizon=1200, model=model)
    assert_sane(table)
    assert table["value"].max() < 2 * readings["pm25"].max()


@settings(max_examples=5)
@given(st.integers(0, 99), st.sampled_from([1e-6, 1000]))
def test_row_order_and_unit_change_nothing(seed, factor):
    readings, stations = network(4, 80, seed)
    expected = fieldcast.forecast(readings, stations=stations, horizon=2)
    other = readings.sample(frac=1, random_state=seed).assign(
        pm25=lambda rows: factor * rows["pm25"]
    )
    found = fieldcast.forecast(other, stations=stations, horizon=2)
    np.testing.assert_allclose(found[NUMBERS] / factor, expected[NUMBERS], rtol=1e-3)


@given(
    st.integers(0, 9999),
    st.sampled_from(["noise", "walk", "rain", "stairs", "ramp", "wild", "huge"]),
    st.sampled_from([1, 2, 5]),
    st.integers(4, 70),
    st.sampled_from(["auto", "auto", "fdybm", "var"]),
)
def test_any_record_gives_finite_ordered_estimates(seed, kind, stations, steps, model):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(stations, steps))
    values = {
        "noise": noise,
        "walk": noise.cumsum(axis=1),
        "rain": np.exp(noise) * (noise > 0.8),
        "stairs": noise.cumsum(axis=1) // 3,
        "ramp": np.arange(steps) + 0 * noise,
        "wild": rng.standard_cauchy(noise.shape) ** 3,
        "huge": 1e20 + 1e12 * noise,
    }[kind]
    values[:, 0] += 1 + 1e-8 * abs(values[:, 0])
    values[:, 3:][rng.random((stations, steps - 3)) < 0.3] = np.nan
    readings = long(values, "x").assign(
        lat=np.repeat(rng.integers(47, 49, stations), steps), lon=11
    )
    forecaster = Forecaster(30, model=model).fit(readings)
    assert_sane(forecaster.predict())
    assert_sane(forecaster.predict(at=pd.DataFrame({"lat": [48, -48], "lon": [11, -169]})))


@pytest.mark.parametrize("step", [0, 1, 2, 40, 148])
@pytest.mark.parametrize("wild", [5000.0, 1e12, -3000.0])
def test_one_wild_reading_does_not_spoil_forecasts(step, wild):
    values = simulate_network(5, 150, 1)[1].values["pm25"].copy()
    values[2, step] = np.nan
    expected = fieldcast.forecast(long(values, "pm25"), horizon=3)
    values[2, step] = wild
    found = fieldcast.forecast(long(values, "pm25"), horizon=3)
    np.testing.assert_allclose(found[NUMBERS], expected[NUMBERS], rtol=0.05)


@pytest.mark.parametrize(("stations", "last", "side"), [(1, 400, "upper"), (4, -60, "lower")])
def test_an_unconfirmed_last_reading_is_named_and_widens_the_forecast(stations, last, side):
    values = 14 + np.random.default_rng(0).normal(size=(stations, 80))
    values[0, -1] = np.nan
    calm = fieldcast.forecast(long(values, "temp"))
    values[0, -1] = last
    table = fieldcast.forecast(long(values, "temp"), above=(last + 14) / 2)
    np.testing.assert_allclose(table["value"], calm["value"], atol=0.5)
    np.testing.assert_allclose(table[NUMBERS][1:], calm[NUMBERS][1:], rtol=1e-3)
    assert table[side][0] == pytest.approx(last, abs=5)
    assert 0.1 < table["probability_above"][0] < 0.9
    note = f"the last reading at s000, {last}, is far outside its interval and unconfirmed"
    assert note in table.attrs["summary"]["notes"][-1]
    assert note in Forecaster().fit(long(values, "temp")).predict().attrs["summary"]["notes"][0]


def test_a_week_of_tides_beats_least_squares_and_covers():
    """The sea has weather, and the gauge's clock went to summer time without a word."""
    rng, hours = np.random.default_rng(0), np.arange(1300)
    weather = signal.lfilter([0.03], [1, -0.95], rng.normal(size=len(hours)))
    levels = tide(hours - (hours > 500)) + weather
    origins = np.arange(900, 1130, 23)
    value, lower, upper, _ = replay(10 + levels[None], 168, origins)[:, :, 0] - 10
    truth = levels[origins + np.arange(1, 169)[:, None]]
    angles = 2 * np.pi * hours[:, None] / [12, *TIDES.values()]
    waves = np.column_stack([hours**0, np.cos(angles), np.sin(angles)])
    fits = [
        waves[at + 1 : at + 169] @ np.linalg.lstsq(waves[:at], levels[:at])[0] for at in origins
    ]
    assert np.abs(value - truth).mean() < 0.8 * np.abs(np.transpose(fits) - truth).mean()
    assert np.mean((lower < truth) & (truth < upper)) > 0.85


def test_each_variable_is_forecast_from_its_own_last_reading():
    readings, stations = network(3, 70)
    today = readings["time"].max() - pd.Timedelta(hours=24)
    both = readings.assign(temp=lambda rows: -rows["pm25"])
    known = both.assign(pm25=both["pm25"].where(both["time"] <= today))
    table = fieldcast.forecast(known, horizon=2)
    alone = fieldcast.forecast(known.drop(columns="temp"), horizon=2)
    assert len(table) == 2 * len(alone)
    labels = ["time", "station", "variable", "origin"]  # the values have temp as a driver
    pd.testing.assert_frame_equal(table[: len(alone)][labels], alone[labels])
    assert set(alone["origin"]) == {today}
    assert list(fieldcast.forecast(known, wide=True)["variable"]) == ["pm25", "temp"]
    mapped = fieldcast.map(known, stations=stations, at=stations[:1], horizon=2)
    assert list(mapped["time"]) == list(table["time"].unique())

    caught_up = Forecaster(2).fit(both[both["time"] <= today]).update(known).update(both).predict()
    pd.testing.assert_frame_equal(caught_up, fieldcast.forecast(both, horizon=2))


def test_a_lasting_jump_is_followed_and_spares_the_neighbours():
    values = 20 + np.random.default_rng(0).normal(0, 0.2, (5, 200))
    values[0, -4:] += 500
    found = fieldcast.forecast(long(values, "temp"))["value"]
    np.testing.assert_allclose(found, [520, 20, 20, 20, 20], atol=2)


def test_a_jump_of_the_whole_network_is_followed_at_once():
    values = np.random.default_rng(0).normal(0, 0.2, (5, 200)).cumsum(axis=1)
    values[:, -1] += 20
    assert (fieldcast.forecast(long(values, "temp"))["value"] > values[:, -1] - 10).all()


def test_silent_station_follows_its_neighbours_with_a_wider_interval():
    truth = simulate_network(6, 400, 2)[1].values["pm25"]
    values = truth[:, :-1].copy()
    whole = fieldcast.forecast(long(values, "pm25")).iloc[0]
    values[0, -60:] = np.nan
    silent = fieldcast.forecast(long(values, "pm25")).iloc[0]
    assert silent["lower"] < truth[0, -1] < silent["upper"]
    assert silent["upper"] - silent["lower"] > 1.3 * (whole["upper"] - whole["lower"])


def test_unusable_stations_are_empty_and_named():
    values = simulate_network(5, 60)[1].values["pm25"].copy()
    values[0], values[1, 1:], values[2] = np.nan, np.nan, 5.0
    table = fieldcast.forecast(long(values, "pm25"))
    assert table["value"].isna().tolist() == [True, True, True, False, False]
    assert table.attrs["summary"]["variables"]["pm25"]["unusable"]["s002"] == "stuck at 5"


def test_estimates_keep_to_bounds():
    noise = np.random.default_rng(0).normal(size=(3, 200)).cumsum(axis=1)
    humid = np.minimum(100, 100 + noise - noise[:, -1:])
    assert fieldcast.forecast(long(humid, "rh"), horizon=9)["upper"].max() == 100
    assert fieldcast.forecast(long(100 - humid, "rain"), horizon=9)["lower"].min() == 0
    bounded = fieldcast.forecast(long(humid, "x"), horizon=9, bounds={"X": (99.9, None)})
    assert bounded["lower"].min() == 99.9


def test_a_bound_guessed_in_summer_goes_in_winter():
    rng, hours = np.random.default_rng(0), np.arange(900)
    values = (
        12
        * np.exp(rng.normal(0, 0.1, (3, 900)).cumsum(axis=1) / 3)
        * np.interp(hours, [600, 800], [1, 0])
    )
    values += np.interp(hours, [600, 900], [0, -10]) + rng.normal(0, 0.1, (3, 900))
    np.testing.assert_allclose(fieldcast.forecast(wide(values))["value"], -10, atol=1)


def test_directions_are_left_out_with_the_reason():
    readings, _ = network(3, 50)
    table = fieldcast.forecast(readings.assign(wind_dir=np.arange(len(readings)) * 7.0 % 360))
    assert set(table["variable"]) == {"pm25"}
    assert "wind_dir: left out, as a direction" in table.attrs["summary"]["notes"][0]


def test_a_long_silence_is_crossed_quickly():
    readings, _ = network(3, 100)
    later = readings.assign(time=readings["time"] + pd.Timedelta(days=3650))
    found = Forecaster().fit(readings).update(later).predict()
    np.testing.assert_allclose(found["value"], fieldcast.forecast(readings)["value"], rtol=0.15)


@pytest.mark.parametrize(("steps", "step"), [(90, None), (1100, None), (401, "4h"), (405, "4h")])
def test_a_record_taken_in_spans_equals_one_taken_step_by_step(steps, step, monkeypatch):
    values = simulate_network(5, steps)[1].values["pm25"].copy()
    values[0, :40] = values[:, 50:55] = values[:, 200:300] = np.nan
    values[1, 60], values[2, 70:] = 900, values[2, 70:] + 200
    rising = np.arange(steps) * 0.05 + np.sin(np.arange(steps) / 4) - 30 + values / 50
    readings = long(values, "pm25").merge(long(rising, "temp"))
    together = Forecaster(6, step=step).fit(readings, reject="none").predict()
    monkeypatch.setattr(ForecastModel, "_observe_together", lambda *_: False)
    apart = Forecaster(6, step=step).fit(readings, reject="none").predict()
    pd.testing.assert_frame_equal(together, apart, rtol=1e-4)


def test_a_sharp_weekly_profile_is_followed():
    """Harmonics cannot follow two rush hours that weekends lack."""
    hours = np.arange(24 * 7 * 8 + 24)
    truth = 20 + 400 * np.isin(hours % 24, [8, 17]) * (hours // 24 % 7 < 5)
    counts = np.random.default_rng(0).poisson(truth * np.array([[1], [2], [0.5]]))
    table = fieldcast.forecast(wide(counts[:, :-24].astype(float)), horizon=24, reject="none")
    np.testing.assert_allclose(column_as_grid(table, "value")[0], truth[-24:], rtol=0.1, atol=5)


def test_irregular_times_are_gathered_into_steps():
    readings, _ = network(3, 80)
    delays = pd.to_timedelta(np.random.default_rng(0).integers(0, 3000, len(readings)), "s")
    jittered = readings.assign(time=readings["time"] + delays)
    assert (
        "averaged over steps of 1 hour"
        in fieldcast.forecast(jittered).attrs["summary"]["notes"][-1]
    )
    pd.testing.assert_frame_equal(
        fieldcast.forecast(jittered, step="1h"), fieldcast.forecast(readings)
    )


def test_moving_stations_are_forecast_where_they_last_were():
    readings = roaming().assign(station=lambda rows: "car" + (rows.index % 15).astype(str))
    last = readings.tail(15).sort_values("station")
    assert np.abs(fieldcast.forecast(readings)["value"].to_numpy() - last["temp"]).mean() < 0.2


def test_fixed_sensors_need_no_names():
    readings, stations = network(4, 90)
    named = fieldcast.forecast(readings, stations=stations).merge(stations).sort_values("lat")
    nameless = fieldcast.forecast(readings.merge(stations).drop(columns="station"))
    named = named[
        named["station"].isin(readings.groupby("time").get_group(named["origin"][0])["station"])
    ]
    assert nameless["station"][0] == "at {} {}".format(*named[["lat", "lon"]].iloc[0])
    np.testing.assert_allclose(nameless["value"], named["value"], rtol=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 0}, "horizon must be"),
        ({"horizon": "30min"}, "horizon must be"),
        ({"horizon": "soon"}, "neither a number"),
        ({"horizon": 10**9}, "horizon must be"),
        ({"model": "lstm"}, "not a model"),
        ({"model": "fdybm"}, "needs the stations' coordinates"),
        ({"level": 90}, "between 0 and 1"),
        ({"step": "5"}, "not a step"),
        ({"step": "0.001s"}, "longer `step`"),
        ({"bounds": {"o3": (0, 1)}}, "variables are: pm25"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fieldcast.forecast(network(2, 30)[0], **options)


def test_rain_after_a_long_dry_spell_is_followed_with_sane_intervals():
    rain = np.maximum(simulate_network(4, 1000)[1].values["pm25"] - 15, 0)
    rain[:, 100:900], rain[:, 900:] = (
        0,
        rain[:, 900:] + np.random.default_rng(0).uniform(2, 3, (4, 100)),
    )
    dry, wet = (fieldcast.forecast(long(rain[:, :end], "rain")) for end in (900, 940))
    assert dry["lower"].max() == 0
    assert dry["upper"].max() < 0.02 * rain.max()
    assert ((wet["lower"] < rain[:, 940]) & (rain[:, 940] < wet["upper"])).sum() >= 3
    assert wet["upper"].max() < 2 * rain.max()


def test_trailing_empty_rows_count_as_absent_ones():
    table = wide(simulate_network(3, 40)[1].values["pm25"])
    padded = table.reindex(pd.date_range(table.index[0], periods=50, freq="h", name="time"))
    pd.testing.assert_frame_equal(fieldcast.forecast(padded), fieldcast.forecast(table))


@pytest.mark.parametrize("year", [2034, 2204])
def test_an_update_with_a_mistyped_year_is_refused_and_changes_nothing(year):
    table = wide(simulate_network(3, 40)[1].values["pm25"])
    forecaster = Forecaster().fit(table[:-1])
    with pytest.raises(InputError, match=f"{year}-01-01 00:00:00 is far after"):
        forecaster.update(table[-1:].set_axis(pd.DatetimeIndex([f"{year}-01-01"])))
    pd.testing.assert_frame_equal(
        forecaster.update(table[-1:]).predict(), fieldcast.forecast(table)
    )
