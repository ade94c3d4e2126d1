"""Real records, where a copy of them lies beside the checkout."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, read, with_blocks_hidden

import fieldcast
from fieldcast.analysis.explain.timing import describe_timing
from fieldcast.models.fill.simple import best_neighbour_regression

DATA = Path(__file__).parents[3] / "shared" / "data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the real networks are not at hand")


@pytest.mark.slow
def test_aqi36_error_and_coverage():
    table = pd.read_parquet(DATA / "aqi36/readings.parquet")
    filled = fieldcast.fill(table[~table["hidden"]], stations=DATA / "aqi36/stations.csv")
    test = table[table["hidden"] & table["time"].dt.month.isin([3, 6, 9, 12])]
    cells = test.merge(filled, on=["time", "station"])
    assert len(cells) == 20_434
    assert (cells["value"] - cells["pm25"]).abs().mean(skipna=False) <= 9.45
    assert 0.87 <= cells["pm25"].between(cells["lower"], cells["upper"]).mean() <= 0.93


@pytest.mark.slow
def test_a_century_of_months():
    description = fieldcast.inspect(DATA / "colorado_tmax/readings.parquet")
    assert (description["step"], description["steps"]) == ("1 month", 1236)
    assert description["variables"]["tmax"]["readings"] == 178_337


def hours_behind(network):
    readings = read(DATA / network / "readings.parquet")
    result = describe_timing(readings.grid, *readings.values.values(), readings.stations, 0.9)
    return pd.Series({each["follower"]: each["delay"]["hours"] for each in result["delays"]})


def test_a_river_is_not_a_day_off():
    expected = {"lees_ferry": 0, "grand_canyon": 19, "diamond_creek": 44}
    assert hours_behind("rivers").to_dict() == pytest.approx(expected, abs=1.5)


def test_irish_wind_comes_from_the_west():
    stations = pd.read_csv(DATA / "irish_wind/stations.csv", index_col="station")
    assert hours_behind("irish_wind").corr(stations["lon"]) > 0.9


def beijing_pm25(start, end):
    table = pd.read_parquet(
        DATA / "beijing12/readings.parquet", columns=["time", "station", "pm25"]
    )
    return table.pivot(index="time", columns="station", values="pm25")[start:end]


def hidden_scores(truth, seen):
    """The error and the coverage of the fills, and the error of regression on a neighbour."""
    filled, cells = fieldcast.fill(seen), (seen.isna() & truth.notna()).to_numpy().T
    value, lower, upper = (column_as_grid(filled, c)[cells] for c in ("value", "lower", "upper"))
    known, regression = truth.to_numpy().T[cells], best_neighbour_regression(seen.to_numpy(float).T)
    coverage = np.mean((lower <= known) & (known <= upper))
    return filled, np.abs(value - known).mean(), coverage, np.abs(regression[cells] - known).mean()


def test_a_sparse_record_gets_no_delays_without_evidence():
    truth = beijing_pm25("2015-11", "2015-12")
    seen = truth.mask(np.random.default_rng(0).random(truth.shape) < 0.8)
    filled, error, coverage, _ = hidden_scores(truth, seen)
    (summary,) = filled.attrs["summary"]["variables"].values()
    assert max(summary["model"]["delays_steps"].values(), default=0) < 6
    assert error < 20
    assert coverage > 0.85


def test_a_station_cut_to_three_years_is_extended_as_well_as_by_regression():
    table = pd.read_parquet(DATA / "colorado_tmax/readings.parquet")
    series = table.pivot(index="time", columns="station", values="tmax")["1948":]
    truth, scores = series[sorted(series.count().nlargest(5).index)], []
    for station in truth:
        seen = truth.copy()
        seen.loc[:"1994", station] = np.nan
        scores.append(hidden_scores(truth, seen)[1:])
    error, coverage, regression = np.transpose(scores)
    assert error.mean() < 1.02 * regression.mean()
    assert (error < 1.2 * regression).all()
    assert coverage.mean() > 0.82


def test_monthly_means_allow_for_readings_blanked_above_a_ceiling():
    truth = beijing_pm25("2015-10", "2016-01").iloc[:, :8]
    table = fieldcast.summarize(truth.mask(truth > 300), period="month", draws=60)
    true = truth.interpolate().resample("MS").mean().to_numpy().ravel()
    is_cut = ((truth > 300).resample("MS").sum() > 10).to_numpy().ravel()
    assert np.mean(((table["lower"] <= true) & (true <= table["upper"]))[is_cut]) > 0.5
    assert (table["value"] / true)[is_cut].mean() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("step", ["1month", "1y"])
def test_a_map_of_long_steps_is_a_map_of_their_means(step):
    table = pd.read_parquet(DATA / "beijing12/readings.parquet", columns=["time", "station", "no2"])
    table = table[table["time"].dt.year.isin([2014, 2015])]
    stations = pd.read_csv(DATA / "beijing12/stations.csv")
    periods = table.set_index("time").groupby("station").resample({"1y": "YS"}.get(step, "MS"))
    options = {"stations": stations, "at": stations[:1].assign(lat=39.95)}
    direct = fieldcast.map(table, step=step, **options)
    # A step that lacks a quarter of its readings is a gap.
    means = periods["no2"].mean().where(periods["no2"].count() >= 0.75 * periods["no2"].size())
    of_means = fieldcast.map(means.reset_index(), **options)
    np.testing.assert_allclose(direct["value"], of_means["value"], rtol=0.05)


def test_a_storm_among_dense_gauges_gives_no_wild_fills():
    table = pd.read_parquet(DATA / "emilia_rain/readings.parquet")
    series = table.pivot(index="time", columns="station", values="rain")
    truth = series[:700].sample(100, axis=1, random_state=3).sort_index(axis=1)
    seen = truth.mask(np.isnan(with_blocks_hidden(truth.to_numpy().T, 0.1, 7).T))
    readings = seen.melt(ignore_index=False, value_name="rain").reset_index()
    filled = fieldcast.fill(readings, stations=DATA / "emilia_rain/stations.csv")
    values = filled.pivot(index="time", columns="station", values="value").to_numpy()
    gaps, true = (seen.isna() & truth.notna()).to_numpy(), truth.to_numpy()
    assert values[gaps].max() < seen.max(axis=None)
    assert np.abs(values - true)[gaps].mean() < 0.95 * true[gaps].mean()  # that of no rain
