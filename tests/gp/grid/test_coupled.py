"""Fitting the coupled form."""

import numpy as np
from gp_cases import random_spectrum
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.gp.backend import HOST
from fieldcast.gp.grid.coupled import improve_couplings, knot_periodogram
from fieldcast.kernels.bands import make_bands

SEEDS = st.integers(0, 10_000)


def test_knot_periodogram_is_a_weighted_mean_of_outer_products():
    bands = make_bands(120)
    coefficients = np.random.default_rng(0).standard_normal((2, 3, 61, 2)) @ [1, 1j]
    weights = bands.hats.toarray() * np.r_[0.5, np.ones(59), 0.5]
    sums = np.einsum("kf,cif,cjf->kij", weights, coefficients, coefficients.conj())
    expected = sums / (2 * weights.sum(axis=1))[:, None, None]
    np.testing.assert_allclose(knot_periodogram(HOST, bands, coefficients), expected, atol=1e-12)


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
