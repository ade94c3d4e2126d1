"""Recursive ridge regression, a block of steps at a time, with its own weights for each lead."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.compiled import compiled

MEMORY_STEPS = 3000
SITE_MEMORY_STEPS = 2000
LEAST_ERROR = 1.0
"""A sample counts by the inverse of its error, down to this many times the expected size."""
OWN_PRIOR = np.array([1.0, 0, 0, 0])
OWN_STIFFNESS = np.array([10.0, 20, 20, 20])
"""For each of a site's own weights, how many leads' length of evidence the network's is worth."""


def sample_weights(errors: Array, sizes: Array) -> Array:
    """Return the weights under which least squares approaches the least absolute errors."""
    return 1 / np.maximum(LEAST_ERROR * sizes, np.abs(errors))


@dataclass
class Regression:
    """The running sums and the weights of a regression that all sites share."""

    leads: Indices
    gram: Array
    """The features' weighted products, as leads by features by features."""
    moments: Array
    """The features' weighted products with the targets, as leads by features."""
    squares: Array
    """Each lead's weighted sum of squared errors."""
    steps: Array
    """How many steps each lead's sums hold, after forgetting."""
    weights: Array

    @classmethod
    def start(cls, leads: Indices, prior: Array) -> Self:
        """Start with empty sums, and with `prior` (leads by features) as the weights."""
        rows, size = prior.shape
        gram = np.zeros((rows, size, size))
        return cls(leads, gram, np.zeros((rows, size)), np.zeros(rows), np.zeros(rows), prior)

    def learn(self, row: int, samples: Array, squares: float, steps: int, memory: float) -> None:
        """Add the samples of so many `steps` to the sums of the lead in that `row`.

        Each row of `samples` has the features and then the target, times the root of its weight.
        `squares` sums the weighted squared errors. Older samples fade over about `memory` steps.
        """
        kept, products = np.exp(-steps / (memory + self.leads[row])), samples.T @ samples
        self.gram[row] = kept * self.gram[row] + products[:-1, :-1]
        self.moments[row] = kept * self.moments[row] + products[-1, :-1]
        self.squares[row] = kept * self.squares[row] + squares
        self.steps[row] = kept * self.steps[row] + steps

    def solve(self, rows: Indices, prior: Array, stiffness: Array) -> None:
        """Set some rows' weights from the sums, shrunk towards `prior` by each one's `stiffness`.

        A step counts as one piece of evidence, because the sites err together.
        """
        self.weights[self.steps == 0] = prior[self.steps == 0]
        gram, diagonal = self.gram[rows], np.arange(len(stiffness))
        unexplained = self.moments[rows] - np.matvec(gram, prior[rows])
        noise = self.leads[rows] ** 0.5 * self.squares[rows] / self.steps[rows]
        gram[:, diagonal, diagonal] *= 1 + 1e-9
        gram[:, diagonal, diagonal] += noise[:, None] * stiffness + 1e-12
        for row, ridged, right in zip(rows, gram, unexplained, strict=True):
            _, departure, has_failed = lapack.dposv(ridged.T, right, lower=1, overwrite_a=1)
            self.weights[row] = prior[row] + (0 if has_failed else departure)


@dataclass
class SiteRegression:
    """A small regression for each site, which corrects the shared one where the site differs.

    It also shrinks a forecast towards persistence, if that has lately done better.
    """

    sums: Array
    """Leads by sites, and then the weighted products of the inputs, the target and the error."""
    counts: Array
    """Leads by sites: how many samples the sums hold, after forgetting."""
    weights: Array
    """Leads by sites by inputs."""

    @classmethod
    def start(cls, leads: int) -> Self:
        """Make one blank site, which takes the shared forecast as it is."""
        size = len(OWN_PRIOR) + 2
        weights = np.tile(OWN_PRIOR, (leads, 1, 1))
        return cls(np.zeros((leads, 1, size, size)), np.zeros((leads, 1)), weights)

    def taken(self, sites: Indices) -> Self:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        return type(self)(*(each.take(sites, axis=1) for each in vars(self).values()))

    def forget(self, rows: Mask) -> None:
        """Take the shared forecast as it is, at some leads."""
        self.weights[rows] = OWN_PRIOR

    def learn(
        self, rows: Indices, sites: Indices, samples: Array, weights: Array, counts: Array
    ) -> None:
        """Add `samples`, each of the inputs, the target and the error, at a lead's row and a site.

        Each stands for so many `counts` of origins.
        """
        _add_products(self.sums, self.counts, rows, sites, samples, weights, counts)

    def solve(self, rows: Indices, leads: Indices) -> None:
        """Set some rows' weights: the network's first, and then each site's towards those."""
        sums, counts, size = self.sums[rows], self.counts[rows], len(OWN_PRIOR)
        weights = np.broadcast_to(OWN_PRIOR, (len(rows), 1, size))
        network = sums.mean(axis=1, keepdims=True), counts.mean(axis=1, keepdims=True)
        for own, count in (network, (sums, counts)):
            # The prior is worth so many typical samples, however well they are predicted.
            typical = np.diagonal(own, 0, 2, 3) / np.maximum(count, 1)[..., None]
            noise = typical[..., -1:] + typical[..., :size]
            ridge = leads[rows, None, None] * noise * OWN_STIFFNESS + 1e-9
            gram = own[..., :size, :size] + ridge[..., None] * np.eye(size)
            right = own[..., :size, size] + ridge * weights
            weights = np.linalg.solve(gram, right[..., None])[..., 0]
        self.weights[rows] = weights


@compiled
def _add_products(
    sums: Array,
    totals: Array,
    rows: Indices,
    sites: Indices,
    samples: Array,
    weights: Array,
    counts: Array,
) -> None:
    for at in range(len(rows)):
        row, site, weight = rows[at], sites[at], weights[at] * counts[at]
        # A young model's errors say little of what it has since become.
        kept = 1 - counts[at] / min(SITE_MEMORY_STEPS, 4 * (totals[row, site] + counts[at]) + 20)
        totals[row, site] = kept * totals[row, site] + counts[at]
        for first in range(samples.shape[1]):
            for second in range(samples.shape[1]):
                product = weight * samples[at, first] * samples[at, second]
                sums[row, site, first, second] = kept * sums[row, site, first, second] + product
