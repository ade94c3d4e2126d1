"""The exact posterior against the textbook formulas."""

import numpy as np
import pytest
from gp_cases import noise_values
from kernel_cases import dense_covariance, random_kernel, random_points

from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.network import Process

NOISE = np.array([0.1, 0.2, 0.3])


@pytest.mark.parametrize("regular", [True, False])
def test_the_posterior_is_the_textbook_one(regular):
    kernel, levels, shifts = random_kernel("gcsm-cc"), np.array([1, 2, 3.0]), np.c_[[0, 1.5, 4]]
    points, new = random_points(60, 0, regular=regular), random_points(9, 1, regular=regular)
    values = noise_values(points)
    posterior = ExactPosterior(Process(kernel, NOISE, levels, shifts), points, values)

    seen, wanted, centred = (
        points.shifted(shifts),
        new.shifted(shifts),
        values - levels[points.tasks],
    )
    inverse = np.linalg.inv(dense_covariance(kernel, seen, seen) + np.diag(NOISE[seen.tasks]))
    across = dense_covariance(kernel, wanted, seen)
    joint = dense_covariance(kernel, wanted, wanted) - across @ inverse @ across.T
    mean, variance = posterior.moments(new)
    np.testing.assert_allclose(mean, levels[new.tasks] + across @ inverse @ centred, atol=1e-6)
    np.testing.assert_allclose(posterior.mean(new), mean)
    np.testing.assert_allclose(variance, np.diag(joint), atol=1e-6)
    np.testing.assert_allclose(
        posterior.leave_one_out(), inverse @ centred / np.sqrt(np.diag(inverse)), atol=1e-6
    )
    draws = posterior.errors(new, 40_000, np.random.default_rng(0), noisy=True)
    joint += np.diag(NOISE[new.tasks])
    np.testing.assert_allclose(np.cov(draws), joint, atol=0.03 * joint.max())
