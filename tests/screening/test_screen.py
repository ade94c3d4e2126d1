import numpy as np
import pytest

import fieldcast
from fieldcast.data.simulate import simulate_network
from fieldcast.data.variables import Variable
from fieldcast.screening.screen import screen
from fieldcast.screening.spikes import find_spikes


def test_a_jump_is_a_spike_only_if_nothing_bears_it_out():
    values = np.random.default_rng(0).normal(1, 0.1, (4, 1000))
    values[0, 50] = values[:, 120] = values[2, -1] = 300
    values[1, 80:83] = 600, np.nan, 550
    assert np.argwhere(find_spikes(values, Variable("pm25"))).tolist() == [[0, 50], [2, 999]]


def faulty_record():
    values = simulate_network(6, 200)[1].values["pm25"]
    values[0], values[1, 2:], values[2] = 5, np.nan, np.nan
    values[3, 50], values[4, 60:63] = 9000, 65535
    wind = np.random.default_rng(0).uniform(0, 360, values.shape)
    return simulate_network(6, 200)[1].with_values({"pm25": values, "wd": wind})


def test_a_screening_makes_gaps_of_failures_and_keeps_the_readings():
    record = screen(faulty_record())
    assert record.unusable["pm25"] == {
        "sim1": "stuck at 5",
        "sim2": "fewer than 3 readings",
        "sim3": "no readings",
    }
    assert np.isnan(record.values["pm25"]).sum(axis=1).tolist() == [200, 198, 200, 0, 3, 0]
    assert np.isnan(record.trusted("pm25")).sum(axis=1).tolist() == [200, 200, 200, 1, 3, 0]
    assert (record.values["pm25"][3, 50], record.as_read.values["pm25"][4, 60]) == (9000, 65535)
    assert [each.kind for each in record.variables.values()] == ["level", "direction"]


def test_rows_and_a_grid_give_an_online_model_the_same_readings():
    record = faulty_record()
    from_grid, from_rows = (
        screen(each).forecastable for each in (record, record.with_source(record.rows))
    )
    assert list(from_grid.variables) == ["pm25"]
    assert set(from_grid.rows.stations) == {"sim2", "sim4", "sim5", "sim6"}
    np.testing.assert_array_equal(from_grid.rows.values["pm25"], from_rows.rows.values["pm25"])


@pytest.mark.parametrize("verb", ["inspect", "check", "fill", "forecast", "summarize", "explain"])
def test_a_verb_screens_its_record_once(verb, monkeypatch):
    calls = []
    monkeypatch.setattr(
        "fieldcast.screening.screen.find_spikes",
        lambda *each: calls.append(1) or find_spikes(*each),
    )
    getattr(fieldcast, verb)(fieldcast.example_network(steps=60))
    assert len(calls) == 1
