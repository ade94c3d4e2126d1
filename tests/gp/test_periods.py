"""Periods are found in the readings."""

import pytest
from gp_cases import red_noise, waves
from helpers import with_blocks_hidden

from fieldcast.gp.periods import find_periods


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
