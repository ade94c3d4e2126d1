"""Fitting the shared form."""

import numpy as np

from fieldcast.gp.grid.shared import fit_weights
from fieldcast.kernels.bands import make_bands


def test_band_weights_recover_a_spectrum():
    bands = make_bands(2000, [24])
    power = np.random.default_rng(0).uniform(0.01, 1, (4, len(bands.shapes))) @ bands.shapes
    np.testing.assert_allclose(fit_weights(bands, power, 2000) @ bands.shapes, power, rtol=0.03)
