"""The named kernels against scikit-learn's."""

import numpy as np
import pytest
from sklearn.gaussian_process.kernels import Matern

from fieldcast.online.paper.kernel import KERNEL_NAMES, MATERN_ORDERS, named_kernel


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_a_named_kernel_is_the_textbooks(name):
    left, right = np.random.default_rng(0).normal(size=(2, 9, 4))
    expected = Matern(1.7, nu=MATERN_ORDERS.get(name, np.inf))
    kernel = named_kernel(name, 1 / (2 * 1.7**2), 0.3)
    np.testing.assert_allclose(kernel(left, right[:5]), expected(left, right[:5]))
    np.testing.assert_allclose(kernel.noisy(left), expected(left) + 0.3 * np.eye(9), atol=1e-6)


@pytest.mark.parametrize("name", KERNEL_NAMES)
def test_points_far_from_the_origin_lose_no_digits(name):
    points, kernel = (
        np.random.default_rng(0).integers(0, 9, (2, 6, 2)) / 4,
        named_kernel(name, 1, 0.1),
    )
    np.testing.assert_allclose(kernel.noisy(points + 1e9), kernel.noisy(points), atol=1e-6)
