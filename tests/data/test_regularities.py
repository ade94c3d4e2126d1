"""What always holds is told from what held by chance."""

import numpy as np

from fieldcast.data.regularities import ordered_pairs, quiet_ceiling
from fieldcast.data.timegrid import Step

HOURS, HOURLY = np.arange(24 * 30), Step.parse("1h")


def test_nights_are_quiet_and_dry_spells_are_not():
    rng = np.random.default_rng(0)
    sun = np.sin((HOURS - 6) * np.pi / 12).clip(0).round(3) * rng.uniform(200, 800, len(HOURS))
    is_night = (HOURS % 24 <= 6) | (HOURS % 24 >= 18)
    np.testing.assert_array_equal(
        quiet_ceiling(sun[None], HOURLY)[0], np.where(is_night, 0, np.inf)
    )
    rain = rng.gamma(1, size=len(HOURS)) * (rng.random(len(HOURS)) < 0.05)
    assert quiet_ceiling(rain[None], HOURLY) is None


def test_a_pair_is_ordered_only_if_it_comes_near_and_never_crosses():
    rng = np.random.default_rng(0)
    temp = 10 + 5 * np.sin(HOURS / 9)
    dew = temp - rng.exponential(2, len(HOURS))
    assert ordered_pairs({"temp": temp, "dew": dew, "pressure": 1000 + temp}) == [("dew", "temp")]
    dew[-1] = temp[-1] + 0.1
    assert ordered_pairs({"temp": temp, "dew": dew}) == []
