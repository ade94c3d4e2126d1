"""Hide gaps shaped like the record's own, and fill them."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from fieldcast.analysis.backtest.scores import (
    Trials,
    judge_distribution,
    judge_point,
    method_name,
    scored_columns,
)
from fieldcast.analysis.baselines import inverse_distance, round_the_circle, station_means
from fieldcast.data.arrays import Array, Mask
from fieldcast.data.estimates import Request
from fieldcast.data.gaps import interpolate, linear_in_time, runs
from fieldcast.data.places import distances_km
from fieldcast.data.progress import Share, ignore_progress, split_progress, without_name
from fieldcast.data.record import Record
from fieldcast.models.fill.holdout import FEWEST_OWN_GAPS, choose_holdout, made_up_gaps
from fieldcast.models.fill.model import fit_for
from fieldcast.models.fill.simple import best_neighbour_regression
from fieldcast.models.fill.target import Gaps
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import ScreenedRecord, screen


def choose_hidden(record: Record, rng: np.random.Generator) -> dict[str, Mask]:
    """Choose the cells to hide in all variables at once, as a station's sensors fail together."""
    observed = np.isfinite(np.concatenate(list(record.values.values())))
    hidden = (
        choose_holdout(observed, rng).hidden if has_gaps(record) else made_up_gaps(observed, rng)
    )
    return dict(zip(record.values, np.split(hidden, len(record.values)), strict=True))


def has_gaps(record: Record) -> bool:
    missing = np.isnan(np.concatenate(list(record.values.values())))
    return len(runs(missing[~missing.all(axis=1)])[0]) >= FEWEST_OWN_GAPS


def without(record: Record, hidden: Mapping[str, Mask]) -> ScreenedRecord:
    """Take readings out, and screen what is left afresh, so that they can sway no verdict."""
    values = {name: np.where(hidden[name], np.nan, each) for name, each in record.values.items()}
    return screen(record.with_values(values))


def fill_trials(
    visible: ScreenedRecord,
    name: str,
    truth: Array,
    level: float,
    choices: Sequence[Choice],
    progress: Share = ignore_progress,
) -> Trials:
    """Fill with each model, and judge it at the cells that `truth` has and `visible` lacks."""
    gaps, request, fills = Gaps(visible, only=[name]), Request(level, is_scored=True), {}
    for choice, report in split_progress(choices, progress):
        estimates = fit_for(gaps, choice, without_name(report)).predict(gaps).estimates(request)
        fills[method_name(choice.name)] = estimates.columns[name]
    return judge_fills(visible, name, truth, fills)


def judge_fills(
    visible: ScreenedRecord, name: str, truth: Array, fills: Mapping[str, Mapping[str, Array]]
) -> Trials:
    """Judge the baselines, and each method of `fills` by its columns for a scored request."""
    seen = visible.values[name].astype(float)
    cells = np.isnan(seen) & np.isfinite(truth)
    known, is_direction = truth[cells].astype(float), visible.variables[name].is_direction
    outcomes = {}
    for method, columns in fills.items():
        outcomes[method] = judge_distribution(scored_columns(columns, cells), known, is_direction)
    for method, estimate in _baselines(visible, seen, is_direction).items():
        outcomes[method] = judge_point(estimate[cells], known, is_direction)

    _, starts, lengths = runs(np.isnan(seen))
    gaps = np.repeat(np.arange(len(lengths)), lengths)[cells[np.isnan(seen)]]
    stations, steps = np.nonzero(cells)
    return Trials(stations, starts[gaps], lengths[gaps], outcomes, steps - starts[gaps])


def _baselines(record: Record, seen: Array, is_direction: bool) -> dict[str, Array]:
    distances = distances_km(record.positions)
    averages: dict[str, Callable[[Array], Array]] = {"station mean": station_means}
    if len(seen) > 1:
        averages = {"regression on the best neighbour": _regression_or_line} | averages
    if np.isfinite(record.positions[:, 0]).sum() > 1:
        averages = {
            "inverse distance": lambda values: inverse_distance(values, distances)
        } | averages
    return {"linear interpolation": linear_in_time(seen, is_direction, record.grid.offsets())} | {
        method: round_the_circle(average, seen) if is_direction else average(seen)
        for method, average in averages.items()
    }


def _regression_or_line(values: Array) -> Array:
    """Where no neighbour has a reading, a user of regression would draw a straight line."""
    estimates = best_neighbour_regression(values)
    return np.where(np.isnan(estimates), interpolate(values), estimates)
