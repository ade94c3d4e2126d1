"""Recursive least squares, a block of steps at a time, with its own weights for each lead."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from fieldcast.data.arrays import Array, Indices

MEMORY_STEPS = 4000
HUBER = 3.0
"""Errors of more than this many times their expected size count less."""


@dataclass
class Regression:
    """The running sums and the weights of a ridge regression for each lead."""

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

    def learn(
        self,
        row: int,
        features: Array,
        targets: Array,
        errors: Array,
        sizes: Array,
        steps: int,
        memory: float,
    ) -> None:
        """Add the samples of so many `steps` to the sums of the lead in that `row`.

        `features` is features by samples. `errors` are those of the forecasts as issued, and
        `sizes` what was expected of them. Older samples fade over about `memory` steps.
        """
        roots = 1 / np.sqrt(np.maximum(sizes, np.abs(errors) / HUBER))
        weighted = features * roots
        kept = np.exp(-steps / min(MEMORY_STEPS, memory + self.leads[row]))
        self.gram[row] = kept * self.gram[row] + weighted @ weighted.T
        self.moments[row] = kept * self.moments[row] + weighted @ (targets * roots)
        self.squares[row] = kept * self.squares[row] + np.sum((errors * roots) ** 2)
        self.steps[row] = kept * self.steps[row] + steps

    def solve(self, prior: Array, stiffness: Array) -> None:
        """Set the weights from the sums, shrunk towards `prior` by each feature's `stiffness`.

        A step counts as one piece of evidence, because the sites err together.
        """
        self.weights = prior.copy()
        for row in np.flatnonzero(self.steps):
            gram = self.gram[row]
            ridge = stiffness * self.leads[row] ** 0.5 * self.squares[row] / self.steps[row]
            ridged = gram + np.diag(ridge + 1e-9 * gram.diagonal() + 1e-12)
            factor = linalg.cho_factor(ridged, check_finite=False)
            unexplained = self.moments[row] - gram @ prior[row]
            self.weights[row] += linalg.cho_solve(factor, unexplained, check_finite=False)
