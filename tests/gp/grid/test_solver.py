"""The grid solver beside a dense GP that shares none of its code."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.gp.grid.coupled import CoupledSpectrum, improve_couplings, knot_periodogram
from fieldcast.gp.grid.posterior import Effort, Posterior, Preconditioner
from fieldcast.gp.grid.shared import NOISE_FLOOR, SharedSpectrum, fit_weights
from fieldcast.gp.spatial_prior import NUGGET_PRIOR, SpatialPrior
from fieldcast.kernels.bands import make_bands
from fieldcast.kernels.spatial import spatial_kernels

EXACT = Effort(tolerance=1e-6, most_iterations=1000)
KINDS = st.sampled_from(["shared", "coupled"])
SEEDS = st.integers(0, 10_000)


def random_spectrum(kind, stations, length, rng):
    """A spectrum, and its matrix at each knot."""
    bands = make_bands(length, [7.3])
    basis = np.linalg.qr(rng.standard_normal((stations, stations)))[0]
    if kind == "shared":
        weights = rng.uniform(0.02, 0.3, (stations, len(bands.shapes)))
        matrices = [basis @ np.diag(power) @ basis.T for power in (weights @ bands.shapes).T]
        return SharedSpectrum(bands, basis, weights), np.array(matrices)
    roots = rng.standard_normal((len(bands.shapes), stations, stations, 2)) @ [0.15, 0.15j]
    couplings = roots @ roots.conj().swapaxes(1, 2) + 0.02 * np.eye(stations)
    matrices = np.einsum("qk,qij->kij", bands.shapes, couplings) + NOISE_FLOOR * np.eye(stations)
    return CoupledSpectrum(bands, basis, matrices), matrices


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


def test_knot_periodogram_is_a_weighted_mean_of_outer_products():
    bands = make_bands(120)
    coefficients = np.random.default_rng(0).standard_normal((3, 61, 2, 2)) @ [1, 1j]
    weights = bands.hats.toarray() * np.r_[0.5, np.ones(59), 0.5]
    sums = np.einsum("kf,ifc,jfc->kij", weights, coefficients, coefficients.conj())
    expected = sums / (2 * weights.sum(axis=1))[:, None, None]
    np.testing.assert_allclose(knot_periodogram(bands, coefficients), expected, atol=1e-12)


@given(SEEDS)
def test_coupling_steps_never_lower_the_whittle_likelihood(seed):
    rng = np.random.default_rng(seed)
    start, _ = random_spectrum("shared", 3, 80, rng)
    _, periodogram = random_spectrum("coupled", 3, 80, rng)
    bands, couplings = start.bands, start.couplings().astype(complex)

    def loss(spectra):
        fit = np.trace(np.linalg.solve(spectra, periodogram), axis1=1, axis2=2).real
        return bands.counts @ (np.linalg.slogdet(spectra)[1] + fit)

    excess = []
    for _ in range(40):
        excess.append(loss(np.einsum("qk,qij->kij", bands.shapes, couplings)) - loss(periodogram))
        couplings = improve_couplings(bands, couplings, periodogram, bands.counts)
    assert np.all(np.diff(excess) < 1e-6)
    assert excess[-1] < 0.1 * excess[0]


def test_band_weights_recover_a_spectrum():
    bands = make_bands(2000, [24])
    power = np.random.default_rng(0).uniform(0.01, 1, (4, len(bands.shapes))) @ bands.shapes
    np.testing.assert_allclose(fit_weights(bands, power, 2000) @ bands.shapes, power, rtol=0.03)


def test_spatial_prior_stops_where_finite_differences_see_no_slope():
    rng = np.random.default_rng(0)
    places = rng.random((15, 2))
    kernels = spatial_kernels(np.linalg.norm(places[:, None] - places, axis=2))[[0, 3]]
    sample = kernels[0] + 2 * kernels[1] + np.diag(rng.uniform(0.3, 1.5, 15))
    fitted = SpatialPrior(kernels, np.ones(2), np.ones(15)).refit(sample, 200, iterations=500)
    typical = np.exp(np.log(fitted.nuggets).mean())

    def loss(logs):
        weights, nuggets = np.exp(logs[:2]), np.exp(logs[2:])
        covariance = SpatialPrior(kernels, weights, nuggets).covariance()
        fit = np.linalg.slogdet(covariance)[1] + np.trace(np.linalg.solve(covariance, sample))
        return fit + NUGGET_PRIOR / 200 * np.sum(np.log(nuggets) + typical / nuggets)

    at = np.log(np.r_[fitted.weights, fitted.nuggets])
    slopes = [(loss(at + step) - loss(at - step)) / 2e-5 for step in 1e-5 * np.eye(len(at))]
    assert np.abs(slopes).max() < 1e-5
