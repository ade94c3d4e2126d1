"""Recursive least squares against one large regression."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.paper.rules import BIAS_VARIANCE, SHARED_RIDGE, LeastSquares


def weights_by_regression(inputs, patterns, rate, sizes):
    """Solve for every anchor's own weights and for the shared coefficients at once."""
    anchors, width = patterns.shape[1], inputs.shape[1]
    design = np.vstack(
        [np.hstack([np.kron(np.eye(anchors), z), z[:-1].reshape(-1, anchors).T]) for z in inputs]
    )
    own = np.append(np.repeat(sizes, anchors) / rate, 1 / BIAS_VARIANCE)
    penalties = np.concatenate([np.tile(own, anchors), SHARED_RIDGE * sizes])
    prior = np.eye(len(penalties))[anchors * width]  # persistence
    solution = np.linalg.solve(
        design.T @ design + np.diag(penalties), design.T @ patterns.ravel() + penalties * prior
    )
    weights = solution[: anchors * width].reshape(anchors, width)
    weights[:, :-1] += np.kron(solution[anchors * width :], np.eye(anchors))
    return weights


@given(st.integers(1, 4), st.integers(1, 3), st.integers(0, 2), st.integers(1, 30))
def test_least_squares_is_the_joint_ridge_regression(anchors, lags, traces, steps):
    rng, rates, decays = np.random.default_rng(steps), np.array([0.01, 3]), np.array([0.5, 0.9])
    sizes = np.append(np.ones(lags), (1 - decays[:traces]) ** -2)
    inputs = rng.normal(size=(steps + 1, len(sizes) * anchors + 1))
    patterns = rng.normal(size=(steps, anchors))
    rule = LeastSquares.start(rates, anchors, lags, decays[:traces])
    for z, pattern in zip(inputs, patterns, strict=False):
        rule.update(np.array([z, z]), pattern)
    expected = np.array([weights_by_regression(inputs[:-1], patterns, r, sizes) for r in rates])
    np.testing.assert_allclose(rule.weights, expected, atol=1e-9)
    np.testing.assert_allclose(rule.apply(inputs[[-1, -1]]), expected @ inputs[-1], atol=1e-9)
