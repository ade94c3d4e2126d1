"""The distribution of a forecast's error at each lead, learned from the errors so far."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import special
from scipy.linalg import lapack

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.compiled import compiled, leaf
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
RISK_STIFFNESS = 6.0
"""The prior of the risks' weights is worth this many times that of the first, a constant."""
LEAST_ERROR = 0.05
"""Smaller errors count as this, so that zeros cannot shrink the size for ever."""
LARGEST_RATIO = 6.0
"""Larger errors count as this many times their size, so that one cannot blow it up."""
FAR_OUTSIDE = 10.0
"""A reading is never suspect within this many times its error's predicted size."""
LARGEST_LOG_SIZE = 12.0
_PRIOR_SHARES = np.diff(special.stdtr(4, EDGES))
"""Each bin's share of Student's t with 4 degrees of freedom, whose mean size is 1."""
_STEERED = np.array([0.05, 0.95])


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
        lower, upper = self._quantiles_of(row, _STEERED)
        self.ages[row] += steps
        # The first errors were sized by unlearned weights, and must fade sooner than later ones.
        longest = MEMORY_STEPS + MEMORY_LEADS * min(self.leads[row], 48)
        kept = np.exp(-steps / min(longest, self.ages[row] / 2 + self.leads[row]))
        weights, counts, curvature = self.weights[row], self.counts[row], self.curvature[row]
        errors, risks = np.ascontiguousarray(errors, float), risks.T
        misses, excesses = _tally(errors, _factor(risks @ weights), lower, upper, kept, counts)
        excess = misses / len(errors) - 0.1
        self.stretch[row] = min(max(self.stretch[row] + STEERING * steps * excess, -0.7), 0.7)
        self.steps[row] = kept * self.steps[row] + steps
        # One Newton step of a gamma regression.
        # A general product is quicker than a symmetric one, for so few columns.
        curvature[:] = hessian = kept * curvature + risks.T @ risks.copy()
        prior = _prior_mass(counts, self.steps[row], self.leads[row])
        hessian.flat[:: len(weights) + 1] += prior * RISK_STIFFNESS
        hessian[0, 0] = curvature[0, 0] + prior
        weights += lapack.dposv(hessian, excesses @ risks)[1]

    def size_factors(self, rows: Indices, risks: Array) -> Array:
        """Return `size_factor` for forecasts that each have their own row, and a row of risks."""
        return _factor(np.vecdot(self.weights.take(rows, axis=0), risks))

    def quantiles(self, leads: Indices, probabilities: Array) -> Array:
        """Return probabilities by leads, in units of the error's predicted size."""
        table = np.array([self._quantiles_of(row, probabilities) for row in range(len(self.leads))])
        return at_leads(table, self.leads, leads).T

    def far_outside(self) -> float:
        """Return the error, in predicted sizes, past which a reading at lead 1 is suspect."""
        tails = self._quantiles_of(int(np.searchsorted(self.leads, 1)), np.array([0.01, 0.99]))
        return max(FAR_OUTSIDE, 3 * float(np.abs(tails).max()))

    def _quantiles_of(self, row: int, probabilities: Array) -> Array:
        counts, asked = self.counts[row], np.array(probabilities, float)
        return _quantiles(counts, self.steps[row], self.leads[row], self.stretch[row], asked)


def size_factor(weights: Array, risks: Array) -> Array:
    """Return the factor by which the risks correct a first guess of an error's size."""
    return _factor(weights @ risks)


def _factor(logs: Array) -> Array:
    return np.exp(np.minimum(np.maximum(logs, -LARGEST_LOG_SIZE), LARGEST_LOG_SIZE))


@leaf
def log_size(weights: Array, risks: Array) -> float:
    """Return the logarithm of `size_factor` for one forecast, in compiled code."""
    total = 0.0
    for at in range(len(weights)):
        total += weights[at] * risks[at]
    return min(max(total, -LARGEST_LOG_SIZE), LARGEST_LOG_SIZE)


@compiled
def _tally(
    errors: Array, factors: Array, lower: float, upper: float, kept: float, counts: Array
) -> tuple[int, Array]:
    """Add errors, over the `factors` that size them, to the `kept` share of a histogram.

    Return how many lay outside the interval, and by what share each exceeded its size.
    """
    misses, excesses = 0, np.empty(len(errors))
    for at in range(len(counts)):
        counts[at] *= kept
    for at, error in enumerate(errors):
        ratio = error / factors[at]
        misses += ratio < lower or ratio > upper
        below, width = 0, 128  # a search by halves
        while width:
            below += width * (below + width < len(counts) and EDGES[below + width] < ratio)
            width //= 2
        counts[below] += 1
        excesses[at] = min(max(abs(error), LEAST_ERROR) / factors[at], LARGEST_RATIO) - 1
    return misses, excesses


@compiled
def _quantiles(counts: Array, steps: float, lead: int, stretch: float, asked: Array) -> Array:
    """Return the quantiles of one lead's histogram, stretched around its median."""
    # A bias or a skew takes more evidence than a width does.
    doubt = SYMMETRY_STEPS * max(lead, 1) ** 0.5
    mirrored, prior = doubt / (doubt + steps) / 2, _prior_mass(counts, steps, lead)
    below = np.zeros(len(EDGES))
    for at, count in enumerate(counts):
        mass = count + mirrored * (counts[-1 - at] - count) + prior * _PRIOR_SHARES[at]
        below[at + 1] = below[at] + mass
    median, found = _quantile(below, 0.5), np.empty(len(asked))
    for at, probability in enumerate(asked):
        found[at] = median + np.exp(stretch) * (_quantile(below, probability) - median)
    return found


@leaf
def _quantile(below: Array, probability: float) -> float:
    """Interpolate between the edges, given the mass `below` each."""
    mass, edge = probability * below[-1], 1
    while edge < len(below) - 1 and below[edge] < mass:
        edge += 1
    share = (mass - below[edge - 1]) / (below[edge] - below[edge - 1] + 1e-300)
    return EDGES[edge - 1] + share * (EDGES[edge] - EDGES[edge - 1])


@compiled
def _prior_mass(counts: Array, steps: float, lead: int) -> float:
    """Return the prior's weight, as a number of errors.

    Errors of one step, and of overlapping forecasts, are not independent evidence.
    """
    total = 1.0
    for count in counts:
        total += count
    return PRIOR_STEPS * max(lead, 1) ** 0.5 * total / (steps + 1)
