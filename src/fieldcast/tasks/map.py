"""Estimate at places with no sensor, for past, present and future steps."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Indices
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations
from fieldcast.data.places import Estimates, Places
from fieldcast.data.progress import Progress, in_turn
from fieldcast.data.question import Question
from fieldcast.screening.rules import TOO_FEW
from fieldcast.tasks.map_choice import map_past
from fieldcast.tasks.map_online import map_online
from fieldcast.tasks.online_run import (
    LONGEST_HORIZON,
    ModelOptions,
    check_rows,
    describe_record,
    horizon_steps,
    rounded,
)

Check = Callable[[int, int], None]

FEWEST_TO_CALIBRATE = 3


def choose_steps(
    observations: Observations,
    times: Sequence[pd.Timestamp],
    horizon: int | str | None,
    on_grid: bool,
) -> Indices:
    """With no time or horizon: the last step for a grid, and every step for listed places."""
    clock, last = observations.clock, observations.last_step
    steps = [] if horizon is None else [*range(last + 1, last + 1 + horizon_steps(clock, horizon))]
    for time in times:
        step, fits = (each[0] for each in clock.steps_at(pd.DatetimeIndex([time])))
        if not fits:
            near = clock.times(np.array([step]))[0]
            raise InputError(f"--time {time} is off the step of {clock.step}. Try {near}.")
        if not 0 <= step <= last + LONGEST_HORIZON:
            first, end = clock.times(np.array([0, last]))
            raise InputError(
                f"--time {time} is before the record ({first} to {end}), or over "
                f"{LONGEST_HORIZON:,} steps after it."
            )
        steps.append(int(step))
    if steps:
        return np.unique(steps)
    return np.array([last]) if on_grid else np.arange(observations.end + 1)


def map_record(
    observations: Observations,
    options: ModelOptions,
    places: Places,
    steps: Indices,
    question: Question,
    progress: Progress | None = None,
) -> tuple[Estimates, dict[str, Any]]:
    """Past steps by the GP where it suits, and all else by the online model."""
    names, is_past = list(observations.rows.values), steps <= observations.last_step
    check_rows(len(steps) * len(places.names) * len(names))
    past = {}
    if options.model == "auto" and options.mapper != "online" and is_past.any():
        with threadpool_limits(1, "blas"):
            for name, _ in in_turn(names, progress):
                if found := map_past(observations, name, options, places, steps[is_past], question):
                    past[name] = found

    # A variable that stopped before the others is carried on by the online model.
    mapped = {name: past[name].columns.shape[1] if name in past else 0 for name in names}
    rest = np.arange(len(steps)) >= min(mapped.values())
    values = {
        name: np.empty((len(question.columns), len(steps), len(places.names))) for name in names
    }
    summary = describe_record(observations, options.name, question.level)
    if rest.any():
        online, summary = map_online(observations, options, places, steps[rest], question, progress)
        for name in names:
            values[name][:, rest] = online.pop(name)
    for name, variable in summary["variables"].items():
        # Even one reading helps a map.
        variable["unusable"] = {
            who: why for who, why in variable["unusable"].items() if why != TOO_FEW
        }
        variable |= {"past": "online", "covariates": []}
        if name in past:
            values[name][:, : mapped[name]] = rounded(past[name].columns)
            variable |= past[name].summary

    sensors = pd.DataFrame(observations.rows.positions).drop_duplicates().dropna().to_numpy()
    summary["model"] = options.name
    if len(sensors) < FEWEST_TO_CALIBRATE:
        summary["notes"].append("Too few places have readings to calibrate the intervals.")
    if any(each.summary["covariates"] and mapped[name] < len(steps) for name, each in past.items()):
        summary["notes"].append("Steps after the last reading are mapped without the covariates.")
    times, units = observations.clock.times(steps), observations.conventions.units
    return Estimates(times, places, values, question, sensors, units), summary
