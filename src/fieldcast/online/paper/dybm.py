"""The matrix K(P, X) (K(X, X) + noise I)^-1 that carries readings at X to the anchors P."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy import linalg

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.sphere import cells_of

ALWAYS_EXACT = 150
"""Up to this many readings, no approximation saves enough to be worth its error."""
FEWEST_BINNED = 2000
BIN_SIDE = 0.4
INDUCING_SIDE = 0.75
LEAST_COVARIANCE = 0.02
"""Readings that covary less than this with an anchor are out of its reach."""


@dataclass(frozen=True)
class Rbf:
    """exp(-gamma |x - x'|^2) between points of the unit sphere, and the variance of the noise."""

    gamma: float
    noise: float

    def __call__(self, left: Array, right: Array) -> Array:
        exponent = (2 * self.gamma * left) @ right.swapaxes(-1, -2)
        exponent -= 2 * self.gamma
        return np.exp(exponent, out=exponent)

    def noisy(self, points: Array, counts: Array | int = 1) -> Array:
        covariance = self(points, points)
        np.einsum("...ii->...i", covariance)[...] += self.noise / counts
        return covariance


def exact_gain(kernel: Rbf, points: Array, cross: Array) -> Array:
    """`cross` is K(P, X). Cubic in the readings."""
    return _solve(kernel.noisy(points), cross)


def quick_gain(kernel: Rbf, anchors: Array, points: Array, cross: Array) -> Array:
    """By the cheapest form that suits the kernel's width. Linear in the readings."""
    if len(points) <= ALWAYS_EXACT:
        return exact_gain(kernel, points, cross)
    if len(points) < FEWEST_BINNED:
        return _cheapest_gain(kernel, anchors, points, cross, np.ones(len(points)))
    # Readings far closer than the kernel's width act as one reading with less noise.
    bins, centres = _binned(kernel, points, BIN_SIDE)
    counts = np.bincount(bins)
    gain = _cheapest_gain(kernel, anchors, centres, kernel(anchors, centres), counts)
    return (gain / counts)[:, bins]


def _cheapest_gain(
    kernel: Rbf, anchors: Array, points: Array, cross: Array, counts: Array
) -> Array:
    """Each point stands for `counts` readings."""
    in_reach = np.count_nonzero(cross > LEAST_COVARIANCE, axis=1)
    neighbours = min(max(int(np.sqrt(np.mean(in_reach**2))), 8), len(points))
    _, inducing = _binned(kernel, points, INDUCING_SIDE)
    # Small factorisations run far below the speed of large matrix products.
    local_cost = 10 * len(anchors) * neighbours**3
    low_rank_cost = 6 * len(points) * len(inducing) ** 2
    if len(points) ** 3 < min(local_cost, low_rank_cost):
        return _solve(kernel.noisy(points, counts), cross)
    if local_cost < low_rank_cost:
        return _local_gain(kernel, points, cross, counts, neighbours)
    return _low_rank_gain(kernel, anchors, points, counts, inducing)


def _local_gain(kernel: Rbf, points: Array, cross: Array, counts: Array, neighbours: int) -> Array:
    """A narrow kernel: each anchor listens only to the readings nearest to it."""
    nearest = np.argpartition(cross, -neighbours, axis=1)[:, -neighbours:]
    rows = np.arange(len(cross))[:, None]
    covariances = kernel.noisy(points[nearest], counts[nearest])
    gain = np.zeros(cross.shape)
    gain[rows, nearest] = np.linalg.solve(covariances, cross[rows, nearest][..., None])[..., 0]
    return gain


def _low_rank_gain(
    kernel: Rbf, anchors: Array, points: Array, counts: Array, inducing: Array
) -> Array:
    """A wide kernel: the field is spanned by one basis function for each inducing point."""
    roots = np.sqrt(counts)
    basis = kernel(inducing, points)
    basis *= roots
    normal = kernel.noise * kernel(inducing, inducing) + basis @ basis.T
    np.einsum("ii->i", normal)[...] *= 1 + 1e-10
    return _solve(normal, kernel(anchors, inducing)) @ basis * roots


def _binned(kernel: Rbf, points: Array, side: float) -> tuple[Indices, Array]:
    """Each point's cube of `side` kernel widths, and the centre of each cube's points."""
    cells = cells_of(points, max(side / np.sqrt(kernel.gamma), 1e-6))
    centres = np.column_stack([np.bincount(cells, axis) for axis in points.T])
    return cells, centres / np.linalg.norm(centres, axis=1, keepdims=True)


def _solve(symmetric: Array, rows: Array) -> Array:
    factor = linalg.cho_factor(symmetric.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, rows.T, check_finite=False).T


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
