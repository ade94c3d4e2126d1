"""Regular steps are recognised."""

import numpy as np
import pytest

from fieldcast.gp.exact.points import regular_step


def test_a_step_is_found_through_gaps_and_rounding_but_not_through_jitter():
    times = np.delete(np.linspace(-10, 10, 301), [1, 5, 6, 200])
    assert regular_step(np.r_[times, times * 3 / 3]) == pytest.approx(20 / 300)
    assert regular_step(1.7e9 + 60 * np.array([0.0, 1, 3, 900])) == 60
    assert regular_step(times + np.random.default_rng(0).normal(0, 1e-6, len(times))) is None
