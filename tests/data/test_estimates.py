import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fieldcast.data.estimates import NormalDistribution, Request
from fieldcast.data.variables import Bounds


def normal(centre, spread, restore=lambda values: values):
    return NormalDistribution(np.array([centre]), np.array([spread]), restore)


@given(st.floats(-5, 5), st.floats(0.1, 10))
def test_the_probability_above_a_limit_is_that_of_the_distribution(limit, spread):
    request, distribution = Request(0.9, {"a": limit}), normal(1, spread)
    chance = request.answer(distribution, "a")["probability_above"][0]
    assert chance == pytest.approx(stats.norm.sf(limit, 1, spread), abs=6e-4)
    assert np.isnan(request.answer(distribution, "b")["probability_above"][0])


def test_nothing_exceeds_a_bound_and_a_dry_spell_does_not_exceed_zero():
    request = Request(0.9, {"rain": 0, "rh": 100})
    rain = request.answer(normal(-1, 1, Bounds(0).clip), "rain")
    assert rain["probability_above"][0] == pytest.approx(0.16, abs=0.03)
    assert request.answer(normal(100, 1, Bounds(0, 100).clip), "rh")["probability_above"][0] == 0


def test_the_columns_of_a_lognormal_are_its_formulas():
    found = Request(0.8).answer(normal(1, 0.5, np.exp), "a")
    expected = stats.lognorm(0.5, scale=np.e)
    np.testing.assert_allclose(
        np.ravel(list(found.values())), [*expected.ppf([0.5, 0.1, 0.9]), expected.mean()]
    )
