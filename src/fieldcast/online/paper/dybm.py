"""The paper's four models. Equation numbers are the paper's."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.online.paper.gain import Rbf, exact_gain, quick_gain

PaperModel = Literal["fdybm", "far", "gdybm", "var"]

LAGS = 3
DECAYS = (0.1, 0.5, 0.9)
RMSPROP_DECAY = 0.9
RMSPROP_FLOOR = 1e-8
MOST_FACTORED = 2000
"""Fixed stations get the exact gain, once, up to this many."""


@dataclass(frozen=True)
class View:
    """A step's sites, as the anchors see them. Each matrix is anchors by sites."""

    cross: Array
    gain: Array
    coincident: Array | None
    """Ones where a site lies on an anchor; None if none does."""


def view_from(anchors: Array, kernel: Rbf, points: Array, exact: bool) -> View:
    cross = kernel(anchors, points)
    gain = (
        exact_gain(kernel, points, cross) if exact else quick_gain(kernel, anchors, points, cross)
    )
    return View(cross, gain, _coincident(anchors, points, cross))


def draw_anchors(count: int, rng: np.random.Generator) -> Array:
    """As in the paper: uniform in the cube, then pushed onto the sphere."""
    anchors = rng.uniform(-1, 1, (count, 3))
    return anchors / np.linalg.norm(anchors, axis=1, keepdims=True)


@dataclass
class Dybm:
    """One instance for each learning rate; they share the work on the sites."""

    functional: bool
    """F-DyBM and FAR. Otherwise a vector model at the anchors, wrapped in a Gaussian process."""
    anchors: Array
    kernel: Rbf
    decays: Array
    """Of the eligibility traces. FAR and VAR have none."""
    rates: Array
    memory: Array
    """Rates by patterns by anchors: the lags from the newest, then the traces."""
    weights: Array
    """Rates by anchors by inputs: each W, each U, then the bias."""
    mean_squares: Array
    last_points: Array
    _fixed_view: View | None = field(default=None, init=False, repr=False)

    @classmethod
    def start(cls, model: PaperModel, anchors: Array, kernel: Rbf, rates: Array) -> Self:
        decays = np.array(DECAYS if model in ("fdybm", "gdybm") else ())
        memory = np.zeros((len(rates), LAGS + len(decays), len(anchors)))
        weights = np.zeros((len(rates), len(anchors), memory[0].size + 1))
        functional = model in ("fdybm", "far")
        return cls(
            functional, anchors, kernel, decays, rates, memory, weights, weights.copy(), anchors[:0]
        )

    def observe(self, points: Array, values: Array) -> Array:
        """Learn from one step's readings. Returns what each instance had forecast for them."""
        if not len(points):
            self.memory = self._advanced(self.memory, self._pattern(self.output(self.memory)))
            return np.zeros((len(self.rates), 0))
        if not np.array_equal(points, self.last_points):
            self.last_points, self._fixed_view = points.copy(), None
            return self.learn(view_from(self.anchors, self.kernel, points, exact=False), values)
        if self._fixed_view is None:
            exact = len(points) <= MOST_FACTORED
            self._fixed_view = view_from(self.anchors, self.kernel, points, exact)
        return self.learn(self._fixed_view, values)

    def learn(self, view: View, values: Array) -> Array:
        """Algorithm 1, for a step whose sites are already in view."""
        forecast, pattern, gradient = self.assess(view, values)
        self.mean_squares *= RMSPROP_DECAY
        self.mean_squares += (1 - RMSPROP_DECAY) * gradient**2
        gradient /= np.sqrt(self.mean_squares) + RMSPROP_FLOOR
        self.weights += self.rates[:, None, None] * gradient
        self.memory = self._advanced(self.memory, pattern)
        return forecast

    def assess(self, view: View, values: Array) -> tuple[Array, Array, Array]:
        """The forecast at the sites, the MAP pattern (12), and the gradient (14 to 16)."""
        inputs = _with_bias(self.memory)
        output = np.matvec(self.weights, inputs)
        forecast = self._spread(output, view.cross, view.coincident)
        if self.functional:
            residuals = values - forecast
            slope = residuals @ view.gain.T
            pattern = self._pattern(output) + slope
            if view.coincident is not None:
                # There the noise is part of the mean function, so of its gradient too.
                slope += residuals @ view.coincident.T - slope * view.coincident.sum(axis=1)
        else:
            pattern = np.broadcast_to(view.gain @ values, output.shape)
            slope = pattern - output
        return forecast, pattern, np.einsum("ra,ri->rai", slope, inputs)

    def output(self, memory: Array) -> Array:
        """The bracket of (10); for a vector model, the mean (2)."""
        return np.matvec(self.weights, _with_bias(memory))

    def outputs_ahead(self, steps: int, bound: float = np.inf) -> Array:
        """Steps by rates by anchors. Each forecast pattern, cut at `bound`, feeds the next."""
        outputs, memory = [self.output(self.memory)], self.memory
        for _ in range(steps - 1):
            memory = self._advanced(memory, self._pattern(outputs[-1]).clip(-bound, bound))
            outputs.append(self.output(memory))
        return np.array(outputs)

    def field(self, output: Array, points: Array) -> Array:
        """The forecast that an output stands for, at any points."""
        cross = self.kernel(self.anchors, points)
        return self._spread(output, cross, _coincident(self.anchors, points, cross))

    def interpolate(self, pattern: Array, points: Array) -> Array:
        """A pattern held at the anchors, at any points."""
        return pattern @ self._anchor_precision @ self.kernel(self.anchors, points)

    def _spread(self, output: Array, cross: Array, coincident: Array | None) -> Array:
        if not self.functional:
            return output @ self._anchor_precision @ cross
        return output @ (cross if coincident is None else cross + self.kernel.noise * coincident)

    def _pattern(self, output: Array) -> Array:
        return output @ self._anchor_covariance if self.functional else output

    def _advanced(self, memory: Array, pattern: Array) -> Array:
        newest = pattern[:, None]
        traces = self.decays[:, None] * memory[:, LAGS:] + newest  # (17)
        return np.concatenate([newest, memory[:, : LAGS - 1], traces], axis=1)

    @cached_property
    def _anchor_covariance(self) -> Array:
        return self.kernel.noisy(self.anchors)

    @cached_property
    def _anchor_precision(self) -> Array:
        return np.linalg.inv(self._anchor_covariance)


def _with_bias(memory: Array) -> Array:
    inputs = np.ones((len(memory), memory[0].size + 1))
    inputs[:, :-1] = memory.reshape(len(memory), -1)
    return inputs


def _coincident(anchors: Array, points: Array, cross: Array) -> Array | None:
    if cross.max(initial=0) < 1 - 1e-6:
        return None
    rows, columns = np.nonzero(cross >= 1 - 1e-6)
    same = np.abs(anchors[rows] - points[columns]).max(axis=1) < 1e-12
    if not same.any():
        return None
    coincident = np.zeros(cross.shape)
    coincident[rows[same], columns[same]] = 1
    return coincident
