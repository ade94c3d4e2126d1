"""The quick gain against the exact one."""

import numpy as np
from helpers import sphere_points
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.online.paper.gain import exact_gain, quick_gain
from fieldcast.online.paper.kernel import KERNEL_NAMES, Rbf, named_kernel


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


@settings(max_examples=12)
@given(
    st.integers(1, 4),
    st.sampled_from(KERNEL_NAMES),
    st.sampled_from([0.2, 3, 30]),
    st.sampled_from([0.002, 0.5]),
    st.integers(0, 99),
)
def test_quick_gain_is_close_to_exact_in_any_space(dimensions, name, gamma, noise, seed):
    rng, kernel = np.random.default_rng(seed), named_kernel(name, gamma, noise)
    anchors, points = rng.random((10, dimensions)), rng.random((300, dimensions))
    cross = kernel(anchors, points)
    exact = exact_gain(kernel, points, cross)
    error = quick_gain(kernel, anchors, points, cross) - exact
    # These are the variances of the error and of the exact estimate, for a draw from the kernel.
    assert np.sum(error @ kernel.noisy(points) * error) < 0.02 * np.sum(exact * cross)
