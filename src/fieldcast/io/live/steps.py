"""Gather a stream's readings into steps, and tell when each is complete."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import DAY, Step, find_grid
from fieldcast.io.live.readings import Reading, Report

LONGEST_TRUSTED_JUMP = 10
"""In steps. A row further ahead may be a mistyped date, so it waits for the next row's word."""
LONGEST_UNCONFIRMED_JUMP = 1000
MOST_READINGS_IN_STEP = 2_000_000


@dataclass
class Gathered:
    time: pd.Timestamp
    line: int
    """Of the first row."""
    step: int = 0
    rows: int = 1
    readings: list[Reading] = field(default_factory=list)


class Gatherer:
    """It goes by the input alone and not by the state, so a replay forms the same steps."""

    def __init__(
        self, clock: Clock | None, step: Step | None, seen: int | None, report: Report
    ) -> None:
        """`seen` is the state's last step."""
        self.clock = clock
        self._step, self._seen, self._report = step, seen, report
        self._is_own_clock = clock is None
        self._open: Gathered | None = None
        self._ahead: Gathered | None = None
        self._completed: int | None = None
        self._placed: tuple[pd.Timestamp, int] | None = None

    def add(self, time: pd.Timestamp, line: int, readings: list[Reading]) -> Iterator[Gathered]:
        """Yields the steps that this row completes."""
        row = Gathered(time, line, readings=readings)
        try:
            self._doubt_first_row(time)
            row.step = self._step_of(time)
        except InputError as error:
            self._report(f"line {line}: {error} Left out.")
            return
        if ahead := self._ahead:
            self._ahead = None
            if row.step >= ahead.step - LONGEST_TRUSTED_JUMP:
                first, second = sorted([ahead, row], key=lambda each: each.step)
                yield from self._place(first)
                row = second
            else:
                self._drop(ahead)
        latest = self._open.step if self._open else self._completed
        latest = self._seen if latest is None else latest
        if latest is not None and row.step > latest + LONGEST_TRUSTED_JUMP:
            self._ahead = row
        else:
            yield from self._place(row)

    def close(self) -> Iterator[Gathered]:
        """No more rows are coming, for now or for good."""
        if self.clock is None:
            return
        yield from self._complete()
        latest = max(each for each in (self._completed, self._seen, 0) if each is not None)
        if self._ahead and self._ahead.step <= latest + LONGEST_UNCONFIRMED_JUMP:
            self._open, self._ahead = self._ahead, None
            yield from self._complete()

    def finish(self) -> Iterator[Gathered]:
        yield from self.close()
        if self._ahead:
            self._drop(self._ahead)
        if self._open:
            raise InputError("The input has only one time, so its step is unknown. Give --step.")

    def _place(self, row: Gathered) -> Iterator[Gathered]:
        gathered = self._open
        if gathered and row.step == gathered.step:
            if len(gathered.readings) >= MOST_READINGS_IN_STEP:
                self._report(
                    f"line {row.line}: over {MOST_READINGS_IN_STEP:,} readings in a step; left out."
                )
                return
            gathered.rows += 1
            gathered.readings += row.readings
        elif (
            latest := gathered.step if gathered else self._completed
        ) is None or row.step > latest:
            yield from self._complete()
            self._open = row
        elif self._seen is None or latest > self._seen:
            self._report(f"line {row.line}: {row.time} is late, as its step is complete; left out.")

    def _complete(self) -> Iterator[Gathered]:
        if gathered := self._open:
            self._open, self._completed = None, gathered.step
            yield gathered

    def _doubt_first_row(self, time: pd.Timestamp) -> None:
        """Nothing vouches for the very first row's date but the second's."""
        first = self._open
        if not (first and first.rows == 1 and self._completed is None and self._is_own_clock):
            return
        if (time.tzinfo is None) == (first.time.tzinfo is None):
            early = self.clock.step.duration if self.clock else pd.Timedelta(0)
            if not -early <= time - first.time <= 367 * DAY:
                self._drop(first)
                self._open = self.clock = self._placed = None

    def _step_of(self, time: pd.Timestamp) -> int:
        if self._placed and time is self._placed[0]:
            return self._placed[1]
        if self.clock is None and self._step:
            self.clock = Clock.binning(time, self._step)
        if self.clock is None:
            if not self._open or time == self._open.time:
                return 0
            self.clock = _clock_through(self._open.time, time)
        steps, fits = self.clock.steps_at(pd.DatetimeIndex([time]))
        if not fits[0]:
            raise InputError(
                f"{time} is off the step of {self.clock.step}. For irregular times, start a new "
                "state with --step."
            )
        self._placed = time, int(steps[0])
        return self._placed[1]

    def _drop(self, row: Gathered) -> None:
        self._report(f"line {row.line}: {row.time} is far from the times around it; left out.")


def _clock_through(first: pd.Timestamp, second: pd.Timestamp) -> Clock:
    if (first.tzinfo is None) != (second.tzinfo is None):
        raise InputError("Only some times have a zone. Name the others' with --timezone.")
    if second < first:
        raise InputError(f"{second} is late, as {first} came before it.")
    times = pd.DatetimeIndex([first, second.tz_convert(first.tz) if first.tz else second])
    step = find_grid(times).step
    if not step.months and abs(step.duration - DAY) == pd.Timedelta(hours=1):
        step = Step(DAY)  # across a change of the clocks
    return Clock.through(times, step)
