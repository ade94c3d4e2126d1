"""The functional dynamic Boltzmann machine and its three baselines, as the paper has them.

Numbers in brackets are equations of H. Kajino, "A Functional Dynamic Boltzmann Machine", IJCAI
2017. A "pattern" is one step's field, held as its values at the anchors.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.online.paper.gain import Rbf, exact_gain, quick_gain

__all__ = ["DECAYS", "LAGS", "Dybm", "PaperModel", "Rbf", "View", "draw_anchors", "view_from"]

PaperModel = Literal["fdybm", "far", "gdybm", "var"]

LAGS = 3
DECAYS = (0.1, 0.5, 0.9)
RMSPROP_DECAY = 0.9
RMSPROP_FLOOR = 1e-8
MOST_FACTORED = 2000
"""Up to this many fixed stations get the exact gain, which is computed once."""


@dataclass(frozen=True)
class View:
    """The matrices that link one step's sites to the anchors. Each is anchors by sites."""

    cross: Array
    """The kernel between the anchors and the sites."""
    gain: Array
    """The matrix that carries readings at the sites to the anchors."""
    coincident: Array | None
    """Ones where a site lies on an anchor, or None if none does."""


def view_from(anchors: Array, kernel: Rbf, points: Array, exact: bool) -> View:
    """Link `points` to the anchors, by the exact gain or by a quick approximation."""
    cross = kernel(anchors, points)
    gain = (
        exact_gain(kernel, points, cross) if exact else quick_gain(kernel, anchors, points, cross)
    )
    return View(cross, gain, _coincident(anchors, points, cross))


def draw_anchors(count: int, rng: np.random.Generator) -> Array:
    """Draw `count` unit vectors as the paper does: uniform in the cube, then normalised."""
    anchors = rng.uniform(-1, 1, (count, 3))
    return anchors / np.linalg.norm(anchors, axis=1, keepdims=True)


@dataclass
class Dybm:
    """A dynamic Boltzmann machine, which learns to forecast a field on the sphere.

    It holds one instance of the model for each learning rate, and they share the work on the sites.
    Make one with `Dybm.start`.

    Parameters
    ----------
    functional : bool
        True for F-DyBM and FAR. Otherwise it is a vector model at the anchors, wrapped in a
        Gaussian process.
    anchors : ndarray
        The unit vectors at which the field is held, of shape (anchors, 3).
    kernel : Rbf
        The covariance in space, and the variance of the noise.
    decays : ndarray
        The decay of each eligibility trace. FAR and VAR have none.
    rates : ndarray
        The learning rate of each instance, of shape (rates,).
    memory : ndarray
        The lags from the newest and then the traces, of shape (rates, patterns, anchors).
    weights : ndarray
        Each W, each U and then the bias, of shape (rates, anchors, inputs).
    mean_squares : ndarray
        RMSProp's running mean of the squared gradient, in the shape of `weights`.
    last_points : ndarray
        The sites of the last step with readings. While they stay the same, their gain is reused.

    Examples
    --------
    >>> import numpy as np
    >>> from fieldcast.online.paper.dybm import Dybm, Rbf, draw_anchors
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
    kernel: Rbf
    decays: Array
    rates: Array
    memory: Array
    weights: Array
    mean_squares: Array
    last_points: Array
    _fixed_view: View | None = field(default=None, init=False, repr=False)

    @classmethod
    def start(cls, model: PaperModel, anchors: Array, kernel: Rbf, rates: Array) -> Self:
        """Make a machine that has seen nothing.

        Parameters
        ----------
        model : {"fdybm", "far", "gdybm", "var"}
            The first two are functional. "fdybm" and "gdybm" have eligibility traces.
        anchors : ndarray
            The unit vectors at which the field is held, of shape (anchors, 3).
        kernel : Rbf
            The covariance in space, and the variance of the noise.
        rates : ndarray
            The learning rate of each instance, of shape (rates,).

        Returns
        -------
        Dybm
            A machine whose memory and weights are zero.
        """
        decays = np.array(DECAYS if model in ("fdybm", "gdybm") else ())
        memory = np.zeros((len(rates), LAGS + len(decays), len(anchors)))
        weights = np.zeros((len(rates), len(anchors), memory[0].size + 1))
        functional = model in ("fdybm", "far")
        return cls(
            functional, anchors, kernel, decays, rates, memory, weights, weights.copy(), anchors[:0]
        )

    def observe(self, points: Array, values: Array) -> Array:
        """Learn from one step's readings, and move on to the next step.

        Parameters
        ----------
        points : ndarray
            Unit vectors, of shape (points, 3). With none, the machine's own forecast is remembered.
        values : ndarray
            The reading at each point, of shape (points,).

        Returns
        -------
        ndarray
            What each instance had forecast for the readings, of shape (rates, points).
        """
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
        forecast, pattern, gradient = self.assess(view, values)
        self.mean_squares *= RMSPROP_DECAY
        self.mean_squares += (1 - RMSPROP_DECAY) * gradient**2
        gradient /= np.sqrt(self.mean_squares) + RMSPROP_FLOOR
        self.weights += self.rates[:, None, None] * gradient
        self.memory = self._advanced(self.memory, pattern)
        return forecast

    def assess(self, view: View, values: Array) -> tuple[Array, Array, Array]:
        """Compare the forecast with one step's readings, without changing the machine.

        Parameters
        ----------
        view : View
            The step's sites, as `view_from` links them to the anchors.
        values : ndarray
            The reading at each site, of shape (sites,).

        Returns
        -------
        forecast : ndarray
            The forecast at the sites, of shape (rates, sites).
        pattern : ndarray
            The MAP pattern (12), of shape (rates, anchors).
        gradient : ndarray
            The log likelihood's gradient (14 to 16), in the shape of `weights`.
        """
        inputs = _with_bias(self.memory)
        output = np.matvec(self.weights, inputs)
        forecast = self._at_sites(output, view.cross, view.coincident)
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
        return np.matvec(self.weights, _with_bias(memory))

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
        outputs, memory = [self.output(self.memory)], self.memory
        for _ in range(steps - 1):
            memory = self._advanced(memory, self._pattern(outputs[-1]).clip(-bound, bound))
            outputs.append(self.output(memory))
        return np.array(outputs)

    def field(self, output: Array, points: Array) -> Array:
        """Evaluate the forecast that an output stands for.

        Parameters
        ----------
        output : ndarray
            A result of `output` or `outputs_ahead`, of shape (..., anchors).
        points : ndarray
            Unit vectors, of shape (points, 3).

        Returns
        -------
        ndarray
            The forecast, of shape (..., points).
        """
        cross = self.kernel(self.anchors, points)
        return self._at_sites(output, cross, _coincident(self.anchors, points, cross))

    def interpolate(self, pattern: Array, points: Array) -> Array:
        """Carry a pattern from the anchors to other points.

        Parameters
        ----------
        pattern : ndarray
            Values at the anchors, such as a row of `memory`, of shape (..., anchors).
        points : ndarray
            Unit vectors, of shape (points, 3).

        Returns
        -------
        ndarray
            The Gaussian process's mean, of shape (..., points).
        """
        return pattern @ self._anchor_precision @ self.kernel(self.anchors, points)

    def _at_sites(self, output: Array, cross: Array, coincident: Array | None) -> Array:
        """Turn an output into the forecast at the sites that `cross` links to the anchors."""
        if not self.functional:
            return output @ self._anchor_precision @ cross
        return output @ (cross if coincident is None else cross + self.kernel.noise * coincident)

    def _pattern(self, output: Array) -> Array:
        """Turn an output into the forecast at the anchors."""
        return output @ self._anchor_covariance if self.functional else output

    def _advanced(self, memory: Array, pattern: Array) -> Array:
        """Return the memory one step later, with `pattern` as its newest lag."""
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
    """Flatten each instance's memory and append a 1, giving rates by inputs."""
    inputs = np.ones((len(memory), memory[0].size + 1))
    inputs[:, :-1] = memory.reshape(len(memory), -1)
    return inputs


def _coincident(anchors: Array, points: Array, cross: Array) -> Array | None:
    """Return anchors by points, with ones where they coincide; or None if they never do."""
    if cross.max(initial=0) < 1 - 1e-6:
        return None
    rows, columns = np.nonzero(cross >= 1 - 1e-6)
    same = np.abs(anchors[rows] - points[columns]).max(axis=1) < 1e-12
    if not same.any():
        return None
    coincident = np.zeros(cross.shape)
    coincident[rows[same], columns[same]] = 1
    return coincident
