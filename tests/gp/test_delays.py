"""Delays between stations are found in the readings, and not in noise."""

import numpy as np
import pytest
from gp_cases import red_noise, waves
from helpers import filled_values, gap_mae, with_blocks_hidden
from scipy import signal

from fieldcast.gp.delays import find_delays, find_leads, find_slow_leads
from fieldcast.gp.periods import find_periods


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


@pytest.mark.parametrize("seed", range(3))
def test_the_edges_of_long_gaps_are_not_taken_for_a_delay(seed):
    tide = waves(17_000, 149, 144, 74.5) + 0.002 * red_noise(4, 17_000, seed, memory=0)
    assert not find_delays(with_blocks_hidden(tide, 0.1, 288, seed)).any()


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
