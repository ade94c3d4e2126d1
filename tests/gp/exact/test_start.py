"""The default start and its prior."""

from functools import partial

import numpy as np
import pytest
from gp_cases import noise_values
from kernel_cases import NAMES, assert_gradient, random_points

from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.start import binned, default_start, measure


@pytest.mark.parametrize("pool", [True, False])
@pytest.mark.parametrize("name", NAMES)
def test_the_default_prior_has_its_gradient(name, pool):
    points = random_points(45, regular=True)
    values, extent = noise_values(points), measure(points)
    parameters = default_start(name, binned(points, values, extent), extent, 4, pool)
    vector = np.random.default_rng(0).normal(0, 0.5, len(parameters.start()))
    assert_gradient(partial(parameters.objective, loss=Likelihood(points, values)), vector)
