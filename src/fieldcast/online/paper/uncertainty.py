"""The variance of a DyBM's forecasts, learned from its own errors. All is in the machine's units.

It has three parts: the recent one-step errors around the nearest anchor; what the anchors cannot
tell of a place that lies further from them than the readings do; and, for later steps, the recent
surprises at the anchors as the weights carry them forward.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.paper.dybm import Dybm, coincidences

MEMORY_STEPS = 100
POOLED_READINGS = 10.0
"""An anchor's own errors are mixed with this many readings' worth of the whole field's."""
MOST_READINGS = 300
"""Of a step's readings, an even sample of about this many is enough to learn from."""
LONGEST_SILENCE = 1000


@dataclass
class Uncertainty:
    """Fading sums over the readings nearest to each anchor, and fading means over the steps."""

    counts: Array
    squared_errors: Array
    unexplained: Array
    """The sum of the kriging variances at the readings, given the anchors."""
    surprises: Array
    """The covariance of each pattern less its forecast, as anchors by anchors."""
    amplitude: float = 1.0
    """The multiple of the kernel that suits the forecast patterns, taken as its draws."""
    mean_square: float = 1.0
    """The mean square of the readings."""
    age: int = 0
    """How many steps have had readings."""
    silence: int = 0
    """How many steps have passed since the last reading."""

    @classmethod
    def start(cls, anchors: int) -> Self:
        """Start as if one reading had been missed by the values' whole spread."""
        share = np.full(anchors, 1 / anchors)
        return cls(share, share.copy(), np.zeros(anchors), np.zeros((anchors, anchors)))

    @property
    def mean_squared_error(self) -> float:
        """The recent one-step error, over all readings."""
        return float(self.squared_errors.sum() / self.counts.sum())

    @property
    def remoteness(self) -> float:
        """The recent readings' mean kriging variance, which grows as they leave the anchors."""
        return float(self.unexplained.sum() / self.counts.sum())

    def learn(
        self, machine: Dybm, expected: Array, points: Array, values: Array, forecast: Array
    ) -> None:
        """Add the step that `machine` has just taken, whose pattern was `expected`."""
        if not len(points):
            self.silence = min(self.silence + 1, LONGEST_SILENCE)
            return
        self.age, self.silence = self.age + 1, 0
        # The first errors come from unlearned weights, and must fade sooner than later ones.
        share = 1 / min(1 + self.age / 6, MEMORY_STEPS)
        some = slice(None, None, len(points) // MOST_READINGS + 1)
        points, errors = points[some], (values - forecast)[some]
        owners, surprise = _nearest_anchors(machine, points), machine.memory[0, 0] - expected
        for sums, added in (
            (self.counts, None),
            (self.squared_errors, errors**2),
            (self.unexplained, _kriging_variances(machine, points)),
        ):
            sums *= 1 - share
            sums += np.bincount(owners, added, len(sums))
        self.surprises += share * (np.outer(surprise, surprise) - self.surprises)
        amplitude = float(expected @ machine.anchor_precision @ expected) / len(expected)
        self.amplitude += share * (amplitude - self.amplitude)
        self.mean_square += share * (float(np.mean(values**2)) - self.mean_square)

    def variances(self, machine: Dybm, points: Array, steps: int, bound: float) -> Array:
        """Return the variance of a reading at each point in the next steps, as steps by points."""
        owners = _nearest_anchors(machine, points)
        remoteness = _kriging_variances(machine, points) - self._mean(self.unexplained)[owners]
        first = self._mean(self.squared_errors)[owners]
        total = first + np.clip(self.amplitude * remoteness, 0, self.mean_square)
        variances = np.empty((steps, len(points)))
        variances[:] = total
        if steps + self.silence > 1:
            variances += self._carried(machine, points, steps, bound)
        # A reading and its forecast both lie within the bound, so their distance has one too.
        return np.minimum(variances, np.maximum(total, bound**2))

    def _carried(self, machine: Dybm, points: Array, steps: int, bound: float) -> Array:
        """Return the variance that the surprises of unseen steps add, as steps by points."""
        sizes, shapes = np.linalg.eigh(self.surprises)
        responses = machine.responses(shapes.T * np.sqrt(sizes.clip(0))[:, None])
        of_each_anchor = machine.anchor_precision if machine.functional else np.eye(len(sizes))
        to_points = machine.field(of_each_anchor, points)
        carried, total = np.zeros((steps, len(points))), np.zeros(len(points))
        for lead in range(1 - self.silence, steps):
            response = next(responses)
            total += np.sum((response @ to_points) ** 2, axis=0)
            carried[max(lead, 0)] = total
            if not 1e-12 < np.abs(response).max() < 1e3 * bound:  # it has died, or will not
                carried[max(lead, 0) :] = total
                break
        return carried

    def _mean(self, sums: Array) -> Array:
        """Return each anchor's mean, drawn towards that of all the readings."""
        overall = sums.sum() / self.counts.sum()
        return (sums + POOLED_READINGS * overall) / (self.counts + POOLED_READINGS)


def _nearest_anchors(machine: Dybm, points: Array) -> Indices:
    return distance.cdist(points, machine.anchors, "sqeuclidean").round(9).argmin(axis=1)


def _kriging_variances(machine: Dybm, points: Array) -> Array:
    """Return the kernel's variance at each point, given the anchors. It is 0 on an anchor."""
    kernel, cross = machine.kernel, machine.kernel(machine.anchors, points)
    explained = np.sum(machine.anchor_precision @ cross * cross, axis=0)
    variances = kernel.variances(points) + kernel.noise - explained
    coincident = coincidences(machine.anchors, points)
    return variances if coincident is None else np.where(coincident.any(axis=0), 0, variances)
