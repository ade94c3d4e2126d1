"""The likelihood, its gradient and its factorisation."""

from functools import partial

import numpy as np
import pytest
from gp_cases import noise_values
from kernel_cases import NAMES, assert_gradient, dense_covariance, random_kernel, random_points
from scipy import stats

from fieldcast.data.errors import InputError
from fieldcast.gp.exact.likelihood import Likelihood, factorise
from fieldcast.gp.parameters import free_parameters

NOISE = np.array([0.1, 0.2, 0.3])


@pytest.mark.parametrize(("dimensions", "regular"), [(1, True), (1, False), (2, False)])
@pytest.mark.parametrize("name", NAMES)
def test_the_likelihood_is_the_normal_density_and_has_its_gradient(name, dimensions, regular):
    kernel = random_kernel(name, dimensions=dimensions)
    points = random_points(45, 0, 3, dimensions, regular, span=6)
    values = noise_values(points)
    loss = Likelihood(points, values)
    covariance = dense_covariance(kernel, points, points) + np.diag(NOISE[points.tasks])
    expected = -stats.multivariate_normal(cov=covariance).logpdf(values)
    assert loss(kernel, NOISE)[0] == pytest.approx(expected, rel=1e-5)
    parameters = free_parameters(kernel, NOISE)
    assert_gradient(partial(parameters.objective, loss=loss), parameters.start())


def test_a_long_record_is_fitted_in_runs(monkeypatch):
    monkeypatch.setattr("fieldcast.gp.exact.likelihood.LARGEST_BLOCK", 25)
    kernel, points = random_kernel("csm"), random_points(40, regular=True)
    values = noise_values(points)
    halves = [Likelihood(points[half], values[half]) for half in np.split(points.order(), 2)]
    loss = Likelihood(points, values)
    assert loss(kernel, NOISE)[0] == pytest.approx(sum(half(kernel, NOISE)[0] for half in halves))
    parameters = free_parameters(kernel, NOISE)
    assert_gradient(partial(parameters.objective, loss=loss), parameters.start())


def test_a_singular_matrix_is_factorised_with_the_least_jitter():
    factor = factorise(np.ones((50, 50)).copy, np.zeros(50))
    np.testing.assert_allclose(factor @ factor.T, 1, atol=1e-9)


@pytest.mark.parametrize("entry", [100.0, np.nan, np.inf])
def test_a_matrix_that_no_jitter_mends_is_refused(entry):
    with pytest.raises(InputError, match="no covariance"):
        factorise(np.array([[1, entry], [entry, 1]]).copy, np.zeros(2))
