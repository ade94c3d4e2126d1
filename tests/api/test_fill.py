import numpy as np
import pandas as pd
import pytest
from helpers import (
    column_as_grid,
    filled_values,
    gap_mae,
    long,
    simulated,
    wide,
    with_blocks_hidden,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import fieldcast
from fieldcast.analysis.backtest.fill import judge_fills
from fieldcast.analysis.backtest.scores import mean_scores
from fieldcast.analysis.inspection import describe_fills
from fieldcast.data.estimates import Request
from fieldcast.data.simulate import simulate_network
from fieldcast.models.fill import training
from fieldcast.models.fill.model import fit_for
from fieldcast.models.fill.target import Gaps
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import screen

ESTIMATES = ["value", "lower", "upper", "mean"]
SEEN, TRUTH = simulated()


@pytest.fixture(scope="module")
def filled():
    return fieldcast.fill(long(SEEN, "pm25"))


def test_every_cell_is_there_and_readings_are_exact(filled):
    assert list(filled) == ["time", "station", "variable", *ESTIMATES, "observed", "gap_steps"]
    observed = np.isfinite(SEEN)
    np.testing.assert_array_equal(column_as_grid(filled, "observed"), observed)
    np.testing.assert_array_equal(column_as_grid(filled, "gap_steps") == 0, observed)
    for column in ESTIMATES:
        np.testing.assert_array_equal(column_as_grid(filled, column)[observed], SEEN[observed])
    gaps = filled[~filled["observed"]]
    assert ((gaps["lower"] < gaps["value"]) & (gaps["value"] < gaps["upper"])).all()
    assert filled.attrs["summary"]["variables"]["pm25"]["filled"] == len(gaps)


@pytest.mark.parametrize(
    ("stations", "steps", "coupling"), [(10, 3000, "coupled"), (120, 400, "shared")]
)
def test_fills_beat_the_baselines_and_intervals_cover(stations, steps, coupling):
    readings, truth = simulate_network(stations, steps, seed=3)
    gaps = Gaps(screen(readings))
    model = fit_for(gaps, Choice())
    fills = model.predict(gaps).estimates(Request(is_scored=True)).columns
    scores = mean_scores(judge_fills(gaps.record, "pm25", truth.values["pm25"], fills))
    score = scores.pop("pm25")
    assert describe_fills(model, gaps, "pm25")["model"]["coupling"] == coupling
    assert score["mae"] < 0.8 * min(each["mae"] for each in scores.values())
    assert 0.86 < score["coverage"] < 0.94


def test_order_layout_and_cores_change_nothing(filled, monkeypatch):
    frame = long(SEEN, "pm25").sample(frac=1, random_state=0)
    before = frame.copy()
    monkeypatch.setattr("fieldcast.data.threads.FEWEST_CELLS", 0)  # the first fill had one thread
    pd.testing.assert_frame_equal(fieldcast.fill(frame), filled, check_exact=True)
    pd.testing.assert_frame_equal(frame, before)
    pd.testing.assert_frame_equal(fieldcast.fill(frame.dropna()), filled, check_exact=True)
    np.testing.assert_array_equal(fieldcast.fill(wide(SEEN))[ESTIMATES], filled[ESTIMATES])


def test_corrected_variables_side_by_side_are_as_they_are_in_turn(monkeypatch):
    seen, truth = simulated(4, 700)
    other = with_blocks_hidden(
        truth * np.random.default_rng(0).lognormal(0, 0.02, truth.shape), 0.1, 5
    )
    frame = long(seen, "pm25").merge(long(other, "pm10"))
    in_turn = fieldcast.fill(frame, draws=2)
    assert in_turn.attrs["summary"]["variables"]["pm25"]["model"]["helped_by"] == ["pm10"]
    monkeypatch.setattr("fieldcast.data.threads.FEWEST_CELLS", 0)
    monkeypatch.setattr("fieldcast.data.threads.core_count", lambda: 7)
    pd.testing.assert_frame_equal(fieldcast.fill(frame, draws=2), in_turn, check_exact=True)


def test_units_change_nothing(filled):
    scaled = fieldcast.fill(long(SEEN * 1000, "pm25"))
    np.testing.assert_allclose(scaled[ESTIMATES] / 1000, filled[ESTIMATES], rtol=2e-3)


def test_temperatures_may_be_negative_and_kelvin_is_as_good():
    seen, truth = 10 * np.log(SEEN) - 32, 10 * np.log(TRUTH) - 32
    celsius, kelvin = filled_values(seen), filled_values(seen + 273.15)
    assert celsius[np.isnan(seen)].min() < -3
    assert gap_mae(kelvin - 273.15, truth, seen) == pytest.approx(
        gap_mae(celsius, truth, seen), rel=0.02
    )


def test_single_precision_readings_come_back_as_they_were():
    seen = SEEN.astype(np.float32)
    values = filled_values(seen)
    assert values.dtype == np.float32
    np.testing.assert_array_equal(values[np.isfinite(seen)], seen[np.isfinite(seen)])


def test_each_variable_is_filled_as_if_alone(filled):
    both = fieldcast.fill(long(SEEN, "pm25").assign(temp=long(SEEN - 20, "temp")["temp"]))
    np.testing.assert_array_equal(both[both["variable"] == "pm25"][ESTIMATES], filled[ESTIMATES])
    assert both[(both["variable"] == "temp") & ~both["observed"]]["value"].min() < 0


def test_validation_readings_do_not_reach_the_model(monkeypatch):
    """If they did, its error on pure noise would be under the noise's own."""
    noise = with_blocks_hidden(np.random.default_rng(0).standard_normal((30, 200)), 0.1, 2)
    hidden = []
    choose = training.choose_holdout
    monkeypatch.setattr(
        training, "choose_holdout", lambda *given: hidden.append(choose(*given)) or hidden[0]
    )
    validation = fieldcast.fill(wide(noise)).attrs["summary"]["variables"]["value"]["validation"]
    assert validation["cells"] == hidden[0].hidden.sum()
    assert validation["mae"] > 0.99 * np.abs(noise[hidden[0].hidden]).mean()


def test_draws_are_joint_and_match_the_intervals(filled):
    result = fieldcast.fill(long(SEEN, "pm25"), draws=100)
    pd.testing.assert_frame_equal(result[filled.columns], filled)
    draws = result.filter(like="draw_")
    assert list(draws)[::99] == ["draw_1", "draw_100"]
    assert draws[result["observed"]].eq(result["value"][result["observed"]], axis=0).all(axis=None)
    gaps = ~result["observed"]
    inside = draws.ge(result["lower"], axis=0) & draws.le(result["upper"], axis=0)
    assert inside[gaps].mean(axis=None) == pytest.approx(0.9, abs=0.02)
    assert draws[gaps].mean(axis=None) == pytest.approx(result["mean"][gaps].mean(), rel=0.015)
    longest = result[result["gap_steps"] == result["gap_steps"].max()]
    errors = draws.loc[longest[longest["station"] == longest["station"].iloc[0]].index].to_numpy()
    assert np.diag(np.corrcoef(errors), 1).mean() > 0.4


def test_level_sets_the_width(filled):
    half = fieldcast.fill(long(SEEN, "pm25"), level=0.5)
    gaps = ~filled["observed"]
    assert ((half["lower"] > filled["lower"]) & (half["upper"] < filled["upper"]))[gaps].all()


@pytest.mark.parametrize("max_gap", [6, "6h"])
def test_long_holes_can_be_left_empty(filled, max_gap):
    result = fieldcast.fill(long(SEEN, "pm25"), max_gap=max_gap)
    too_long = filled["gap_steps"] > 6
    assert result[ESTIMATES][too_long].isna().all(axis=None)
    pd.testing.assert_frame_equal(result[~too_long], filled[~too_long])
    assert result.attrs["summary"]["variables"]["pm25"]["left_empty_in_long_gaps"] == too_long.sum()


def test_cells_outside_a_stations_span_are_counted_or_left_out():
    seen = TRUTH[:2, :100].copy()
    seen[0, :10] = seen[0, 50] = seen[1, -5:] = np.nan
    summary = fieldcast.fill(wide(seen)).attrs["summary"]["variables"]["value"]
    assert (summary["filled"], summary["filled_outside_span"]) == (16, 15)
    within = fieldcast.fill(wide(seen), within_span=True)
    assert (len(within), within["value"].count()) == (185, 185)


def test_wide_output_holds_the_values(filled):
    result = fieldcast.fill(long(SEEN, "pm25"), wide=True).set_index("time")
    np.testing.assert_array_equal(result.T, column_as_grid(filled, "value"))


def test_a_complete_record_comes_back_unchanged():
    np.testing.assert_array_equal(filled_values(TRUTH), TRUTH)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"level": 90}, "between 0 and 1"),
        ({"max_gap": "soon"}, "neither a number of steps"),
        ({"draws": 10**9}, "fewer draws"),
        ({"draws": 2, "wide": True}, "no room for draws"),
        ({"model": "magic"}, "not a model"),
        ({"bounds": {"value": (5, 1)}}, "must be under"),
        ({"bounds": {"rh": (0, 100)}}, "the variables are: value"),
        ({"timezone": "Mars/Olympus"}, "not a time zone"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(fieldcast.InputError, match=message):
        fieldcast.fill(wide(SEEN), **options)


@settings(max_examples=40)
@given(
    stations=st.integers(1, 6),
    steps=st.integers(4, 70),
    missing=st.floats(0.05, 0.9),
    shape=st.sampled_from(["walk", "counts", "skewed", "ramp"]),
    size=st.sampled_from([1e-9, 1, 1e9]),
    model=st.sampled_from(["coupled", "shared"]),
    seed=st.integers(0, 999),
)
def test_any_small_record_gets_finite_ordered_estimates(
    stations, steps, missing, shape, size, model, seed
):
    rng = np.random.default_rng(seed)
    noise = rng.standard_normal((stations, steps))
    truth = (
        size
        * {
            "walk": noise.cumsum(axis=1),
            "counts": np.maximum(np.round(noise), 0),
            "skewed": np.exp(2 * noise),
            "ramp": np.tile(np.arange(steps, dtype=float), (stations, 1)),
        }[shape]
    )
    seen = np.where(rng.random(truth.shape) < missing, np.nan, truth)
    seen[0, :3] = size * np.arange(3)
    result = fieldcast.fill(wide(seen), model=model, draws=2)
    not_filled = result["station"].isin(result.attrs["summary"]["variables"]["value"]["not_filled"])
    usable = result[~not_filled]
    assert np.isfinite(usable[[*ESTIMATES, "draw_2"]]).all(axis=None)
    assert usable["value"].between(usable["lower"], usable["upper"]).all()
    if shape != "walk":
        assert usable[[*ESTIMATES, "draw_2"]].min(axis=None) >= 0
