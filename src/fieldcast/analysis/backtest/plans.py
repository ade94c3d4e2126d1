"""For each task: what it needs of a record, what it hides, and how its trials are grouped."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from fieldcast.analysis.backtest.fill import choose_hidden, fill_trials, has_gaps, without
from fieldcast.analysis.backtest.forecast import choose_origins, forecast_trials
from fieldcast.analysis.backtest.map import map_trials, scattered_folds, spatial_folds
from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.analysis.backtest.scores import Trials
from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.progress import Share
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.wording import amount, counted
from fieldcast.io.read.observations import IS_DIRECTION
from fieldcast.screening.rules import unusable_stations
from fieldcast.tasks.fill import check_request
from fieldcast.tasks.online_run import check_rows, horizon_steps

GAP_CLASSES = np.array([1, 2, 5, 25, 169])
MOST_HORIZON_CLASSES = 48
MAPPED_STEPS = 2_000
FEWEST_MAPPED_STATIONS = 3


class Unscorable(InputError):
    """One variable cannot be backtested. The others may."""


class Plan(Protocol):
    reach: str
    """What `Trials.reach` measures."""
    description: str
    shortest_block: int
    """In steps: errors further apart count as independent."""

    def folds(self, name: str) -> Sequence[Any]:
        """What each independent piece of the work hides. It may raise `Unscorable`."""

    def trials(self, name: str, fold: Any, progress: Share) -> Trials: ...

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        """Each trial's class of reach, and the classes' names."""


class FillPlan:
    reach, shortest_block = "gap", 10

    def __init__(self, readings: Readings, options: BacktestOptions) -> None:
        self._readings, self._options = readings, options
        for model in options.fill_models():
            check_request(readings, model)
        shape = "shaped like the record's own" if has_gaps(readings) else "of random lengths"
        repeats = f", {options.fold_count} times over" * (options.fold_count > 1)
        self.description = f"Readings were hidden in gaps {shape}{repeats}."

    def folds(self, name: str) -> Sequence[int]:
        return range(self._options.fold_count)

    def trials(self, name: str, fold: int, progress: Share) -> Trials:
        readings, options = self._readings, self._options
        # Not the stream of the fill's own validation, which would hide the same cells.
        hidden = choose_hidden(readings, np.random.default_rng([options.seed, fold + 1]))
        visible, truth = without(readings, hidden), readings.values[name]
        return fill_trials(visible, name, truth, options.fill_models(), progress)

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        return _whole_classes(reach, GAP_CLASSES, None)


class ForecastPlan:
    reach = "horizon"

    def __init__(self, readings: Readings, options: BacktestOptions) -> None:
        self._readings, self._options = _regular(readings, options), options
        if len(options.online_models()) > 1 and np.isnan(readings.positions).all():
            raise InputError("These models need the stations' coordinates. Give --stations.")
        clock = Clock.through(readings.times, readings.step)
        self._horizon = horizon_steps(clock, 1 if options.horizon is None else options.horizon)
        if 2 * self._horizon > len(readings.times):
            raise InputError("The horizon must be under half the record. Shorten it.")
        origins = min(options.fold_count, len(readings.times))
        check_rows(origins * self._horizon * len(readings.stations))
        self.shortest_block = max(4 * self._horizon, 10)
        self.description = (
            f"Forecasts of {counted(self._horizon, 'step')} were made from up to "
            f"{counted(options.fold_count, 'origin')} in the last part of the record."
        )

    def folds(self, name: str) -> Sequence[Indices]:
        """One run through the record serves all the origins."""
        values, rng = (
            _usable(self._readings, name).values[name],
            np.random.default_rng(self._options.seed),
        )
        if not len(origins := choose_origins(values, self._options.fold_count, rng)):
            raise Unscorable("it has too few steps")
        return [origins]

    def trials(self, name: str, fold: Indices, progress: Share) -> Trials:
        readings, level, models = (
            _usable(self._readings, name),
            self._options.level,
            self._options.online_models(),
        )
        return forecast_trials(readings, name, fold, self._horizon, level, models, progress)

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        firsts = np.arange(1, self._horizon + 1, -(-self._horizon // MOST_HORIZON_CLASSES))
        return _whole_classes(reach, firsts, self._horizon)


class MapPlan:
    reach, shortest_block = "distance", 10

    def __init__(self, readings: Readings, options: BacktestOptions) -> None:
        self._readings, self._options = _regular(readings, options), options
        if np.isfinite(readings.positions[:, 0]).sum() < FEWEST_MAPPED_STATIONS:
            raise InputError(
                f"A map's backtest needs {FEWEST_MAPPED_STATIONS} fixed stations with "
                "coordinates. Give them with --stations, or as 'lat' and 'lon' columns."
            )
        groups = "spatial blocks" if options.blocks else "scattered groups"
        self.description = (
            f"Stations were left out in up to {options.fold_count} {groups}, and mapped from "
            "the rest."
        )

    def folds(self, name: str) -> Sequence[tuple[Indices, Indices]]:
        """Stations, and the steps to map."""
        readings, options = _usable(self._readings, name), self._options
        observed = np.isfinite(readings.values[name]) & np.isfinite(readings.positions[:, :1])
        steps = np.flatnonzero(observed.any(axis=0))[-MAPPED_STEPS:]
        stations = np.flatnonzero(observed[:, steps].any(axis=1))
        if len(stations) < FEWEST_MAPPED_STATIONS:
            raise Unscorable(f"under {FEWEST_MAPPED_STATIONS} stations with a position have it")
        count = min(options.fold_count, len(stations))
        groups = (
            spatial_folds(stations, readings.positions, count)
            if options.blocks
            else scattered_folds(stations, count, np.random.default_rng(options.seed))
        )
        return [(group, steps) for group in groups]

    def trials(self, name: str, fold: tuple[Indices, Indices], progress: Share) -> Trials:
        readings, options = _usable(self._readings, name), self._options
        left_out = np.isin(np.arange(len(readings.stations)), fold[0])
        return map_trials(
            readings, name, left_out, fold[1], options.level, options.online_models(), progress
        )

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        ends = np.unique(np.quantile(np.unique(reach), [1 / 3, 2 / 3, 1], method="higher"))
        starts = [0, *ends[:-1]]
        names = [f"{amount(a)} to {amount(b)} km" for a, b in zip(starts, ends, strict=True)]
        return np.searchsorted(ends, reach), names


PLANS: dict[str, Callable[[Readings, BacktestOptions], Plan]] = {
    "fill": FillPlan,
    "forecast": ForecastPlan,
    "map": MapPlan,
}


def _regular(readings: Readings, options: BacktestOptions) -> Readings:
    if not readings.is_regular:
        raise InputError(
            f"The times keep to no step, which --task {options.task} needs. Give one, such as "
            "--step 1h."
        )
    return readings


def _usable(readings: Readings, name: str) -> Readings:
    """One variable, without the stations that a forecast or a map would leave out."""
    values = readings.values[name].copy()
    if judge_quantity(name, values).is_direction:
        raise Unscorable(IS_DIRECTION)
    values[list(unusable_stations(values))] = np.nan
    if np.isnan(values).all():
        raise Unscorable("no station has usable readings")
    return replace(readings, values={name: values})


def _whole_classes(reach: Array, firsts: Indices, last: int | None) -> tuple[Indices, list[str]]:
    names = [
        f"over {first - 1} steps"
        if end is None
        else counted(first, "step")
        if first == end
        else f"{first} to {end} steps"
        for first, end in zip(firsts.tolist(), [*(firsts[1:] - 1), last], strict=True)
    ]
    return np.searchsorted(firsts, reach, side="right") - 1, names
