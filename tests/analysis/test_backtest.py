import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import network, roaming, wide
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fieldcast
from fieldcast.analysis.backtest import plans
from fieldcast.analysis.backtest.fill import choose_hidden
from fieldcast.analysis.backtest.forecast import choose_origins, replay
from fieldcast.analysis.backtest.map import scattered_folds, spatial_folds
from fieldcast.analysis.backtest.run import backtest_record
from fieldcast.analysis.backtest.scores import (
    ERROR,
    Trials,
    judge_distribution,
    judge_point,
    score_groups,
    time_blocks,
)
from fieldcast.data.estimates import SCORED_PROBABILITIES, Request
from fieldcast.data.gaps import runs
from fieldcast.data.places import distances_km
from fieldcast.data.rejection import Rejection
from fieldcast.data.simulate import simulate_network
from fieldcast.models.protocol import Choice
from fieldcast.options.verbs import BacktestOptions
from fieldcast.screening.screen import screen

READINGS = screen(simulate_network(6, 200)[0])
VALUES = READINGS.values["pm25"]
FRAME = pd.DataFrame(VALUES.T)


def scores(task, **options):
    table = backtest_record(READINGS, BacktestOptions(task=task, **options)).table
    return table.set_index(["by", "group", "method"])


def assert_scores(row, errors):
    errors = np.ravel(errors)[np.isfinite(np.ravel(errors))]
    expected = [len(errors), np.abs(errors).mean(), np.sqrt(np.mean(errors**2)), errors.mean()]
    assert list(row[["cases", "mae", "rmse", "bias"]]) == pytest.approx(expected)
    assert row["crps"] == row["mae"]
    assert np.isnan(row["coverage"])


def test_fill_baselines_equal_a_direct_calculation():
    table = scores("fill", folds=1)
    hidden = choose_hidden(READINGS, np.random.default_rng([0, 1]))["pm25"].T
    seen, truth = FRAME.mask(hidden), FRAME.where(hidden)
    line = seen.interpolate(limit_direction="both") - truth
    assert_scores(table.loc["all", "all", "linear interpolation"], line)
    assert_scores(table.loc["station", "sim2", "linear interpolation"], line[1])
    assert_scores(table.loc["all", "all", "station mean"], seen.mean() - truth)
    weights = 1 / (distances_km(READINGS.positions) + np.diag([np.inf] * 6)) ** 2
    around = (seen - seen.mean()).fillna(0) @ weights / (seen.notna().astype(float) @ weights)
    assert_scores(
        table.loc["all", "all", "inverse distance"], around.fillna(0) + seen.mean() - truth
    )
    alone = seen.shift(fill_value=0).notna() & seen.shift(-1, fill_value=0).notna()
    assert_scores(table.loc["gap", "1 step", "linear interpolation"], line[alone])
    assert table.loc["all", "all", "linear interpolation"]["mae_difference"] > 0


def test_forecast_baselines_equal_a_direct_calculation():
    table = scores("forecast", folds=20, horizon="30h")
    origins = choose_origins(VALUES, 20, np.random.default_rng(0))
    assert len(origins) == 20
    assert origins.min() >= 119
    for lead, back in ((1, 23), (24, 0), (30, 18)):
        truth, group = FRAME.shift(-lead), f"{lead} step" + "s" * (lead > 1)
        for method, forecast in {
            "persistence": FRAME.ffill(),
            "yesterday": FRAME.ffill().shift(back),
            "station mean": FRAME.expanding().mean(),
        }.items():
            assert_scores(table.loc["horizon", group, method], (forecast - truth).loc[origins])


def test_map_baselines_equal_a_direct_calculation():
    table, distances = scores("map", folds=2), distances_km(READINGS.positions)
    for fold in scattered_folds(np.arange(6), 2, np.random.default_rng(0)):
        others = FRAME.drop(columns=fold)
        for row in fold:
            apart = pd.Series(distances[row]).drop(fold)
            for method, estimate in {
                "network mean": others.mean(axis=1),
                "inverse distance": (others / apart**2).sum(axis=1)
                / (others.notna() / apart**2).sum(axis=1),
                "nearest station": others[apart.sort_values().index].bfill(axis=1).iloc[:, 0],
            }.items():
                assert_scores(table.loc["station", f"sim{row + 1}", method], estimate - FRAME[row])


def estimates_of(plan, values, cells):
    """The default's estimates, which are its errors plus the truth."""
    record = replace(READINGS.with_values({"pm25": values}), rejection=Rejection("none"))
    made = plan(screen(record))
    trials = made.trials("pm25", made.folds("pm25")[0], lambda _: None)
    return trials.outcomes["fieldcast"][ERROR] + values[cells]


def test_no_hidden_reading_reaches_a_fill():
    hidden = choose_hidden(READINGS, np.random.default_rng([0, 1]))["pm25"]
    # Such values would change the bounds, the transform, the spikes and the calibration.
    wild = np.where(hidden, -1000 * VALUES, VALUES)

    def plan(readings):
        return plans.FillPlan(readings, BacktestOptions(task="fill", folds=1))

    np.testing.assert_allclose(estimates_of(plan, wild, hidden), estimates_of(plan, VALUES, hidden))


def test_no_reading_of_a_left_out_station_reaches_a_map():
    fold = scattered_folds(np.arange(6), 2, np.random.default_rng(0))[0]
    hidden = np.isin(np.arange(6), fold)[:, None] & np.isfinite(VALUES)
    wild = np.where(hidden, -1000 * VALUES, VALUES)

    def plan(readings):
        return plans.MapPlan(readings, BacktestOptions(task="map", folds=2))

    np.testing.assert_allclose(estimates_of(plan, wild, hidden), estimates_of(plan, VALUES, hidden))


@pytest.mark.parametrize("model", ["auto", "fdybm"])
def test_no_later_reading_reaches_a_forecast(model):
    def issued(values):
        readings = screen(READINGS.with_values({"pm25": values}))
        question, options = Request(is_scored=True), Choice(model)
        return list(replay(readings, "pm25", np.array([40, 70, 90]), 3, question, options))

    plain, wild = issued(VALUES), issued(np.where(np.arange(200) > 70, -1000 * VALUES, VALUES))
    np.testing.assert_array_equal(plain[:2], wild[:2])
    assert not np.allclose(plain[2], wild[2])


def test_a_replayed_forecast_is_the_one_that_a_user_would_get():
    (issued,) = replay(READINGS, "pm25", np.array([120]), 2, Request(), Choice())
    table, stations = network()
    real = fieldcast.forecast(
        table[table["time"] <= READINGS.times[120]], stations=stations, horizon=2
    )
    np.testing.assert_allclose(issued[0].ravel(), real["value"], rtol=1e-4)


def test_crps_and_coverage_match_the_gaussian_formulas():
    truth = np.linspace(-3, 3, 13)
    quantiles = stats.norm.ppf([0.5, 0.05, 0.95, 0.5, *SCORED_PROBABILITIES])
    errors, crps, covered = judge_distribution(np.tile(quantiles[:, None], 13), truth)
    exact = truth * (2 * stats.norm.cdf(truth) - 1) + 2 * stats.norm.pdf(truth) - np.pi**-0.5
    np.testing.assert_allclose(crps, exact, rtol=0.01)
    np.testing.assert_array_equal(covered, np.abs(truth) < 1.645)
    np.testing.assert_array_equal(errors, -truth)
    assert judge_point(np.array([350.0]), np.array([10.0]), True)[ERROR] == -20


def test_the_bootstrap_covers_the_true_difference_of_dependent_errors():
    rng, steps, held = np.random.default_rng(0), np.arange(2000), []
    for _ in range(150):
        ours, theirs = (np.repeat(rng.normal(0, size, 100), 20) for size in (1, 1.5))
        outcomes = {"fieldcast": judge_point(ours, 0), "other": judge_point(theirs, 0)}
        trials = Trials(0 * steps, steps, steps, outcomes)
        row = score_groups(trials, 0 * steps, time_blocks(steps, 10), 0.9, 0).iloc[1]
        held.append(
            row["mae_difference_lower"] < 0.5 * (2 / np.pi) ** 0.5 < row["mae_difference_upper"]
        )
    assert 0.82 < np.mean(held) < 0.96


def test_hidden_gaps_are_shaped_like_the_records_own_and_shared_by_its_variables():
    values = np.random.default_rng(0).normal(size=(4, 3000))
    for start in range(100, 3000, 400):
        values[:2, start : start + 17] = np.nan
    readings = simulate_network(4, 3000)[0].with_values({"a": values, "b": values})
    hidden = choose_hidden(readings, np.random.default_rng(1))
    np.testing.assert_array_equal(hidden["a"], hidden["b"])
    assert np.median(runs(hidden["a"])[2]) == 17
    assert hidden["a"][0].any()
    assert not hidden["a"][2:].any()


@given(st.integers(2, 40), st.integers(2, 9), st.integers(0, 99))
def test_spatial_blocks_split_the_stations_evenly(stations, count, seed):
    positions, count = np.random.default_rng(seed).random((stations, 2)), min(count, stations)
    folds = spatial_folds(np.arange(stations), positions, count)
    assert sorted(np.concatenate(folds)) == list(range(stations))
    assert len(folds) == count
    assert np.ptp([len(fold) for fold in folds]) <= 1


def test_spatial_blocks_keep_towns_together():
    towns = np.array([[10, 179.9], [10, -178], [14, 179], [14, -177]])
    positions = np.tile(towns, (5, 1)) + np.random.default_rng(0).normal(0, 0.05, (20, 2))
    assert all(len(set(fold % 4)) == 1 for fold in spatial_folds(np.arange(20), positions, 4))


def test_the_command_scores_another_model_on_a_record_with_no_gaps(run, tmp_path):
    wide(simulate_network(4, 150)[1].values["pm25"]).to_csv(path := tmp_path / "whole.csv")
    code, out, _ = run("backtest", path, "--model", "Shared", "--folds", 1, "--json")
    summary = json.loads(out)
    assert code == 0
    assert "of random lengths" in summary["design"]
    methods = summary["variables"]["value"]["scores"]
    assert list(methods) == [
        "fieldcast",
        "shared",
        "linear interpolation",
        "regression on the best neighbour",
        "station mean",
    ]
    assert methods["shared"]["crps"] < methods["shared"]["mae"] < methods["station mean"]["mae"]
    assert {row["by"] for row in summary["rows"]} == {"all", "gap", "station"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"task": "guess"}, "not a task"),
        ({"horizon": 3}, "`task='forecast'`"),
        ({"blocks": True}, "`task='map'`"),
        ({"task": "map"}, "coordinates"),
        ({"task": "map", "folds": 1}, "`folds` must be 2"),
        ({"task": "forecast", "model": "gcsm-cc"}, "not a model"),
        ({"task": "forecast", "model": "var"}, "coordinates"),
        ({"task": "forecast", "horizon": 150}, "half the record"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(fieldcast.InputError, match=message):
        fieldcast.backtest(network()[0], **options)


def test_what_cannot_be_scored_is_named():
    table = network(3, 80)[0]
    table["wind_dir"] = np.arange(len(table)) * 37 % 360
    result = fieldcast.backtest(table, task="forecast", folds=5)
    assert set(result["variable"]) == {"pm25"}
    assert "wind_dir: not scored" in result.attrs["summary"]["notes"][-1]
    with pytest.raises(fieldcast.InputError):
        fieldcast.backtest(roaming(), task="map")
