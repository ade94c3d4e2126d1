"""Forecast at a network's own sensors."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations
from fieldcast.data.places import Estimates, Places
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.models.forecast.model import Network
from fieldcast.tasks.online_run import (
    ModelOptions,
    check_record,
    check_rows,
    describe_run,
    feed,
    horizon_steps,
    recent,
    rounded,
    times_ahead,
)


def forecast_sensors(
    network: Network, horizon: int, question: Question, others: Iterable[str] = ()
) -> Estimates:
    """Every sensor by every variable, with NaN where a sensor has not reported the variable.

    `others` are stations to list even if the network has not heard of them.
    """
    sensors = len(network.names) + sum(map(len, network.nameless.values()))
    check_rows(horizon * sensors * len(network.variables))
    leads = np.arange(1, horizon + 1)
    found = {key: network.at_sensors(key, leads, question) for key in sorted(network.variables)}
    where = {name: np.full(2, np.nan) for name in others} | {
        name: position
        for places, _ in found.values()
        for name, position in zip(places.names, places.positions, strict=True)
    }
    names = pd.Index(sorted(where))
    values = {}
    for key, (places, estimates) in found.items():
        whole = np.full((len(question.columns), horizon, len(names)), np.nan)
        whole[..., names.get_indexer(pd.Index(places.names))] = estimates
        values[network.variables[key].name] = rounded(whole)
    places = Places(tuple(names), np.array([where[name] for name in names]))
    return Estimates(
        times_ahead(network, leads), places, values, question, units=network.conventions.units
    )


def forecast_record(
    observations: Observations,
    options: ModelOptions,
    horizon: int | str,
    question: Question,
    progress: Progress | None = None,
) -> tuple[Estimates, pd.Timestamp, dict[str, Any]]:
    """The forecasts, their origin, and a summary."""
    check_record(observations, options)
    steps, rows = horizon_steps(observations.clock, horizon), observations.rows
    check_rows(steps * len(pd.unique(rows.stations)) * len(rows.values))
    observations = recent(observations, observations.last_step, steps)
    network = options.start(observations.clock, steps, learns_maps=not observations.is_fixed)
    network.adopt(observations.conventions)
    for _ in feed(network, observations, progress):
        pass
    estimates = forecast_sensors(
        network, steps, question, {name for each in observations.unusable.values() for name in each}
    )
    summary = describe_run(network, observations, question.level)
    summary["horizon"] = steps
    for name, values in estimates.values.items():
        unusable = summary["variables"][name]["unusable"]
        values[..., np.isin(estimates.places.names, list(unusable))] = np.nan
        if options.model != "auto":
            unplaced = np.array(estimates.places.names)[np.isnan(estimates.places.positions[:, 0])]
            unusable.update(dict.fromkeys(unplaced.tolist(), "no position"))
    if all(np.isnan(values).all() for values in estimates.values.values()):
        raise InputError("No station has enough readings to forecast. A longer record is needed.")
    return estimates, times_ahead(network, np.zeros(1, int))[0], summary
