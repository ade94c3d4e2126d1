"""Fills that follow drivers, through the public functions."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import fieldcast
from fieldcast.cli.summaries import _model_lines
from fieldcast.models.fill.driven.inputs import cycles_in

DAYS = 1_500
DAY = np.arange(DAYS)
HIDDEN = (DAY % 70 >= 40) & (DAY % 70 < 50)


def catchment(seed=0):
    """A river that rises more after rain on wet ground, and a series that has no part in it."""
    rng = np.random.default_rng(seed)
    rain = rng.exponential(8, DAYS) * (rng.random(DAYS) < 0.35)
    wetness = signal.lfilter([0.05], [1, -0.95], rain) / rain.mean()
    flow = 1 + signal.lfilter([0.1, 0.2], [1, -0.8], rain * wetness)
    flow *= np.exp(signal.lfilter([0.04], [1, -0.9], rng.normal(size=DAYS)))
    times = pd.date_range("2015-01-01", periods=DAYS)
    columns = {"flow": flow, "rain": rain, "voltage": rng.normal(12, 1, DAYS)}
    return pd.DataFrame({"time": times, "station": "weir", **columns}).round(
        dict.fromkeys(columns, 3)
    )


TRUTH = catchment()
RIVER = TRUTH.assign(flow=TRUTH["flow"].mask(HIDDEN))


def flow_of(filled):
    return filled[(filled["variable"] == "flow") & (filled["station"] == "weir")].reset_index()


def error(filled, cells=HIDDEN, truth=TRUTH["flow"]):
    return np.abs(flow_of(filled)["value"] - truth)[cells].mean()


def cover(filled, cells=HIDDEN):
    own = flow_of(filled)
    return TRUTH["flow"].between(own["lower"], own["upper"])[cells].mean()


def model_of(filled, name="flow"):
    return filled.attrs["summary"]["variables"][name]["model"]


@pytest.fixture(scope="module")
def alone():
    return fieldcast.fill(RIVER, variables="flow")


@pytest.fixture(scope="module")
def unaided():
    return fieldcast.fill(RIVER, draws=60)


def test_a_fill_finds_the_rain_and_says_what_it_gained(unaided, alone):
    assert error(unaided) < 0.3 * error(alone)
    assert 0.82 < cover(unaided) < 0.97
    summary = unaided.attrs["summary"]["variables"]["flow"]
    assert list(summary["model"]["driver_gains"]) == ["rain"]
    gain = summary["model"]["driver_gains"]["rain"]
    assert gain == pytest.approx(1 - error(unaided) / error(alone), abs=0.15)
    lines = "".join(_model_lines(summary["model"], summary["validation"], "1 day"))
    assert f"rain {gain:.0%}" in lines


def test_draws_cover_the_totals_of_gaps(unaided):
    draws = flow_of(unaided).filter(like="draw_")[HIDDEN].groupby(DAY[HIDDEN] // 70).sum()
    totals = TRUTH["flow"][HIDDEN].groupby(DAY[HIDDEN] // 70).sum()
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=1)
    assert totals.between(lower, upper).mean() >= 0.8
    assert np.mean((upper - lower) / totals) < 0.35


def test_a_useless_driver_changes_nothing(alone):
    filled = fieldcast.fill(RIVER, variables="flow", driver="voltage")
    pd.testing.assert_frame_equal(filled, alone)
    assert model_of(filled)["driver_gains"] == {"voltage": 0}


def test_intervals_widen_where_the_driver_failed_too(alone):
    down = HIDDEN & (DAY // 70 % 3 == 0)
    filled = fieldcast.fill(
        RIVER.assign(rain=RIVER["rain"].mask(down)), variables="flow", driver="rain"
    )
    assert error(filled, down) < 1.1 * error(alone, down)
    assert error(filled, HIDDEN & ~down) < 0.4 * error(alone, HIDDEN & ~down)
    assert cover(filled, down) > cover(alone, down) - 0.1
    widths = flow_of(filled).eval("(upper - lower) / value")
    assert widths[down].mean() > 2 * widths[HIDDEN & ~down].mean()


def test_a_sharp_delay_is_found():
    rng = np.random.default_rng(0)
    release = rng.uniform(5, 10, DAYS).round(2)
    flow = pd.Series(np.roll(release, 17) + rng.normal(0, 0.1, DAYS)).round(2)
    table = RIVER[["time", "station"]].assign(flow=flow.mask(HIDDEN), release=release)
    assert error(fieldcast.fill(table), truth=flow) < 0.12


def test_a_saved_model_keeps_a_driver_of_another_station_and_step(tmp_path, alone):
    halves = pd.date_range("2015-01-01", periods=2 * DAYS, freq="12h")
    rain = pd.DataFrame(
        {"time": halves, "station": "mast", "rain": RIVER["rain"].repeat(2).array / 2}
    )
    flow, cut = RIVER[["time", "station", "flow"]], RIVER["time"][1_100]
    earlier, later = (
        [each[(each["time"] < cut) == side] for each in (flow, rain)] for side in (True, False)
    )
    path = tmp_path / "model.npz"
    first = fieldcast.fill(earlier, variables="flow", driver="rain", save_model=path)
    assert (set(first["variable"]), set(first["station"])) == ({"flow"}, {"weir"})
    filler = fieldcast.Filler.load(path).update(later).update([flow[-3:], rain[-1:]])
    filled, is_later = filler.fill(flow), HIDDEN & (DAY >= 1_100)
    assert filled["value"][:1_100].equals(first["value"])
    assert error(filled, is_later) < 0.4 * error(alone, is_later)


def test_a_backtest_and_a_summary_use_the_driver(alone):
    options = {"variables": "flow", "driver": "rain"}
    scores = fieldcast.backtest(RIVER, folds=1, **options).query("by == 'all'").set_index("method")
    assert scores["mae"]["fieldcast"] < 0.4 * scores["mae"]["linear interpolation"]
    means = fieldcast.summarize(RIVER, period="month", draws=40, **options)
    truth = TRUTH.set_index("time")["flow"].resample("MS").mean().to_numpy()
    without = alone.set_index("time")["value"].resample("MS").mean()
    assert np.abs(means["value"] - truth).mean() < 0.4 * np.abs(without - truth).mean()


def test_a_holiday_in_a_gap_is_filled_as_a_holiday():
    import holidays

    times, rng = RIVER["time"], np.random.default_rng(0)
    is_holiday = times.dt.date.isin(holidays.country_holidays("DE", years=range(2015, 2020)))
    flow = (100 - 50 * is_holiday + rng.normal(0, 3, DAYS)).round(1)
    table = RIVER[["time", "station"]].assign(flow=flow.mask(HIDDEN))
    filled = fieldcast.fill(table, driver="holidays:DE")
    assert error(filled, HIDDEN & is_holiday, flow) < 10


def test_a_kept_model_reads_the_drivers_that_it_found(alone):
    filler = fieldcast.Filler().fit(RIVER[:1_200].drop(columns="voltage"))
    filled, is_later = filler.fill(RIVER, variables="flow"), HIDDEN & (DAY >= 1_200)
    assert error(filled, is_later) < 0.4 * error(alone, is_later)


def test_a_cycle_that_the_readings_do_not_cover_is_left_out():
    hours = pd.date_range("2020-01-01", "2021-12-31", freq="h")
    assert cycles_in(hours) == ("day", "year")
    assert cycles_in(hours[::24]) == ("year",)
    assert cycles_in(hours[hours.month < 7]) == ("day",)
    assert cycles_in(hours[:7_500]) == ("day",)
