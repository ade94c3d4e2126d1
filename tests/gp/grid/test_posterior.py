"""The grid solver beside a dense GP that shares none of its code."""

import numpy as np
import pytest
from gp_cases import random_spectrum
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from fieldcast.gp.backend import HOST
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.grid.preconditioner import Preconditioner
from fieldcast.gp.grid.spectrum import white_noise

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
    return (
        Posterior(spectrum, Gaps(HOST, missing)),
        np.where(missing, 0, record.reshape(missing.shape)),
        *dense,
    )


@given(KINDS, st.integers(1, 5), st.integers(16, 100), SEEDS)
def test_mean_agrees_with_dense_gp(kind, stations, length, seed):
    posterior, record, mean, _ = case(kind, stations, length, seed)
    field = posterior.mean(record, EXACT)
    np.testing.assert_allclose(field[posterior.gaps.chosen], mean, atol=2e-4)
    is_read = ~posterior.gaps.chosen
    np.testing.assert_array_equal(field[is_read], record[is_read].astype(field.dtype))


@pytest.mark.parametrize("kind", ["shared", "coupled"])
@pytest.mark.parametrize("length", [17, 96])
def test_variance_and_draws_agree_with_dense_gp(kind, length, monkeypatch):
    """A draw is linear in its noise, so each unit vector in turn gives the exact covariance."""
    posterior, _, _, covariance = case(kind, 3, length, 1)
    copies = 3 * (length if kind == "shared" else 2 * posterior.spectrum.bands.hats.nnz)

    def unit_vectors(backend, shape, rng, dtype):
        units = np.sqrt(copies, dtype=dtype) * np.eye(copies, dtype=dtype)
        return (
            units.reshape(shape)
            if kind == "shared"
            else units.reshape(copies, 2, 3, -1).swapaxes(0, 1)
        )

    monkeypatch.setattr(f"fieldcast.gp.grid.{kind}.white_noise", unit_vectors)
    own = posterior.gaps.of_stations(posterior.own_variance)
    variance = own * (1 + posterior.excess_variance(copies, None, Effort(1e-5, 200)))
    np.testing.assert_allclose(variance, np.diag(covariance), rtol=1e-3)
    draws = posterior.errors(copies, None, Effort(1e-5, 200))
    np.testing.assert_allclose(draws.T @ draws / copies, covariance, atol=1e-3)


def test_white_noise_is_normal_and_independent():
    noise = white_noise(HOST, (5, 20_001), np.random.default_rng(0), np.float32)
    assert stats.kstest(noise.ravel(), "norm").pvalue > 0.01
    np.testing.assert_allclose(np.cov(noise.reshape(-1, 5).T), np.eye(5), atol=0.03)


@given(KINDS, st.integers(1, 6), st.integers(8, 70), SEEDS)
def test_precision_and_leave_one_out_agree_with_dense_inverse(kind, stations, length, seed):
    rng = np.random.default_rng(seed)
    spectrum, matrices = random_spectrum(kind, stations, length, rng)
    precision = np.linalg.inv(dense_covariance(spectrum.bands, matrices))
    fields = rng.standard_normal((2, stations, length))
    flat = fields.reshape(2, -1)
    products = spectrum.precision(HOST, np.float64).times(fields)
    np.testing.assert_allclose(products.reshape(2, -1), flat @ precision, atol=1e-8)
    np.testing.assert_allclose(spectrum.instant_precision(), precision[::length, ::length])
    posterior = Posterior(spectrum, Gaps(HOST, np.zeros((stations, length), bool)))
    errors = posterior.leave_one_out_errors(fields[0]).ravel()
    np.testing.assert_allclose(errors, precision @ flat[0] / np.diag(precision), atol=1e-5)


@given(KINDS, st.integers(1, 6), SEEDS)
def test_preconditioner_is_symmetric_and_positive(kind, stations, seed):
    posterior, *_ = case(kind, stations, 20, seed)
    gaps = posterior.gaps
    apply = Preconditioner(posterior.spectrum, gaps, np.float64)
    matrix = apply(np.eye(gaps.count), np.zeros((gaps.count, *gaps.chosen.shape)))
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-10)
    assert np.linalg.eigvalsh(matrix).min() > 0
