"""Leave stations out, and map their places from the rest."""

from collections.abc import Sequence

import numpy as np

from fieldcast.analysis.backtest.scores import (
    Trials,
    judge_distribution,
    judge_point,
    method_name,
    scored_columns,
)
from fieldcast.analysis.baselines import NEAREST_KM, nearest_readings, weighted_readings
from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import Request
from fieldcast.data.places import Places, distances_km, unit_vectors
from fieldcast.data.progress import Share, ignore_progress, split_progress, without_name
from fieldcast.data.record import Record
from fieldcast.models.map.model import MapTarget, map_steps
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import screen


def scattered_folds(stations: Indices, count: int, rng: np.random.Generator) -> list[Indices]:
    return np.array_split(rng.permutation(stations), count)


def spatial_folds(stations: Indices, positions: Array, count: int) -> list[Indices]:
    """Cut the stations across their longest direction, again and again, into equal groups."""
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
    record: Record,
    name: str,
    left_out: Mask,
    steps: Indices,
    level: float,
    choices: Sequence[Choice],
    progress: Share = ignore_progress,
) -> Trials:
    """Judge each model's maps of the stations that are left out, and the trivial maps."""
    values = record.values[name].astype(float)
    visible = np.where(left_out[:, None], np.nan, values)
    rows = np.flatnonzero(left_out)
    names = tuple(record.stations[row] for row in rows)
    # As in a table of places, a covariate is given for all of them or for none.
    covariates = {
        covariate: np.array([known[each] for each in names])
        for covariate, known in record.covariates.items()
        if all(each in known for each in names)
    }
    places = Places(names, record.positions[rows], covariates=covariates)
    truth = values[rows][:, steps]
    cells, request = np.isfinite(truth), Request(level, is_scored=True)
    target = MapTarget(screen(record.with_values({name: visible})), places, steps)
    outcomes = {}
    for choice, report in split_progress(choices, progress):
        columns = map_steps(target, choice, without_name(report)).estimates(request).columns[name]
        outcome = judge_distribution(scored_columns(columns, cells), truth[cells])
        outcomes[method_name(choice.name)] = outcome
    seen = np.isfinite(visible).any(axis=1) & np.isfinite(record.positions[:, 0])
    distances, others = distances_km(record.positions)[rows][:, seen], visible[seen][:, steps]
    for method, estimate in {
        "nearest station": nearest_readings(others, distances),
        "inverse distance": weighted_readings(others, np.maximum(distances, NEAREST_KM) ** -2.0),
        "network mean": weighted_readings(others, np.ones(distances.shape)),
    }.items():
        outcomes[method] = judge_point(estimate[cells], truth[cells])
    place, step = np.nonzero(cells)
    return Trials(rows[place], steps[step], distances.min(axis=1)[place], outcomes)
