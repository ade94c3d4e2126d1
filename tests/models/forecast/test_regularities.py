"""What always holds in the readings holds in forecasts and maps, and trends go on."""

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, long, wide

import fieldcast

NUMBERS = ["value", "lower", "upper", "mean"]
SITES = np.random.default_rng(0).uniform(0, 1, (2, 8))
STATIONS = pd.DataFrame(
    {"station": [f"s{row:03}" for row in range(8)], "lat": 48 + SITES[0], "lon": 11 + SITES[1]}
)
PARK = pd.DataFrame({"lat": [48.5], "lon": [11.5]})


def grids(table):
    return (column_as_grid(table, each) for each in ("value", "lower", "upper"))


def test_a_counter_goes_on_rising_and_its_interval_widens():
    counts = np.random.default_rng(0).gamma(2, [[14], [3]], (2, 150)).cumsum(axis=1)
    value, lower, upper = grids(fieldcast.forecast(wide(counts[:, :60], "D"), horizon="90d"))
    np.testing.assert_allclose(value[:, -1], counts[:, -1], rtol=0.15)
    assert ((lower < counts[:, 60:]) & (counts[:, 60:] < upper)).mean() > 0.9
    assert (np.diff(np.column_stack([counts[:, 59], lower])) >= 0).all()
    assert (np.diff(value) > 0).all()
    assert (np.diff((upper - lower)[:, ::10]) > 0).all()


@pytest.mark.parametrize("reset", [0, 30])
def test_a_steady_fall_is_carried_on_even_past_a_reset(reset):
    days = np.arange(200)
    levels = -0.2 * days + reset * (days > 40) + np.random.default_rng(0).normal(0, 0.3, (1, 200))
    value, lower, upper = grids(fieldcast.forecast(wide(levels[:, :100], "D"), horizon=100))
    assert value[0, -1] == pytest.approx(levels[0, -1], abs=3)
    assert lower[0, -1] < levels[0, -1] < upper[0, -1]


def test_a_random_walk_has_no_trend():
    walks = np.random.default_rng(0).normal(size=(3, 100)).cumsum(axis=1)
    value, *_ = grids(fieldcast.forecast(wide(walks, "D"), horizon=1000))
    assert walks.min() < value[:, -1].min() < value[:, -1].max() < walks.max()


def test_a_counter_step_by_step_equals_all_at_once(tmp_path):
    table = wide(np.random.default_rng(0).poisson(5, (2, 70)).cumsum(axis=1) + 0.0, "D")
    fieldcast.Forecaster(5).fit(table[:40]).save(tmp_path / "state.npz")
    resumed = fieldcast.Forecaster.load(tmp_path / "state.npz").update(table[40:])
    pd.testing.assert_frame_equal(resumed.predict(), fieldcast.forecast(table, horizon=5))


def test_a_map_of_counters_never_falls():
    rng = np.random.default_rng(0)
    counts = rng.gamma(1, 1, (4, 40)).cumsum(axis=1) + rng.uniform(0, 50, (4, 1))
    counts[rng.random(counts.shape) < 0.3] = np.nan
    table = fieldcast.map(wide(counts), stations=STATIONS, at=PARK)
    assert (table[NUMBERS].diff()[1:] >= 0).all(axis=None)


@pytest.mark.parametrize("frequency", ["2h", "20min"])
def test_there_is_no_sunshine_at_night(frequency):
    times = pd.date_range("2024-01-01", "2024-01-09 11:00", freq=frequency)
    hours, rng = (times.hour + times.minute / 60).to_numpy(), np.random.default_rng(0)
    sun = np.sin((hours - 6) * np.pi / 12).clip(0).round(3) * rng.uniform(200, 800, (8, len(hours)))
    tables = [fieldcast.forecast(wide(sun, frequency), horizon="2d")]
    if frequency == "2h":
        options = {"stations": STATIONS, "at": PARK}
        tables += [fieldcast.map(wide(sun, "2h"), horizon=each, **options) for each in (None, 24)]
    for table in tables:
        hour = table["time"].dt.hour + table["time"].dt.minute / 60
        assert (table[NUMBERS][~hour.between(5.5, 18.5)] == 0).all(axis=None)  # dawn may move
        assert (table["value"][table["time"].dt.hour == 12] > 200).all()


def test_a_dew_point_stays_under_the_temperature():
    rng = np.random.default_rng(0)
    temperature = rng.normal(size=70).cumsum() + rng.normal(0, 0.2, (4, 70))
    dew = temperature - rng.normal(0, 2, (4, 70)).clip(0)
    readings = long(temperature, "temp").assign(dew=dew.ravel())
    mapped = fieldcast.map(readings, stations=STATIONS, at=PARK)
    for table in (fieldcast.forecast(readings, horizon=6), mapped):
        under, over = (table[table["variable"] == each][NUMBERS] for each in ("dew", "temp"))
        assert (under.to_numpy() <= over.to_numpy()).all()

    readings.loc[readings["time"] > "2024-01-03 15:00", "dew"] = np.nan
    table = fieldcast.forecast(readings, horizon=6).query("variable == 'dew'")
    assert (column_as_grid(table, "upper") <= temperature[:, -6:]).all()
