"""All that a report shows. What the verb did not work out itself is added here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.analysis.backtest.plans import FEWEST_MAPPED_STATIONS
from fieldcast.analysis.backtest.run import Backtest, backtest_record
from fieldcast.analysis.explain.fit import explained_stations
from fieldcast.analysis.explain.sketch import Sketch, sketch_variable
from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates, Request
from fieldcast.data.places import overview_grid
from fieldcast.data.progress import Progress, Share, in_turn, split_progress, without_name
from fieldcast.data.record import Record
from fieldcast.data.rejection import Rejection
from fieldcast.models.fill.model import check_fillable, fit_for
from fieldcast.models.fill.target import Gaps
from fieldcast.models.forecast.checks import horizon_steps
from fieldcast.models.map.model import MapTarget, map_steps
from fieldcast.models.protocol import Choice
from fieldcast.options.verbs import BacktestOptions
from fieldcast.report.basemap import with_basemap
from fieldcast.report.page.map_data import MOST_MAP_NUMBERS
from fieldcast.screening.screen import FEWEST_READINGS, TOO_FEW, ScreenedRecord, screen

MOST_SERIES_NUMBERS = 1_600_000
"""With this limit and that of the map, a page stays under 10 MB."""
MOST_SHOWN_STATIONS = 200
MOST_SHOWN_STEPS = 100_000
FEWEST_SHOWN_STEPS = 500
MAP_SIDE = 24
MOST_MAP_TIMES = 100
BRIEF_FOLDS = {"fill": 1, "forecast": 100, "map": 3}
"""The least backtest that says something, as a report adds it to another verb's work."""
MOST_TESTED_READINGS = 40_000
FEWEST_TESTED_STEPS, FEWEST_TESTED_HORIZONS = 1_000, 20
"""An added backtest takes the latest steps that hold so many readings a variable, but no fewer."""
MUST_STAY = "This needs stations that stay in place."


@dataclass
class Contents:
    """The sections of a report."""

    record: ScreenedRecord
    request: Request
    test: BacktestOptions
    """The backtest to show. Its seed serves the other sections too."""
    fills: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    """Each variable's columns as stations by steps."""
    described: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Each variable's entry in the summary of a fill or a forecast, as the terminal shows it."""
    forecast: Estimates | None = None
    map: Estimates | None = None
    sketches: dict[str, Sketch] = field(default_factory=dict)
    backtest: Backtest | None = None
    statistics: pd.DataFrame | None = None
    notes: Sequence[str] = ()
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, for each section that could not be made."""
    tested_since: pd.Timestamp | None = None
    """Where the part that an added backtest took begins, if that is not the whole record."""

    def __post_init__(self) -> None:
        given = record = self.record
        if given.gathering:
            # The parts were judged already, so no verdict on the whole steps may reject more.
            record = screen(replace(given.whole_steps, rejection=Rejection("none")))
            flags = {name: given.steps_with(each) for name, each in given.flags.items()}
            self.record = record = replace(record, flags=flags)
        self.whole = (
            record if record.is_gridded else screen(record.with_source(record.as_read.grid))
        )
        """The record as a grid, in which a sensor that moves is a series with no position."""
        self.checked = given if given.is_gridded else self.whole
        """The grid whose screening the result rests on. It may have shorter steps."""
        self.rows, self.start = _choose_shown(self.whole)
        """The stations, and the first of the steps, that a page has room for."""
        self.stations = tuple(self.whole.stations[row] for row in self.rows)

    @cached_property
    def shown(self) -> ScreenedRecord:
        """The part of the record that the page has room for, on which its own sections work."""
        return self.since(self.start)

    def since(self, start: int) -> ScreenedRecord:
        """Return the shown stations from this step on."""
        if not start and len(self.rows) == len(self.whole.stations):
            return self.whole
        part = self.record.as_read.grid.part(self.rows, slice(start, None))
        return screen(self.record.with_source(part))

    @cached_property
    def recent_start(self) -> int:
        """The first step of as much of the record as a brief backtest or a forecast's map needs."""
        counts = [np.isfinite(each[self.rows]).sum(axis=0) for each in self.whole.values.values()]
        left_out = 1 - MOST_TESTED_READINGS * len(counts) / max(np.sum(counts), 1)
        # A variable that ended early must keep its share too.
        starts = [
            np.searchsorted(own.cumsum(), left_out * own.sum()) for own in counts if own.any()
        ]
        horizon = horizon_steps(self.whole.clock, self.test.horizon) if self.test.horizon else 0
        fewest = max(FEWEST_TESTED_STEPS, FEWEST_TESTED_HORIZONS * horizon)
        return max(int(min([*starts, len(self.whole.times) - fewest])), self.start)

    @cached_property
    def recent(self) -> ScreenedRecord:
        return self.since(self.recent_start) if self.recent_start > self.start else self.shown

    def unusable(self, name: str) -> dict[str, str]:
        """Return the stations that the result could not use. Even one reading helps a map."""
        reasons, is_map = self.checked.unusable[name].items(), self.test.task == "map"
        return {station: why for station, why in reasons if not (is_map and why == TOO_FEW)}

    def complete(self, progress: Progress | None) -> None:
        """Add the missing sections. One that the record does not allow costs the others nothing."""
        if self.record.moves:
            self.skipped["odd"] = MUST_STAY
        with threadpool_limits(1, "blas"):
            for _, whole in in_turn(["the report"], progress):
                for (section, add), report in split_progress(list(SECTIONS.items()), whole):
                    try:
                        add(self, report)
                    except InputError as reason:
                        self.skipped[section] = str(reason)


def _add_fills(contents: Contents, progress: Share) -> None:
    if contents.test.task != "fill":
        # Filling would cost several times what a forecast or a map does, and is no part of them.
        raise InputError("The fill command does that.")
    if wanted := [name for name in contents.whole.variables if name not in contents.fills]:
        _require_fixed(contents)
        check_fillable(contents.shown, "auto")
        gaps = Gaps(contents.shown, within_span=True, only=wanted)
        model = fit_for(gaps, Choice(seed=contents.test.seed), without_name(progress))
        estimates = model.predict(gaps).estimates(Request(contents.request.level))
        fills: dict[str, dict[str, Array]] = {name: {} for name in wanted}
        for name in wanted:
            for column in ("value", "lower", "upper"):
                grid = fills[name][column] = np.full_like(contents.whole.values[name], np.nan)
                grid[contents.rows, contents.start :] = estimates.columns[name][column]
        contents.fills = {**contents.fills, **fills}


def _add_map(contents: Contents, progress: Share) -> None:
    if contents.map:
        return
    if not contents.whole.is_regular:
        raise InputError("The times keep to no step. Give one with `step` for a map.")
    record = contents.record
    if not record.moves:
        record = contents.recent if contents.forecast else contents.shown
    rows = record.forecastable.rows
    if not len(rows):
        raise InputError("No variable can be mapped.")
    if len(positions := rows.sensor_positions()) < FEWEST_MAPPED_STATIONS:
        raise InputError(
            f"A map needs {FEWEST_MAPPED_STATIONS} stations with coordinates; see `stations`."
        )
    places, heard = overview_grid(positions, MAP_SIDE), np.unique(rows.steps)
    if contents.forecast:
        heard = record.clock.steps_at(contents.forecast.times)[0]
    numbers = len(places.names) * len(rows.values) * 4
    count = int(np.clip(MOST_MAP_NUMBERS // numbers, 1, min(MOST_MAP_TIMES, len(heard))))
    steps = heard[np.linspace(len(heard) - 1, 0, count).round().astype(int)[::-1]]
    target, choice = MapTarget(record, places, steps), Choice(seed=contents.test.seed)
    estimates = map_steps(target, choice, without_name(progress)).estimates(contents.request)
    contents.map = with_basemap(estimates, record)


def _add_sketches(contents: Contents, progress: Share) -> None:
    for name, report in split_progress(list(contents.shown.variables), progress):
        if name not in contents.sketches and explained_stations(contents.shown, name).any():
            contents.sketches[name] = sketch_variable(contents.shown, name, contents.request.level)
        report(1)


def _add_backtest(contents: Contents, progress: Share) -> None:
    if not contents.backtest:
        _require_fixed(contents)
        if len(contents.whole.times) < FEWEST_READINGS:
            raise InputError(f"It needs readings of at least {FEWEST_READINGS} times.")
        folds = BRIEF_FOLDS[contents.test.task]
        brief = replace(contents.test, folds=folds, progress=without_name(progress))
        # The record's notes would be repeated in the reason for a failure.
        contents.backtest = backtest_record(replace(contents.recent, notes=()), brief)
        if contents.recent_start:
            contents.tested_since = contents.recent.times[0]


SECTIONS = {"fill": _add_fills, "map": _add_map, "timing": _add_sketches, "backtest": _add_backtest}


def _require_fixed(contents: Contents) -> None:
    if contents.record.moves:
        raise InputError(MUST_STAY)


def _choose_shown(record: Record) -> tuple[Indices, int]:
    """Return the stations with most readings, and the first of the latest steps that fit."""
    missing: Array = np.add.reduce(
        [np.isnan(each) for each in record.values.values()], axis=0, dtype=np.int16
    )
    variables = len(record.values)
    room = MOST_SERIES_NUMBERS // (3 * variables * min(FEWEST_SHOWN_STEPS, missing.shape[1]))
    count = int(np.clip(room, 1, MOST_SHOWN_STATIONS))
    rows = np.sort(np.argsort(missing.sum(axis=1), kind="stable")[:count])
    # A gap's cell takes three numbers, and a reading one.
    numbers = (variables + 2 * missing[rows]).sum(axis=0)[::-1].cumsum()
    steps = min(int(np.sum(numbers <= MOST_SERIES_NUMBERS)), MOST_SHOWN_STEPS)
    return rows, missing.shape[1] - max(steps, 1)
