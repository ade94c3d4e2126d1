"""The options of a `MultiTaskGP`, and the fits that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from fieldcast.api.multitask_input import as_readings, name_readings
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.transforms import Transform, candidate_transforms
from fieldcast.data.variables import judge_bounds
from fieldcast.data.wording import listed
from fieldcast.gp.exact.estimator import MOST_EXACT, FittedGP, distinct_readings
from fieldcast.gp.exact.fit import ITERATIONS, ExactFit, Recipe, Start, best_fit
from fieldcast.gp.exact.likelihood import LARGEST_BLOCK
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.start import HEAVY
from fieldcast.gp.network import Process
from fieldcast.gp.parameters import FIXABLE, Objective
from fieldcast.kernels.components import form_of
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum

MOST_POINTS = 2_000_000
MOST_TASKS, MOST_COMPONENTS, MOST_DIMENSIONS = 100, 50, 8


@dataclass(frozen=True, eq=False)
class Settings:
    """The keywords of `MultiTaskGP`, checked, and kept just as they were given."""

    kernel: str | Kernel | Sum
    components: int
    start: Start
    pool: bool | None
    transform: str
    noise: ArrayLike | None
    fixed: Sequence[str]
    iterations: int | None
    seed: int

    def __post_init__(self) -> None:
        if self.start not in ITERATIONS or self.transform not in ("auto", "none"):
            raise InputError(
                f"`start` must be one of {listed(list(ITERATIONS))}, and `transform` auto or none."
            )
        if not 1 <= self.components <= MOST_COMPONENTS or min(self.seed, self.iterations or 0) < 0:
            raise InputError(
                f"`components` must be 1 to {MOST_COMPONENTS}; `iterations` and `seed` cannot be "
                "negative."
            )
        if not set(self._fixed) <= set(FIXABLE):
            raise InputError(f"`fixed` takes any of {', '.join(FIXABLE)}.")
        if isinstance(self.kernel, Kernel | Sum):
            _given_process(self.kernel, self.noise)
        elif self.noise is not None:
            raise InputError("`noise` goes with a Kernel object. A named kernel's noise is fitted.")
        else:
            form_of(self.kernel)

    @property
    def _fixed(self) -> Sequence[str]:
        return [self.fixed] if isinstance(self.fixed, str) else self.fixed

    def fitted(
        self, x: ArrayLike, task: ArrayLike, y: ArrayLike, noise: ArrayLike | None
    ) -> FittedGP:
        """Fit a named kernel from its start, or a given one from its own parameters."""
        kernel, transform = self.kernel, Transform("none")
        naming = name_readings(x, task, y, None if isinstance(kernel, str) else kernel.tasks)
        points, values = as_readings(naming, x, task, y, noise)
        kept = distinct_readings(points, values)
        points, values = points[kept], values[kept]
        check_size(len(points), len(naming.tasks), points.inputs.shape[1])
        if not isinstance(kernel, str):
            check_dimensions(points, kernel)
            gp = FittedGP(_given_process(kernel, self.noise), transform, naming, points, values)
            return self.refitted(gp, tails=None)
        if self.fixed:
            raise InputError(
                "A named kernel has no values for `fixed` to keep. Give a Kernel, or set `fixed` "
                "before a `refit`."
            )
        if self.transform == "auto" and self.start != "paper" and noise is None:
            transform = _amounts_transform(values)
        fit = best_fit(
            Recipe(kernel, self.components, self.start, self.pool, self.seed),
            points,
            transform.forward(values),
            ITERATIONS[self.start] if self.iterations is None else self.iterations,
            _is_approximate(points),
        )
        return FittedGP(fit.process(fit.vector), transform, naming, points, values)

    def refitted(self, gp: FittedGP, tails: float | None = HEAVY) -> FittedGP:
        """Go on from a GP's parameters, under a prior with these `tails` around them."""
        if not self.iterations:
            return gp
        fit = ExactFit.from_process(gp.process, self._fixed, tails)
        process = fit.learn(*gp.latent_readings(), self.iterations, _is_approximate(gp.points))
        return replace(gp, process=process)

    def objective(self, gp: FittedGP) -> tuple[Objective, Array]:
        fit = ExactFit.from_process(gp.process, self._fixed)
        return fit.objective(*gp.latent_readings(), _is_approximate(gp.points)), fit.vector

    def moved(self, gp: FittedGP, vector: Array) -> FittedGP:
        fit = ExactFit.from_process(gp.process, self._fixed)
        if vector.shape != fit.vector.shape:
            raise InputError(
                f"`vector` must have {len(fit.vector)} numbers, as the objective's has."
            )
        return replace(gp, process=fit.process(vector))


def _is_approximate(points: Points) -> bool:
    """Runs of readings fit a line well, but in space they would be slices that hide the shape."""
    return len(points) > (MOST_EXACT if points.inputs.shape[1] == 1 else LARGEST_BLOCK)


def _given_process(kernel: Kernel | Sum, noise: ArrayLike | None) -> Process:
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


def check_size(readings: int, tasks: int = 1, dimensions: int = 1) -> None:
    if readings > MOST_POINTS or tasks > MOST_TASKS or dimensions > MOST_DIMENSIONS:
        raise InputError(
            f"The limits are {MOST_POINTS:,} readings, {MOST_TASKS} tasks and {MOST_DIMENSIONS} "
            "input dimensions."
        )


def check_dimensions(points: Points, kernel: Kernel | Sum) -> None:
    if points.inputs.shape[1] != kernel.dimensions:
        raise InputError(
            f"`x` has {points.inputs.shape[1]} column(s), and the kernel takes {kernel.dimensions}."
        )
