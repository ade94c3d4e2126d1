"""Fitting the shared form."""

import numpy as np
import pytest

from fieldcast.gp.backend import HOST
from fieldcast.gp.grid.shared import fit_weights, worth_in_steps
from fieldcast.kernels.bands import make_bands


def test_band_weights_recover_a_spectrum():
    bands = make_bands(2000, [24])
    power = np.random.default_rng(0).uniform(0.01, 1, (4, len(bands.shapes))) @ bands.shapes
    np.testing.assert_allclose(fit_weights(bands, power, 2000) @ bands.shapes, power, rtol=0.03)


def test_a_few_storms_are_worth_only_their_own_steps():
    calm = np.random.default_rng(0).standard_normal((2, 8, 2000))
    assert worth_in_steps(HOST, calm) == pytest.approx(2000, rel=0.03)
    stormy = calm * (np.arange(2000) % 20 == 0)
    assert worth_in_steps(HOST, stormy) == pytest.approx(100, rel=0.1)
