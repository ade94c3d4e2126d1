"""`fieldcast.MultiTaskGP`: the multi-task GP as an estimator on arrays."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fieldcast.api.multitask_input import as_points, as_readings, task_numbers
from fieldcast.api.multitask_settings import Settings, check_dimensions, check_size
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request
from fieldcast.data.wording import counted
from fieldcast.gp.device import Device, on_device
from fieldcast.gp.exact.estimator import FittedGP, variances
from fieldcast.gp.exact.fit import COMPONENTS, DEFAULT_KERNEL, Start
from fieldcast.gp.exact.points import Points
from fieldcast.gp.parameters import Objective
from fieldcast.kernels.components import KernelName
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum
from fieldcast.options.shared import FilePath, check_level
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.multitask_gp import MULTITASK_GP

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_JOINT_POINTS, MOST_DRAWN_NUMBERS, MOST_DRAWN_TASKS = 10_000, 200_000_000, 4


class MultiTaskGP:
    """A Gaussian process over tasks that each have their own inputs, in any dimension.

    Parameters
    ----------
    kernel : str, Kernel or Sum, default 'csm'
        A kernel's name, or a kernel from `fieldcast.kernels`, or a sum of those. Such an object
        has a mean of zero, needs `noise`, and is held fixed unless `iterations` is given.
    components : int, default 10
        The number of spectral components of a named kernel.
    start : {'default', 'ladder', 'bands', 'paper'}, default 'default'
        Start from a ladder of scales, from the bands of the cross-spectrum, or as the GCSM-CC
        paper does. The default tries the first two, and keeps the likelier.
    pool : bool, optional
        Whether the tasks are series of one variable. By default, whether they correlate.
    transform : {'auto', 'none'}, default 'auto'
        Whether skewed, non-negative values may be fitted by their square root.
    noise : float or array, optional
        The variance of each task's noise, for a `Kernel`.
    fixed : list of str, optional
        What a fit of a `Kernel`, or a `refit`, leaves as it is: any of 'weights', 'means',
        'variances', 'delays', 'phases', 'factors' and 'noise'.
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
        kernel: KernelName | Kernel | Sum = DEFAULT_KERNEL,
        *,
        components: int = COMPONENTS,
        start: Start = "default",
        pool: bool | None = None,
        transform: Literal["auto", "none"] = "auto",
        noise: ArrayLike | None = None,
        fixed: Sequence[str] = (),
        iterations: int | None = None,
        seed: int = 0,
    ) -> None:
        self._settings = Settings(
            kernel, components, start, pool, transform, noise, fixed, iterations, seed
        )
        self._gp: FittedGP | None = None

    def __repr__(self) -> str:
        if (gp := self._gp) is None:
            kernel = self._settings.kernel
            return f"<MultiTaskGP {kernel if isinstance(kernel, str) else kernel.name}: not fitted>"
        return (
            f"<MultiTaskGP {gp.process.kernel.name}: {counted(len(gp.values), 'reading')} of "
            f"{counted(len(gp.naming.tasks), 'task')}; transform: {gp.transform.name}>"
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the options, as scikit-learn's `clone` needs them.

        Parameters
        ----------
        deep : bool, default True
            It has no effect, as no option is an estimator.

        Returns
        -------
        dict
            The keywords that this GP was made with.
        """
        return dict(vars(self._settings))

    def set_params(self, **options: Any) -> Self:
        """Change some options for the next fit.

        Parameters
        ----------
        **options
            Any keywords of `MultiTaskGP`.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        if unknown := sorted(options.keys() - self.get_params().keys()):
            raise InputError(f"`{unknown[0]}` is not an option of MultiTaskGP.")
        self._settings = replace(self._settings, **options)
        return self

    def fit(
        self,
        x: ArrayLike,
        task: ArrayLike,
        y: ArrayLike,
        *,
        noise: ArrayLike | None = None,
        device: Device = "cpu",
    ) -> Self:
        """Fit the kernel to readings.

        Parameters
        ----------
        x : array
            Each reading's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each reading's task, by text or by a whole number.
        y : array
            Each reading's value. NaN is skipped.
        noise : array, optional
            A variance that each reading is known to have, on top of its task's.
        device : {'cpu', 'gpu'}, default 'cpu'
            Where the heavy steps run.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        with on_device(device):
            self._gp = self._settings.fitted(x, task, y, noise)
        return self

    def update(
        self, x: ArrayLike, task: ArrayLike, y: ArrayLike, *, noise: ArrayLike | None = None
    ) -> Self:
        """Add readings of the same tasks. The kernel stays as it was fitted.

        Parameters
        ----------
        x : array
            Each reading's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each reading's task, by text or by a whole number.
        y : array
            Each reading's value. NaN is skipped.
        noise : array, optional
            A variance that each reading is known to have, on top of its task's.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        gp = self._fitted()
        points, values = as_readings(gp.naming, x, task, y, noise)
        check_dimensions(points, self.kernel)
        updated = gp.with_readings(points, values)
        check_size(len(updated.points))
        self._gp = updated
        return self

    def refit(self, iterations: int = 30) -> Self:
        """Fit again to all the readings that it holds, from the kernel that it has.

        The tasks keep their names, levels and shifts. A weak prior holds the kernel near its start.

        Parameters
        ----------
        iterations : int, default 30
            The most steps of the optimiser.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        self._gp = replace(self._settings, iterations=iterations).refitted(self._fitted())
        return self

    def objective(self) -> tuple[Objective, Array]:
        """Give the loss and its gradient to an optimiser of your own. `move` takes its answer.

        The loss is the negative log likelihood of the transformed readings, with no prior.

        Returns
        -------
        function, numpy.ndarray
            A function from a vector to the loss and its gradient, and the vector of zeros that
            stands for the present parameters. A step of 1 is a moderate change in any of them.
        """
        return self._settings.objective(self._fitted())

    def move(self, vector: ArrayLike) -> Self:
        """Take the parameters that a vector of the latest `objective` stands for.

        Parameters
        ----------
        vector : array
            A point at which that objective can be evaluated.

        Returns
        -------
        MultiTaskGP
            This GP.
        """
        self._gp = self._settings.moved(self._fitted(), np.asarray(vector, float))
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
        return pd.DataFrame(columns | {"variance": variances(distribution)})

    def covariance(self, x: ArrayLike, task: ArrayLike, *, noise: bool = True) -> Array:
        """Give the predictive covariance between new inputs.

        Parameters
        ----------
        x : array
            Each point's input: a number, a time, or a row of coordinates.
        task : array, or one name
            Each point's task, by text or by a whole number.
        noise : bool, default True
            Whether to describe a new reading, or else the signal under it.

        Returns
        -------
        numpy.ndarray
            Points by points. Under a transform, the correlations are those of the transformed
            values, and the variances those of `predict`.
        """
        if len(points := self._points(x, task)) > MOST_JOINT_POINTS:
            raise InputError(f"A covariance takes up to {MOST_JOINT_POINTS:,} inputs.")
        return self._fitted().covariance(points, noise)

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
        if not (len(points) and 1 <= draws <= MOST_DRAWN_NUMBERS / len(points) and seed >= 0):
            raise InputError(
                "Joint draws need an input, a draw, and a seed that is not negative. Inputs times "
                f"draws may be up to {MOST_DRAWN_NUMBERS:,}."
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
    def kernel(self) -> Kernel | Sum:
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
        kernel = gp.process.kernel
        loaded = cls(
            cast(KernelName, kernel.name) if isinstance(kernel, Kernel) else DEFAULT_KERNEL
        )
        loaded._gp = gp
        return loaded

    def _picture(self, tasks: Sequence[str]) -> "Figure":
        """Draw these tasks, or else the first few, for `fieldcast.plot`."""
        from fieldcast.report.multitask_picture import draw_gp

        gp = self._fitted()
        return draw_gp(
            gp, task_numbers(gp.naming, tasks or gp.naming.tasks[:MOST_DRAWN_TASKS]).tolist()
        )

    def _points(self, x: ArrayLike, task: ArrayLike) -> Points:
        points = as_points(self._fitted().naming, x, task)
        check_dimensions(points, self.kernel)
        return points

    def _fitted(self) -> FittedGP:
        if self._gp is None:
            raise InputError("The GP has seen no readings. Call fit first.")
        return self._gp
