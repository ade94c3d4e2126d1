"""The covariance that stations are shrunk towards: a variogram, and each one's own noise.

`start_spatial_prior` fits it to readings with gaps, and `SpatialPrior.refit` improves it on the
covariance of a completed record.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize

from fieldcast.data.arrays import Array

NUGGET_PRIOR = 20.0
"""The belief that a station is as noisy as the others is worth this many steps of data."""
LEAST_VARIANCE = 1e-6


@dataclass(frozen=True)
class SpatialPrior:
    """A positive mixture of spatial kernels, plus a nugget for each station."""

    kernels: Array
    """The fixed kernels, as kernels by stations by stations. The first is the constant."""
    weights: Array
    nuggets: Array

    def covariance(self) -> Array:
        """Return the mixture as one matrix of stations by stations."""
        return np.tensordot(self.weights, self.kernels, 1) + np.diag(self.nuggets)

    @cached_property
    def precision(self) -> Array:
        return np.linalg.inv(self.covariance())

    def refit(self, sample: Array, steps: float, iterations: int = 3) -> "SpatialPrior":
        """Return the prior after multiplicative steps towards the Gaussian likelihood's maximum.

        `sample` is the stations' covariance, as estimated from so many `steps`.
        """
        size = max(np.trace(sample), LEAST_VARIANCE)
        resized = size / np.trace(self.covariance())
        prior = SpatialPrior(self.kernels, self.weights * resized, self.nuggets * resized)
        flat = self.kernels.reshape(len(self.kernels), -1)
        for _ in range(iterations):
            inverse = prior.precision
            pull = inverse @ sample @ inverse
            weights = prior.weights * np.maximum(flat @ pull.ravel(), 0) / (flat @ inverse.ravel())
            typical = np.exp(np.log(prior.nuggets).mean())
            nuggets = (steps * prior.nuggets**2 * np.diag(pull) + NUGGET_PRIOR * typical) / (
                steps * prior.nuggets * np.diag(inverse) + NUGGET_PRIOR
            )
            least = LEAST_VARIANCE * size / len(sample)
            prior = SpatialPrior(self.kernels, weights, np.maximum(nuggets, least))
        return prior


def start_spatial_prior(anomalies: Array, kernels: Array) -> SpatialPrior:
    """Fit a prior to the variogram of pairs of stations, over the steps that both have.

    `anomalies` is stations by steps, with NaN in the gaps. The fit is by least squares.
    """
    observed = np.isfinite(anomalies).astype(float)
    values = np.nan_to_num(anomalies)
    overlap = observed @ observed.T
    squares = values**2 @ observed.T
    variogram = (0.5 * (squares + squares.T) - values @ values.T) / np.maximum(overlap, 1)
    total = max(float(np.sum(values**2) / observed.sum()), LEAST_VARIANCE)

    pairs = np.nonzero(np.triu(overlap, 1))
    sills = np.zeros(len(kernels))  # one for each kernel but the constant, then the nugget
    sills[-1] = total
    if len(pairs[0]):
        design = np.column_stack(
            [*(1 - kernel[pairs] for kernel in kernels[1:]), overlap[pairs] > 0]
        )
        # Near pairs are few, but they decide the interpolation.
        emphasis = np.sqrt(overlap[pairs]) / design.mean(axis=1) ** 2
        sills = fit_sills(design, variogram[pairs], emphasis)
    # Multiplicative steps would leave a zero where it is.
    sills += 0.03 * sills.sum() + LEAST_VARIANCE * total
    constant = max(total - sills.sum(), 0.05 * total)
    # Equal nuggets would leave the choice of modes to rounding errors.
    nuggets = sills[-1] * np.linspace(0.99, 1.01, len(values))
    return SpatialPrior(kernels, np.r_[constant, sills[:-1]], nuggets)


def fit_sills(shapes: Array, variogram: Array, emphasis: Array) -> Array:
    """Return the sills that fit `variogram` by weighted least squares, with none negative.

    `shapes` is points by shapes, and `emphasis` multiplies each point's error.
    """
    design, target = shapes * emphasis[:, None], variogram * emphasis
    size = np.linalg.norm(target) + 1e-300
    # Unlike `nnls`, this returns its best so far when nearly equal shapes make it cycle.
    fit = optimize.lsq_linear(design / size, target / size, (0, np.inf), method="bvls")
    return np.maximum(fit.x, 0)
