"""The quick gain against the exact one."""

import numpy as np
from helpers import sphere_points
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.paper.gain import exact_gain, quick_gain
from fieldcast.online.paper.kernel import Rbf


@given(st.sampled_from([200, 800, 2100]), st.sampled_from([1, 4, 32, 200]), st.integers(0, 99))
def test_quick_gain_is_close_to_exact(count, gamma, seed):
    kernel, anchors, points = Rbf(gamma, 0.5), sphere_points(25), sphere_points(count, seed + 1)
    values = np.sin(np.sqrt(gamma) * points[:, 0]) + np.random.default_rng(seed).normal(
        0, 0.3, count
    )
    cross = kernel(anchors, points)
    exact = exact_gain(kernel, points, cross) @ values
    error = quick_gain(kernel, anchors, points, cross) @ values - exact
    assert np.linalg.norm(error) < 0.08 * np.linalg.norm(exact)
