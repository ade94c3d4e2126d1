"""Pick the solver and the kernel from the size and regularity of a record."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.readings import Readings
from fieldcast.data.sphere import distances_km
from fieldcast.gp.exact.fit import DEFAULT_KERNEL
from fieldcast.gp.grid.model import Coupling, GridGP
from fieldcast.gp.network import KernelGP
from fieldcast.gp.pointwise import PointwiseGP
from fieldcast.kernels.components import FORMS, KernelName

Model = Literal["auto", "coupled", "shared", KernelName]

EXACT_READINGS, EXACT_STATIONS, EXACT_CELLS = 1_000, 3, 10_000
"""Up to these, a regular record goes to the exact solver."""
MOST_EXACT_READINGS, MOST_IRREGULAR_STATIONS, MOST_IRREGULAR_CELLS = 6_000, 40, 5_000_000
MOST_JOINT_CELLS = 10_000
MOST_COUPLED_STATIONS, MOST_KERNEL_STATIONS = 200, 100


@dataclass(frozen=True)
class Solver:
    name: Literal["exact", "vecchia", "grid"]
    model: Coupling

    def builder(self, readings: Readings, stations: Mask) -> Callable[[Array, int], KernelGP]:
        if self.name != "grid":
            times, is_exact = readings.offsets(), self.name == "exact"
            return partial(PointwiseGP, times=times, kernel=self.model, is_exact=is_exact)
        distances = distances_km(readings.positions[stations])
        return partial(GridGP, distances=distances, coupling=self.model)


def check_model(model: str) -> None:
    if model not in get_args(Model):
        raise InputError(f"'{model}' is not a model. Use one of: {', '.join(get_args(Model))}.")


def choose_solver(model: Model, readings: Readings, values: Array, joint: bool = False) -> Solver:
    """`values` are those of one variable; `joint` says that draws of all its gaps are wanted."""
    (stations, steps), count = values.shape, int(np.isfinite(values).sum())
    exact = Solver("exact", DEFAULT_KERNEL if model == "auto" else model)
    if not readings.is_regular:
        _check_irregular(exact.model, values, count, joint)
        return exact if count <= MOST_EXACT_READINGS else Solver("vecchia", exact.model)
    is_small = count <= EXACT_READINGS and stations <= EXACT_STATIONS and values.size <= EXACT_CELLS
    if is_small and exact.model in FORMS:
        return exact
    if model == "auto":
        # Free couplings pay only with many steps for each station, and cost the stations' cube.
        return Solver("grid", "coupled" if stations <= 64 and steps >= 30 * stations else "shared")
    most = MOST_KERNEL_STATIONS if model in FORMS else MOST_COUPLED_STATIONS
    if model != "shared" and stations > most:
        raise InputError(f"The {model} model takes up to {most} stations. Use --model auto.")
    return Solver("grid", model)


def _check_irregular(model: str, values: Array, count: int, joint: bool) -> None:
    if model not in FORMS:
        raise InputError(f"The {model} model needs a regular step. Use --model auto.")
    if len(values) > MOST_IRREGULAR_STATIONS or values.size > MOST_IRREGULAR_CELLS:
        raise InputError(
            f"The times keep to no step, and there are {values.shape[1]:,} of them at "
            f"{len(values):,} station(s); the limits are then {MOST_IRREGULAR_STATIONS} stations "
            f"and {MOST_IRREGULAR_CELLS:,} cells. Average the readings with --step, such as "
            "--step 1h."
        )
    if joint and (count > MOST_EXACT_READINGS or values.size - count > MOST_JOINT_CELLS):
        raise InputError(
            f"With irregular times, draws are limited to {MOST_EXACT_READINGS:,} readings and "
            f"{MOST_JOINT_CELLS:,} missing cells. Drop --draws, or average the readings "
            "with --step."
        )
