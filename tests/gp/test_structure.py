"""Periods, delays and levels, found in the data."""

import numpy as np
import pytest
from helpers import filled_values, gap_mae, simulated, with_blocks_hidden
from scipy import signal

from fieldcast.gp.delays import find_delays, find_leads, find_slow_leads
from fieldcast.gp.grid.start import levels_and_scales
from fieldcast.gp.periods import find_periods


def red_noise(stations, steps, seed=0, memory=0.9):
    noise = np.random.default_rng(seed).standard_normal((stations, steps))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise)


def waves(steps, *periods):
    return sum(np.sin(2 * np.pi * np.arange(steps) / period + period) for period in periods)


@pytest.mark.parametrize(("steps", "period"), [(3650, 365.25), (20_000, 745), (240, 12), (500, 7)])
def test_a_period_of_any_length_is_found(steps, period):
    values = with_blocks_hidden(2 * waves(steps, period) + red_noise(3, steps, memory=0.5), 0.1, 5)
    assert find_periods(values)[0] == pytest.approx(period, rel=0.015)


@pytest.mark.parametrize("seed", range(10))
def test_two_close_tides_are_told_apart(seed):
    values = waves(1440, 12.42) + 0.3 * waves(1440, 12) + 0.1 * red_noise(2, 1440, seed)
    assert find_periods(with_blocks_hidden(values, 0.1, 3, seed))[:2] == pytest.approx(
        [12.42, 12], abs=0.03
    )


@pytest.mark.parametrize("seed", range(5))
def test_noise_has_no_periods_and_no_delays(seed):
    values = red_noise(6, 3000, seed) + red_noise(1, 3000, seed + 100)
    assert find_periods(values) == []
    assert not find_delays(values).any()


def river(delays, steps=4000):
    source = red_noise(1, steps + 200, memory=0.95)[0] + waves(steps + 200, 24)
    gauges = np.array([source[200 - delay : 200 - delay + steps] for delay in delays])
    return gauges + 0.05 * red_noise(len(delays), steps, 1, memory=0)


def test_long_delays_are_found_despite_a_daily_cycle():
    assert find_delays(with_blocks_hidden(river([44, 0, 19]), 0.1, 7)).tolist() == [44, 0, 19]


@pytest.mark.parametrize("delay", [1, 2, 60])
def test_a_gauge_is_filled_from_the_one_upstream(delay):
    truth = river([0, delay])
    seen = truth.copy()
    seen[1] = with_blocks_hidden(truth, 0.15, 30)[1]
    # Ignoring even a delay of one step gives an error of 0.3.
    assert gap_mae(filled_values(seen), truth, seen) < 0.15


def test_levels_allow_for_stations_that_ran_in_different_seasons():
    values = np.linspace(0, 10, 600) + np.array([[0.0], [1.0], [2.0]])
    values[1, 300:] = values[2, :300] = np.nan
    levels, _ = levels_and_scales(values)
    np.testing.assert_allclose(levels[:, 0], [5, 6, 7], atol=0.3)


def test_gauges_that_differ_a_hundredfold_are_each_filled_well():
    seen, truth = simulated()
    sizes = np.array([[1], [100], [1], [0.01], [1]])
    alike = gap_mae(filled_values(seen), truth, seen)
    assert gap_mae(filled_values(seen * sizes) / sizes, truth, seen) < 1.15 * alike


@pytest.mark.parametrize("seed", range(3))
def test_the_edges_of_long_gaps_are_not_taken_for_a_delay(seed):
    tide = waves(17_000, 149, 144, 74.5) + 0.002 * red_noise(4, 17_000, seed, memory=0)
    assert not find_delays(with_blocks_hidden(tide, 0.1, 288, seed)).any()


def test_a_rising_record_is_not_pulled_back_to_its_start():
    truth = np.linspace(0, 50, 1000) + 0.3 * red_noise(3, 1000, memory=0)
    seen = truth.copy()
    seen[:, -20:] = np.nan
    assert gap_mae(filled_values(seen), truth, seen) < 0.35


def test_slow_changes_get_their_own_delays_only_where_those_differ():
    slow = np.repeat(red_noise(1, 9000, 1, memory=0.99), 3, axis=0)
    slow = np.array([np.roll(row, delay) for row, delay in zip(slow, (0, 6, 12), strict=True)])
    slow = signal.lfilter(np.ones(24) / 24, 1, slow)
    local = 0.02 * red_noise(3, 9000, 3, memory=0)
    mixed = slow + 0.1 * red_noise(1, 9000, 2, memory=0) + local
    fast = find_leads(mixed)
    stride, leads = find_slow_leads(mixed, fast)
    assert max(abs(lead.delay) for lead in fast) < 0.5
    assert stride == 16
    assert [lead.delay for lead in leads] == pytest.approx([6, 12, 6], abs=1.5)
    assert find_slow_leads(slow + local, find_leads(slow + local)) is None
