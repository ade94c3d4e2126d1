"""The spatial prior converges to a maximum of its objective."""

import numpy as np

from fieldcast.gp.spatial_prior import NUGGET_PRIOR, SpatialPrior
from fieldcast.kernels.spatial import spatial_kernels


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
