"""`fieldcast.FunctionalDyBM`: the functional dynamic Boltzmann machine as an estimator."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fieldcast.api import dybm_input
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.online.paper.dybm import Optimizer, PaperModel
from fieldcast.online.paper.kernel import KernelFunction
from fieldcast.online.paper.learner import Learner, Running
from fieldcast.online.paper.settings import GIVEN_KERNEL, WARM_UP
from fieldcast.options.shared import FilePath
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.functional_dybm import FUNCTIONAL_DYBM

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_STEPS = 100_000
MOST_CELLS = 50_000_000


class FunctionalDyBM:
    """Forecast a function on any space, from readings of it at any points, one step at a time.

    This is the functional dynamic Boltzmann machine of Kajino (IJCAI 2017). Each setting that is
    left as None is chosen during the warm-up, by how well it would have forecast the steps so far.

    Parameters
    ----------
    model : {'fdybm', 'far', 'gdybm', 'var'}, default 'fdybm'
        The paper's model, or a baseline: FAR has no traces, G-DyBM is a vector model at the
        anchors, and VAR is both.
    kernel : {'rbf', 'matern12', 'matern32', 'matern52'} or callable, optional
        A callable takes two arrays of points, and returns the matrix of their covariances.
    length_scale : float or array, optional
        A named kernel's length in the unit of `x`, or one for each axis. The paper's gamma is
        1 / (2 length_scale²).
    anchors : int or array, optional
        The points at which the field is held, or how many to pick from the readings' points.
    lags : int, optional
        How many of the latest patterns are remembered.
    decays : sequence of float, optional
        The decay of each eligibility trace, from 0 to just under 1.
    noise : float, optional
        The variance of a reading's noise, as a multiple of the kernel's variance.
    rate : float, optional
        RMSProp's learning rate, or for least squares the prior variance of a weight.
    optimizer : {'rls', 'rmsprop'}, default 'rls'
        Recursive least squares, or the paper's gradient ascent.
    sphere : bool, default False
        Whether `x` is latitude and longitude in degrees. The kernel then sees points in three
        dimensions, in kilometres.
    standardize : bool, default True
        Whether the values are centred and scaled first, and wild ones cut. The paper does not.
    warm_up : int, default 256
        How many steps the settings are chosen from. They then stay, unless the network moves.
    seed : int, default 0
        It picks the anchors.

    Examples
    --------
    >>> import fieldcast
    >>> import numpy as np
    >>> rng, model = np.random.default_rng(0), fieldcast.FunctionalDyBM()
    >>> for step in range(30):
    ...     x = rng.uniform(0, 10, (20, 1))  # new points at every step
    ...     model = model.partial_fit(x, 50 + np.sin(x[:, 0] - step / 2))
    >>> model.predict([[0.9], [4.0]]).round(1).tolist()
    [49.0, 51.0]
    >>> mean, variance = model.predict([[0.9], [4.0]], steps=7, return_variance=True)
    >>> mean[-1].round().tolist(), variance.shape
    ([51.0, 49.0], (7, 2))
    """

    def __init__(
        self,
        model: PaperModel = "fdybm",
        *,
        kernel: str | KernelFunction | None = None,
        length_scale: ArrayLike | None = None,
        anchors: int | ArrayLike | None = None,
        lags: int | None = None,
        decays: Sequence[float] | None = None,
        noise: float | None = None,
        rate: float | None = None,
        optimizer: Optimizer = "rls",
        sphere: bool = False,
        standardize: bool = True,
        warm_up: int = WARM_UP,
        seed: int = 0,
    ) -> None:
        self.model, self.kernel, self.length_scale = model, kernel, length_scale
        self.anchors, self.lags, self.decays = anchors, lags, decays
        self.noise, self.rate, self.optimizer = noise, rate, optimizer
        self.sphere, self.standardize, self.warm_up, self.seed = sphere, standardize, warm_up, seed
        self._learner = self._new_learner()

    def __repr__(self) -> str:
        return f"<FunctionalDyBM {self.model}: at step {self._learner.steps:,}>"

    def partial_fit(self, x: ArrayLike, y: ArrayLike) -> Self:
        """Learn from one step's readings. A step with none still moves the clock on.

        Parameters
        ----------
        x : array
            A row of coordinates for each reading. A flat array is of places on a line.
        y : array
            Each reading's value. NaN is skipped.

        Returns
        -------
        FunctionalDyBM
            This model.
        """
        _take(self._learner, x, y)
        return self

    def fit(self, x: Any, y: Any) -> Self:
        """Start afresh, and learn from many steps as `partial_fit` would.

        Parameters
        ----------
        x : array, or list of arrays
            The points of all steps, or a list with each step's own.
        y : array, or list of arrays
            A row of values for each step.

        Returns
        -------
        FunctionalDyBM
            This model.
        """
        learner = self._new_learner()
        for points, values in dybm_input.as_steps(x, y):
            _take(learner, points, values)
        if not learner.dimensions:
            raise InputError("`y` has no readings.")
        self._learner = learner
        return self

    def predict(self, x: ArrayLike, steps: int | None = None, return_variance: bool = False) -> Any:
        """Forecast the next step, or several. Before any reading it is 0, with infinite variance.

        Parameters
        ----------
        x : array
            A row of coordinates for each point.
        steps : int, optional
            How many steps to forecast. The results then have a row for each.
        return_variance : bool, default False
            Whether to return the variance of a reading about the forecast too.

        Returns
        -------
        numpy.ndarray, or two
            The forecast at each point, and its variance if that was asked for.
        """
        points = self._points(x)
        count = 1 if steps is None else dybm_input.check_whole(steps, "steps", 1, MOST_STEPS)
        _check_cells(count * len(points), "`steps` times the rows of `x`")
        with _explaining_failure():
            running = self._learner.current() if len(points) else None
        shape, rows = (count, len(points)), 0 if steps is None else slice(None)
        means = running.means(points, count) if running else np.zeros(shape)
        if not return_variance:
            return means[rows]
        variances = running.variances(points, count) if running else np.full(shape, np.inf)
        return means[rows], variances[rows]

    def patterns(self, x: ArrayLike) -> Array:
        """Evaluate the latest steps' fields, as the model remembers them.

        Parameters
        ----------
        x : array
            A row of coordinates for each point.

        Returns
        -------
        numpy.ndarray
            A row for each lag, from the newest, in the unit of `y`.
        """
        scaled = self._running().scaled
        return scaled.remembered(self._points(x))[: scaled.machine.lags]

    def traces(self, x: ArrayLike) -> Array:
        """Evaluate the eligibility traces, each times 1 - decay so that it is a mean of the past.

        Parameters
        ----------
        x : array
            A row of coordinates for each point.

        Returns
        -------
        numpy.ndarray
            A row for each decay, in the unit of `y`.
        """
        scaled = self._running().scaled
        return scaled.remembered(self._points(x))[scaled.machine.lags :]

    def weight_functions(self, x: ArrayLike, source: ArrayLike) -> Array:
        """Evaluate the paper's w(x, source) for each lag, and then its u for each trace.

        Each is what the forecast at `x` gains from a bump of the kernel's shape at `source`.

        Parameters
        ----------
        x : array
            The points that are forecast.
        source : array
            The points in the past.

        Returns
        -------
        numpy.ndarray
            Of shape (lags + traces, points of `x`, points of `source`).
        """
        scaled = self._running().scaled
        points, sources = self._points(x), self._points(source, "source")
        cells = scaled.machine.memory.shape[1] * len(points) * len(sources)
        _check_cells(cells, "The weight functions between `x` and `source`")
        return scaled.weight_functions(points, sources)

    @property
    def settings_(self) -> dict[str, Any]:
        """The parameters, with the choices so far in place of None. They can start a new model."""
        running, wishes = self._running(), self._learner.wishes
        chosen = asdict(running.settings) | {"anchors": wishes.as_given(running.scaled.anchors)}
        if callable(self.kernel):
            chosen |= {"kernel": self.kernel, "length_scale": None}
        elif wishes.sphere or self._learner.dimensions == 1:
            chosen["length_scale"] = chosen["length_scale"][0]
        return self.get_params() | chosen

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters as they were given, which is all that scikit-learn's `clone` needs.

        Parameters
        ----------
        deep : bool, default True
            It is not used.

        Returns
        -------
        dict
            Each parameter, by its name.
        """
        return {name: getattr(self, name) for name in inspect.signature(FunctionalDyBM).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change parameters, and forget what was learned.

        Parameters
        ----------
        **params : dict
            New values, by the parameters' names.

        Returns
        -------
        FunctionalDyBM
            This model.
        """
        known = self.get_params()
        if unknown := sorted(params.keys() - known.keys()):
            raise InputError(
                f"There is no parameter `{unknown[0]}`. There are: {', '.join(known)}."
            )
        vars(self).update(vars(FunctionalDyBM(**known | params)))
        return self

    def save(self, path: FilePath) -> None:
        """Write the model to a file, from which it goes on exactly as it would have.

        Parameters
        ----------
        path : path
            The .npz file, which appears whole or not at all.

        Returns
        -------
        None
        """
        save_state(Path(path), FUNCTIONAL_DYBM, self._learner)

    @classmethod
    def load(cls, path: FilePath, kernel: KernelFunction | None = None) -> Self:
        """Open a saved model.

        Parameters
        ----------
        path : path
            The .npz file.
        kernel : callable, optional
            The model's kernel, if that was a function. A file holds no code.

        Returns
        -------
        FunctionalDyBM
            The model, with its parameters and all that it had learned.
        """
        learner = load_state(Path(path), FUNCTIONAL_DYBM)
        given = asdict(learner.wishes)
        if given["kernel"] == GIVEN_KERNEL:
            if not callable(kernel):
                raise InputError(
                    f"{path}: this model's kernel was a function. Give it as `kernel`."
                )
            given["kernel"] = kernel
            learner.use_kernel(kernel)
        elif kernel is not None:
            raise InputError(f"{path}: this model has a named kernel. Leave `kernel` out.")
        if isinstance(given["anchors"], np.ndarray):
            given["anchors"] = learner.wishes.as_given(given["anchors"])
        model = cls(**given)
        model._learner = learner
        return model

    def _new_learner(self) -> Learner:
        learner = Learner(dybm_input.wishes_from(self.get_params()))
        if callable(self.kernel):
            learner.use_kernel(self.kernel)
        return learner

    def _points(self, x: ArrayLike, name: str = "x") -> Array:
        return dybm_input.as_points(x, self._learner.wishes.sphere, self._learner.dimensions, name)

    def _running(self) -> Running:
        with _explaining_failure():
            running = self._learner.current()
        if running is None:
            raise InputError("This model has no readings yet. Call `partial_fit` or `fit` first.")
        return running


def figure_of(model: FunctionalDyBM) -> "Figure":
    """Draw a model for `fieldcast.plot`."""
    from fieldcast.report.dybm import draw_dybm

    return draw_dybm(model._running(), model._learner.wishes)


def _take(learner: Learner, x: ArrayLike, y: ArrayLike) -> None:
    """Check one step's readings, and give them to the learner."""
    points, values = dybm_input.as_step(x, y, learner.wishes, learner.dimensions)
    if len(values) and not learner.dimensions and learner.function:
        dybm_input.check_kernel(learner.function, points)
    with _explaining_failure():
        learner.observe(points, values)


def _check_cells(cells: int, subject: str) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{subject} would be {cells:,} numbers. The limit is {MOST_CELLS:,}.")


@contextmanager
def _explaining_failure() -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError:
        raise InputError(
            "The covariance is not positive definite at these points. Check `kernel`, or give a "
            "larger `noise`."
        ) from None
