"""Pick the solver and the kernel from the size and regularity of a record."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, cast

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.places import distances_km
from fieldcast.data.record import Grid
from fieldcast.data.timegrid import step_to_suggest
from fieldcast.gp.exact.fit import DEFAULT_KERNEL
from fieldcast.gp.grid.model import Coupling, GridGP
from fieldcast.gp.grid.tiles import shared_gp
from fieldcast.gp.network import Builder
from fieldcast.gp.pointwise import MOST_EXACT_READINGS, PointwiseGP
from fieldcast.kernels.components import FORMS

EXACT_READINGS, EXACT_READINGS_OF_KERNEL = 300, 1_000
EXACT_STATIONS = 3
EXACT_CELLS = 10_000
"""A regular record within all three of these sizes goes to the exact solver.

Past a few hundred readings the grid does about as well in a fraction of the time, so only a kernel
that the user names stays longer.
"""
MOST_IRREGULAR_CELLS = 5_000_000
MOST_COUPLED_STATIONS = 200
MOST_KERNEL_STATIONS = 100


@dataclass(frozen=True)
class Solver:
    """A solver, and the form of coupling or the kernel that it fits."""

    name: Literal["exact", "vecchia", "grid"]
    model: str

    def builder(self, grid: Grid, may_delay: bool = True) -> Builder:
        """Return the function that starts a fit to a grid, from its values and a seed."""
        if self.name != "grid":
            times, is_exact = grid.offsets(), self.name == "exact"
            return partial(PointwiseGP, times=times, kernel=self.model, is_exact=is_exact)
        distances = distances_km(grid.positions)
        if self.model == "shared":
            return partial(shared_gp, distances=distances)
        return partial(
            GridGP, distances=distances, coupling=cast(Coupling, self.model), may_delay=may_delay
        )


def choose_solver(model: str, grid: Grid, values: Array) -> Solver:
    """Choose for one variable's values."""
    (stations, steps), count = values.shape, int(np.isfinite(values).sum())
    exact = Solver("exact", DEFAULT_KERNEL if model == "auto" else model)
    if not grid.is_regular:
        _check_irregular(exact.model, grid, values)
        return exact if count <= MOST_EXACT_READINGS else Solver("vecchia", exact.model)
    most = EXACT_READINGS if model == "auto" else EXACT_READINGS_OF_KERNEL
    is_small = count <= most and stations <= EXACT_STATIONS and values.size <= EXACT_CELLS
    if is_small and exact.model in FORMS:
        return exact
    if model == "auto":
        # Free couplings pay only with many readings for each station, and cost the stations' cube.
        is_long = steps >= 30 * stations and count >= 20 * stations**2
        return Solver("grid", "coupled" if stations <= 64 and is_long else "shared")
    most = MOST_KERNEL_STATIONS if model in FORMS else MOST_COUPLED_STATIONS
    if model != "shared" and stations > most:
        raise InputError(f"The {model} model takes up to {most} stations. Use `model='auto'`.")
    return Solver("grid", model)


def _check_irregular(model: str, grid: Grid, values: Array) -> None:
    if model not in FORMS:
        raise InputError(f"The {model} model needs a regular step. Use `model='auto'`.")
    if values.size > MOST_IRREGULAR_CELLS:
        raise InputError(
            f"The times keep to no step, and there are {values.shape[1]:,} of them at "
            f"{len(values):,} station(s); the limit is then "
            f"{MOST_IRREGULAR_CELLS:,} cells. Average the readings with `step`, such as "
            f"`step='{step_to_suggest(grid.times, values)}'`."
        )
