"""Whether the GP maps a variable's past: it must suit the record, and not lose in validation."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.gaps import mean_of_readings
from fieldcast.data.observations import Observations
from fieldcast.data.places import Places
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.question import Question
from fieldcast.data.readings import Readings
from fieldcast.kernels.spatial import Locations
from fieldcast.screening.rules import find_spikes, unusable_stations
from fieldcast.tasks.map_gp import PastMap
from fieldcast.tasks.map_online import map_online
from fieldcast.tasks.online_run import ModelOptions
from fieldcast.tasks.requests import bounded_quantities

FEWEST_PLACES, MOST_STATIONS = 8, 1_500
FEWEST_STEPS, MOST_CELLS = 24, 10_000_000
MARGIN_STEPS = 10_000
"""Readings further than this from every wanted step are not used."""
MOST_COVARIATES = 8
COMPARED_STEPS, FEWEST_COMPARED = 200, 3


@dataclass(frozen=True)
class Past:
    columns: Array
    """The question's, by steps by places: for those up to the variable's last reading."""
    summary: dict[str, Any]


def map_past(
    observations: Observations,
    name: str,
    options: ModelOptions,
    places: Places,
    steps: Indices,
    question: Question,
) -> Past | None:
    """None leaves the variable to the online model."""
    window = observations.of_variable(name, steps[0] - MARGIN_STEPS, steps[-1] + MARGIN_STEPS)
    if len(window.steps) and window.last_step < steps[0]:
        return None
    if not (readings := _suitable(window)):
        if options.mapper == "gp":
            raise InputError(
                f"--model gp needs {name} at {FEWEST_PLACES} to {MOST_STATIONS:,} fixed places, "
                f"over {FEWEST_STEPS} steps or more, in up to {MOST_CELLS:,} cells."
            )
        return None
    values = np.where(find_spikes(readings.values[name]), np.nan, readings.values[name])
    covariates = _shared_covariates(readings, places)
    stations = Locations(readings.positions, _columns(list(covariates.values()), len(values)))
    quantity = bounded_quantities(options.bounds).get(name.casefold()) or judge_quantity(
        name, values
    )
    model = PastMap(values, stations, quantity, options.seed)
    if options.mapper != "gp" and _online_is_better(
        replace(readings, values={name: values}), model, options
    ):
        return None

    # The GP's record runs from the variable's first reading to its last.
    offsets = steps - (window.last_step + 1 - len(readings.times))
    offsets = offsets[offsets < len(readings.times)]
    inside = offsets >= 0
    theirs = _columns([places.covariates[each] for each in covariates], len(places.names))
    columns = np.full((len(question.columns), len(offsets), len(places.names)), np.nan)
    if inside.any():
        columns[:, inside] = model.estimate(
            name, Locations(places.positions, theirs), offsets[inside], question
        )
    return Past(
        columns, {"past": "gp", "covariates": list(covariates), "transform": model.transform.name}
    )


def _suitable(window: Observations) -> Readings | None:
    """Its usable stations that have a position, if they are enough and not too many."""
    if not len(window.steps) or window.moves():
        return None
    steps, stations = window.last_step + 1 - window.steps[0], len(set(window.rows.stations))
    if steps < FEWEST_STEPS or stations > MOST_STATIONS or stations * steps > MOST_CELLS:
        return None
    readings = window.to_grid()
    (values,) = readings.values.values()
    usable = np.isfinite(readings.positions[:, 0])
    usable[list(unusable_stations(values))] = False
    if len(np.unique(readings.positions[usable], axis=0)) < FEWEST_PLACES:
        return None
    return readings.part(np.flatnonzero(usable), slice(None))


def _shared_covariates(readings: Readings, places: Places) -> dict[str, Array]:
    """Those that the places have too, and that most stations have and differ in."""
    shared = {}
    for name in sorted(readings.covariates.keys() & places.covariates.keys()):
        column = np.array(
            [readings.covariates[name].get(each, np.nan) for each in readings.stations]
        )
        if np.isfinite(column).mean() > 0.5 and np.nanmax(column) > np.nanmin(column):
            if (lacking := np.isnan(places.covariates[name])).any():
                raise InputError(
                    f"The place '{places.names[lacking.argmax()]}' has no {name}. Fill it in, or "
                    "drop that column."
                )
            shared[name] = column
    if len(shared) > MOST_COVARIATES:
        raise InputError(
            f"The stations and the places share {len(shared)} columns of numbers; a map takes "
            f"up to {MOST_COVARIATES} as covariates. Drop some from the places."
        )
    return shared


def _columns(columns: list[Array], rows: int) -> Array:
    return np.reshape(columns, (len(columns), rows)).T


def _online_is_better(readings: Readings, model: PastMap, options: ModelOptions) -> bool:
    """Significantly so, at a tenth of the stations, on the last steps."""
    ((name, values),) = readings.values.items()
    start = max(values.shape[1] - 2 * COMPARED_STEPS, 0)
    values, ours = values[:, start:], model.left_out[:, start:]
    steps = np.arange(values.shape[1] // 2, values.shape[1])
    running = np.flatnonzero(np.isfinite(values[:, steps]).any(axis=1))
    if len(running) < 2 * FEWEST_COMPARED:
        return False
    count = max(len(running) // 10, FEWEST_COMPARED)
    rows = np.random.default_rng(options.seed).permutation(running)[:count]
    visible = values.copy()
    visible[rows] = np.nan
    record = replace(readings, times=readings.times[start:], values={name: visible})
    places = Places(tuple(map(str, rows)), readings.positions[rows])
    theirs = map_online(Observations.of_grid(record), options, places, steps, Question())[0][name][
        0
    ]
    truth = values[rows][:, steps]
    gains = mean_of_readings((ours[rows][:, steps] - truth) ** 2 - (theirs.T - truth) ** 2, axis=1)
    gains = gains[np.isfinite(gains)]
    return len(gains) >= FEWEST_COMPARED and bool(
        gains.mean()
        > special.stdtrit(len(gains) - 1, 0.975) * gains.std(ddof=1) / np.sqrt(len(gains))
    )
