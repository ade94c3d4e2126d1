"""All that a report shows. What the command did not work out itself is added here."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.analysis.backtest.plans import FEWEST_MAPPED_STATIONS
from fieldcast.analysis.backtest.run import Backtest, backtest_readings
from fieldcast.analysis.explain.sketch import Sketch, sketch_variable, usable_rows
from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations
from fieldcast.data.places import Estimates, overview_grid
from fieldcast.data.progress import Progress, Share, in_turn, split_progress, without_name
from fieldcast.data.question import Question
from fieldcast.data.readings import Readings
from fieldcast.tasks.fill import check_request
from fieldcast.tasks.fill_variable import FillOptions, fill_variable
from fieldcast.tasks.map import map_record
from fieldcast.tasks.online_run import ModelOptions
from fieldcast.tasks.tables import Results

MOST_SERIES_NUMBERS, MOST_MAP_NUMBERS = 1_600_000, 400_000
"""With them, a page stays under 10 MB."""
MOST_SHOWN_STATIONS, MOST_SHOWN_STEPS, FEWEST_SHOWN_STEPS = 200, 100_000, 500
MAP_SIDE, MOST_MAP_TIMES = 24, 100
MUST_STAY = "This needs stations that stay in place."


@dataclass
class Survey:
    readings: Readings
    question: Question
    backtest_options: BacktestOptions
    """Its bounds and seed serve the other sections too."""
    fills: Results = field(default_factory=dict)
    """Stations by steps: of `readings` if given, and of `shown` once complete."""
    forecast: Estimates | None = None
    map: Estimates | None = None
    sketches: dict[str, Sketch] = field(default_factory=dict)
    backtest: Backtest | None = None
    statistics: pd.DataFrame | None = None
    moving: Observations | None = None
    """The rows, if sensors move. `readings` then only has a series for each name."""
    notes: tuple[str, ...] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, for each section that could not be made."""

    def __post_init__(self) -> None:
        rows, start = _choose_shown(self.readings)
        self.shown = self.readings.part(rows, slice(start, None))
        """As much of the record as a page has room for."""
        self.fills = {
            name: {column: grid[rows, start:] for column, grid in columns.items()}
            for name, columns in self.fills.items()
        }


def complete(survey: Survey, progress: Progress | None) -> None:
    """A section that the record does not allow is skipped, and costs the others nothing."""
    if survey.moving:
        survey.skipped["odd"] = MUST_STAY
    with threadpool_limits(1, "blas"):
        for _, whole in in_turn(["the report"], progress):
            for (section, add), report in split_progress(list(SECTIONS.items()), whole):
                try:
                    add(survey, report)
                except InputError as reason:
                    survey.skipped[section] = str(reason)


def _add_fills(survey: Survey, progress: Share) -> None:
    given = survey.backtest_options
    options = FillOptions(given.level, within_span=True, bounds=given.bounds, seed=given.seed)
    if wanted := [name for name in survey.shown.values if name not in survey.fills]:
        _require_fixed(survey)
        check_request(survey.shown, options)
        for name, report in split_progress(wanted, progress):
            survey.fills[name] = fill_variable(survey.shown, name, options, report).columns


def _add_map(survey: Survey, progress: Share) -> None:
    if survey.map:
        return
    if not survey.shown.is_regular:
        raise InputError("The times keep to no step. Give one with --step for a map.")
    observations = survey.moving or _mappable(survey.shown)
    positions = pd.DataFrame(observations.rows.positions).dropna().drop_duplicates().to_numpy()
    if len(positions) < FEWEST_MAPPED_STATIONS:
        raise InputError(
            f"A map needs {FEWEST_MAPPED_STATIONS} stations with coordinates; see --stations."
        )
    places, given = overview_grid(positions, MAP_SIDE), survey.backtest_options
    numbers = len(places.names) * len(observations.rows.values) * 3
    heard = np.unique(observations.steps)
    count = int(np.clip(MOST_MAP_NUMBERS // numbers, 1, min(MOST_MAP_TIMES, len(heard))))
    steps = heard[np.linspace(len(heard) - 1, 0, count).round().astype(int)[::-1]]
    options = ModelOptions(bounds=given.bounds, seed=given.seed)
    survey.map, _ = map_record(
        observations, options, places, steps, survey.question, without_name(progress)
    )


def _add_sketches(survey: Survey, progress: Share) -> None:
    for name, report in split_progress(list(survey.shown.values), progress):
        if name not in survey.sketches and usable_rows(survey.shown, name).any():
            survey.sketches[name] = sketch_variable(survey.shown, name, survey.question.level)
        report(1)


def _add_backtest(survey: Survey, progress: Share) -> None:
    if not survey.backtest:
        _require_fixed(survey)
        survey.backtest = backtest_readings(
            survey.shown, survey.backtest_options, without_name(progress)
        )


SECTIONS = {"fill": _add_fills, "map": _add_map, "timing": _add_sketches, "backtest": _add_backtest}


def _require_fixed(survey: Survey) -> None:
    if survey.moving:
        raise InputError(MUST_STAY)


def _mappable(readings: Readings) -> Observations:
    usable = {name: usable_rows(readings, name)[:, None] for name in readings.values}
    values = {
        name: np.where(rows, readings.values[name], np.nan)
        for name, rows in usable.items()
        if rows.any()
    }
    if not values:
        raise InputError("No variable can be mapped.")
    return Observations.of_grid(replace(readings, values=values))


def _choose_shown(readings: Readings) -> tuple[Indices, int]:
    """The stations with most readings, and the first of the latest steps that fit."""
    missing: Array = np.add.reduce(
        [np.isnan(each) for each in readings.values.values()], axis=0, dtype=np.int16
    )
    variables = len(readings.values)
    room = MOST_SERIES_NUMBERS // (3 * variables * min(FEWEST_SHOWN_STEPS, missing.shape[1]))
    count = int(np.clip(room, 1, MOST_SHOWN_STATIONS))
    rows = np.sort(np.argsort(missing.sum(axis=1), kind="stable")[:count])
    # A gap's cell takes three numbers, and a reading one.
    numbers = (variables + 2 * missing[rows]).sum(axis=0)[::-1].cumsum()
    steps = min(int(np.sum(numbers <= MOST_SERIES_NUMBERS)), MOST_SHOWN_STEPS)
    return rows, missing.shape[1] - max(steps, 1)
