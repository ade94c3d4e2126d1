"""The distribution of a forecast's error at each lead, learned from the errors so far."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.engine import at_leads

EDGES = 0.2 * np.sinh(np.linspace(-7, 7, 140))
"""The histogram's bin edges, in units of an error's predicted mean size. One bin straddles 0."""
MEMORY_STEPS = 500
MEMORY_LEADS = 60
"""A lead's memory is `MEMORY_STEPS`, plus this many steps for each step of the lead."""
PRIOR_STEPS = 3.0
"""At lead 1, the prior is worth this many steps of errors."""
SYMMETRY_STEPS = 50.0
"""At lead 1, a histogram's skew is half believed after this many steps."""
STEERING = 0.01
"""The rate at which the 90% interval's misses move `stretch`."""
LEAST_ERROR = 0.05
"""Smaller errors count as this, so that zeros cannot shrink the size for ever."""
LARGEST_RATIO = 6.0
"""Larger errors count as this many times their size, so that one cannot blow it up."""
FAR_OUTSIDE = 10.0
"""A reading is never suspect within this many times its error's predicted size."""


@dataclass
class OnlineCalibration:
    """The size and shape of the errors at each lead. Every array has a row for each lead.

    An error's mean size is log-linear in features called risks, and a histogram gives the shape.
    """

    leads: Indices
    weights: Array
    """The coefficients of the log-linear model, as leads by risks."""
    curvature: Array
    """That model's Hessian, as leads by risks by risks."""
    counts: Array
    """The histograms, as leads by bins."""
    steps: Array
    """How many steps each histogram holds, after forgetting."""
    ages: Array
    """How many steps each lead has learned from, without forgetting."""
    stretch: Array
    """The logarithm of a factor on the width, steered by how often 90% intervals miss."""

    @classmethod
    def start(cls, leads: Indices, weights: Array) -> Self:
        """Start from prior `weights` (leads by risks) and empty histograms."""
        rows, risks = weights.shape
        counts = np.zeros((rows, len(EDGES) - 1))
        steps, ages, stretch = np.zeros((3, rows))
        return cls(leads, weights, np.zeros((rows, risks, risks)), counts, steps, ages, stretch)

    def learn(self, row: int, errors: Array, risks: Array, steps: float) -> None:
        """Update the lead in that `row` with the errors of so many `steps`.

        `errors` are in units of their first guess of size, and `risks` is risks by errors.
        """
        factors = size_factor(self.weights[row], risks)
        ratios = errors / factors
        lower, upper = self._quantile_table(slice(row, row + 1), np.array([0.05, 0.95]))[0]
        excess = np.count_nonzero((ratios < lower) | (ratios > upper)) / len(ratios) - 0.1
        self.stretch[row] = min(max(self.stretch[row] + STEERING * steps * excess, -0.7), 0.7)

        self.ages[row] += steps
        # The first errors were sized by unlearned weights, and must fade sooner than later ones.
        longest = MEMORY_STEPS + MEMORY_LEADS * min(self.leads[row], 48)
        kept = np.exp(-steps / min(longest, self.ages[row] / 2 + self.leads[row]))
        bins = np.searchsorted(EDGES[1:-1], ratios)
        self.counts[row] = kept * self.counts[row] + np.bincount(bins, minlength=len(EDGES) - 1)
        self.steps[row] = kept * self.steps[row] + steps
        # One Newton step of a gamma regression.
        self.curvature[row] = kept * self.curvature[row] + risks @ risks.T
        prior = self._prior_mass(slice(row, row + 1)) * np.eye(len(risks))
        sizes = np.maximum(np.abs(errors), LEAST_ERROR) / factors
        gradient = risks @ (np.minimum(sizes, LARGEST_RATIO) - 1)
        self.weights[row] += np.linalg.solve(self.curvature[row] + prior, gradient)

    def quantiles(self, leads: Indices, probabilities: Array) -> Array:
        """Return probabilities by leads, in units of the error's predicted size."""
        table = self._quantile_table(slice(None), probabilities)
        return at_leads(table, self.leads, leads).T

    def far_outside(self) -> float:
        """Return the error, in predicted sizes, past which a reading at lead 1 is suspect."""
        row = int(np.searchsorted(self.leads, 1))
        tails = self._quantile_table(slice(row, row + 1), np.array([0.01, 0.99]))
        return max(FAR_OUTSIDE, 3 * float(np.abs(tails).max()))

    def _quantile_table(self, rows: slice, probabilities: Array) -> Array:
        """Return the quantiles of some rows' histograms, as rows by probabilities."""
        counts = self.counts[rows]
        # A bias or a skew takes more evidence than a width does.
        doubt = SYMMETRY_STEPS * np.maximum(self.leads[rows, None], 1) ** 0.5
        mirrored = doubt / (doubt + self.steps[rows, None]) / 2 * (counts[:, ::-1] - counts)
        counts = counts + mirrored + self._prior_mass(rows)[:, None] * _prior_shares()
        below = np.zeros((len(counts), len(EDGES)))
        np.cumsum(counts / counts.sum(axis=1, keepdims=True), axis=1, out=below[:, 1:])
        asked = np.append(probabilities, 0.5)
        table = np.array([np.interp(asked, each, EDGES) for each in below])
        return table[:, -1:] + np.exp(self.stretch[rows, None]) * (table[:, :-1] - table[:, -1:])

    def _prior_mass(self, rows: slice) -> Array:
        """Return the prior's weight in each row, as a number of errors.

        Errors of one step, and of overlapping forecasts, are not independent evidence.
        """
        in_a_step = (self.counts[rows].sum(axis=1) + 1) / (self.steps[rows] + 1)
        return PRIOR_STEPS * np.maximum(self.leads[rows], 1) ** 0.5 * in_a_step


def size_factor(weights: Array, risks: Array) -> Array:
    """Return the factor by which the risks correct a first guess of an error's size."""
    return np.exp(np.minimum(np.maximum(weights @ risks, -12), 12))


@cache
def _prior_shares() -> Array:
    """Return each bin's share of Student's t with 4 degrees of freedom, whose mean size is 1."""
    return np.diff(special.stdtr(4, EDGES))
