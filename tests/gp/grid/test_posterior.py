"""The grid solver beside a dense GP that shares none of its code."""

import numpy as np
import pytest
from gp_cases import random_spectrum
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.gp.grid.posterior import Effort, Posterior, Preconditioner

EXACT = Effort(tolerance=1e-6, most_iterations=1000)

KINDS = st.sampled_from(["shared", "coupled"])

SEEDS = st.integers(0, 10_000)


def dense_covariance(bands, matrices):
    """Sum the spectrum over every frequency, one at a time."""
    length, stations = bands.length, matrices.shape[1]
    lags = np.subtract.outer(np.arange(length), np.arange(length))
    covariance = np.zeros((stations * length,) * 2, complex)
    for frequency in range(length):
        folded = min(frequency, length - frequency)
        hats = [np.interp(folded, bands.knots, unit) for unit in np.eye(len(bands.knots))]
        precision = np.tensordot(hats, np.linalg.inv(matrices), 1)
        if 2 * frequency % length == 0:
            precision = precision.real
        elif frequency > folded:
            precision = precision.conj()
        wave = np.exp(2j * np.pi * frequency * lags / length)
        covariance += np.kron(np.linalg.inv(precision), wave) / length
    assert np.abs(covariance.imag).max() < 1e-9
    return covariance.real


def case(kind, stations, length, seed):
    """A posterior and a record, with the dense GP's mean and covariance of the missing cells."""
    rng = np.random.default_rng(seed)
    spectrum, matrices = random_spectrum(kind, stations, length, rng)
    covariance = dense_covariance(spectrum.bands, matrices)
    record = np.linalg.cholesky(covariance) @ rng.standard_normal(len(covariance))
    missing = rng.random((stations, length)) < 0.25
    missing[:, -4:] = missing[0, 3:9] = True
    missing[:, 0] = False
    m, o = missing.ravel(), ~missing.ravel()
    gain = np.linalg.solve(covariance[o][:, o], covariance[o][:, m]).T
    dense = gain @ record[o], covariance[m][:, m] - gain @ covariance[o][:, m]
    return Posterior(spectrum, missing), np.where(missing, 0, record.reshape(missing.shape)), *dense


@given(KINDS, st.integers(1, 5), st.integers(16, 100), SEEDS)
def test_mean_agrees_with_dense_gp(kind, stations, length, seed):
    posterior, record, mean, _ = case(kind, stations, length, seed)
    field = posterior.mean(record, EXACT)
    np.testing.assert_allclose(field[posterior.missing], mean, atol=2e-4)
    np.testing.assert_array_equal(field[~posterior.missing], record[~posterior.missing])


@pytest.mark.parametrize("kind", ["shared", "coupled"])
@pytest.mark.parametrize("length", [17, 96])
def test_variance_and_draws_agree_with_dense_gp(kind, length):
    posterior, _, _, covariance = case(kind, 3, length, 1)
    rng = np.random.default_rng(0)
    effort = Effort(1e-3, 200)
    variance = np.mean([posterior.variance(200, rng, effort) for _ in range(100)], axis=0)
    np.testing.assert_allclose(variance, np.diag(covariance), rtol=0.035)
    draws = np.hstack([posterior.errors(200, rng, effort) for _ in range(100)])
    spread = np.sqrt(np.diag(covariance))
    assert np.abs((np.cov(draws) - covariance) / np.outer(spread, spread)).max() < 0.045


@given(KINDS, st.integers(1, 4), st.integers(8, 100), SEEDS)
def test_precision_and_leave_one_out_agree_with_dense_inverse(kind, stations, length, seed):
    rng = np.random.default_rng(seed)
    spectrum, matrices = random_spectrum(kind, stations, length, rng)
    precision = np.linalg.inv(dense_covariance(spectrum.bands, matrices))
    fields = rng.standard_normal((stations, length, 2))
    flat = fields.reshape(-1, 2)
    np.testing.assert_allclose(
        spectrum.precision_times(fields).reshape(-1, 2), precision @ flat, atol=1e-8
    )
    posterior = Posterior(spectrum, np.zeros((stations, length), bool))
    expected = flat[:, 0] - precision @ flat[:, 0] / np.diag(precision)
    np.testing.assert_allclose(
        posterior.leave_one_out(fields[:, :, 0]).ravel(), expected, atol=1e-8
    )


@given(KINDS, st.integers(1, 6), SEEDS)
def test_preconditioner_is_symmetric_and_positive(kind, stations, seed):
    posterior, *_ = case(kind, stations, 20, seed)
    apply = Preconditioner(posterior.spectrum, posterior.missing, np.float64)
    matrix = apply(np.eye(posterior.missing.sum()))
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-10)
    assert np.linalg.eigvalsh(matrix).min() > 0
