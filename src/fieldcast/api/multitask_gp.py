"""`fieldcast.MultiTaskGP`: the multi-task GP as an estimator on arrays."""

from pathlib import Path
from typing import Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fieldcast.api.multitask_input import as_points, as_readings, name_readings
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request
from fieldcast.data.transforms import Transform, candidate_transforms
from fieldcast.data.variables import judge_bounds
from fieldcast.data.wording import counted
from fieldcast.gp.device import Device, on_device
from fieldcast.gp.exact.estimator import FittedGP, distinct_readings
from fieldcast.gp.exact.fit import COMPONENTS, DEFAULT_KERNEL, ITERATIONS, ExactFit, Recipe, Start
from fieldcast.gp.exact.points import Points
from fieldcast.gp.network import Process
from fieldcast.kernels.components import KernelName, form_of
from fieldcast.kernels.spectral import Kernel
from fieldcast.options.shared import FilePath, check_level
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.multitask_gp import MULTITASK_GP

MOST_POINTS = 10_000
MOST_TASKS, MOST_COMPONENTS, MOST_DIMENSIONS = 100, 50, 8


class MultiTaskGP:
    """An exact Gaussian process over tasks that each have their own inputs, in any dimension.

    Parameters
    ----------
    kernel : str or Kernel, default 'csm'
        A kernel's name, or a `Kernel` from `fieldcast.kernels`. A `Kernel` has a mean of zero,
        needs `noise`, and is held fixed unless `iterations` is given.
    components : int, default 10
        The number of spectral components of a named kernel.
    start : {'default', 'paper'}, default 'default'
        Start from a ladder of scales under a prior, or as the GCSM-CC paper does.
    pool : bool, optional
        Whether the tasks are series of one variable. By default, whether they correlate.
    transform : {'auto', 'none'}, default 'auto'
        Whether skewed, non-negative values may be fitted by their square root.
    noise : float or array, optional
        The variance of each task's noise, for a `Kernel`.
    iterations : int, optional
        The most steps of the optimiser.
    seed : int, default 0
        It draws the paper's start.

    Examples
    --------
    >>> import fieldcast
    >>> import numpy as np
    >>> x = np.arange(60.0)
    >>> task = np.where(x % 2, "north", "south")
    >>> gp = fieldcast.MultiTaskGP(components=3).fit(x, task, np.sin(x / 4))
    >>> float(gp.predict([6.3], "north")["value"].round(1)[0])
    1.0
    """

    def __init__(
        self,
        kernel: KernelName | Kernel = DEFAULT_KERNEL,
        *,
        components: int = COMPONENTS,
        start: Start = "default",
        pool: bool | None = None,
        transform: Literal["auto", "none"] = "auto",
        noise: ArrayLike | None = None,
        iterations: int | None = None,
        seed: int = 0,
    ) -> None:
        if start not in ITERATIONS or transform not in ("auto", "none"):
            raise InputError("`start` must be default or paper, and `transform` auto or none.")
        if not 1 <= components <= MOST_COMPONENTS or seed < 0 or (iterations or 0) < 0:
            raise InputError(
                f"`components` must be 1 to {MOST_COMPONENTS}; `iterations` and `seed` cannot be "
                "negative."
            )
        self._origin: Recipe | Process
        if isinstance(kernel, Kernel):
            self._origin, usual_iterations = _given_process(kernel, noise), 0
        elif noise is not None:
            raise InputError("`noise` goes with a Kernel object. A named kernel's noise is fitted.")
        else:
            form_of(kernel)
            self._origin = Recipe(kernel, components, start, pool, seed)
            usual_iterations = ITERATIONS[start]
        self._iterations = usual_iterations if iterations is None else iterations
        self._may_transform = transform == "auto" and start == "default" and noise is None
        self._gp: FittedGP | None = None

    def __repr__(self) -> str:
        if (gp := self._gp) is None:
            origin = self._origin
            name = origin.kernel if isinstance(origin, Recipe) else origin.kernel.name
            return f"<MultiTaskGP {name}: not fitted>"
        return (
            f"<MultiTaskGP {gp.process.kernel.name}: {counted(len(gp.values), 'reading')} of "
            f"{counted(len(gp.naming.tasks), 'task')}; transform: {gp.transform.name}>"
        )

    def fit(self, x: ArrayLike, task: ArrayLike, y: ArrayLike, *, device: Device = "cpu") -> Self:
        """Fit the kernel to readings.

        Parameters
        ----------
        x : array
            Each reading's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each reading's task, by text or by a whole number.
        y : array
            Each reading's value. NaN is skipped.
        device : {'cpu', 'gpu'}, default 'cpu'
            Where the heavy steps run.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        origin = self._origin
        naming = name_readings(
            x, task, y, origin.kernel.tasks if isinstance(origin, Process) else None
        )
        points, values = as_readings(naming, x, task, y)
        kept = distinct_readings(points, values)
        points, values = points[kept], values[kept]
        _check_size(len(points), len(naming.tasks), points.inputs.shape[1])
        transform = _amounts_transform(values) if self._may_transform else Transform("none")
        latent = transform.forward(values)
        with on_device(device):
            if isinstance(origin, Recipe):
                fit = ExactFit.from_recipe(origin, points, latent)
                process = fit.learn(points, latent, self._iterations)
            else:
                _check_dimensions(points, origin.kernel)
                fit = ExactFit.from_kernel(origin.kernel, origin.noise)
                process = (
                    fit.learn(points, latent, self._iterations) if self._iterations else origin
                )
        self._gp = FittedGP(process, transform, naming, points, values)
        return self

    def update(self, x: ArrayLike, task: ArrayLike, y: ArrayLike) -> Self:
        """Add readings of the same tasks. The kernel stays as it was fitted.

        Parameters
        ----------
        x : array
            Each reading's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each reading's task, by text or by a whole number.
        y : array
            Each reading's value. NaN is skipped.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        gp = self._fitted()
        points, values = as_readings(gp.naming, x, task, y)
        _check_dimensions(points, self.kernel)
        updated = gp.with_readings(points, values)
        _check_size(len(updated.points))
        self._gp = updated
        return self

    def predict(
        self, x: ArrayLike, task: ArrayLike, *, level: float = 0.9, noise: bool = True
    ) -> pd.DataFrame:
        """Estimate at new inputs.

        Parameters
        ----------
        x : array
            Each point's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each point's task, by text or by a whole number.
        level : float, default 0.9
            The probability that an interval holds.
        noise : bool, default True
            Whether to describe a new reading, or else the signal under it.

        Returns
        -------
        pandas.DataFrame
            `value` (the median), `lower`, `upper`, `mean` and `variance`, a row for each point.
        """
        check_level(level)
        distribution = self._fitted().distribution(self._points(x, task), noise)
        columns = Request(level).answer(distribution, "y")
        variance = distribution.expectation(lambda values: (values - columns["mean"]) ** 2)
        return pd.DataFrame(columns | {"variance": variance})

    def sample(
        self, x: ArrayLike, task: ArrayLike, draws: int = 1, *, seed: int = 0, noise: bool = True
    ) -> Array:
        """Draw jointly at new inputs.

        Parameters
        ----------
        x : array
            Each point's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each point's task, by text or by a whole number.
        draws : int, default 1
            The number of draws.
        seed : int, default 0
            The same seed gives the same draws.
        noise : bool, default True
            Whether to describe a new reading, or else the signal under it.

        Returns
        -------
        numpy.ndarray
            Draws by points.
        """
        points = self._points(x, task)
        if not (1 <= len(points) <= MOST_POINTS and draws >= 1 and seed >= 0):
            raise InputError(
                f"Joint draws need 1 to {MOST_POINTS:,} inputs, a draw or more, and a seed that "
                "is not negative."
            )
        return self._fitted().draws(points, draws, seed, noise)

    def log_marginal_likelihood(self) -> float:
        """Give the evidence for the fit.

        Returns
        -------
        float
            The log density of all the readings in their own unit, so transforms can be compared.
        """
        return self._fitted().log_likelihood()

    @property
    def kernel(self) -> Kernel:
        """The fitted kernel of the transformed values, with tasks in the order of `tasks`."""
        return self._fitted().process.kernel

    @property
    def tasks(self) -> pd.DataFrame:
        """Each task's `level`, `noise` variance, and the `shift` taken off its first input."""
        gp = self._fitted()
        process = gp.process
        columns = {"level": process.levels, "noise": process.noise, "shift": process.shifts[:, 0]}
        return pd.DataFrame(columns, pd.Index(gp.naming.tasks, name="task"))

    @property
    def transform(self) -> str:
        """The name of the transform that the values are fitted under."""
        return self._fitted().transform.name

    def save(self, path: FilePath) -> None:
        """Write the fitted GP and its readings to a file.

        Parameters
        ----------
        path : path
            The .npz file, which appears whole or not at all.

        Returns
        -------
        None
        """
        save_state(Path(path), MULTITASK_GP, self._fitted())

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a saved GP.

        Parameters
        ----------
        path : path
            The .npz file, from this release or an earlier one.

        Returns
        -------
        MultiTaskGP
            A GP that predicts and updates as the saved one did. A new `fit` has default options.
        """
        gp = load_state(Path(path), MULTITASK_GP)
        loaded = cls(cast(KernelName, gp.process.kernel.name))
        loaded._gp = gp
        return loaded

    def _points(self, x: ArrayLike, task: ArrayLike) -> Points:
        points = as_points(self._fitted().naming, x, task)
        _check_dimensions(points, self.kernel)
        return points

    def _fitted(self) -> FittedGP:
        if self._gp is None:
            raise InputError("The GP has seen no readings. Call fit first.")
        return self._gp


def _given_process(kernel: Kernel, noise: ArrayLike | None) -> Process:
    variances = np.asarray(np.nan if noise is None else noise, float)
    if variances.shape not in ((), (kernel.tasks,)) or not np.all(
        np.isfinite(variances) & (variances >= 0)
    ):
        raise InputError("A Kernel object needs `noise`: one variance, or one for each task.")
    zeros = np.zeros(kernel.tasks)
    return Process(kernel, zeros + variances, zeros, np.zeros((kernel.tasks, kernel.dimensions)))


def _amounts_transform(values: Array) -> Transform:
    """Choose the square root for skewed amounts. On a few spells it is safer than the log."""
    candidates = candidate_transforms(values, judge_bounds("", values))
    is_skewed = np.mean((values - values.mean()) ** 3) > 0.3 * values.std() ** 3
    return candidates[min(int(is_skewed), len(candidates) - 1)]


def _check_size(readings: int, tasks: int = 1, dimensions: int = 1) -> None:
    if readings > MOST_POINTS or tasks > MOST_TASKS or dimensions > MOST_DIMENSIONS:
        raise InputError(
            f"The limits are {MOST_POINTS:,} readings, {MOST_TASKS} tasks and {MOST_DIMENSIONS} "
            "input dimensions. For a larger record on a regular step, use fieldcast.fill."
        )


def _check_dimensions(points: Points, kernel: Kernel) -> None:
    if points.inputs.shape[1] != kernel.dimensions:
        raise InputError(
            f"`x` has {points.inputs.shape[1]} column(s), and the kernel takes {kernel.dimensions}."
        )
