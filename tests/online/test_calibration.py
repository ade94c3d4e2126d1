"""The online calibration learns the size and shape of errors."""

import numpy as np
import pytest

from fieldcast.online.calibration import OnlineCalibration, size_factor


def test_calibration_takes_a_newton_step_of_the_gamma_likelihood():
    rng = np.random.default_rng(0)
    risks, errors, start = (
        rng.normal(size=(3, 50)),
        rng.uniform(0.1, 2, 50),
        np.array([0.1, -0.1, 0.2]),
    )
    calibration = OnlineCalibration.start(np.array([1]), start[None].copy())
    calibration.learn(0, errors, risks, 1)

    def log_likelihood(weights):
        return np.sum(-weights @ risks - np.abs(errors) * np.exp(-weights @ risks))

    slope = [
        (log_likelihood(start + d) - log_likelihood(start - d)) / 2e-6 for d in 1e-6 * np.eye(3)
    ]
    curvature = risks @ risks.T + 3 * 51 / 2 * np.diag([1, 6, 6])
    np.testing.assert_allclose(curvature @ (calibration.weights[0] - start), slope, rtol=1e-5)


@pytest.mark.parametrize("size", [0.2, 30])
def test_calibration_finds_the_size_and_shape_of_errors(size):
    rng, calibration = (
        np.random.default_rng(0),
        OnlineCalibration.start(np.array([1]), np.zeros((1, 2))),
    )
    for _ in range(600):
        risks = np.array([np.ones(40), rng.normal(size=40)])
        calibration.learn(
            0, size * np.exp(0.5 * risks[1]) * (rng.exponential(size=40) - 1), risks, 1
        )
    probabilities = np.array([0.05, 0.5, 0.95])
    found = calibration.quantiles(np.array([1]), probabilities)[:, 0]
    found *= size_factor(calibration.weights[0], np.array([1, 0])) / size
    np.testing.assert_allclose(found, -np.log(1 - probabilities) - 1, atol=0.2)
    assert calibration.weights[0, 1] == pytest.approx(0.5, abs=0.05)


def test_quantiles_of_a_full_histogram_equal_those_of_its_errors():
    errors = np.random.default_rng(0).gamma(3, size=200_000) - 2
    calibration = OnlineCalibration.start(np.array([1]), np.zeros((1, 1)))
    calibration.learn(0, errors, np.ones((1, len(errors))), 1e6)
    calibration.stretch[:] = 0
    probabilities = np.linspace(0.02, 0.98, 13)
    found = calibration.quantiles(np.array([1]), probabilities)[:, 0]
    np.testing.assert_allclose(found, np.quantile(errors, probabilities), atol=0.005, rtol=0.01)
