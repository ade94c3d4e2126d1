import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.data.variables import Bounds, Variable
from fieldcast.screening.direct import find_failures

STEPS = np.arange(600)


def network(level=25.0, swing=8.0, noise=2.0, decimals=1, stations=4, seed=0):
    errors = np.random.default_rng(seed).normal(0, noise, (stations, len(STEPS)))
    return (level + swing * np.sin(STEPS / 20) + errors).round(decimals)


def failures(values, name="pm25", **facts):
    found = find_failures(values, Variable(name, **facts))
    return {kind: np.argwhere(cells).tolist() for kind, cells in found.items() if cells.any()}


def cells(row, start, stop):
    return [[row, step] for step in range(start, stop)]


@pytest.mark.parametrize("code", [65535, -32768, -6999, 999, 777.7])
@pytest.mark.parametrize("length", [3, 400])
def test_a_repeated_value_far_from_all_others_is_a_code(code, length):
    values = network()
    values[1, 100 : 100 + length] = code
    assert failures(values) == {"code": cells(1, 100, 100 + length)}
    assert failures(values[1:2]) == {"code": cells(0, 100, 100 + length)}


def test_zero_is_a_code_in_pressure_but_a_state_of_a_pump():
    values = network(1010)
    values[0, 50:55] = 0
    assert failures(values, "pressure") == {"code": cells(0, 50, 55)}
    values[:, STEPS % 48 < 20] = 0
    assert failures(values, "pumped") == {}


def test_a_single_value_is_a_code_only_if_loggers_write_it():
    values = network()
    values[0, 10], values[1, 20] = 65535, 400
    assert failures(values) == {"code": [[0, 10]]}


def test_a_code_is_found_where_another_station_really_reads_as_much():
    values = network()
    values[0] *= 40
    values[1, 100:104] = 999
    assert failures(values) == {"code": cells(1, 100, 104)}


def test_a_smooth_sensor_that_drops_to_zero_and_back_gives_a_code():
    values = network(6, 6, 0.03, 2).clip(0)  # a river that comes to 0 in winter
    values[0, 30:40] = values[0, 42:46] = 0
    assert failures(values, "temp") == {"code": cells(0, 30, 40) + cells(0, 42, 46)}


def test_a_flux_of_minus_99_is_real():
    values = network(0, 90, 15, 0)
    assert (values == -99).sum() > 3
    assert failures(values, "flux") == {}


@pytest.mark.parametrize(
    ("name", "level", "bad"), [("rh", 60, 180), ("pH", 7, 86.3), ("no2", 25, -80.5)]
)
def test_impossible_values(name, level, bad):
    values = network(level, 2, 0.5)
    values[2, 7], values[3, 9] = bad, 0 if name == "pH" else -0.25
    assert failures(values, name) == {"impossible": [[2, 7]]}


def test_limits_yield_to_the_user_and_to_a_name_that_misleads():
    values = network(60)
    values[0, 7] = 120
    assert failures(values, "rh", bounds=Bounds(0, 150), has_given_bounds=True) == {}
    assert failures(network(600, 100), "rh") == {}


@pytest.mark.parametrize("level", [61.3, 24.1, 0])
@pytest.mark.parametrize(("start", "stop"), [(100, 400), (570, 600), (0, 600)])
def test_a_frozen_sensor(level, start, stop):
    values = network()
    values[1, start:stop] = level
    values[1, start + 5] = np.nan
    (found,) = failures(values).values()
    assert found == [cell for cell in cells(1, start, stop) if cell[1] != start + 5]


REAL = {
    "rain": np.vstack([np.zeros(600), np.where(STEPS % 100 < 24, 1.0, 0), network().clip(30) - 30]),
    "humidity": network(85, 30).clip(max=100),
    "radiation": network(0, 500).clip(0),
    "wind_speed": network(2, 4, 1).clip(0),
    "so2": network(3, 8, 1, 0).clip(2),
    "head": (400 + 0.2 * np.sin(STEPS / 150))[None].round(2),
    "meter": np.cumsum(np.where((STEPS > 200) & (STEPS < 400), 0, network()), axis=1),
    "daily_value": np.repeat(network()[:, :25], 24, axis=1),
    "discharge": np.vstack([network(), (30 - STEPS / 10).clip(0)]),
}


@pytest.mark.parametrize("name", REAL)
def test_real_signals_rest(name):
    assert failures(REAL[name], name) == {}


@given(st.integers(0, 999), st.integers(1, 200), st.integers(0, 3), st.floats(0, 1))
def test_healthy_windows_pass(seed, length, decimals, missing):
    values = network(decimals=decimals, seed=seed)[:, :length]
    values[np.random.default_rng(seed).random(values.shape) < missing] = np.nan
    assert failures(values) == {}
