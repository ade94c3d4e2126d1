"""The two ways to learn a DyBM's weights: the paper's RMSProp, and recursive least squares.

Each holds one instance for each of its rates, along the first axis of every array. The inputs of a
step are the memory's patterns, one after another, and then a 1 for the bias.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import blas

from fieldcast.data.arrays import Array

RMSPROP_DECAY = 0.9
RMSPROP_FLOOR = 1e-8
BIAS_VARIANCE = 1.0
"""The prior variance of a bias, as a multiple of the variance of a step's innovation."""
SHARED_RIDGE = 0.3
"""The weight of the prior that the shared coefficients are those of persistence."""


@dataclass
class RmsProp:
    """Gradient ascent in which each weight's step is divided by its gradient's recent size."""

    rates: Array
    weights: Array
    """Each W, each U and then the bias, of shape (rates, anchors, inputs)."""
    mean_squares: Array
    """The running mean of the squared gradient, in the shape of `weights`."""

    @classmethod
    def start(cls, rates: Array, anchors: int, patterns: int) -> Self:
        """Start from weights of zero."""
        weights = np.zeros((len(rates), anchors, patterns * anchors + 1))
        return cls(rates, weights, weights.copy())

    def apply(self, inputs: Array) -> Array:
        """Return the weights times the inputs, as rates by anchors."""
        return np.matvec(self.weights, inputs)

    def update(self, inputs: Array, slope: Array) -> None:
        """Take one step up the gradient, which is the outer product of `slope` and `inputs`."""
        gradient = np.einsum("ra,ri->rai", slope, inputs)
        self.mean_squares *= RMSPROP_DECAY
        self.mean_squares += (1 - RMSPROP_DECAY) * gradient**2
        gradient /= np.sqrt(self.mean_squares) + RMSPROP_FLOOR
        self.weights += self.rates[:, None, None] * gradient


@dataclass
class LeastSquares:
    """The exact ridge regression of each pattern on the memory before it, kept up step by step.

    Plain ridge shrinks the weights to zero, and needs as many steps as there are anchors to learn
    that a field persists. Here each W and U is shrunk towards a multiple of the identity, and those
    few "shared" coefficients are fitted together with the rest.

    With P the inverse of the inputs' penalised Gram matrix and D the penalties, the part of the
    inputs z that plain ridge fails to reproduce is D P z. The joint solution is therefore plain
    ridge, plus a regression of its errors on that part of each pattern.
    """

    rates: Array
    """The prior variance of a lag's weight, which is the learning rate of the first step."""
    penalties: Array
    """D, of shape (rates, inputs)."""
    inverse_gram: Array
    """P, of shape (rates, inputs, inputs)."""
    ridge: Array
    """The weights of plain ridge, of shape (rates, anchors, inputs)."""
    shared_gram: Array
    """The Gram matrix of the shared coefficients, of shape (rates, patterns, patterns)."""
    shared_moments: Array
    """The right side of their normal equations, of shape (rates, patterns)."""

    @classmethod
    def start(cls, rates: Array, anchors: int, lags: int, decays: Array) -> Self:
        """Start from persistence: the next pattern is the last."""
        # A trace sums 1 / (1 - decay) patterns, so its weights are expected to be smaller.
        sizes = np.r_[np.ones(lags), 1 / (1 - decays) ** 2]
        penalties = np.full((len(rates), len(sizes) * anchors + 1), 1 / BIAS_VARIANCE)
        penalties[:, :-1] = np.repeat(sizes, anchors) / rates[:, None]
        shared_gram = np.tile(SHARED_RIDGE * np.diag(sizes), (len(rates), 1, 1))
        return cls(
            rates,
            penalties,
            np.array([np.diag(1 / each) for each in penalties]),
            np.zeros((len(rates), anchors, penalties.shape[1])),
            shared_gram,
            shared_gram[:, 0].copy(),
        )

    @property
    def weights(self) -> Array:
        """The matrix from the inputs to the next pattern, of shape (rates, anchors, inputs)."""
        rates, anchors, inputs = self.ridge.shape
        scales = self._shared()[..., None] * self.penalties[:, :-1].reshape(rates, -1, anchors)
        blocks = self.inverse_gram[:, :-1].reshape(rates, -1, anchors, inputs)
        return self.ridge + np.einsum("rpa,rpai->rai", scales, blocks)

    def apply(self, inputs: Array) -> Array:
        """Return the weights times the inputs, as rates by anchors, without forming the weights."""
        missed = self._missed(np.matvec(self.inverse_gram, inputs))
        return np.matvec(self.ridge, inputs) + np.vecmat(self._shared(), missed)

    def update(self, inputs: Array, pattern: Array) -> None:
        """Add one step, in which `pattern` followed `inputs`, to the regression."""
        direction = np.matvec(self.inverse_gram, inputs)
        scale = 1 / np.sqrt(1 + np.abs(np.vecdot(inputs, direction)))[:, None]
        direction *= scale
        errors = (pattern - np.matvec(self.ridge, inputs)) * scale
        missed = self._missed(direction)
        self.shared_gram += missed @ missed.swapaxes(1, 2)
        self.shared_moments += np.matvec(missed, errors)
        for at, own in enumerate(direction):  # BLAS adds each outer product in place
            blas.dger(1.0, own, errors[at], a=self.ridge[at].T, overwrite_a=True)
            blas.dger(-1.0, own, own, a=self.inverse_gram[at].T, overwrite_a=True)

    def _missed(self, direction: Array) -> Array:
        """Turn P z into D P z without the bias, as rates by patterns by anchors."""
        rates, anchors, _ = self.ridge.shape
        return (self.penalties * direction)[:, :-1].reshape(rates, -1, anchors)

    def _shared(self) -> Array:
        """Return the shared coefficients, as rates by patterns."""
        return np.linalg.solve(self.shared_gram, self.shared_moments[..., None])[..., 0]
