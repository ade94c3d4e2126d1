"""What always holds in the readings holds in the fills, and campaigns are filled apart."""

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, filled_values, simulated, wide, with_blocks_hidden

import fieldcast
from fieldcast.models.fill.limits import censored_cells
from fieldcast.models.fill.simple import Pairs, simple_fills

COLUMNS = ["value", "lower", "upper", "mean", "draw_1"]


def table(**columns):
    count = len(next(iter(columns.values())))
    return pd.DataFrame({"time": pd.date_range("2024-06-01", periods=count, freq="h"), **columns})


def test_the_sun_does_not_shine_in_a_gap_at_night():
    hours, rng = np.arange(24 * 30), np.random.default_rng(0)
    sun = np.maximum(-900 * np.cos(2 * np.pi * hours / 24), 0).round() * rng.uniform(0.3, 1, 720)
    seen = np.where((hours > 24 * 15 + 10) & (hours < 24 * 17 + 14), np.nan, sun)
    filled = fieldcast.fill(table(ghi=seen), draws=1)
    assert (filled.loc[sun == 0, COLUMNS] == 0).all(axis=None)
    assert filled.loc[np.isnan(seen) & (hours % 24 == 12), "value"].min() > 200


def test_a_dew_point_stays_under_the_temperature():
    hours, rng = np.arange(600), np.random.default_rng(0)
    temp = 15 + 6 * np.sin(2 * np.pi * hours / 24) + np.cumsum(rng.normal(0, 0.4, 600))
    dew = np.minimum(temp, pd.Series(temp).rolling(24, min_periods=1).mean() - 3)
    seen = with_blocks_hidden(np.array([temp, dew]), 0.25, 20)
    filled = fieldcast.fill(table(temp=seen[0], dew_point=seen[1]))
    for column in COLUMNS[:4]:
        both = filled.pivot(index="time", columns="variable", values=column)
        assert (both["dew_point"] <= both["temp"]).all()
    readings = filled[filled["observed"] & (filled["variable"] == "dew_point")]
    assert readings["value"].tolist() == seen[1][np.isfinite(seen[1])].tolist()


def test_a_counter_never_falls():
    counter = np.cumsum(np.random.default_rng(0).gamma(0.3, 4, (1, 600)), axis=1).round(1)
    seen = with_blocks_hidden(counter, 0.2, 15)[0]
    filled = fieldcast.fill(table(meter=seen), draws=1)
    assert (filled[COLUMNS].diff().dropna() >= 0).all(axis=None)
    assert filled.loc[filled["observed"], "upper"].tolist() == seen[np.isfinite(seen)].tolist()


def test_gaps_at_a_ceiling_are_filled_above_it_and_others_are_not():
    truth = simulated(6, 3000)[1]
    ceiling = np.quantile(truth, 0.93)
    seen = with_blocks_hidden(np.where(truth > ceiling, np.nan, truth), 0.02, 4)
    filled = filled_values(seen)
    assert np.mean(filled[truth > ceiling] >= 0.999 * ceiling) > 0.85
    assert np.mean(filled[np.isnan(seen) & (truth < np.median(truth))] < ceiling) > 0.95
    assert censored_cells(with_blocks_hidden(truth, 0.1, 4)) is None


def test_campaigns_years_apart_are_filled_as_they_would_be_alone():
    first, second = (wide(simulated(4, 360, seed)[0]) for seed in (0, 1))
    first.iloc[-1], second.iloc[0] = 20, 20  # an empty row would count as part of the silence
    second.index += pd.Timedelta(days=730)
    both = fieldcast.fill(pd.concat([first, second]))
    alone = pd.concat([fieldcast.fill(first), fieldcast.fill(second)])
    np.testing.assert_allclose(both["value"].dropna(), alone["value"], rtol=1e-3)
    (summary,) = both.attrs["summary"]["variables"].values()
    assert summary["left_empty_in_long_gaps"] == both["value"].isna().sum() > 60_000


def test_two_bursts_of_seconds_cost_no_model_of_the_days_between():
    seconds = np.r_[np.arange(50), 200_000 + np.arange(50)]
    times = pd.Timestamp("2024") + pd.to_timedelta(seconds, "s")
    bursts = pd.DataFrame({"time": times, "level": np.sin(seconds / 9)}).drop(20)
    filled = fieldcast.fill(bursts)
    assert filled["value"].count() == 100
    assert filled["value"][20] == pytest.approx(np.sin(20 / 9), abs=0.02)


def test_pairs_agree_with_pandas():
    values = with_blocks_hidden(simulated(4, 200)[1], 0.3, 5)
    expected = pd.DataFrame(values.T).corr().to_numpy() - np.eye(4)
    np.testing.assert_allclose(Pairs.of(values).correlations, expected, atol=1e-9)


def test_simple_fills_know_their_own_errors():
    rng = np.random.default_rng(0)
    truth = np.cumsum(rng.normal(size=4000)) + rng.normal(0, 0.5, (3, 4000))
    seen = with_blocks_hidden(truth, 0.15, 10)
    cells = np.isnan(seen)
    for centre, error in simple_fills(seen, np.arange(4000.0), cells, is_direction=False):
        known = np.isfinite(error)
        assert np.abs(centre - truth[cells])[known].mean() == pytest.approx(
            error[known].mean(), 0.2
        )


def test_the_stated_error_is_that_of_the_real_gaps():
    truth = simulated(6, 1500)[1]
    seen = with_blocks_hidden(truth, 0.15, 12)
    filled = fieldcast.fill(wide(seen))
    (summary,) = filled.attrs["summary"]["variables"].values()
    error = np.abs(column_as_grid(filled, "value") - truth)[np.isnan(seen)].mean()
    assert summary["validation"]["expected_mae"] == pytest.approx(error, rel=0.15)
