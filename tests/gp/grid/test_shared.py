"""Fitting the shared form."""

import numpy as np
import pytest

from fieldcast.gp.backend import HOST
from fieldcast.gp.grid.shared import _covariance_and_worth, fit_weights
from fieldcast.kernels.bands import make_bands


def test_band_weights_recover_a_spectrum():
    bands = make_bands(2000, [24])
    power = np.random.default_rng(0).uniform(0.01, 1, (4, len(bands.shapes))) @ bands.shapes
    np.testing.assert_allclose(fit_weights(bands, power, 2000) @ bands.shapes, power, rtol=0.03)


def test_a_few_storms_are_worth_only_their_own_steps():
    calm = np.random.default_rng(0).standard_normal((2, 8, 2000))
    covariance, worth = _covariance_and_worth(HOST, calm)
    np.testing.assert_allclose(covariance, np.einsum("cit,cjt->ij", calm, calm) / 4000)
    assert worth == pytest.approx(2000, rel=0.03)
    stormy = calm * (np.arange(2000) % 20 == 0)
    assert _covariance_and_worth(HOST, stormy)[1] == pytest.approx(100, rel=0.1)
