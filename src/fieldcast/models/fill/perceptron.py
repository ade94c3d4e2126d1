"""A small multilayer perceptron that estimates a weighted median."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fieldcast.data.arrays import Array

WIDTHS = (96, 64)
BATCH = 1024
RATE = 4e-3
WARM_UP_STEPS = 50
DECAY = 0.3
INPUT_NOISE = 0.25
"""Without `DECAY` and this noise, the network learns a record's few episodes by heart."""
ROUNDED_WITHIN = 0.1
"""The absolute error is a parabola this near to zero."""


@dataclass(frozen=True)
class Perceptron:
    """A network with rectified hidden layers and one linear output."""

    sizes: tuple[int, ...]
    """The number of inputs, and then of each layer's outputs."""
    vector: Array
    """All the weights and biases, in one flat array."""

    def layers(self, vector: Array) -> list[Array]:
        """Return views of an array like `self.vector`: each layer's weights above its biases."""
        ends = np.cumsum([(inputs + 1) * outputs for inputs, outputs in pairwise(self.sizes)])
        parts = np.split(vector, ends[:-1])
        return [part.reshape(-1, size) for part, size in zip(parts, self.sizes[1:], strict=True)]

    def predict(self, inputs: Array) -> Array:
        """Return the output for each row of `inputs` (samples by features)."""
        return self._activities(inputs, self.layers(self.vector))[-1][:, 0]

    def gradient(self, inputs: Array, targets: Array, weights: Array) -> Array:
        """Return the gradient of the mean weighted Huber loss, laid out like `vector`."""
        layers, gradient = self.layers(self.vector), np.empty_like(self.vector)
        *activities, outputs = self._activities(inputs, layers)
        slopes = np.clip((outputs[:, 0] - targets) / ROUNDED_WITHIN, -1, 1)
        by_outputs = (weights * slopes / len(targets))[:, None]
        for layer, by_layer, below in reversed(
            list(zip(layers, self.layers(gradient), activities, strict=True))
        ):
            np.matmul(below.T, by_outputs, out=by_layer[:-1])
            by_layer[-1] = np.ones(len(by_outputs), by_outputs.dtype) @ by_outputs
            if below is not inputs:
                by_outputs = (
                    by_outputs @ layer[:-1].T
                    if by_outputs.shape[1] > 1
                    else by_outputs * layer[:-1].T
                )
                by_outputs *= below > 0
        return gradient

    @staticmethod
    def _activities(inputs: Array, layers: list[Array]) -> list[Array]:
        """Return the inputs and then each layer's outputs."""
        activities = [inputs]
        for layer in layers:
            activity = activities[-1] @ layer[:-1]
            activity += layer[-1]
            if layer is not layers[-1]:
                np.maximum(activity, 0, out=activity)
            activities.append(activity)
        return activities


def train(
    inputs: Array, targets: Array, weights: Array, steps: int, rng: np.random.Generator
) -> Perceptron:
    """Train a perceptron by AdamW, from one that outputs zero.

    `inputs` is samples by features, standardised and in single precision.
    """
    sizes = (inputs.shape[1], *WIDTHS, 1)
    count = sum((before + 1) * after for before, after in pairwise(sizes))
    network = Perceptron(sizes, np.zeros(count, np.float32))
    for layer in network.layers(network.vector)[:-1]:
        layer[:-1] = rng.standard_normal(layer[:-1].shape) / np.sqrt(len(layer))
    noise = INPUT_NOISE * rng.standard_normal((16 * BATCH, sizes[0]), np.float32)
    vector = network.vector
    mean, square = np.zeros((2, count), np.float32)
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
