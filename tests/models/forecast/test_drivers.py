"""Forecasts that are given the weather, or a calendar."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import fieldcast
from fieldcast import Forecaster, InputError
from fieldcast.data.clock import Clock
from fieldcast.data.holidays import holiday_dates
from fieldcast.data.timegrid import Step
from fieldcast.models.forecast.driver_values import DriverValues

DAYS, AHEAD = 700, 3
NUMBERS = ["value", "lower", "upper"]


@pytest.fixture(scope="module")
def river():
    """A gauge whose last days have a storm. The flow is known up to the day before it."""
    rng = np.random.default_rng(0)
    rain = rng.gamma(0.6, 8, DAYS) * (rng.random(DAYS) < 0.5)
    rain[-AHEAD:] = 0, 25, 10
    flow = 3 + signal.lfilter([0.1, 0.2], [1, -0.8], rain) + rng.normal(0, 0.1, DAYS)
    table = pd.DataFrame({"time": pd.date_range("2020", periods=DAYS), "station": "a"})
    known = np.where(np.arange(DAYS) < DAYS - AHEAD, flow, np.nan)
    return table.assign(flow=known, rain=rain), flow[-AHEAD:]


def test_rain_that_runs_on_is_a_driver_unasked(river):
    table, truth = river
    found = fieldcast.forecast(table, horizon=AHEAD)
    flow = found[found["variable"] == "flow"]
    np.testing.assert_allclose(flow["value"], truth, rtol=0.2)
    assert found.attrs["summary"]["variables"]["flow"]["driver_gains"]["rain"] > 0.5
    alone = fieldcast.forecast(table, horizon=AHEAD, variables="flow")
    assert alone["value"].iloc[-1] < 0.7 * truth[-1]
    assert np.ptp(flow[NUMBERS].iloc[-1]) < 0.6 * np.ptp(alone[NUMBERS].iloc[-1])


def test_a_named_driver_is_not_forecast_wherever_it_is_read(river):
    table, _ = river
    found = fieldcast.forecast(table, horizon=AHEAD, driver="Rain")
    assert set(found["variable"]) == {"flow"}
    apart = pd.concat([table.drop(columns="rain"), table.drop(columns="flow").assign(station="b")])
    for data in (table, apart):
        same = fieldcast.forecast(data, horizon=AHEAD, variables="flow", driver="rain")
        np.testing.assert_allclose(same[NUMBERS], found[NUMBERS])


def test_leads_beyond_the_driver_get_the_wider_interval_and_a_note(river):
    table, _ = river
    found = fieldcast.forecast(table[:-2], horizon=AHEAD, driver="rain")
    widths = (found["upper"] - found["lower"]).to_numpy()
    alone = fieldcast.forecast(table, horizon=AHEAD, variables="flow")
    assert widths[-1] > 0.7 * np.ptp(alone[NUMBERS].iloc[-1]) > widths[0]
    assert "given for 1 of the 3 steps" in found.attrs["summary"]["notes"][-1]


def test_a_flood_outlasts_the_rain_that_is_known(river):
    flows = fieldcast.forecast(river[0], horizon=AHEAD + 1, driver="rain")["value"].to_numpy()
    assert flows[-1] > 0.7 * flows[-2]


def test_a_saved_forecaster_takes_newer_values_in_place_of_older(river, tmp_path):
    table, _ = river
    dry = table[:603].assign(flow=table["flow"][:600], rain=table["rain"][:600]).fillna({"rain": 0})
    Forecaster(AHEAD, driver="rain").fit(dry).save(tmp_path / "state.npz")
    model = Forecaster.load(tmp_path / "state.npz").update(table[600:].drop(columns="flow"))
    found = model.update(table[600:].drop(columns="rain").dropna()).predict()
    whole = fieldcast.forecast(table, horizon=AHEAD, driver="rain")
    np.testing.assert_allclose(found[NUMBERS], whole[NUMBERS], rtol=1e-4)


def test_a_calendar_tells_of_a_holiday():
    days = pd.date_range("2018-01-01", "2023-10-02")
    is_off = (days.day_of_week > 4) | np.isin(
        days.date, holiday_dates("holidays:DE", set(days.year))
    )
    counts = np.random.default_rng(0).normal(np.where(is_off, 300, 1000), 20)
    table = pd.DataFrame({"time": days, "station": "a", "cars": counts})
    assert fieldcast.forecast(table)["value"][0] > 850
    assert fieldcast.forecast(table, driver="holidays:DE")["value"][0] < 500


def test_a_backtest_says_that_it_had_the_observed_rain(river):
    def run(**options):
        found = fieldcast.backtest(river[0][:-AHEAD], task="forecast", horizon=AHEAD, **options)
        return found.attrs["summary"]

    given, alone = run(driver="rain"), run(variables="flow")
    assert "rain as observed" in given["design"]
    assert "observed" not in alone["design"]
    assert list(given["variables"]) == ["flow"]
    errors = [each["variables"]["flow"]["scores"]["fieldcast"]["mae"] for each in (given, alone)]
    assert errors[0] < 0.5 * errors[1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"driver": ["rain", "flow"]}, "nothing left"),
        ({"driver": "rain", "model": "var"}, "takes no"),
    ],
)
def test_drivers_that_cannot_serve_are_refused(river, options, message):
    with pytest.raises(InputError, match=message):
        fieldcast.forecast(river[0].assign(lat=48.0, lon=11.0), **options)


@pytest.mark.parametrize(
    ("moments", "is_amount", "ends", "expected"),
    [
        ([0, 0.5, 1, 1.5], True, False, [3, 7, np.nan, np.nan]),
        ([0, 0.5, 1, 1.5], False, False, [1.5, 3.5, np.nan, np.nan]),
        ([0, 2, 4, 6], True, False, [0.5, 0.5, 1, 1]),
        ([0, 2, 4, 6], False, True, [1, 2, 2, 3]),
    ],
)
def test_a_driver_at_its_own_step(moments, is_amount, ends, expected):
    driver = DriverValues("x", is_amount=is_amount)
    for values in (np.zeros(4), np.arange(1.0, 5)):
        driver.put(np.array(moments, float), np.full(4, "b", object), np.zeros((4, 2)), values)
    clock = Clock.through(pd.date_range("2020", periods=2), Step.parse("1d"))
    found = driver.at(clock, range(4), ["a"], np.ones((1, 2)), ends)
    np.testing.assert_array_equal(found, np.transpose([expected, expected]))
