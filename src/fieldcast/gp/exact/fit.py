"""Fit a kernel to readings at any inputs."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.gp.delays import find_delays
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.start import binned, default_start, measure, paper_start
from fieldcast.gp.network import Process
from fieldcast.gp.parameters import Loss, Parameters, free_parameters
from fieldcast.gp.vecchia import VecchiaLikelihood
from fieldcast.kernels.components import KernelName
from fieldcast.kernels.spectral import Kernel

Start = Literal["default", "paper"]

DEFAULT_KERNEL: KernelName = "csm"
COMPONENTS = 10
ITERATIONS: dict[str, int] = {"default": 100, "paper": 200}
POOLING_CORRELATION = 0.2
ALIKE_SPREADS = 3.0
"""A task is pooled only if its spread is within this ratio of the usual one."""
ALIKE_LEVELS = 2.0
"""Its level must also be within this many spreads of the median level."""


@dataclass(frozen=True)
class Recipe:
    """The choices that decide which kernel is fitted, and from what start."""

    kernel: str = DEFAULT_KERNEL
    components: int = COMPONENTS
    start: Start = "default"
    pool: bool | None = None
    """Whether the tasks are series of one variable. If None, they are if they correlate."""
    seed: int = 0


class ExactFit:
    """A fit in progress, on standardised values."""

    def __init__(self, parameters: Parameters, levels: Array, scales: Array, shifts: Array) -> None:
        self._parameters, self._vector = parameters, parameters.start()
        self._levels, self._scales, self._shifts = levels, scales, shifts

    @classmethod
    def from_recipe(cls, recipe: Recipe, points: Points, values: Array) -> "ExactFit":
        """Start from what the readings show. Every task needs a reading."""
        order = points.order()
        points, values = points[order], values[order]
        extent = measure(points)
        grid = binned(points, values, extent)
        along_tasks = (-1, *[1] * len(extent.span))
        levels, scales = _levels_and_scales(points, values, pool=False)
        grid = (grid - levels.reshape(along_tasks)) / scales.reshape(along_tasks)
        steps = np.zeros(len(grid), int)
        if recipe.start == "paper":
            start = paper_start(recipe.kernel, grid, extent, recipe.components, recipe.seed)
        else:
            # A long delay is out of a gradient's reach, so it is taken off the inputs first.
            steps = find_delays(grid) if grid.ndim == 2 else steps
            pool = _tasks_correlate(grid, steps) if recipe.pool is None else recipe.pool
            start = default_start(recipe.kernel, grid, extent, recipe.components, pool)
            levels, scales = _levels_and_scales(points, values, pool)
        return cls(start, levels, scales, steps[:, None] * extent.spacing)

    @classmethod
    def from_kernel(cls, kernel: Kernel, noise: Array) -> "ExactFit":
        """Start at given parameters, with a mean of zero."""
        variances = kernel.task_variances() + noise
        scales = np.sqrt(variances + np.finfo(float).tiny)
        standard = replace(kernel, factors=kernel.factors / scales[:, None])
        return cls(
            free_parameters(standard, np.maximum(noise / scales**2, 1e-8)),
            np.zeros(kernel.tasks),
            scales,
            np.zeros((kernel.tasks, kernel.dimensions)),
        )

    def learn(
        self, points: Points, values: Array, iterations: int, approximate: bool = False
    ) -> Process:
        """Run more iterations of L-BFGS, and return the process in the values' own unit.

        With `approximate`, the loss is Vecchia's likelihood and not the exact one.
        """
        standard = (values - self._levels[points.tasks]) / self._scales[points.tasks]
        points = points.shifted(self._shifts)
        likelihood: Loss = (
            VecchiaLikelihood(points, standard, self._parameters.build(self._vector)[0])
            if approximate
            else Likelihood(points, standard)
        )
        self._vector = self._parameters.minimise(self._vector, likelihood, iterations)
        kernel, noise = self._parameters.build(self._vector)
        return Process(kernel, noise, self._levels, self._shifts).scaled(self._scales)


def _levels_and_scales(points: Points, values: Array, pool: bool) -> tuple[Array, Array]:
    """Return each task's level and scale.

    With `pool`, tasks that look alike share theirs, as a task seen for one spell has a misleading
    mean.
    """
    counts = np.bincount(points.tasks)
    levels = np.bincount(points.tasks, values) / counts
    spreads = np.sqrt(np.bincount(points.tasks, (values - levels[points.tasks]) ** 2) / counts)
    varies = spreads > 1e-12 * np.abs(levels)
    usual = np.median(spreads[varies]) if varies.any() else np.abs(levels).max() or 1.0
    spreads = np.where(varies, spreads, usual)
    alike = (np.abs(np.log(spreads / usual)) < np.log(ALIKE_SPREADS)) & (
        np.abs(levels - np.median(levels)) < ALIKE_LEVELS * usual
    )
    if pool and alike.sum() > 1 and varies[alike].any():
        pooled = values[alike[points.tasks]]
        levels[alike], spreads[alike] = pooled.mean(), pooled.std()
    return levels, spreads


def _tasks_correlate(grid: Array, delays: Array) -> bool:
    """Tell whether a typical task moves with some other one. Tasks never seen together may."""
    aligned = [np.roll(task.ravel(), -delay) for task, delay in zip(grid, delays, strict=True)]
    correlations = pd.DataFrame(np.transpose(aligned)).corr(min_periods=20)
    best = correlations.mask(np.eye(len(grid), dtype=bool)).max()
    return not best.dropna().size or bool(best.median() > POOLING_CORRELATION)
