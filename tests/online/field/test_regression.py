"""Recursive least squares against one weighted ridge regression."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.field.regression import MEMORY_STEPS, Regression, SiteRegression

seeds = st.integers(0, 999)


@given(seeds)
def test_regression_in_blocks_equals_weighted_ridge(seed):
    rng = np.random.default_rng(seed)
    features, targets, sizes = rng.normal(size=(4, 60)), rng.normal(size=60), rng.uniform(1, 2, 60)
    prior, stiffness, errors = rng.normal(size=(1, 4)), rng.uniform(1, 5, 4), np.full(60, 0.5)
    regression = Regression.start(np.array([1]), prior.copy())
    for block in np.split(np.arange(60), 3):
        roots = sizes[block] ** -0.5
        samples = np.column_stack([features[:, block].T, targets[block]]) * roots[:, None]
        regression.learn(0, samples, np.sum((errors[block] * roots) ** 2), 500, MEMORY_STEPS - 1)
    regression.solve(np.array([0]), prior, stiffness)

    faded = np.exp(-500 / MEMORY_STEPS) ** np.array([2, 1, 0])
    weights = np.repeat(faded, 20) / sizes
    penalty = np.diag(np.sqrt(stiffness * (weights @ errors**2) / (500 * faded.sum())))
    design = np.vstack([(features * np.sqrt(weights)).T, penalty])
    expected = np.linalg.lstsq(design, np.r_[targets * np.sqrt(weights), penalty @ prior[0]])[0]
    np.testing.assert_allclose(regression.weights[0], expected, atol=1e-6)


def test_each_site_finds_its_own_weights_and_a_silent_one_takes_the_networks():
    rng, wanted = np.random.default_rng(0), np.array([[0.5, 0.2, 0, 0], [1.5, 0.2, 0, -0.4]])
    sites, inputs = rng.integers(0, 2, 3000), rng.normal(size=(3000, 4))
    errors = rng.normal(0, 0.1, 3000)
    samples = np.column_stack([inputs, np.vecdot(inputs, wanted[sites]) + errors, errors])
    regression = SiteRegression.start(1).taken(np.zeros(3, int))
    regression.learn(0 * sites, sites, samples, np.ones(3000), np.ones(3000))
    regression.solve(np.array([0]), np.array([1]))
    np.testing.assert_allclose(regression.weights[0, :2], wanted, atol=0.02)
    np.testing.assert_allclose(regression.weights[0, 2], wanted.mean(axis=0), atol=0.1)
