"""Gather a stream's readings into steps, and tell when each is complete."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from itertools import pairwise

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.clock import Clock
from fieldcast.data.timegrid import Step
from fieldcast.io.live.clocks import (
    LONGEST_TRUSTED_JUMP,
    LONGEST_UNCONFIRMED_JUMP,
    STEPS_TO_CONFIRM_THE_FUTURE,
    first_clock,
    is_credible,
    present_step,
    steps_of,
)
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.readings import Report
from fieldcast.models.forecast.checks import MOST_NAMES

MOST_READINGS_IN_STEP = 2_000_000
MOST_OPEN_READINGS = 5_000_000
MOST_PARTS = 256
TIMES_TO_SET_CLOCK = 8


@dataclass
class Gathered:
    """The readings of one step."""

    step: int
    parts: list[Readings] = field(default_factory=list)
    size: int = 0
    stations: set[str] = field(default_factory=set)

    @property
    def readings(self) -> Readings:
        self.parts = [Readings.joined(self.parts)]
        return self.parts[0]

    def join(self, readings: Readings) -> None:
        self.parts.append(readings)
        self.size += len(readings)
        self.stations.update(readings.stations.tolist())
        # Each part has arrays of its own, which cost more than a few readings do.
        if len(self.parts) > MOST_PARTS and len(self.parts[-MOST_PARTS]) < MOST_PARTS:
            self.parts[-MOST_PARTS:] = [Readings.joined(self.parts[-MOST_PARTS:])]


@dataclass(frozen=True)
class Rules:
    """How steps are formed, and how messages name a reading."""

    step: Step | None = None
    late: int | str = 0
    """How long a step stays open after a later one has begun: steps, or a duration."""
    zone: tzinfo | None = None
    needs_quorum: bool = False
    """Whether it takes several stations to begin a step, so that one wrong clock cannot."""
    noun: str = "line"


@dataclass
class Position:
    """How far a gatherer has come. With the readings that it holds, this is all that it knows."""

    clock: Clock | None = None
    front: int | None = None
    """The latest step that has begun."""
    completed: int | None = None
    stations: list[str] = field(default_factory=list)
    """The stations from which a quorum is counted."""


class Gatherer:
    """Joins readings into steps. Each method yields the steps that it completes.

    It goes by the order of the readings, not by how they are cut into batches, and hardly by the
    state or the date. So a replay forms the same steps.
    """

    def __init__(self, rules: Rules, position: Position, seen: int | None, report: Report) -> None:
        """Start gathering. Without a clock, the first rows set one.

        `seen` is the last step of a state that knows nothing of this input.
        """
        self.clock = position.clock
        self.left_out = 0
        """The number of readings that were reported and left out."""
        self._rules = rules
        self._seen = seen
        self._report = report
        self._front, self._completed = position.front, position.completed
        self._stations = set(position.stations)
        self._early = Gathered(0)
        self._early_times: dict[tuple[int, bool], pd.Timestamp] = {}
        self._open: dict[int, Gathered] = {}
        self._ahead: dict[int, Gathered] = {}

    @property
    def position(self) -> Position:
        return Position(self.clock, self._front, self._completed, sorted(self._stations))

    @property
    def late_steps(self) -> int:
        """The number of steps that stay open behind the front. A part of one counts as one."""
        assert self.clock
        step, late = self.clock.step, self._rules.late
        if str(late).strip().isdecimal():
            return int(late)
        return int(np.ceil(Step.parse("1s").steps_in(late) / step.duration.total_seconds()))

    @property
    def front_line(self) -> int:
        """The line on which the latest step began, or 0 if that step is complete."""
        front = None if self._front is None else self._open.get(self._front)
        return int(front.parts[0].lines[0]) if front else 0

    def first_open(self, late: int) -> float:
        """Return the earliest step whose readings are not too late, given `late_steps`."""
        after_complete = -np.inf if self._completed is None else self._completed + 1
        return max(after_complete, -np.inf if self._front is None else self._front - late)

    def held(self) -> Readings:
        """Return the readings that are in no complete step yet."""
        steps = [self._early, *self._open.values(), *self._ahead.values()]
        return Readings.joined([part for each in steps for part in each.parts])

    def hold(self, readings: Readings) -> None:
        """Take back what `held` returned at this gatherer's position."""
        if not self.clock:
            list(self.add(readings))
        elif len(readings):
            steps = steps_of(self.clock, readings)[0]
            for step in np.unique(steps).tolist():
                where = self._ahead if self._is_far(step) else self._open
                where.setdefault(step, Gathered(step)).join(readings[steps == step])

    def add(self, readings: Readings) -> Iterator[Gathered]:
        """Take in readings, or hold them until there are enough times to set the clock."""
        if not self.clock:
            count = self._note_early_times(readings)
            self._early.join(readings[:count])
            readings = readings[count:]
            if len(readings) or self._early.size > MOST_READINGS_IN_STEP:
                yield from self._set_clock()
        if not len(readings):
            return
        assert self.clock
        steps, fits = steps_of(self.clock, readings)
        if not fits.all():
            self.report_misfits(readings[~fits])
            readings, steps = readings[fits], steps[fits]
        late = self.late_steps
        for start, end in _runs(steps):
            yield from self._admit(int(steps[start]), readings[start:end], late)

    def pause(self) -> Iterator[Gathered]:
        """Set the clock from the times so far, if they will do, as no row is waiting."""
        if len(self._early_times) >= (1 if self._rules.step else 2):
            yield from self._set_clock()

    def close(self, waits_for_late: bool = False) -> Iterator[Gathered]:
        """Complete the open steps, as no more rows are coming, for now or for good."""
        yield from self.pause()
        while self._ahead and self._is_credible():
            yield from self._take_first_ahead(is_confirmed=True)
        if self.clock and self._front is not None and self._rules.needs_quorum:
            self._go_on_without_quorum(self._front, present_step(self.clock))
        if self._front is not None:
            yield from self._complete_before(self._front + 1 - waits_for_late * self.late_steps)

    def finish(self) -> Iterator[Gathered]:
        """Complete all that is held, as the input has ended."""
        if self._early_times:
            yield from self._set_clock()
        yield from self.close()
        self._drop_ahead()

    def report_misfits(self, readings: Readings) -> None:
        """Leave out readings that belong to no step."""
        assert self.clock
        self.left_out += len(readings)
        for at in readings.row_starts().tolist():
            time = readings.time(at, self._rules.zone)
            if (time.tzinfo is None) == (self.clock.zone is None):
                problem = (
                    f"is off the step of {self.clock.step}. For irregular times, start a new "
                    "state with `step`"
                )
            elif time.tzinfo:
                problem = "has a time zone, and the earlier times have none"
            else:
                problem = "lacks a time zone, and the earlier times have one. Give `timezone`"
            self._report(f"{self._rules.noun} {readings.lines[at]}: {time} {problem}. Left out.")

    def _note_early_times(self, readings: Readings) -> int:
        """Keep the first distinct times, and count the readings before the last that is needed."""
        is_zoned = np.isfinite(readings.offsets)
        for at, _ in _runs(2 * readings.ticks + is_zoned):
            key = int(readings.ticks[at]), bool(is_zoned[at])
            if key not in self._early_times:
                self._early_times[key] = readings.time(at, self._rules.zone)
            if len(self._early_times) >= TIMES_TO_SET_CLOCK:
                return at
        return len(readings)

    def _set_clock(self) -> Iterator[Gathered]:
        """Find the clock from the rows held so far, and take them in."""
        times = {time: tick for (tick, _), time in self._early_times.items()}
        self.clock = first_clock(self._early.readings, times, self._rules.step)
        early, self._early, self._early_times = self._early, Gathered(0), {}
        self._front = self._completed = -1
        self._stations |= early.stations
        yield from self.add(early.readings)

    def _admit(self, step: int, readings: Readings, late: int) -> Iterator[Gathered]:
        """Place the readings of one step, unless it is so far ahead that they must wait.

        A row that is back at the old time drops the waiting steps, and later steps confirm them.
        """
        if self._rules.needs_quorum and len(self._stations) < MOST_NAMES:
            self._stations.update(readings.stations.tolist())
        if self._ahead and (
            step < min(self._ahead) - max(LONGEST_TRUSTED_JUMP, late)
            or len(self._ahead) > LONGEST_UNCONFIRMED_JUMP
        ):
            self._drop_ahead()
        if self._is_far(step):
            self._join(self._ahead, step, readings)
        elif step < self.first_open(late):
            self._leave_out(readings, "{} is late, as a later step has begun")
        else:
            self._join(self._open, step, readings)
            yield from self._begin(self._latest_reached(), late)
        while self._ahead:
            is_near = not self._is_far(min(self._ahead))
            if not (is_near or (len(self._ahead) > 1 and self._is_credible())):
                break
            yield from self._take_first_ahead(is_confirmed=not is_near)

    def _go_on_without_quorum(self, front: int, present: int) -> None:
        """Begin the steps that a few stations alone have reached, if their clocks seem right.

        They do for the very next step, and in a network that is live, for any up to the present.
        """
        steps = [*self._open, *self._ahead]
        is_live = present - front <= 2 * (LONGEST_TRUSTED_JUMP + STEPS_TO_CONFIRM_THE_FUTURE)
        reached = [step for step in steps if is_live and step <= present]
        self._front = max(
            front + (max(steps, default=front) == front + 1), max(reached, default=front)
        )
        self._open |= {step: self._ahead.pop(step) for step in reached if step in self._ahead}

    def _is_far(self, step: int) -> bool:
        latest = self._seen if self._front is None else self._front
        return latest is not None and step > latest + LONGEST_TRUSTED_JUMP

    def _is_quorum(self, stations: set[str]) -> bool:
        """Say whether these are two stations and a tenth of all, if there are three or more."""
        count = len(self._stations)
        is_needed = self._rules.needs_quorum and count > 2
        return not is_needed or len(stations) >= max(2, count // 10)

    def _is_leap_of_few(self) -> bool:
        return not any(self._is_quorum(each.stations) for each in self._ahead.values())

    def _latest_reached(self) -> int | None:
        """Return the latest step after the front that a quorum has reached or passed, if any."""
        stations: set[str] = set()
        for step in sorted(self._open, reverse=True):
            if self._front is not None and step <= self._front:
                break
            stations |= self._open[step].stations
            if self._is_quorum(stations):
                return step
        return None

    def _is_credible(self) -> bool:
        """Say whether the first of the waiting steps is to be believed."""
        assert self.clock
        first, count = min(self._ahead), len(self._ahead)
        if self._is_leap_of_few():
            # The others may all be dead, but then the survivors' times are not in the future.
            return count >= STEPS_TO_CONFIRM_THE_FUTURE and first <= present_step(self.clock)
        latest = self._seen if self._front is None else self._front
        return is_credible(self.clock, latest or 0, first, count)

    def _take_first_ahead(self, is_confirmed: bool) -> Iterator[Gathered]:
        if is_confirmed and self._is_leap_of_few():
            self._stations = set().union(*(each.stations for each in self._ahead.values()))
        step = min(self._ahead)
        self._open[step] = self._ahead.pop(step)
        yield from self._begin(step if is_confirmed else self._latest_reached(), self.late_steps)

    def _begin(self, step: int | None, late: int) -> Iterator[Gathered]:
        """Move the front on to an open step, if there is one, and complete those left behind."""
        if step is not None:
            self._front = step
            behind = sum(each.size for each in self._open.values() if each.step < step)
            yield from self._complete_before(step if behind > MOST_OPEN_READINGS else step - late)

    def _complete_before(self, end: int) -> Iterator[Gathered]:
        for step in sorted(each for each in self._open if each < end):
            self._completed = step
            yield self._open.pop(step)

    def _join(self, steps: dict[int, Gathered], step: int, readings: Readings) -> None:
        gathered = steps.get(step) or steps.setdefault(step, Gathered(step))
        if len(readings) > (room := MOST_READINGS_IN_STEP - gathered.size):
            self._leave_out(readings[room:], f"over {MOST_READINGS_IN_STEP:,} readings in a step")
            readings = readings[:room]
        gathered.join(readings)

    def _leave_out(self, readings: Readings, problem: str) -> None:
        """Report each row. Braces in the `problem` stand for its time."""
        self.left_out += len(readings)
        for at in readings.row_starts().tolist():
            why = problem.format(readings.time(at, self._rules.zone))
            self._report(f"{self._rules.noun} {readings.lines[at]}: {why}; left out.")

    def _drop_ahead(self) -> None:
        for readings in (each.readings for each in self._ahead.values()):
            self.left_out += len(readings)
            count = len(readings.row_starts())
            rows = "left out" if count == 1 else f"its {count:,} rows are left out"
            self._report(
                f"{self._rules.noun} {readings.lines[0]}: {readings.time(0, self._rules.zone)} is "
                f"far from the times around it; {rows}."
            )
        self._ahead = {}


def _runs(keys: Array) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each run of equal keys."""
    starts = np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))
    return pairwise([*starts.tolist(), len(keys)])
