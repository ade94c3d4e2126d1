"""Follow a stream: learn from each step as it completes, and write the next forecasts."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from fieldcast.api.reporting import Call, own_backtest
from fieldcast.api.stream_follower import Follower, rules_of, wanted_variables
from fieldcast.api.stream_step import Learned
from fieldcast.api.verb import as_bounds, check_paths
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates
from fieldcast.data.record import Record, Rows
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import Conventions, setting_for, variable_key
from fieldcast.data.wording import counted
from fieldcast.io.live.exports import Line, PendingLines, as_readings, look_ahead
from fieldcast.io.live.lines import IDLE_SECONDS, LineSplitter, Pause
from fieldcast.io.live.output import ForecastTable
from fieldcast.io.live.parser import Parser
from fieldcast.io.live.readings import ReadingsReader, Report
from fieldcast.io.read.exclusions import read_exclusions
from fieldcast.io.read.numbers import NO_NUMBER
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.record import open_places, open_stations, read_movable
from fieldcast.models.forecast.checks import horizon_steps
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.options.verbs import StreamOptions
from fieldcast.screening.screen import ScreenedRecord, screen
from fieldcast.store.archive import load_state, locked, write_state
from fieldcast.store.forecast_model import FORECAST_MODEL

WriteRows = Callable[[ForecastTable], None]

BLOCK_LINES = 20_000
"""Lines that come in quick succession are read together, up to so many."""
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
        test = own_backtest(
            "forecast", options, options.model or "auto", following.follower.horizon
        )
        call = Call.of("stream", "-", options)
        call.write(options.report, record, forecast.request, test, forecast=forecast)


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
        self._state = Path(options.state) if options.state else None
        rules, model = rules_of(options), None
        if self._state and self._state.exists():
            model = load_state(self._state, FORECAST_MODEL)
            _check_agrees(model, options, rules.step)
        self.follower = Follower(self._options, rules, model, report)
        self._reader = ReadingsReader(
            stations,
            wanted_variables(options, self.follower.drivers),
            options,
            self.follower.conventions.units,
            report,
        )
        self._parser = Parser(LineSplitter(options), self._reader, report)
        if model.clock.is_binned if model else rules.step:
            self._reader.arrival = self._now
        self._saved_at, self._is_saved = time.monotonic(), True
        self._has_readings = self._has_written = False
        self._latest = deque[Rows](maxlen=REPORTED_STEPS if options.report else 0)

    def latest(self) -> tuple[ScreenedRecord, Estimates]:
        """Return the readings of the last steps, and the forecast after them."""
        if not ((model := self.follower.model) and any(map(len, self._latest))):
            raise InputError("The stream had no new readings to report on.")
        rows, rejection = Rows.joined(self._latest), self.follower.rejection
        record = Record.of(rows, model.conventions, rejection=rejection)
        given = {name: own for name in record.variables if (own := setting_for(name, model.bounds))}
        return screen(record.with_bounds(given)), self.follower.forecast(None)

    def follow(self, lines: Iterable[Line]) -> None:
        is_export, lines = look_ahead(lines, self._options)
        self.follower.is_export = is_export
        with threadpool_limits(1, "blas"):
            try:
                has_readings = (self._follow_export if is_export else self._follow_table)(lines)
                self._take_all(self.follower.finish())
            except InputError:
                self._save()
                raise
        self._save()
        if not has_readings:
            raise InputError(
                "The input has no readings. It needs a header with a time column, JSON Lines or "
                "Influx line protocol, and any name in `variables` must be in it."
            )

    def _follow_table(self, lines: Iterable[Line]) -> bool:
        """Follow plain lines, and return False if there were rows but no reading in them."""
        # The reader adds to these units as variables appear.
        self.follower.conventions = Conventions(self._reader.units, self._options.stamps)
        block: list[bytes] = []
        due = 0.0
        for line in lines:
            if isinstance(line, bytes):
                block.append(line)
                if len(block) < BLOCK_LINES and time.monotonic() < due:
                    continue
            self._read(block)
            if isinstance(line, Pause):
                self._pause(line)
            block, due = [], time.monotonic() + IDLE_SECONDS
        self._read(block)
        return self._parser.number <= 1 or self._has_readings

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
        self.follower.gatherer.clock, self.follower.conventions = record.clock, record.conventions
        # Faults are found step by step, as for plain lines, since a batch may be a single step.
        rows = record.as_read.rows
        rows = rows.with_values({name: rows.values[name] for name in record.variables})
        if beside := record.driver_record:
            self._take_all(self.follower.add(as_readings(beside.rows, batch.number)))
        if len(rows):
            self._take_all(self.follower.add(as_readings(rows, batch.number)))
        return len(rows)

    def _read_batch(self, batch: PendingLines) -> ScreenedRecord:
        clock = self.follower.gatherer.clock
        record = read_movable(batch.file(), self._options, self.follower.conventions, clock)
        record = screen(record, is_continuation=clock is not None).forecastable
        for note in record.notes:
            if not batch.has_preamble or NO_NUMBER in note:
                self._report(note)
        return record

    def _pause(self, pause: Pause) -> None:
        self._take_all(self.follower.pause())
        if pause is Pause.WAITED:
            self._take_all(self.follower.close(waits_for_late=True))
        self._save()

    def _read(self, lines: list[bytes]) -> None:
        try:
            self._parser.read(lines)
        finally:
            readings = self._parser.take()
            self._has_readings |= not np.isnan(readings.values).all()
            self._take_all(self.follower.add(readings))

    def _now(self) -> datetime:
        """Return the present, with no zone if the stream's times have none."""
        clock = self.follower.gatherer.clock
        return datetime.now(None if clock and not clock.zone else UTC)

    def _take_all(self, steps: Iterator[Learned]) -> None:
        for learned in steps:
            self._latest.append(learned.rows)
            # Forecasts go out before the state moves on: after a crash some repeat, none is lost.
            if learned.variables:
                forecast = self.follower.forecast(self._places, learned.variables)
                self._write(ForecastTable.of(forecast, learned.flags))
                for note in () if self._has_written else self.follower.unmatched_limits():
                    self._report(note)
                self._has_written = True
            self._is_saved = False
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()

    def _save(self) -> None:
        has_changed = self.follower.has_new_drivers or not self._is_saved
        if self._state and self.follower.model and has_changed:
            self._is_saved, self.follower.has_new_drivers = True, False
            write_state(self._state, FORECAST_MODEL, self.follower.model)
            self._saved_at = time.monotonic()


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
        (
            options.driver
            and set(map(variable_key, options.driver))
            != set(map(variable_key, model.drivers.named)),
            "other names in `driver`",
        ),
    ):
        if differs:
            raise InputError(
                f"{options.state}: this state was made with {kept}. Drop that option, or start "
                "another state."
            )
