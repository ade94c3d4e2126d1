"""For each task: what it needs of a record, what it hides, and how its trials are grouped."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from fieldcast.analysis.backtest.fill import choose_hidden, fill_trials, has_gaps, without
from fieldcast.analysis.backtest.forecast import choose_origins, forecast_trials
from fieldcast.analysis.backtest.map import map_trials, scattered_folds, spatial_folds
from fieldcast.analysis.backtest.scores import Trials
from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.holidays import is_calendar
from fieldcast.data.progress import Share
from fieldcast.data.record import Record
from fieldcast.data.wording import amount, counted, listed
from fieldcast.models.fill.model import check_fillable
from fieldcast.models.forecast.checks import horizon_steps
from fieldcast.models.forecast.drivers import Drivers
from fieldcast.models.map.network import FEWEST_PLACES
from fieldcast.models.protocol import Choice, check_result_rows
from fieldcast.options.verbs import BacktestOptions
from fieldcast.screening.screen import IS_DIRECTION, ScreenedRecord

GAP_CLASSES = np.array([1, 2, 5, 25, 169])
MOST_HORIZON_CLASSES = 48
MAPPED_STEPS, ONLINE_MAPPED_STEPS = 2_000, 200
FEWEST_MAPPED_STATIONS = 3


class Unscorable(InputError):
    """One variable cannot be backtested. The others may."""


class Plan(Protocol):
    """How one task is backtested."""

    reach: str
    """What `Trials.reach` measures."""
    description: str
    shortest_block: int
    """Errors that are more than this many steps apart count as independent."""

    def folds(self, name: str) -> Sequence[Any]:
        """Return what each independent piece of the work hides. It may raise `Unscorable`."""

    def trials(self, name: str, fold: Any, progress: Share) -> Trials: ...

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        """Return each trial's class of reach, and the classes' names."""


class FillPlan:
    reach, shortest_block = "gap", 10

    def __init__(self, record: ScreenedRecord, options: BacktestOptions) -> None:
        self._record, self._options = record, options
        for model in options.models:
            check_fillable(record, model)
        shape = "shaped like the record's own" if has_gaps(record) else "of random lengths"
        repeats = f", {options.fold_count} times over" if options.fold_count > 1 else ""
        self.description = f"Readings were hidden in gaps {shape}{repeats}."

    def folds(self, name: str) -> Sequence[int]:
        return range(self._options.fold_count)

    def trials(self, name: str, fold: int, progress: Share) -> Trials:
        record, options = self._record, self._options
        # Not the stream of the fill's own validation, which would hide the same cells.
        hidden = choose_hidden(record, np.random.default_rng([options.seed, fold + 1]))
        visible, truth = without(record, hidden), record.values[name]
        return fill_trials(visible, name, truth, options.level, _choices(options), progress)

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        return _whole_classes(reach, GAP_CLASSES, None)


class ForecastPlan:
    reach = "horizon"

    def __init__(self, record: ScreenedRecord, options: BacktestOptions) -> None:
        self._record, self._options = _regular(record, options), options
        if len(_choices(options)) > 1 and np.isnan(record.positions).all():
            raise InputError("These models need the stations' coordinates. Give `stations`.")
        clock = record.clock
        self._horizon = horizon_steps(clock, 1 if options.horizon is None else options.horizon)
        if 2 * self._horizon > len(record.times):
            raise InputError("The horizon must be under half the record. Shorten it.")
        origins = min(options.fold_count, len(record.times))
        check_result_rows(origins * self._horizon * len(record.stations))
        self.shortest_block = max(4 * self._horizon, 10)
        self.description = (
            f"Forecasts of {counted(self._horizon, 'step')} were made from up to "
            f"{counted(options.fold_count, 'origin')} in the last part of the record."
        )
        named = list(record.named_drivers)
        drivers = named + Drivers(named).find_unnamed(record.rows, self._horizon)
        if observed := [each for each in drivers if not is_calendar(each)]:
            self.description += (
                f" They were given {listed(observed)} as observed, in place of a forecast, so "
                "real ones will do less well."
            )

    def folds(self, name: str) -> Sequence[Indices]:
        """Return all the origins as one fold, since one run through the record serves them all."""
        if Drivers(list(self._record.named_drivers)).is_named(name):
            raise Unscorable("it is a driver")
        values, rng = (
            _usable(self._record, name).values[name],
            np.random.default_rng(self._options.seed),
        )
        if not len(origins := choose_origins(values, self._options.fold_count, rng)):
            raise Unscorable("it has too few steps")
        return [origins]

    def trials(self, name: str, fold: Indices, progress: Share) -> Trials:
        record, level, models = (
            _usable(self._record, name),
            self._options.level,
            _choices(self._options),
        )
        return forecast_trials(
            record, name, fold, self._horizon, level, models, progress, self._record
        )

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        firsts = np.arange(1, self._horizon + 1, -(-self._horizon // MOST_HORIZON_CLASSES))
        return _whole_classes(reach, firsts, self._horizon)


class MapPlan:
    reach, shortest_block = "distance", 10

    def __init__(self, record: ScreenedRecord, options: BacktestOptions) -> None:
        self._record, self._options = _regular(record, options), options
        if np.isfinite(record.positions[:, 0]).sum() < FEWEST_MAPPED_STATIONS:
            raise InputError(
                f"A map's backtest needs {FEWEST_MAPPED_STATIONS} fixed stations with "
                "coordinates. Give them with `stations`, or as 'lat' and 'lon' columns."
            )
        groups = "spatial blocks" if options.blocks else "scattered groups"
        self.description = (
            f"Stations were left out in up to {options.fold_count} {groups}, and mapped from "
            "the rest."
        )

    def folds(self, name: str) -> Sequence[tuple[Indices, Indices]]:
        """Return each group of stations to leave out, with the steps to map."""
        record, options = _usable(self._record, name), self._options
        observed = np.isfinite(record.values[name]) & np.isfinite(record.positions[:, :1])
        steps = np.flatnonzero(observed.any(axis=0))[-MAPPED_STEPS:]
        stations = np.flatnonzero(observed[:, steps].any(axis=1))
        if len(stations) < FEWEST_MAPPED_STATIONS:
            raise Unscorable(f"under {FEWEST_MAPPED_STATIONS} stations with a position have it")
        count = min(options.fold_count, len(stations))
        groups = (
            spatial_folds(stations, record.positions, count)
            if options.blocks
            else scattered_folds(stations, count, np.random.default_rng(options.seed))
        )
        if len(stations) - max(map(len, groups)) < FEWEST_PLACES:
            # So few are mapped by the online model, which takes a step at a time.
            chosen = np.random.default_rng(options.seed).permutation(steps)[:ONLINE_MAPPED_STEPS]
            steps = np.sort(chosen)
        return [(group, steps) for group in groups]

    def trials(self, name: str, fold: tuple[Indices, Indices], progress: Share) -> Trials:
        record, options = _usable(self._record, name), self._options
        left_out = np.isin(np.arange(len(record.stations)), fold[0])
        return map_trials(
            record, name, left_out, fold[1], options.level, _choices(options), progress
        )

    def classes(self, reach: Array) -> tuple[Indices, list[str]]:
        ends = np.unique(np.quantile(np.unique(reach), [1 / 3, 2 / 3, 1], method="higher"))
        starts = [0, *ends[:-1]]
        names = [f"{amount(a)} to {amount(b)} km" for a, b in zip(starts, ends, strict=True)]
        return np.searchsorted(ends, reach), names


PLANS: dict[str, Callable[[ScreenedRecord, BacktestOptions], Plan]] = {
    "fill": FillPlan,
    "forecast": ForecastPlan,
    "map": MapPlan,
}


def _regular(record: ScreenedRecord, options: BacktestOptions) -> ScreenedRecord:
    if not record.is_regular:
        raise InputError(
            f"The times keep to no step, which `task='{options.task}'` needs. Give one, "
            "such as `step='1h'`."
        )
    return record


def _usable(record: ScreenedRecord, name: str) -> Record:
    """Return one variable, without the stations that a forecast or a map would leave out."""
    if record.variables[name].is_direction:
        raise Unscorable(IS_DIRECTION)
    if not (usable := record.usable(name)).any():
        raise Unscorable("no station has usable readings")
    return record.with_values({name: np.where(usable[:, None], record.values[name], np.nan)})


def _choices(options: BacktestOptions) -> list[Choice]:
    return [Choice(name, options.seed) for name in options.models]


def _whole_classes(reach: Array, firsts: Indices, last: int | None) -> tuple[Indices, list[str]]:
    """Sort whole numbers of steps into classes that begin at `firsts`, and name the classes."""
    names = []
    for first, end in zip(firsts.tolist(), [*(firsts[1:] - 1), last], strict=True):
        if end is None:
            names.append(f"over {first - 1} steps")
        else:
            names.append(counted(first, "step") if first == end else f"{first} to {end} steps")
    return np.searchsorted(firsts, reach, side="right") - 1, names
