"""One variable of a network: which cells to fill, with what, and the account of it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.gaps import gap_durations, gap_lengths, within_span
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.question import COLUMNS, QUANTILES
from fieldcast.data.readings import Readings
from fieldcast.data.timegrid import DAY, Step
from fieldcast.models.fill.companions import choose_companions
from fieldcast.models.fill.solvers import Model, check_model, choose_solver
from fieldcast.screening.rules import find_spikes, unusable_stations
from fieldcast.tasks.fill_gaps import estimate_gaps
from fieldcast.tasks.requests import (
    Bounds,
    bounded_quantities,
    check_level,
)
from fieldcast.tasks.tables import significant_decimals


@dataclass(frozen=True)
class FillOptions:
    level: float = 0.9
    draws: int = 0
    max_gap: int | str | None = None
    within_span: bool = False
    wide: bool = False
    bounds: Bounds = field(default_factory=dict)
    model: Model = "auto"
    seed: int = 0
    is_scored: bool = False
    """Whether to add `QUANTILES`."""
    may_correct: bool = True
    """A model that is asked for by name is never corrected."""

    def __post_init__(self) -> None:
        check_level(self.level)
        if self.draws < 0 or self.seed < 0:
            raise InputError("The number of draws and the seed cannot be negative.")
        if self.draws and self.wide:
            raise InputError("A wide table has no room for draws. Drop --wide or --draws.")
        check_model(self.model)
        bounded_quantities(self.bounds)


@dataclass(frozen=True)
class FilledVariable:
    """Arrays are stations by steps."""

    columns: dict[str, Array]
    summary: dict[str, Any]
    draws: Callable[[int], Iterator[Array]]
    """So many whole records, each with one joint draw in its gaps."""


def fill_variable(
    readings: Readings, name: str, options: FillOptions, progress: Callable[[float], None]
) -> FilledVariable:
    values = readings.values[name]
    observed = np.isfinite(values)
    gap_steps = gap_lengths(~observed)
    in_span = within_span(observed)
    unusable = unusable_stations(values)
    usable = np.ones(len(values), bool)
    usable[list(unusable)] = False
    wanted = ~observed & usable[:, None] & (in_span | (not options.within_span))
    too_long = wanted & _longer_than(options.max_gap, readings, gap_steps)
    wanted &= ~too_long

    layout = {"observed": observed, "gap_steps": gap_steps}
    summary: dict[str, Any] = {
        "unit": readings.conventions.units.get(name, ""),
        "observed": int(observed.sum()),
        "filled": int(wanted.sum()),
        "filled_outside_span": int((wanted & ~in_span).sum()),
        "outside_span": int((~in_span)[usable].sum()),
        "left_empty_in_long_gaps": int(too_long.sum()),
        "not_filled": {readings.stations[row]: why for row, why in unusable.items()},
        "model": None,
        "validation": None,
    }
    if not wanted.any():
        unchanged = dict.fromkeys(COLUMNS + QUANTILES * options.is_scored, values)
        return FilledVariable(unchanged | layout, summary, partial(repeat, values))

    trusted = values[usable].astype(float)
    spikes = find_spikes(trusted)
    trusted[spikes] = np.nan
    given = bounded_quantities(options.bounds).get(name.casefold())
    quantity = given or judge_quantity(name, trusted)
    solver = choose_solver(options.model, readings, trusted, joint=options.draws > 0)
    may_correct = options.may_correct and options.model == "auto" and solver.name == "grid"
    companions = choose_companions(readings, name, usable) if may_correct else {}
    estimates = estimate_gaps(
        trusted,
        readings.offsets(),
        quantity,
        build=solver.builder(readings, usable),
        companions=list(companions.values()),
        phases=_phases(readings) if may_correct else None,
        level=options.level,
        is_scored=options.is_scored,
        seed=options.seed,
        progress=progress,
    )
    chosen = wanted[usable][np.isnan(trusted)]
    decimals = significant_decimals(trusted)

    def completed(estimate: Array) -> Array:
        whole = values.copy()
        whole[wanted] = np.clip(estimate[chosen].round(decimals), quantity.lowest, quantity.highest)
        return whole

    stations = np.array(readings.stations)[usable]
    summary["validation"] = estimates.validation and asdict(estimates.validation)
    summary["model"] = {
        "coupling": solver.model,
        "solver": solver.name,
        "transform": "direction" if quantity.is_direction else estimates.transform,
        "bounds": [
            None if np.isinf(bound) else bound for bound in (quantity.lowest, quantity.highest)
        ],
        "periods_steps": [round(period, 2) for period in estimates.periods],
        "delays_steps": {
            str(who): round(delay.item(), 2)
            for who, delay in zip(stations, estimates.delays, strict=True)
            if delay
        },
        "corrected": estimates.is_corrected,
        "helped_by": list(companions) if estimates.is_corrected else [],
        "spikes_ignored": int(spikes.sum()),
    }
    columns = {column: completed(estimate) for column, estimate in estimates.columns.items()}
    return FilledVariable(
        columns | layout, summary, lambda count: map(completed, estimates.draws(count))
    )


def _phases(readings: Readings) -> Array:
    """Each step's angle in the day or, for steps of a day or more, in the year."""
    times = readings.times.tz_localize(None)
    if readings.step.hours < 24:
        return 2 * np.pi * np.asarray((times - times.normalize()) / DAY)
    return 2 * np.pi * np.asarray(times.day_of_year) / 365.25


def _longer_than(limit: int | str | None, readings: Readings, gap_steps: Array) -> Mask:
    if limit is None:
        return np.zeros(gap_steps.shape, bool)
    if readings.is_regular or str(limit).strip().isdecimal():
        return gap_steps > readings.step.steps_in(limit)
    seconds = np.asarray((readings.times - readings.times[0]).total_seconds())
    return gap_durations(gap_steps == 0, seconds) > Step.parse("1s").steps_in(limit)
