"""The distribution of a forecast's error at each lead, learned from the errors so far."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.engine import at_leads

EDGES = 0.2 * np.sinh(np.linspace(-7, 7, 141))
"""Of the histogram of errors, in units of their predicted mean size."""
MEMORY_STEPS = 500
MEMORY_LEADS = 60
PRIOR_STEPS = 3.0
SYMMETRY_STEPS = 50.0
LARGEST_RATIO = 6.0
FAR_OUTSIDE = 10.0


@dataclass
class Calibration:
    """An error's mean size is log-linear in its risks; a histogram gives the shape."""

    leads: Indices
    weights: Array
    """Leads by risks."""
    curvature: Array
    counts: Array
    steps: Array
    """How many steps each histogram holds, after forgetting."""

    @classmethod
    def start(cls, leads: Indices, weights: Array) -> Self:
        rows, risks = weights.shape
        counts = np.zeros((rows, len(EDGES) - 1))
        return cls(leads, weights, np.zeros((rows, risks, risks)), counts, np.zeros(rows))

    def learn(self, row: int, errors: Array, risks: Array, steps: int) -> None:
        """`errors` are in units of their first guess of size; `risks` is risks by errors."""
        ratios = errors / size_factor(self.weights[row], risks)
        kept = np.exp(-steps / (MEMORY_STEPS + MEMORY_LEADS * min(self.leads[row], 48)))
        bins = np.searchsorted(EDGES[1:-1], ratios)
        self.counts[row] = kept * self.counts[row] + np.bincount(bins, minlength=len(EDGES) - 1)
        self.steps[row] = kept * self.steps[row] + steps
        # One Newton step of a gamma regression.
        self.curvature[row] = kept * self.curvature[row] + risks @ risks.T
        prior = self._prior_mass()[row] * np.eye(len(risks))
        gradient = risks @ (np.minimum(np.abs(ratios), LARGEST_RATIO) - 1)
        self.weights[row] += np.linalg.solve(self.curvature[row] + prior, gradient)

    def quantiles(self, leads: Indices, probabilities: Array) -> Array:
        """Probabilities by leads, in units of the error's predicted size."""
        # A bias or a skew takes more evidence than a width does.
        doubt = SYMMETRY_STEPS * np.maximum(self.leads, 1) ** 0.5
        mirrored = (doubt / (doubt + self.steps) / 2)[:, None] * (
            self.counts[:, ::-1] - self.counts
        )
        counts = self.counts + mirrored + self._prior_mass()[:, None] * _prior_shares()
        below = np.zeros((len(counts), len(EDGES)))
        np.cumsum(counts / counts.sum(axis=1, keepdims=True), axis=1, out=below[:, 1:])
        table = np.array([np.interp(probabilities, each, EDGES) for each in below])
        return at_leads(table, self.leads, leads).T

    def far_outside(self) -> float:
        """The size, in the same units, past which a reading one step ahead is suspect."""
        tails = self.quantiles(np.array([1]), np.array([0.01, 0.99]))
        return max(FAR_OUTSIDE, 3 * float(np.abs(tails).max()))

    def _prior_mass(self) -> Array:
        """Errors of one step, and of overlapping forecasts, are not independent evidence."""
        in_a_step = (self.counts.sum(axis=1) + 1) / (self.steps + 1)
        return PRIOR_STEPS * np.maximum(self.leads, 1) ** 0.5 * in_a_step


def size_factor(weights: Array, risks: Array) -> Array:
    return np.exp(np.minimum(np.maximum(weights @ risks, -12), 12))


@cache
def _prior_shares() -> Array:
    """Student's t with 4 degrees of freedom, whose mean size is 1."""
    return np.diff(special.stdtr(4, EDGES))
