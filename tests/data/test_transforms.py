import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

from fieldcast.data.transforms import candidate_transforms, fill_transforms
from fieldcast.data.variables import Bounds


@given(arrays(float, 20, elements=st.floats(-50, 5000)))
def test_transforms_rise_and_invert(values):
    values = np.sort(values)
    transforms = candidate_transforms(np.array([-0.3, 0, 1, 5, 80]), Bounds(0))
    assert len(transforms) == 3
    for transform in transforms:
        latent = transform.forward(values)
        assert np.all(np.diff(latent) >= -1e-12)
        np.testing.assert_allclose(transform.inverse(latent), values, atol=1e-8)


@given(st.floats(-50, 500))
def test_a_transform_with_a_jump_comes_back_and_has_zero_all_over_the_jump(value):
    transform = fill_transforms(np.array([0, 0, 0.2, 3, 40]), Bounds(0))[-1]
    assert transform.inverse(transform.forward(np.array(value))) == pytest.approx(value, abs=1e-9)
    assert not transform.inverse(np.linspace(transform.forward(np.array(0)), 0, 5)).any()


@given(arrays(float, 20, elements=st.floats(0, 80)))
def test_the_powers_are_box_cox(values):
    for power in candidate_transforms(np.array([0, 1, 5, 80]), Bounds(0))[1:]:
        expected = special.boxcox1p(values / power.knee, power.exponent)
        np.testing.assert_allclose(power.forward(values), expected, atol=1e-12)
