from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import NAMES, assert_gradient, dense_covariance, random_kernel, random_points
from scipy import stats

from fieldcast.gp.exact.layout import AllAtOnce, EveryPair, LagTable, Layouts
from fieldcast.gp.exact.likelihood import Likelihood, factorise
from fieldcast.gp.exact.points import regular_step
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.exact.start import binned, default_start, measure
from fieldcast.gp.parameters import free_parameters
from fieldcast.gp.process import Process
from fieldcast.kernels.terms import multiply_out, pull_back

NOISE = np.array([0.1, 0.2, 0.3])


def noise_values(points, seed=0):
    return np.random.default_rng(seed).normal(size=len(points))


@given(st.sampled_from(NAMES), st.integers(0, 10**6), st.sampled_from(["step", "line", "plane"]))
def test_every_layout_gives_the_dense_matrix_and_the_same_gradient(name, seed, inputs):
    dimensions = 1 + (inputs == "plane")
    kernel = random_kernel(name, seed, dimensions=dimensions)
    terms = multiply_out(kernel.components)
    rows = random_points(20, seed, 3, dimensions, inputs == "step")
    columns = rows if seed % 2 else random_points(13, seed + 1, 3, dimensions, inputs == "step")
    layouts = [EveryPair(rows, columns), EveryPair(rows, columns[:])]
    if terms.is_shared:
        layouts.append(AllAtOnce(rows, columns, 3))
    if inputs != "plane":
        layouts.append(
            LagTable(rows, columns, 3, *((0.5, False) if inputs == "step" else (0.004, True)))
        )
    weights = np.random.default_rng(seed).normal(size=(len(rows), len(columns)))
    gradients = [
        pull_back(kernel.components, terms, each.gradient(terms, weights)) for each in layouts
    ]
    for layout, gradient in zip(layouts, gradients, strict=True):
        expected = dense_covariance(kernel, rows, columns)
        np.testing.assert_allclose(layout.matrix(terms), expected, atol=1e-6)
        for field, entries in gradient.items():
            np.testing.assert_allclose(entries, gradients[0][field], atol=1e-5, rtol=1e-6)


@pytest.mark.parametrize(("nodes", "error"), [(12, 1e-4), (64, 1e-8)])
def test_irregular_times_use_a_table_that_is_fine_enough(nodes, error):
    kernel, points = random_kernel("gcsm-cc"), random_points(200)
    terms = multiply_out(kernel.components)
    layout = Layouts(points, points, nodes).suiting(terms)
    assert isinstance(layout, LagTable)
    expected = EveryPair(points, points).matrix(terms)
    assert np.abs(layout.matrix(terms) - expected).max() < error * expected.max()


def test_a_step_is_found_through_gaps_and_rounding_but_not_through_jitter():
    times = np.delete(np.linspace(-10, 10, 301), [1, 5, 6, 200])
    assert regular_step(np.r_[times, times * 3 / 3]) == pytest.approx(20 / 300)
    assert regular_step(1.7e9 + 60 * np.array([0.0, 1, 3, 900])) == 60
    assert regular_step(times + np.random.default_rng(0).normal(0, 1e-6, len(times))) is None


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


@pytest.mark.parametrize("pool", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_the_default_prior_has_its_gradient(name, pool):
    points = random_points(45, regular=True)
    values, extent = noise_values(points), measure(points)
    parameters = default_start(name, binned(points, values, extent), extent, 4, pool)
    vector = np.random.default_rng(0).normal(0, 0.5, len(parameters.start()))
    assert_gradient(partial(parameters.objective, loss=Likelihood(points, values)), vector)


def test_a_long_record_is_fitted_in_runs():
    kernel, points = random_kernel("csm"), random_points(40, regular=True)
    values = noise_values(points)
    halves = [Likelihood(points[half], values[half]) for half in np.split(points.order(), 2)]
    loss = Likelihood(points, values, block=25)
    assert loss(kernel, NOISE)[0] == pytest.approx(sum(half(kernel, NOISE)[0] for half in halves))
    parameters = free_parameters(kernel, NOISE)
    assert_gradient(partial(parameters.objective, loss=loss), parameters.start())


def test_a_singular_matrix_is_factorised_with_the_least_jitter():
    factor = factorise(np.ones((50, 50)).copy, np.zeros(50))
    np.testing.assert_allclose(factor @ factor.T, 1, atol=1e-9)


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
