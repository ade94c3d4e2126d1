"""Follow a stream: learn from each step as it completes, and write the next forecasts."""

import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.data.clock import Clock
from fieldcast.data.conventions import Conventions
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations, Rows
from fieldcast.data.places import Estimates, Places
from fieldcast.data.question import Question
from fieldcast.data.timegrid import Step
from fieldcast.data.wording import counted
from fieldcast.io.live.exports import Line, PendingLines, gathered_steps, look_ahead
from fieldcast.io.live.lines import BadLine, Pause, RecordReader
from fieldcast.io.live.output import Row
from fieldcast.io.live.readings import ReadingsReader, Report
from fieldcast.io.live.steps import Gathered, Gatherer
from fieldcast.io.read.observations import read_observations
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.table import Table
from fieldcast.models.forecast.model import Network
from fieldcast.models.forecast.variable import Model
from fieldcast.store.archive import load_state, write_state
from fieldcast.store.forecast_model import FORECAST_MODEL
from fieldcast.tasks.forecast import forecast_sensors
from fieldcast.tasks.online_run import ModelOptions, horizon_steps
from fieldcast.tasks.requests import Bounds, bounded_quantities, check_level
from fieldcast.tasks.stream_step import forecast_rows, learn_step

BATCH_BYTES = 200_000_000
SAVE_SECONDS = 1.0
"""While input is waiting, the state is saved this often; otherwise after every step."""


@dataclass(frozen=True)
class StreamOptions:
    """Those that are None, or empty, come from the state if there is one."""

    state: Path | None = None
    horizon: str | None = None
    step: str | None = None
    model: Model | None = None
    bounds: Bounds = field(default_factory=dict)
    seed: int = 0
    level: float = 0.9
    stations: Table | None = None
    places: Places | None = None
    variables: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    kept_steps: int = 0
    """How many steps' readings to keep for `Stream.latest`."""


class Stream:
    """The caller holds the state's lock."""

    def __init__(
        self, options: StreamOptions, write: Callable[[list[Row]], None], report: Report
    ) -> None:
        check_level(options.level)
        self._options, self._write, self._report = options, write, report
        self._model = ModelOptions(options.model or "auto", options.bounds, options.seed)
        step = Step.parse(options.step) if options.step else None
        if options.horizon:
            Step.parse("1s").steps_in(options.horizon)  # refuse a misspelling before any input
        self._network = (
            load_state(options.state, FORECAST_MODEL)
            if options.state and options.state.exists()
            else None
        )
        if self._network:
            _check_agrees(self._network, options, step)
        clock, seen = (self._network.clock, self._network.step) if self._network else (None, None)
        self._gatherer = Gatherer(clock, step, seen, report)
        self._records = RecordReader(options.reading)
        self._conventions = self._network.conventions if self._network else Conventions()
        self._readings = ReadingsReader(
            options.stations, options.variables, options.reading, self._conventions.units, report
        )
        self._saved_at, self._is_saved = time.monotonic(), True
        self._shift = _shift_to_state(self._network, options.reading, step)
        self._replayed = 0
        self._left_out: set[str] = set()
        self._latest = deque[tuple[int, Rows]](maxlen=options.kept_steps)

    def latest(self) -> tuple[Observations, Estimates]:
        """The kept steps' readings, and the forecast after them."""
        network, options = self._network, self._options
        if not (network and any(len(rows.stations) for _, rows in self._latest)):
            raise InputError("The stream had no new readings to report on.")
        horizon = horizon_steps(network.clock, options.horizon or network.settings.horizon)
        return (
            Observations.of_steps(network.clock, self._latest, network.conventions),
            forecast_sensors(network, horizon, Question(options.level)),
        )

    def follow(self, lines: Iterable[Line]) -> None:
        is_export, lines = look_ahead(lines, self._options.reading)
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
                "and any --variable must be in it."
            )

    def _follow_table(self, lines: Iterable[Line]) -> bool:
        """False if there were rows, but no reading in them."""
        # The reader adds to these units as variables appear.
        self._conventions = Conventions(self._readings.units, self._options.reading.stamps)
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
        batch, taken = PendingLines(self._options.reading), 0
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
            observations = self._read_batch(batch)
        except InputError as error:
            if batch.has_preamble:
                self._report(f"up to line {batch.number}: {error} Left out.")
                batch.clear()
            elif not may_wait:
                raise
            return 0
        batch.clear()
        self._gatherer.clock, self._conventions = observations.clock, observations.conventions
        for gathered in gathered_steps(observations, batch.number):
            self._take_all(self._gatherer.add(gathered))
        return len(observations.steps)

    def _read_batch(self, batch: PendingLines) -> Observations:
        options, gatherer = self._options, self._gatherer
        observations = read_observations(
            batch.file(),
            stations=options.stations,
            variables=options.variables,
            step=gatherer.clock or options.step,
            options=options.reading,
            like=self._conventions,
        )
        for note in observations.notes * (not batch.has_preamble):
            self._report(note)
        return observations

    def _pause(self, pause: Pause) -> None:
        self._take_all(self._gatherer.close() if pause is Pause.WAITED else self._gatherer.pause())
        self._save()

    def _read(self, line: bytes, number: int) -> int:
        try:
            if (record := self._records.read(line)) is None:
                return 0
            when, readings = self._readings.read(record, number)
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
            network = self._network = self._network or self._started(self._gatherer.clock)
            if network.step is not None and gathered.step <= network.step:
                self._replayed += gathered.rows
                continue
            self._report_replay()
            network.adopt(self._conventions)
            rows = learn_step(network, gathered, self._left_out, self._report)
            self._latest.append((gathered.step, rows))
            options = self._options
            # Forecasts go out before the state moves on: after a crash some repeat, none is lost.
            self._write(
                forecast_rows(network, options.horizon, Question(options.level), options.places)
            )
            self._is_saved = False
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()

    def _started(self, clock: Clock) -> Network:
        return self._model.start(clock, horizon_steps(clock, self._options.horizon or 1))

    def _save(self) -> None:
        if self._options.state and self._network and not self._is_saved:
            self._is_saved = True
            write_state(self._options.state, FORECAST_MODEL, self._network)
            self._saved_at = time.monotonic()

    def _report_replay(self) -> None:
        if self._replayed:
            self._report(
                f"{counted(self._replayed, 'row')} of steps that the state has seen left out."
            )
        self._replayed = 0


def _shift_to_state(
    network: Network | None, reading: ReadOptions, step: Step | None
) -> pd.Timedelta:
    """What brings a plain table's times to the state's convention."""
    if not reading.stamps:
        return pd.Timedelta(0)
    if network.clock.is_binned if network else step:
        # An end belongs to the step that it closes.
        return pd.Timedelta(microseconds=-1 if reading.stamps == "end" else 0)
    if not network or network.conventions.stamps not in {"start", "end"} - {reading.stamps}:
        return pd.Timedelta(0)
    return network.clock.step.duration * (-1 if reading.stamps == "end" else 1)


def _check_agrees(network: Network, options: StreamOptions, step: Step | None) -> None:
    settings, clock = network.settings, network.clock
    horizon = horizon_steps(clock, options.horizon or 1)
    for differs, kept in (
        (options.model not in (None, settings.model), f"--model {settings.model}"),
        (step not in (None, clock.step), f"a step of {clock.step}"),
        (horizon > settings.horizon, f"a horizon of {counted(settings.horizon, 'step')}"),
        (options.bounds and bounded_quantities(options.bounds) != network.bounds, "other --bounds"),
    ):
        if differs:
            raise InputError(
                f"{options.state}: this state was made with {kept}. Drop that option, or start "
                "another state."
            )
