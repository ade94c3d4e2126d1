"""The functional dynamic Boltzmann machine and its three baselines: the paper's equations.

Numbers in brackets are equations of H. Kajino, "A Functional Dynamic Boltzmann Machine", IJCAI
2017. A "pattern" is one step's field, held as its values at the anchors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array
from fieldcast.online.paper.gain import exact_gain, quick_gain
from fieldcast.online.paper.kernel import Rbf as Rbf  # 0.4.0's users import it from here
from fieldcast.online.paper.kernel import SpatialKernel
from fieldcast.online.paper.rules import LeastSquares, RmsProp

PaperModel = Literal["fdybm", "far", "gdybm", "var"]
Optimizer = Literal["rls", "rmsprop"]

LAGS = 3
DECAYS = (0.1, 0.5, 0.9)
WITH_TRACES = ("fdybm", "gdybm")
MOST_FACTORED = 2000
"""Up to this many fixed stations get the exact gain, which is computed once."""
SAME_PLACE = 1e-9
"""Points coincide within this share of the anchors' largest coordinate."""


@dataclass(frozen=True)
class View:
    """The matrices that link one step's sites to the anchors. Each is anchors by sites."""

    cross: Array
    """The kernel between the anchors and the sites."""
    gain: Array
    """The matrix that carries readings at the sites to the anchors."""
    coincident: Array | None
    """Ones where a site lies on an anchor, or None if none does."""


def view_from(anchors: Array, kernel: SpatialKernel, points: Array, exact: bool) -> View:
    """Link `points` to the anchors, by the exact gain or by a quick approximation."""
    cross = kernel(anchors, points)
    gain = (
        exact_gain(kernel, points, cross) if exact else quick_gain(kernel, anchors, points, cross)
    )
    return View(cross, gain, coincidences(anchors, points))


def draw_anchors(count: int, rng: np.random.Generator) -> Array:
    """Draw `count` unit vectors as the paper does: uniform in the cube, then normalised."""
    anchors = rng.uniform(-1, 1, (count, 3))
    return anchors / np.linalg.norm(anchors, axis=1, keepdims=True)


@dataclass
class Dybm:
    """A dynamic Boltzmann machine, which learns to forecast a field.

    It holds one instance of the model for each learning rate, and they share the work on the sites.
    Make one with `Dybm.start`. It takes settings and readings as they are, with no checks;
    `fieldcast.FunctionalDyBM` scales the readings for it and chooses its settings.

    Parameters
    ----------
    functional : bool
        True for F-DyBM and FAR. Otherwise it is a vector model at the anchors, wrapped in a
        Gaussian process.
    anchors : ndarray
        The points at which the field is held, of shape (anchors, dimensions).
    kernel : SpatialKernel
        The covariance in space, such as an `Rbf`, and the variance of the noise.
    decays : ndarray
        The decay of each eligibility trace. FAR and VAR have none.
    memory : ndarray
        The lags from the newest and then the traces, of shape (rates, patterns, anchors).
    rule : RmsProp or LeastSquares
        The weights of each instance, and the way that they are learned.
    last_points : ndarray
        The sites of the last step with readings. While they stay the same, their gain is reused.

    Examples
    --------
    >>> import numpy as np
    >>> from fieldcast.online.paper.dybm import Dybm, draw_anchors
    >>> from fieldcast.online.paper.kernel import Rbf
    >>> rng = np.random.default_rng(0)
    >>> anchors, sensors = draw_anchors(10, rng), draw_anchors(40, rng)
    >>> machine = Dybm.start("fdybm", anchors, Rbf(gamma=1.0, noise=0.1), np.array([0.001]))
    >>> for _ in range(200):
    ...     _ = machine.observe(sensors, sensors[:, 2])  # warm in the north, cold in the south
    >>> poles = np.array([[0.0, 0.0, 1.0], [0.0, 0.0, -1.0]])
    >>> machine.field(machine.output(machine.memory), poles).round().tolist()
    [[1.0, -1.0]]
    """

    functional: bool
    anchors: Array
    kernel: SpatialKernel
    decays: Array
    memory: Array
    rule: RmsProp | LeastSquares
    last_points: Array
    _fixed_view: View | None = field(default=None, init=False, repr=False)

    @classmethod
    def start(
        cls,
        model: PaperModel,
        anchors: Array,
        kernel: SpatialKernel,
        rates: Array,
        *,
        lags: int = LAGS,
        decays: Sequence[float] = DECAYS,
        optimizer: Optimizer = "rmsprop",
    ) -> Self:
        """Make a machine that has seen nothing.

        Parameters
        ----------
        model : {"fdybm", "far", "gdybm", "var"}
            The first two are functional. "fdybm" and "gdybm" have eligibility traces.
        anchors : ndarray
            The points at which the field is held, of shape (anchors, dimensions).
        kernel : SpatialKernel
            The covariance in space, such as an `Rbf`, and the variance of the noise.
        rates : ndarray
            The learning rate of each instance, of shape (rates,).
        lags : int, default 3
            How many of the latest patterns are remembered.
        decays : sequence of float, default (0.1, 0.5, 0.9)
            The decay of each eligibility trace, if the model has traces.
        optimizer : {"rmsprop", "rls"}, default "rmsprop"
            The paper's gradient ascent, or recursive least squares.

        Returns
        -------
        Dybm
            A machine whose memory is zero.
        """
        kept = np.array(decays if model in WITH_TRACES else (), float)
        memory = np.zeros((len(rates), lags + len(kept), len(anchors)))
        rule = (
            LeastSquares.start(rates, len(anchors), lags, kept)
            if optimizer == "rls"
            else RmsProp.start(rates, len(anchors), memory.shape[1])
        )
        return cls(model in ("fdybm", "far"), anchors, kernel, kept, memory, rule, anchors[:0])

    @property
    def lags(self) -> int:
        """How many of the memory's patterns are lags."""
        return self.memory.shape[1] - len(self.decays)

    @property
    def weights(self) -> Array:
        """Each W, each U and then the bias, of shape (rates, anchors, inputs)."""
        return self._as_outputs(self.rule.weights.swapaxes(1, 2)).swapaxes(1, 2)

    def observe(self, points: Array, values: Array) -> Array:
        """Learn from one step's readings, and move on to the next step.

        Parameters
        ----------
        points : ndarray
            Of shape (points, dimensions). With none, the machine's own forecast is remembered.
        values : ndarray
            The reading at each point, of shape (points,).

        Returns
        -------
        ndarray
            What each instance had forecast for the readings, of shape (rates, points).
        """
        if not len(points):
            self.memory = self._advanced(self.memory, self.pattern_of(self.output(self.memory)))
            return np.zeros((len(self.memory), 0))
        if not np.array_equal(points, self.last_points):
            self.last_points, self._fixed_view = points.copy(), None
            return self.learn(view_from(self.anchors, self.kernel, points, exact=False), values)
        if self._fixed_view is None:
            exact = len(points) <= MOST_FACTORED
            self._fixed_view = view_from(self.anchors, self.kernel, points, exact)
        return self.learn(self._fixed_view, values)

    def learn(self, view: View, values: Array) -> Array:
        """Run the paper's Algorithm 1 for a step whose sites are already linked to the anchors.

        Parameters
        ----------
        view : View
            The step's sites, as `view_from` links them to the anchors.
        values : ndarray
            The reading at each site, of shape (sites,).

        Returns
        -------
        ndarray
            What each instance had forecast for the readings, of shape (rates, sites).
        """
        output = self.output(self.memory)
        forecast = self._at_sites(output, view.cross, view.coincident)
        if self.functional:
            residuals = values - forecast
            slope = residuals @ view.gain.T
            pattern = taught = self.pattern_of(output) + slope  # (12)
            if view.coincident is not None:
                # There the noise is part of the mean function, so of its gradient (14) too.
                counts = view.coincident.sum(axis=1)
                excess = residuals @ view.coincident.T - slope * counts
                slope, taught = slope + excess, pattern + excess / np.maximum(counts, 1)
        else:
            pattern = taught = np.broadcast_to(view.gain @ values, output.shape)
            slope = pattern - output
        if isinstance(self.rule, RmsProp):
            self.rule.update(_with_bias(self.memory), slope)  # (13) to (16)
        else:
            self.rule.update(_with_bias(self.memory), taught)
        self.memory = self._advanced(self.memory, pattern)
        return forecast

    def clip_memory(self, bound: float) -> None:
        """Cut the newest pattern, and its part in each trace, at a bound.

        Parameters
        ----------
        bound : float
            The largest size that the pattern may have.

        Returns
        -------
        None
        """
        newest = self.memory[:, :1]
        if np.abs(newest).max() > bound:
            self.memory[:, self.lags :] += newest.clip(-bound, bound) - newest
            newest.clip(-bound, bound, out=newest)

    def output(self, memory: Array) -> Array:
        """Apply the weights to a memory. `field` turns the result into a forecast.

        Parameters
        ----------
        memory : ndarray
            Lags and traces, of shape (rates, patterns, anchors), such as the machine's own.

        Returns
        -------
        ndarray
            The bracket of (10), or for a vector model the mean (2), of shape (rates, anchors).
        """
        return self._as_outputs(self.rule.apply(_with_bias(memory)))

    def outputs_ahead(self, steps: int, bound: float = np.inf) -> Array:
        """Compute the outputs of the next steps, with each forecast pattern feeding the next.

        Parameters
        ----------
        steps : int
            How many steps to look ahead.
        bound : float, default inf
            A pattern is cut at plus and minus this value before it is fed back.

        Returns
        -------
        ndarray
            The outputs, of shape (steps, rates, anchors).
        """
        if steps == 1:  # least squares is then spared the forming of its weights
            return self.output(self.memory)[None]
        weights, memory, outputs = self.rule.weights, self.memory, []
        for _ in range(steps):
            outputs.append(self._as_outputs(np.matvec(weights, _with_bias(memory))))
            memory = self._advanced(memory, self.pattern_of(outputs[-1]).clip(-bound, bound))
        return np.array(outputs)

    def responses(self, shocks: Array) -> Iterator[Array]:
        """Follow changes of the next pattern through the first instance's later forecasts.

        Parameters
        ----------
        shocks : ndarray
            Changes at the anchors, of shape (shocks, anchors).

        Returns
        -------
        iterator of ndarray
            The change of each later pattern in turn, without end, in the shape of `shocks`.
        """
        weights = self.rule.weights[0, :, :-1]
        memory = np.zeros((len(shocks), *self.memory.shape[1:]))
        while True:
            memory = self._advanced(memory, shocks)
            shocks = self.pattern_of(self._as_outputs(memory.reshape(len(memory), -1) @ weights.T))
            yield shocks

    def field(self, output: Array, points: Array) -> Array:
        """Evaluate the forecast that an output stands for.

        Parameters
        ----------
        output : ndarray
            A result of `output` or `outputs_ahead`, of shape (..., anchors).
        points : ndarray
            Coordinates, of shape (points, dimensions).

        Returns
        -------
        ndarray
            The forecast, of shape (..., points).
        """
        cross = self.kernel(self.anchors, points)
        return self._at_sites(output, cross, coincidences(self.anchors, points))

    def interpolate(self, pattern: Array, points: Array) -> Array:
        """Carry a pattern from the anchors to other points.

        Parameters
        ----------
        pattern : ndarray
            Values at the anchors, such as a row of `memory`, of shape (..., anchors).
        points : ndarray
            Coordinates, of shape (points, dimensions).

        Returns
        -------
        ndarray
            The Gaussian process's mean, of shape (..., points).
        """
        return pattern @ self.anchor_precision @ self.kernel(self.anchors, points)

    def pattern_of(self, output: Array) -> Array:
        """Turn an output into the forecast at the anchors.

        Parameters
        ----------
        output : ndarray
            A result of `output`, of shape (..., anchors).

        Returns
        -------
        ndarray
            The pattern, in the same shape.
        """
        return output @ self.anchor_covariance if self.functional else output

    def _at_sites(self, output: Array, cross: Array, coincident: Array | None) -> Array:
        """Turn an output into the forecast at the sites that `cross` links to the anchors."""
        if not self.functional:
            return output @ self.anchor_precision @ cross
        return output @ (cross if coincident is None else cross + self.kernel.noise * coincident)

    def _as_outputs(self, learned: Array) -> Array:
        """Turn what the rule computes into outputs. Least squares works on the patterns."""
        is_pattern = self.functional and isinstance(self.rule, LeastSquares)
        return learned @ self.anchor_precision if is_pattern else learned

    def _advanced(self, memory: Array, pattern: Array) -> Array:
        """Return the memory one step later, with `pattern` as its newest lag."""
        newest, lags = pattern[:, None], self.lags
        traces = self.decays[:, None] * memory[:, lags:] + newest  # (17)
        return np.concatenate([newest, memory[:, : lags - 1], traces], axis=1)

    @cached_property
    def anchor_covariance(self) -> Array:
        """The kernel between the anchors, with the noise."""
        return self.kernel.noisy(self.anchors)

    @cached_property
    def anchor_precision(self) -> Array:
        """The inverse of `anchor_covariance`."""
        return np.linalg.inv(self.anchor_covariance)


def _with_bias(memory: Array) -> Array:
    """Flatten each instance's memory and append a 1, giving rates by inputs."""
    inputs = np.ones((len(memory), memory[0].size + 1))
    inputs[:, :-1] = memory.reshape(len(memory), -1)
    return inputs


def coincidences(anchors: Array, points: Array) -> Array | None:
    """Return anchors by points, with ones where they coincide; or None if they never do."""
    # Few points share even their first coordinate with an anchor, and only those are compared.
    firsts, near = np.sort(anchors[:, 0]), SAME_PLACE * np.abs(anchors).max()
    above = firsts.take(firsts.searchsorted(points[:, 0] - near), mode="clip")
    suspects = np.flatnonzero(np.abs(above - points[:, 0]) <= near)
    if not len(suspects):
        return None
    coincident = np.zeros((len(anchors), len(points)))
    coincident[:, suspects] = distance.cdist(anchors, points[suspects], "chebyshev") <= near
    return coincident if coincident.any() else None
