"""A small multilayer perceptron that estimates a weighted median."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fieldcast.data.arrays import Array

WIDTHS = (96, 64)
BATCH, RATE, WARM_UP_STEPS = 1024, 4e-3, 50
DECAY, INPUT_NOISE = 0.3, 0.25
"""A record has few independent episodes, and without these the network learns them by heart."""
ROUNDED_WITHIN = 0.1
"""The absolute error is a parabola this near to zero."""


@dataclass(frozen=True)
class Perceptron:
    """Rectified hidden layers and one linear output."""

    sizes: tuple[int, ...]
    vector: Array
    """All the weights and biases."""

    def layers(self, vector: Array) -> list[Array]:
        """Views of a vector like `self.vector`: each layer's weights, above a row of biases."""
        ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes)])
        parts = np.split(vector, ends[:-1])
        return [part.reshape(-1, size) for part, size in zip(parts, self.sizes[1:], strict=True)]

    def predict(self, inputs: Array) -> Array:
        return self._activities(inputs, self.layers(self.vector))[-1][:, 0]

    def gradient(self, inputs: Array, targets: Array, weights: Array) -> Array:
        """Of the mean weighted Huber loss."""
        layers, gradient = self.layers(self.vector), np.empty_like(self.vector)
        *activities, outputs = self._activities(inputs, layers)
        slopes = np.clip((outputs[:, 0] - targets) / ROUNDED_WITHIN, -1, 1)
        pull = (weights * slopes / len(targets))[:, None]
        for layer, own, below in reversed(
            list(zip(layers, self.layers(gradient), activities, strict=True))
        ):
            np.matmul(below.T, pull, out=own[:-1])
            own[-1] = np.ones(len(pull), pull.dtype) @ pull
            if below is not inputs:
                pull = pull @ layer[:-1].T if pull.shape[1] > 1 else pull * layer[:-1].T
                pull *= below > 0
        return gradient

    @staticmethod
    def _activities(inputs: Array, layers: list[Array]) -> list[Array]:
        activities = [inputs]
        for layer in layers:
            activity = activities[-1] @ layer[:-1]
            activity += layer[-1]
            activities.append(
                activity if layer is layers[-1] else np.maximum(activity, 0, out=activity)
            )
        return activities


def train(
    inputs: Array, targets: Array, weights: Array, steps: int, rng: np.random.Generator
) -> Perceptron:
    """By AdamW, from a network that outputs zero. Inputs are standardised, in single precision."""
    sizes = (inputs.shape[1], *WIDTHS, 1)
    count = sum((before + 1) * after for before, after in pairwise(sizes))
    network = Perceptron(sizes, np.zeros(count, np.float32))
    for layer in network.layers(network.vector)[:-1]:
        layer[:-1] = rng.standard_normal(layer[:-1].shape) / np.sqrt(len(layer))
    noise = INPUT_NOISE * rng.standard_normal((16 * BATCH, sizes[0]), np.float32)
    vector, (mean, square) = network.vector, np.zeros((2, count), np.float32)
    for step in range(steps):
        chosen, start = rng.integers(len(targets), size=BATCH), rng.integers(15 * BATCH)
        batch = inputs.take(chosen, axis=0)
        batch += noise[start : start + BATCH]
        gradient = network.gradient(batch, targets[chosen], weights[chosen])
        mean += 0.1 * (gradient - mean)
        square += 0.01 * (gradient**2 + 1e-20 - square)
        rate = RATE * min((step + 1) / WARM_UP_STEPS, 1 - step / steps)
        vector -= rate * (mean / np.sqrt(square) + DECAY * vector)
    return network
