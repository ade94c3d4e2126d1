"""Recursive least squares against one weighted ridge regression."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.field.regression import MEMORY_STEPS, Regression

seeds = st.integers(0, 999)


@given(seeds)
def test_regression_in_blocks_equals_weighted_ridge(seed):
    rng = np.random.default_rng(seed)
    features, targets, sizes = rng.normal(size=(4, 60)), rng.normal(size=60), rng.uniform(1, 2, 60)
    prior, stiffness, errors = rng.normal(size=(1, 4)), rng.uniform(1, 5, 4), np.full(60, 0.5)
    regression = Regression.start(np.array([1]), prior)
    for block in np.split(np.arange(60), 3):
        regression.learn(
            0, features[:, block], targets[block], errors[block], sizes[block], 500, 1e9
        )
    regression.solve(prior, stiffness)

    faded = np.exp(-500 / MEMORY_STEPS) ** np.array([2, 1, 0])
    weights = np.repeat(faded, 20) / sizes
    penalty = np.diag(np.sqrt(stiffness * (weights @ errors**2) / (500 * faded.sum())))
    design = np.vstack([(features * np.sqrt(weights)).T, penalty])
    expected = np.linalg.lstsq(design, np.r_[targets * np.sqrt(weights), penalty @ prior[0]])[0]
    np.testing.assert_allclose(regression.weights[0], expected, atol=1e-6)
