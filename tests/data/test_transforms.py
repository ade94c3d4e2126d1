import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fieldcast.data.transforms import candidate_transforms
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
