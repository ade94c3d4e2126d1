"""Follow a stream: learn from each step as it completes, and write the next forecasts."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.maps import Places
from fieldcast.data.observations import Rows
from fieldcast.data.places import unit_vectors
from fieldcast.data.quantities import recognise
from fieldcast.data.timegrid import Step
from fieldcast.data.wording import counted
from fieldcast.io.live.lines import Pause
from fieldcast.io.live.output import Row
from fieldcast.io.live.readings import Reading, ReadingsReader, Report
from fieldcast.io.live.records import BadLine, RecordReader
from fieldcast.io.live.steps import Gathered, Gatherer
from fieldcast.io.observations import IS_DIRECTION
from fieldcast.io.stamps import TimeOptions
from fieldcast.io.table import Table
from fieldcast.online.network import Network
from fieldcast.online.state import load_network, save_network
from fieldcast.online.variable import Model
from fieldcast.tasks.forecast import MOST_NAMES, ModelOptions, check_rows, horizon_steps, rounded
from fieldcast.tasks.requests import Bounds, bounded_quantities, check_level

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
            if network.step is None and not gathered.readings:
                self._report(
                    f"line {gathered.line}: the first step has no readings. Check any --variable."
                )
            self._learn(network, gathered)
            # Forecasts go out before the state moves on: after a crash some repeat, none is lost.
            self._write(self._forecasts(network))
            self._is_saved = False
            if time.monotonic() - self._saved_at > SAVE_SECONDS:
                self._save()

    def _started(self, clock: Clock) -> Network:
        return self._model.start(clock, horizon_steps(clock, self._options.horizon or 1))

    def _learn(self, network: Network, gathered: Gathered) -> None:
        readings = list(self._admitted(network, gathered.readings))
        values = {name: np.full(len(readings), np.nan) for name in {r.variable for r in readings}}
        for at, reading in enumerate(readings):
            values[reading.variable][at] = reading.value
        rows = Rows(
            np.array([reading.station for reading in readings], object),
            np.array([reading.position for reading in readings]).reshape(-1, 2),
            dict(sorted(values.items())),
        )
        for far, aside in network.observe(gathered.step, rows, judge=True).values():
            for each, is_aside in zip((readings[at] for at in far), aside, strict=True):
                fate = "not used" if is_aside else "used, as other readings bear it out"
                self._report(
                    f"line {each.line}: flagged {each.variable} = {each.value:g} at "
                    f"{each.station or each.position}, {gathered.time}: far outside its "
                    f"interval; {fate}."
                )

    def _admitted(self, network: Network, readings: list[Reading]) -> Iterator[Reading]:
        new: set[str] = set()
        for name in {reading.variable for reading in readings} - self._left_out:
            if (recognise(name) or ("",))[0] == "direction":
                self._left_out.add(name)
                self._report(f"{name}: left out, as {IS_DIRECTION}.")
        firsts: dict[tuple[str, str], Reading] = {}
        for reading in readings:
            if reading.variable in self._left_out:
                continue
            if reading.station not in network.numbers and reading.station not in new:
                if len(network.names) + len(new) >= MOST_NAMES:
                    self._report(f"line {reading.line}: over {MOST_NAMES:,} stations; left out.")
                    continue
                new.add(reading.station)
            first = firsts.setdefault((reading.station, reading.variable), reading)
            if reading.station and first.value != reading.value and not network.clock.is_binned:
                self._report(
                    f"line {reading.line}: line {first.line} has another {reading.variable} for "
                    f"{reading.station} at this time; their mean is used. If the clocks went "
                    "back, give --timezone."
                )
            yield reading

    def _forecasts(self, network: Network) -> list[Row]:
        horizon, level = self._options.horizon, self._options.level
        leads = np.arange(
            1 + (horizon_steps(network.clock, horizon) if horizon else network.settings.horizon)
        )
        origin, *times = map(str, network.clock.times(leads + (network.step or 0)))
        places = self._options.places
        check_rows(len(times) * (len(network.names) + len(places.names if places else ())))
        rows: list[tuple[int, Row]] = []
        for key, variable in network.variables.items():
            sensors, estimates = network.at_sensors(key, leads[1:], level)
            names = list(sensors.names)
            if places:
                taken = set(names)
                free = [at for at, name in enumerate(places.names) if name not in taken]
                elsewhere = network.at_places(
                    key, unit_vectors(places.positions[free]), leads[1:], level
                )
                estimates = np.concatenate([estimates, elsewhere], axis=2)
                names += [places.names[at] for at in free]
            for lead, table in enumerate(rounded(estimates).transpose(1, 2, 0).tolist()):
                rows += [
                    (lead, (times[lead], name, variable.name, numbers, origin))
                    for name, numbers in zip(names, table, strict=True)
                    if numbers[0] == numbers[0]
                ]
        return [row for _, row in sorted(rows, key=lambda each: (each[0], *each[1][1:3]))]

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
