"""Roll the origin through the record, and forecast from each."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.analysis.backtest.scores import Trials, judge_distribution, judge_point, method_name
from fieldcast.analysis.baselines import last_readings, means_so_far
from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.observations import Observations
from fieldcast.data.progress import Share, ignore_progress, split_progress, without_name
from fieldcast.data.question import Question
from fieldcast.data.readings import Readings
from fieldcast.data.sphere import unit_vectors
from fieldcast.data.timegrid import DAY, Step
from fieldcast.tasks.online_run import LOOK_BACK_STEPS, ModelOptions, feed, recent

TESTED_SHARE = 0.4


def choose_origins(values: Array, count: int, rng: np.random.Generator) -> Indices:
    """At random, as a fixed stride could keep to one hour of the day."""
    heard = np.flatnonzero(np.isfinite(values).any(axis=0))
    tested = min(TESTED_SHARE * (heard[-1] - heard[0] + 1), TESTED_SHARE * LOOK_BACK_STEPS)
    candidates = heard[:-1][heard[:-1] >= heard[-1] - tested]
    return np.sort(rng.permutation(candidates)[:count])


def replay(
    readings: Readings,
    name: str,
    origins: Indices,
    horizon: int,
    question: Question,
    options: ModelOptions,
    *,
    unseen: Mask | None = None,
    from_start: bool = False,
    progress: Share = ignore_progress,
) -> Iterator[Array]:
    """What is forecast at each origin: the question's columns by leads by stations.

    `unseen` stations are kept from the model, and forecast from their positions. The model
    looks back as far as a file's forecast does or, `from_start`, as a stream does.
    """
    unseen = np.zeros(len(readings.stations), bool) if unseen is None else unseen
    values = np.where(unseen[:, None], np.nan, readings.values[name])
    observations = Observations.of_grid(replace(readings, values={name: values}))
    if not from_start:
        observations = recent(observations, int(origins[0]), horizon)
    network = options.start(observations.clock, horizon, learns_maps=bool(unseen.any()))
    leads, names, key = np.arange(1, horizon + 1), pd.Index(readings.stations), name.casefold()
    points, stops = unit_vectors(readings.positions[unseen]), set(origins.tolist())
    for step in feed(network, observations, without_name(progress), list(stops)):
        if step in stops:
            issued = np.full((len(question.columns), horizon, len(names)), np.nan)
            sensors, estimates = network.at_sensors(key, leads, question)
            issued[..., names.get_indexer(pd.Index(sensors.names))] = estimates
            issued[..., unseen] = network.at_places(key, points, leads, question)
            yield issued
        if step == origins[-1]:
            return


def forecast_trials(
    readings: Readings,
    name: str,
    origins: Indices,
    horizon: int,
    level: float,
    models: Sequence[ModelOptions],
    progress: Share = ignore_progress,
) -> Trials:
    values, leads = readings.values[name].astype(float), np.arange(1, horizon + 1)
    padded = np.pad(values.T, ((0, horizon), (0, 0)), constant_values=np.nan)
    truth = padded[origins[:, None] + leads]
    cells, question = np.isfinite(truth), Question(level, is_scored=True)
    outcomes = {}
    for options, report in split_progress(models, progress):
        forecasts = replay(
            readings,
            name,
            origins,
            horizon,
            question,
            options,
            progress=report,
        )
        outcomes[method_name(options.model)] = np.hstack(
            [
                judge_distribution(issued[:, own], known[own])
                for issued, known, own in zip(forecasts, truth, cells, strict=True)
            ]
        )
    for method, forecast in trivial_forecasts(values, readings.step, origins, leads).items():
        outcomes[method] = judge_point(np.broadcast_to(forecast, truth.shape)[cells], truth[cells])
    origin, lead, station = np.nonzero(cells)
    return Trials(station, origins[origin], leads[lead], outcomes)


def trivial_forecasts(
    values: Array, step: Step, origins: Indices, leads: Indices
) -> dict[str, Array]:
    """Origins by leads by stations; with one lead where all are the same."""
    latest = last_readings(values).T
    forecasts = {"persistence": latest[origins, None]}
    name, season = (
        ("last year", 12 / step.months) if step.months else ("yesterday", DAY / step.duration)
    )
    if season == int(season) and 1 < season <= origins[0]:
        behind = -leads % int(season)
        forecasts[name] = latest[origins[:, None] - behind]
    return forecasts | {"station mean": means_so_far(values).T[origins, None]}
