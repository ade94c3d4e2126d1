"""Follow a stream: learn from each step as it completes, and write the next forecasts."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.api.reporting import Call, own_backtest
from fieldcast.api.stream_step import learn_step, unseen_part
from fieldcast.api.verb import as_bounds, check_paths
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates, Request
from fieldcast.data.places import Places
from fieldcast.data.record import Record, Rows
from fieldcast.data.rejection import Rejection
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import Conventions, setting_for, variable_key
from fieldcast.data.wording import counted
from fieldcast.io.live.exports import Line, PendingLines, gathered_steps, look_ahead
from fieldcast.io.live.lines import BadLine, LineSplitter, Pause
from fieldcast.io.live.output import ForecastRow, forecast_rows
from fieldcast.io.live.readings import ReadingsReader, Report
from fieldcast.io.live.steps import Gathered, Gatherer
from fieldcast.io.read.exclusions import read_exclusions, with_rejection
from fieldcast.io.read.numbers import NO_NUMBER
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.record import open_places, open_stations, read_movable
from fieldcast.models.forecast.checks import horizon_steps
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class
from fieldcast.options.reading import ReadOptions
from fieldcast.options.verbs import StreamOptions
from fieldcast.screening.screen import ScreenedRecord, screen
from fieldcast.store.archive import load_state, locked, write_state
from fieldcast.store.forecast_model import FORECAST_MODEL

WriteRows = Callable[[list[ForecastRow]], None]

BATCH_BYTES = 200_000_000
SAVE_SECONDS = 1.0
"""While input is waiting, the state is saved this often; otherwise after every step."""


REPORTED_STEPS = 2_000


def stream(options: StreamOptions, lines: Iterable[Line], write: WriteRows, report: Report) -> None:
    """Follow a stream to its end while holding its state's lock, then write any report."""
    check_paths("-", options)
    with locked(Path(options.state)) if options.state else nullcontext():
        following = Stream(options, write, report)
        following.follow(lines)
    if options.report:
        record, forecast = following.latest()
        test = own_backtest("forecast", options, options.model or "auto", following.horizon)
        call = Call.of("stream", "-", options)
        call.write(options.report, record, Request(options.level), test, forecast=forecast)


class Stream:
    """Takes lines in, and hands forecasts to `write` and messages to `report`."""

    def __init__(self, options: StreamOptions, write: WriteRows, report: Report) -> None:
        stations = open_stations(options.stations, options)
        self._options, self._write, self._report = (
            replace(options, stations=stations, exclude=read_exclusions(options)),
            write,
            report,
        )
        self._places = None if options.at is None else open_places(options.at, options)
        self._request = Request(options.level)
        self._state = Path(options.state) if options.state else None
        step = Step.parse(options.step) if options.step else None
        if options.horizon:
            Step.parse("1s").steps_in(options.horizon)  # refuse a misspelling before any input
        self._model: ForecastModel | None = None
        if self._state and self._state.exists():
            self._model = load_state(self._state, FORECAST_MODEL)
            _check_agrees(self._model, options, step)
        clock, seen = (self._model.clock, self._model.step) if self._model else (None, None)
        self._gatherer = Gatherer(clock, step, seen, report)
        self._splitter = LineSplitter(options)
        self._conventions = self._model.conventions if self._model else Conventions()
        self._readings = ReadingsReader(
            stations, options.variables, options, self._conventions.units, report
        )
        self._saved_at, self._is_saved = time.monotonic(), True
        self._shift = _shift_to_state(self._model, options, step)
        self._rejection: Rejection | None = None
        self._replayed = 0
        self._left_out: set[str] = set()
        self._latest = deque[Rows](maxlen=REPORTED_STEPS if options.report else 0)

    @property
    def horizon(self) -> int:
        """The number of steps that are forecast. It is known once there is a model."""
        assert self._model
        given = self._options.horizon
        return horizon_steps(self._model.clock, given) if given else self._model.settings.horizon

    def latest(self) -> tuple[ScreenedRecord, Estimates]:
        """Return the readings of the last steps, and the forecast after them."""
        if not ((model := self._model) and any(map(len, self._latest))):
            raise InputError("The stream had no new readings to report on.")
        record = Record.of(Rows.joined(self._latest), model.conventions, rejection=self._rejection)
        given = {name: own for name in record.variables if (own := setting_for(name, model.bounds))}
        return screen(record.with_bounds(given)), self._forecast(model, None)

    def follow(self, lines: Iterable[Line]) -> None:
        is_export, lines = look_ahead(lines, self._options)
        with threadpool_limits(1, "blas"):
            try:
                has_readings = (self._follow_export if is_export else self._follow_table)(lines)
                self._take_all(self._gatherer.finish())
            except InputError:
                self._save()
                raise
        self._save()
        self._report_replay()
        if not has_readings:
            raise InputError(
                "The input has no readings. It needs a header with a time column, or JSON Lines, "
                "and any name in `variables` must be in it."
            )

    def _follow_table(self, lines: Iterable[Line]) -> bool:
        """Follow plain lines, and return False if there were rows but no reading in them."""
        # The reader adds to these units as variables appear.
        self._conventions = Conventions(self._readings.units, self._options.stamps)
        number = taken = 0
        for line in lines:
            if isinstance(line, Pause):
                self._pause(line)
            elif isinstance(line, bytes):
                number += 1
                taken += self._read(line, number)
        return number <= 1 or taken > 0

    def _follow_export(self, lines: Iterable[Line]) -> bool:
        """The lines up to each pause are read as a file, so a whole one may be in any order."""
        batch, taken = PendingLines(self._options), 0
        for line in lines:
            if isinstance(line, Pause):
                taken += self._try_batch(batch, may_wait=batch.number <= 2 * HEAD_ROWS)
                self._pause(line)
            else:
                batch.add(line)
                if batch.size > BATCH_BYTES:
                    taken += self._try_batch(batch, may_wait=False)
        return taken + self._try_batch(batch, may_wait=False) > 0

    def _try_batch(self, batch: PendingLines, may_wait: bool) -> int:
        """The first lines may just be too few. Later ones that cannot be read are left out."""
        if not batch.size:
            return 0
        try:
            record = self._read_batch(batch)
        except InputError as error:
            if batch.has_preamble:
                self._report(f"up to line {batch.number}: {error} Left out.")
                batch.clear()
            elif not may_wait:
                raise
            return 0
        batch.clear()
        self._gatherer.clock, self._conventions = record.clock, record.conventions
        # Faults are found step by step, as for plain lines, since a batch may be a single step.
        rows = record.as_read.rows
        rows = rows.with_values({name: rows.values[name] for name in record.variables})
        for gathered in gathered_steps(rows, batch.number):
            self._take_all(self._gatherer.add(gathered))
        return len(rows)

    def _read_batch(self, batch: PendingLines) -> ScreenedRecord:
        clock = self._gatherer.clock
        record = read_movable(batch.file(), self._options, self._conventions, clock)
        record = screen(record, is_continuation=clock is not None).forecastable
        for note in record.notes:
            if not batch.has_preamble or NO_NUMBER in note:
                self._report(note)
        return record

    def _pause(self, pause: Pause) -> None:
        self._take_all(self._gatherer.close() if pause is Pause.WAITED else self._gatherer.pause())
        self._save()

    def _read(self, line: bytes, number: int) -> int:
        try:
            if (cells := self._splitter.read(line)) is None:
                return 0
            when, readings = self._readings.read(cells, number)
        except BadLine as error:
            self._report(f"line {number}: {error}; left out.")
            return 0
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
        self._take_all(
            self._gatherer.add(
                Gathered(when + self._shift if self._shift else when, number, readings)
            )
        )
        return len(readings)

    def _take_all(self, steps: Iterator[Gathered]) -> None:
        for gathered in steps:
            assert self._gatherer.clock
            model = self._model = self._model or self._started(self._gatherer.clock)
            if not (news := unseen_part(model, gathered)):
                self._replayed += gathered.rows
                continue
            self._report_replay()
            model.adopt(self._conventions)
            self._rejection = self._rejection or _rejection_on(model.clock, self._options)
            rows = learn_step(model, news, self._rejection, self._left_out, self._report)
            self._latest.append(rows)
            # Forecasts go out before the state moves on: after a crash some repeat, none is lost.
            if heard := [name for name in rows.values if model.last_step_of(name) == news.step]:
                self._write(forecast_rows(self._forecast(model, self._places, heard)))
            self._is_saved = False
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()

    def _forecast(
        self, model: ForecastModel, places: Places | None, variables: list[str] | None = None
    ) -> Estimates:
        leads = Leads(self.horizon, places, variables=variables)
        return model.predict(leads).estimates(self._request)

    def _started(self, clock: Clock) -> ForecastModel:
        options = self._options
        choice = Choice(options.model or "auto", options.seed)
        horizon = horizon_steps(clock, options.horizon or 1)
        start = model_class("forecast", choice.name).start
        return start(clock, choice, as_bounds(options.bounds), horizon, kinds=options.kinds)

    def _save(self) -> None:
        if self._state and self._model and not self._is_saved:
            self._is_saved = True
            write_state(self._state, FORECAST_MODEL, self._model)
            self._saved_at = time.monotonic()

    def _report_replay(self) -> None:
        if self._replayed:
            self._report(
                f"{counted(self._replayed, 'row')} of steps that the state has seen left out."
            )
        self._replayed = 0


def _rejection_on(clock: Clock, options: StreamOptions) -> Rejection:
    """Return the user's rules, with the excluded spells on the stream's clock."""
    no_rows = Rows(clock, np.zeros(0, int), np.zeros(0, object), np.zeros((0, 2)), {})
    return with_rejection(Record.of(no_rows), options, clock.is_binned).rejection


def _shift_to_state(
    model: ForecastModel | None, reading: ReadOptions, step: Step | None
) -> pd.Timedelta:
    """Return what brings a plain table's times to the state's convention."""
    if not reading.stamps:
        return pd.Timedelta(0)
    if model.clock.is_binned if model else step:
        # An end belongs to the step that it closes.
        return pd.Timedelta(microseconds=-1 if reading.stamps == "end" else 0)
    if not model or model.conventions.stamps not in {"start", "end"} - {reading.stamps}:
        return pd.Timedelta(0)
    return model.clock.step.duration * (-1 if reading.stamps == "end" else 1)


def _by_key(settings: Mapping[str, object]) -> dict[str, object]:
    return {variable_key(name): each for name, each in settings.items()}


def _check_agrees(model: ForecastModel, options: StreamOptions, step: Step | None) -> None:
    settings, clock = model.settings, model.clock
    horizon = horizon_steps(clock, options.horizon or 1)
    for differs, kept in (
        (options.model not in (None, settings.model), f"`model='{settings.model}'`"),
        (step not in (None, clock.step), f"a step of {clock.step}"),
        (horizon > settings.horizon, f"a horizon of {counted(settings.horizon, 'step')}"),
        (
            options.bounds and _by_key(as_bounds(options.bounds)) != _by_key(model.bounds),
            "other `bounds`",
        ),
        (options.kinds and _by_key(options.kinds) != _by_key(model.kinds), "other `kinds`"),
    ):
        if differs:
            raise InputError(
                f"{options.state}: this state was made with {kept}. Drop that option, or start "
                "another state."
            )
