"""A small multilayer perceptron that estimates a weighted median."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Mask

WIDTHS = (64, 32)
FEWEST_STEPS, SMALLEST_BATCH, LARGEST_BATCH = 100, 64, 2048
WARM_UP_STEPS = 10
HIDDEN_RATE, HIDDEN_DECAY = 0.06, 0.1
OUTPUT_RATE, OUTPUT_DECAY = 0.012, 0.3
INPUT_NOISE = 0.25
"""Without the decay and this noise, the network learns a record's few episodes by heart."""
ROUNDED_WITHIN = 0.1
"""The absolute error is a parabola this near to zero."""


class Examples(NamedTuple):
    """What a perceptron learns from, in single precision."""

    inputs: Array
    """Examples by features."""
    targets: Array
    weights: Array
    is_at_floor: Mask
    """Whether any output below the target is as good as the target, as it is for no rain."""


@dataclass(frozen=True)
class Perceptron:
    """A network with rectified hidden layers and one linear output."""

    sizes: tuple[int, ...]
    """The number of inputs, and then of each layer's outputs."""
    vector: Array
    """All the weights and biases, in one flat array."""

    def layers(self, vector: Array) -> list[Array]:
        """Return views of an array like `self.vector`: each layer's weights above its biases."""
        layers = []
        for inputs, outputs in pairwise(self.sizes):
            layers.append(vector[: (inputs + 1) * outputs].reshape(-1, outputs))
            vector = vector[layers[-1].size :]
        return layers

    def predict(self, inputs: Array) -> Array:
        """Return the output for each row of `inputs` (samples by features)."""
        return self._activities(inputs, self.layers(self.vector))[-1][:, 0]

    def gradient(self, examples: Examples) -> Array:
        """Return the gradient of the mean weighted Huber loss, laid out like `vector`."""
        inputs, targets, weights, is_at_floor = examples
        layers, gradient = self.layers(self.vector), np.empty_like(self.vector)
        *activities, outputs = self._activities(inputs, layers)
        slopes = np.clip((outputs[:, 0] - targets) / ROUNDED_WITHIN, -1, 1)
        slopes[is_at_floor & (slopes < 0)] = 0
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


def train(examples: Examples, looks: int, rng: np.random.Generator) -> Perceptron:
    """Train a perceptron that at first outputs zero, on so many `looks` at an example.

    The inputs must be standardised. Each hidden layer moves along its orthogonalised momentum
    (Muon), which needs fewer steps than Adam. The output layer moves by AdamW.
    """
    size = int(np.clip(looks // FEWEST_STEPS, SMALLEST_BATCH, LARGEST_BATCH))
    steps, sizes = max(looks // size, FEWEST_STEPS), (examples.inputs.shape[1], *WIDTHS, 1)
    count = sum((before + 1) * after for before, after in pairwise(sizes))
    network = Perceptron(sizes, np.zeros(count, np.float32))
    *hidden, output = network.layers(network.vector)
    for layer in hidden:
        layer[:-1] = 0.7 * rng.standard_normal(layer[:-1].shape) / np.sqrt(len(layer))
    noise = INPUT_NOISE * rng.standard_normal((4 * size, sizes[0]), np.float32)
    order = np.resize(rng.permutation(len(examples.targets)), (steps, size))
    momentum, square = np.zeros_like(network.vector), np.zeros_like(output)
    for step, chosen in enumerate(order, start=1):
        batch, start = (
            Examples(*(each.take(chosen, 0) for each in examples)),
            rng.integers(3 * size),
        )
        batch.inputs[...] += noise[start : start + size]
        gradient = network.gradient(batch)
        momentum += 0.1 * (gradient - momentum)
        pace = min(step / WARM_UP_STEPS, 1 - (step - 1) / steps)
        *ahead, last = network.layers(0.9 * momentum + 0.1 * gradient)
        for layer, direction in zip(hidden, ahead, strict=True):
            layer -= HIDDEN_RATE * pace * (_orthogonalised(direction) + HIDDEN_DECAY * layer)
        square += 0.01 * (network.layers(gradient)[-1] ** 2 + 1e-20 - square)
        typical = np.sqrt(square / (1 - 0.99**step))
        output -= OUTPUT_RATE * pace * (last / typical + OUTPUT_DECAY * output)
    return network


def _orthogonalised(matrix: Array) -> Array:
    """Return the matrix with its larger singular values brought near 1, by Newton-Schulz steps."""
    matrix = matrix / (np.linalg.norm(matrix) + 1e-20)
    for _ in range(4):
        gram = matrix.T @ matrix
        matrix = 3.4445 * matrix + matrix @ (2.0315 * gram @ gram - 4.775 * gram)
    return matrix
