"""Follow a stream: learn from each step as it completes, and write the next forecasts."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from threadpoolctl import threadpool_limits

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.maps import Places
from fieldcast.data.timegrid import Step
from fieldcast.data.wording import counted
from fieldcast.io.live.lines import Pause
from fieldcast.io.live.output import Row
from fieldcast.io.live.readings import ReadingsReader, Report
from fieldcast.io.live.records import BadLine, RecordReader
from fieldcast.io.live.steps import Gathered, Gatherer
from fieldcast.io.stamps import TimeOptions
from fieldcast.io.table import Table
from fieldcast.online.network import Network
from fieldcast.online.state import load_network, save_network
from fieldcast.online.variable import Model
from fieldcast.tasks.online_run import ModelOptions, horizon_steps
from fieldcast.tasks.requests import Bounds, bounded_quantities, check_level
from fieldcast.tasks.stream_step import forecast_rows, learn_step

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
    times: TimeOptions = field(default_factory=TimeOptions)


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
            load_network(options.state) if options.state and options.state.exists() else None
        )
        if self._network:
            _check_agrees(self._network, options, step)
        clock, seen = (self._network.clock, self._network.step) if self._network else (None, None)
        self._gatherer = Gatherer(clock, step, seen, report)
        self._records = RecordReader()
        self._readings = ReadingsReader(options.stations, options.variables, options.times, report)
        self._saved_at, self._is_saved = time.monotonic(), True
        self._replayed = 0
        self._left_out: set[str] = set()

    def follow(self, lines: Iterable[bytes | Pause]) -> None:
        gatherer, number, taken = self._gatherer, 0, 0
        with threadpool_limits(1, "blas"):
            try:
                for line in lines:
                    if isinstance(line, Pause):
                        self._take_all(
                            gatherer.close() if line is Pause.WAITED else gatherer.pause()
                        )
                        self._save()
                    else:
                        number += 1
                        taken += self._read(line, number)
                self._take_all(gatherer.finish())
            except InputError:
                self._save()
                raise
        self._save()
        self._report_replay()
        if number > 1 and not taken:
            raise InputError(
                "The input has no readings. It needs a header with a time column, or JSON Lines, "
                "and any --variable must be in it."
            )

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
        self._take_all(self._gatherer.add(Gathered(when, number, readings)))
        return len(readings)

    def _take_all(self, steps: Iterator[Gathered]) -> None:
        for gathered in steps:
            assert self._gatherer.clock
            network = self._network = self._network or self._started(self._gatherer.clock)
            if network.step is not None and gathered.step <= network.step:
                self._replayed += gathered.rows
                continue
            self._report_replay()
            learn_step(network, gathered, self._left_out, self._report)
            options = self._options
            # Forecasts go out before the state moves on: after a crash some repeat, none is lost.
            self._write(forecast_rows(network, options.horizon, options.level, options.places))
            self._is_saved = False
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()

    def _started(self, clock: Clock) -> Network:
        return self._model.start(clock, horizon_steps(clock, self._options.horizon or 1))

    def _save(self) -> None:
        if self._options.state and self._network and not self._is_saved:
            self._is_saved = True
            save_network(self._network, self._options.state)
            self._saved_at = time.monotonic()

    def _report_replay(self) -> None:
        if self._replayed:
            self._report(
                f"{counted(self._replayed, 'row')} of steps that the state has seen left out."
            )
        self._replayed = 0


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
