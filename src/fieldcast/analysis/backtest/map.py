"""Leave stations out, and map their places from the rest."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldcast.analysis.backtest.scores import Trials, judge_distribution, judge_point, method_name
from fieldcast.analysis.baselines import NEAREST_KM, nearest_readings, weighted_readings
from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.observations import Observations
from fieldcast.data.places import Places
from fieldcast.data.progress import Share, ignore_progress, split_progress, without_name
from fieldcast.data.question import Question
from fieldcast.data.readings import Readings
from fieldcast.data.sphere import distances_km, unit_vectors
from fieldcast.tasks.map import map_record
from fieldcast.tasks.online_run import ModelOptions


def scattered_folds(stations: Indices, count: int, rng: np.random.Generator) -> list[Indices]:
    return np.array_split(rng.permutation(stations), count)


def spatial_folds(stations: Indices, positions: Array, count: int) -> list[Indices]:
    """Compact groups of equal size, cut again and again across their longest direction."""
    if count == 1:
        return [stations]
    points = unit_vectors(positions[stations])
    longest = np.linalg.svd(points - points.mean(axis=0), full_matrices=False)[2][0]
    ordered = stations[np.argsort(points @ longest, kind="stable")]
    near, far = np.split(ordered, [len(stations) * (count // 2) // count])
    return spatial_folds(near, positions, count // 2) + spatial_folds(
        far, positions, count - count // 2
    )


def map_trials(
    readings: Readings,
    name: str,
    left_out: Mask,
    steps: Indices,
    level: float,
    models: Sequence[ModelOptions],
    progress: Share = ignore_progress,
) -> Trials:
    values = readings.values[name].astype(float)
    visible = np.where(left_out[:, None], np.nan, values)
    observations = Observations.of_grid(replace(readings, values={name: visible}))
    rows = np.flatnonzero(left_out)
    names = tuple(readings.stations[row] for row in rows)
    # As in a table of places, a covariate is given for all of them or for none.
    covariates = {
        covariate: np.array([known[each] for each in names])
        for covariate, known in readings.covariates.items()
        if all(each in known for each in names)
    }
    places = Places(names, readings.positions[rows], covariates=covariates)
    truth = values[rows][:, steps]
    cells, question = np.isfinite(truth), Question(level, is_scored=True)
    outcomes = {}
    for options, report in split_progress(models, progress):
        estimates, _ = map_record(
            observations,
            options,
            places,
            steps,
            question,
            without_name(report),
        )
        columns = estimates.values[name].swapaxes(1, 2)[:, cells]
        outcomes[method_name(options.name)] = judge_distribution(columns, truth[cells])

    seen = np.isfinite(visible).any(axis=1) & np.isfinite(readings.positions[:, 0])
    distances, others = distances_km(readings.positions)[rows][:, seen], visible[seen][:, steps]
    for method, estimate in {
        "nearest station": nearest_readings(others, distances),
        "inverse distance": weighted_readings(others, np.maximum(distances, NEAREST_KM) ** -2.0),
        "network mean": weighted_readings(others, np.ones(distances.shape)),
    }.items():
        outcomes[method] = judge_point(estimate[cells], truth[cells])
    place, step = np.nonzero(cells)
    return Trials(rows[place], steps[step], distances.min(axis=1)[place], outcomes)
