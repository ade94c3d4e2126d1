"""Fit a kernel to readings at any inputs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.gp.delays import find_delays
from fieldcast.gp.exact.cross_start import cross_spectral_start
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.start import binned, default_start, measure, paper_start
from fieldcast.gp.network import Process
from fieldcast.gp.parameters import LEAST_NOISE, Objective, Parameters, free_parameters, minimise
from fieldcast.gp.vecchia.posterior import vecchia_likelihood
from fieldcast.kernels.components import KernelName
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import joined

Start = Literal["default", "ladder", "bands", "paper"]

DEFAULT_KERNEL: KernelName = "csm"
COMPONENTS = 10
ITERATIONS: dict[str, int] = {"default": 100, "ladder": 100, "bands": 100, "paper": 200}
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
    """A fit in progress, on standardised values. It has parameters for each kernel of a sum."""

    def __init__(
        self, parts: Sequence[Parameters], levels: Array, scales: Array, shifts: Array
    ) -> None:
        self._parts, self._levels, self._scales, self._shifts = parts, levels, scales, shifts
        self._edges = np.cumsum([len(each.start()) for each in parts])
        self.vector = np.zeros(self._edges[-1])

    @classmethod
    def from_recipe(cls, recipe: Recipe, points: Points, values: Array) -> "ExactFit":
        """Start from the ladder of scales, or as the paper does. Every task needs a reading."""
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
        return cls([start], levels, scales, steps[:, None] * extent.spacing)

    @classmethod
    def from_bands(cls, recipe: Recipe, points: Points, values: Array) -> "ExactFit | None":
        """Start from the cross-spectrum, if the readings are made of narrow bands."""
        levels, scales = _levels_and_scales(points, values, pool=False)
        standard = (values - levels[points.tasks]) / scales[points.tasks]
        start = cross_spectral_start(recipe.kernel, points, standard, recipe.components)
        shifts = np.zeros((len(levels), points.inputs.shape[1]))
        return cls([start], levels, scales, shifts) if start else None

    @classmethod
    def from_process(
        cls, process: Process, fixed: Collection[str] = (), tails: float | None = None
    ) -> "ExactFit":
        """Start at given parameters. With `tails`, a prior keeps the fit near them."""
        scales = np.sqrt(process.kernel.task_variances() + process.noise + np.finfo(float).tiny)
        standard = process.scaled(1 / scales)
        noise = np.maximum(standard.noise - LEAST_NOISE, 1e-8)
        parts = [
            free_parameters(kernel, noise, [*fixed, "noise"] if number else fixed, tails)
            for number, kernel in enumerate(standard.kernel.parts)
        ]
        return cls(parts, process.levels, scales, process.shifts)

    def process(self, vector: Array) -> Process:
        """Return the process that a vector stands for, in the values' own unit."""
        kernels, noise = self._build(vector)
        return Process(joined(kernels), noise, self._levels, self._shifts).scaled(self._scales)

    def objective(
        self,
        points: Points,
        values: Array,
        approximate: bool = False,
        in_own_unit: bool = True,
        like: "ExactFit | None" = None,
    ) -> Objective:
        """Return the negative log of the likelihood times the prior.

        With `approximate`, the likelihood is Vecchia's, of a sample of the readings. Unless
        `in_own_unit`, it is of the standardised values, so that no unit decides when a fit stops.
        The sample is the one that the fit `like` would take, if the two are to be compared.
        """
        scales = self._scales[points.tasks]
        standard = (values - self._levels[points.tasks]) / scales
        noise = None if points.noise is None else points.noise / scales**2
        points = replace(points.shifted(self._shifts), noise=noise)
        like = like or self
        likelihood = (
            vecchia_likelihood(points, standard, joined(like._build(like.vector)[0]))
            if approximate
            else Likelihood(points, standard)
        )
        of_scales = in_own_unit * likelihood.total(np.log(self._scales))

        def objective(vector: Array) -> tuple[float, Array]:
            built = map(Parameters.differentiable, self._parts, self._split(vector))
            kernels, noises, pull_backs = zip(*built, strict=True)
            loss, by_kernels, by_noise = likelihood.of_sum(kernels, noises[0])
            priors, pieces = zip(
                *(back(own, by_noise) for back, own in zip(pull_backs, by_kernels, strict=True)),
                strict=True,
            )
            return float(loss + of_scales + sum(priors)), np.concatenate(pieces)

        return objective

    def learn(
        self,
        points: Points,
        values: Array,
        iterations: int,
        approximate: bool = False,
        to_beat: float = np.inf,
    ) -> Process:
        """Run more iterations of L-BFGS, and return the process.

        It stops early if it has no hope of an exact `objective` under `to_beat`.
        """
        if iterations:
            objective = self.objective(points, values, approximate, in_own_unit=False)
            to_beat -= float(np.log(self._scales)[points.tasks].sum())
            self.vector = minimise(objective, self.vector, iterations, to_beat=to_beat)
        return self.process(self.vector)

    def _split(self, vector: Array) -> list[Array]:
        return np.split(vector, self._edges[:-1])

    def _build(self, vector: Array) -> tuple[list[Kernel], Array]:
        built = list(map(Parameters.build, self._parts, self._split(vector)))
        return [kernel for kernel, _ in built], built[0][1]


def best_fit(
    recipe: Recipe, points: Points, values: Array, iterations: int, approximate: bool
) -> ExactFit:
    """Fit from each start that the recipe allows, and return the fit of the higher likelihood."""
    fits = []
    if recipe.start != "bands":
        fits.append(ExactFit.from_recipe(recipe, points, values))
    if recipe.start in ("default", "bands") and (
        found := ExactFit.from_bands(recipe, points, values)
    ):
        fits.append(found)
    if not fits:
        raise InputError("The readings show no narrow bands to start from. Drop `start`.")
    first, *others = fits
    first.learn(points, values, iterations, approximate)
    if not others:
        return first

    def loss(fit: ExactFit) -> float:
        return fit.objective(points, values, approximate, like=first)(fit.vector)[0]

    (second,), to_beat = others, loss(first)
    # Vecchia's fits each learn from a sample of their own, so only their ends can be compared.
    second.learn(points, values, iterations, approximate, np.inf if approximate else to_beat)
    return second if loss(second) < to_beat else first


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
