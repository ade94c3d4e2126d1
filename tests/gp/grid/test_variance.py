"""Variances that are pooled over like cells, beside exact ones."""

import numpy as np
from helpers import simulated

from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.grid.posterior import Effort
from fieldcast.gp.grid.variance import _depths, pooled_excess


def test_a_gap_goes_on_round_the_ends_of_the_record():
    missing = np.array([[1, 0, 1, 0, 1, 1], [0, 1, 1, 0, 0, 1]], bool)
    stations, depths = _depths(missing)
    assert stations.tolist() == [0, 0, 0, 0, 1, 1, 1]
    np.testing.assert_allclose(depths, [1.5, 1, 1.5, 2, 4 / 3, 4 / 3, 1])


def test_pooling_is_worth_twice_the_draws_and_sees_a_missing_twin():
    rng, values = np.random.default_rng(0), np.log(simulated(8, 500)[0])
    values[1] = values[0] + rng.normal(0, 0.01, 500)
    values[rng.random(values.shape) < 0.1] = np.nan
    gp = GridGP(values, 0, np.full((8, 8), np.nan), "shared")
    for _ in range(5):
        gp.learn()
    posterior, missing = gp._posterior, gp._posterior.gaps.chosen
    few, plain, many = (posterior.excess_variance(n, rng, Effort(0.02, 99)) for n in (4, 8, 200))
    pooled = pooled_excess(few, 4, missing, posterior.spectrum.instant_precision())
    pooled_error, plain_error = (np.log((1 + each) / (1 + many)) for each in (pooled, plain))
    assert np.mean(pooled_error**2) < np.mean(plain_error**2)
    rows, steps = np.nonzero(missing)
    lost_twin = (rows == 0) & missing[1, steps] & ~missing.all(axis=0)[steps]
    assert np.median(many[lost_twin]) > 3
    assert abs(np.median(pooled_error[lost_twin])) < 0.3
