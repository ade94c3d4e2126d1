"""Hide gaps shaped like the record's own, and fill them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from fieldcast.analysis.backtest.scores import Trials, judge_distribution, judge_point, method_name
from fieldcast.analysis.baselines import (
    inverse_distance,
    linear_in_time,
    round_the_circle,
    station_means,
)
from fieldcast.data.arrays import Array, Mask
from fieldcast.data.gaps import runs
from fieldcast.data.progress import Share, ignore_progress, split_progress
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.question import COLUMNS, QUANTILES
from fieldcast.data.readings import Readings
from fieldcast.data.sphere import distances_km
from fieldcast.models.fill.holdout import choose_holdout
from fieldcast.tasks.fill_variable import FillOptions, fill_variable
from fieldcast.tasks.tables import Results

FEWEST_OWN_GAPS = 3


def choose_hidden(readings: Readings, rng: np.random.Generator) -> dict[str, Mask]:
    """The variables are hidden as one network, so that a station's sensors fail together."""
    observed = np.isfinite(np.concatenate(list(readings.values.values())))
    hidden = (
        choose_holdout(observed, rng).hidden if has_gaps(readings) else _made_up_gaps(observed, rng)
    )
    return dict(zip(readings.values, np.split(hidden, len(readings.values)), strict=True))


def has_gaps(readings: Readings) -> bool:
    missing = np.isnan(np.concatenate(list(readings.values.values())))
    return len(runs(missing[~missing.all(axis=1)])[0]) >= FEWEST_OWN_GAPS


def without(readings: Readings, hidden: Mapping[str, Mask]) -> Readings:
    values = {name: np.where(hidden[name], np.nan, each) for name, each in readings.values.items()}
    return replace(readings, values=values)


def fill_trials(
    visible: Readings,
    name: str,
    truth: Array,
    models: Sequence[FillOptions],
    progress: Share = ignore_progress,
) -> Trials:
    """On the cells that `truth` has and `visible` lacks."""
    fills = {
        method_name(options.model): fill_variable(
            visible, name, replace(options, is_scored=True), report
        ).columns
        for options, report in split_progress(models, progress)
    }
    return judge_fills(visible, name, truth, fills)


def judge_fills(visible: Readings, name: str, truth: Array, fills: Results) -> Trials:
    """`fills` has each method's scored columns."""
    seen = visible.values[name].astype(float)
    cells = np.isnan(seen) & np.isfinite(truth)
    known, is_direction = truth[cells].astype(float), judge_quantity(name, seen).is_direction
    outcomes = {}
    for method, columns in fills.items():
        estimates = np.array([columns[column][cells] for column in COLUMNS + QUANTILES], float)
        outcomes[method] = judge_distribution(estimates, known, is_direction)
    for method, estimate in _baselines(visible, seen, is_direction).items():
        outcomes[method] = judge_point(estimate[cells], known, is_direction)

    _, starts, lengths = runs(np.isnan(seen))
    gaps = np.repeat(np.arange(len(lengths)), lengths)[cells[np.isnan(seen)]]
    return Trials(np.nonzero(cells)[0], starts[gaps], lengths[gaps], outcomes)


def _baselines(readings: Readings, seen: Array, is_direction: bool) -> dict[str, Array]:
    distances = distances_km(readings.positions)
    averages: dict[str, Callable[[Array], Array]] = {"station mean": station_means}
    if np.isfinite(readings.positions[:, 0]).sum() > 1:
        averages = {
            "inverse distance": lambda values: inverse_distance(values, distances)
        } | averages
    return {"linear interpolation": linear_in_time(seen, is_direction, readings.offsets())} | {
        method: round_the_circle(average, seen) if is_direction else average(seen)
        for method, average in averages.items()
    }


def _made_up_gaps(observed: Mask, rng: np.random.Generator) -> Mask:
    """A tenth of each station's steps, in gaps of 1 step up to a fiftieth of the record."""
    steps, hidden = observed.shape[1], np.zeros(observed.shape, bool)
    for row in hidden:
        lengths = np.exp(rng.uniform(0, np.log(2 + steps / 50), steps // 10)).astype(int)
        for length in lengths[np.cumsum(lengths) <= steps / 10]:
            start = rng.integers(steps - length + 1)
            row[start : start + length] = True
    return hidden & observed
