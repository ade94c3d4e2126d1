"""Gather a stream's readings into steps, and tell when each is complete."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import DAY, StampError, Step, find_grid
from fieldcast.io.live.readings import Reading, Report

LONGEST_TRUSTED_JUMP = 10
"""A row more steps ahead than this may be a mistyped date, so it waits for the next row."""
LONGEST_UNCONFIRMED_JUMP = 1000
"""If no next row comes, a waiting row is still taken up to this many steps ahead."""
MOST_READINGS_IN_STEP = 2_000_000
TIMES_TO_SET_CLOCK = 8


@dataclass
class Gathered:
    """The readings of one row or, once rows have been joined, of one step."""

    time: pd.Timestamp
    line: int
    """The line of the first row."""
    readings: list[Reading]
    step: int = 0
    rows: int = 1


class Gatherer:
    """Joins rows into steps. Each method yields the steps that it completes.

    It goes by the input, and hardly by the state, so a replay forms the same steps.
    """

    def __init__(
        self, clock: Clock | None, step: Step | None, seen: int | None, report: Report
    ) -> None:
        """Start gathering.

        Without a `clock`, the first rows set one. `seen` is the state's last step.
        """
        self.clock = clock
        self._step = step
        self._seen = seen
        self._report = report
        self._early: list[Gathered] = []
        self._early_times: set[pd.Timestamp] = set()
        self._open: Gathered | None = None
        self._ahead: Gathered | None = None
        self._completed: int | None = None
        self._last_placed: tuple[pd.Timestamp, int] | None = None

    def add(self, row: Gathered) -> Iterator[Gathered]:
        """Take in a row, or hold it until there are enough times to set the clock."""
        if self.clock:
            yield from self._admit(self.clock, row)
            return
        self._early.append(row)
        self._early_times.add(row.time)
        if len(self._early_times) >= TIMES_TO_SET_CLOCK or len(self._early) > MOST_READINGS_IN_STEP:
            yield from self._set_clock()

    def pause(self) -> Iterator[Gathered]:
        """Set the clock from the times so far, if they will do, as no row is waiting."""
        if len(self._early_times) >= (1 if self._step else 2):
            yield from self._set_clock()

    def close(self) -> Iterator[Gathered]:
        """Complete the open step, as no more rows are coming, for now or for good."""
        yield from self.pause()
        yield from self._complete()
        if self._ahead and self._ahead.step <= (self._latest() or 0) + LONGEST_UNCONFIRMED_JUMP:
            self._open, self._ahead = self._ahead, None
            yield from self._complete()

    def finish(self) -> Iterator[Gathered]:
        """Complete all that is held, as the input has ended."""
        if self._early:
            yield from self._set_clock()
        yield from self.close()
        if self._ahead:
            self._drop(self._ahead)

    def _set_clock(self) -> Iterator[Gathered]:
        """Find the clock from the rows held so far, and take them in."""
        early = self._early
        self._early = []
        self._early_times = set()
        self.clock = _find_clock([row.time for row in early], self._step)
        self._completed = -1
        for row in early:
            yield from self._admit(self.clock, row)

    def _admit(self, clock: Clock, row: Gathered) -> Iterator[Gathered]:
        """Find a row's step and place it, unless it is so far ahead that it must wait.

        The row also confirms, or else drops, any row that was waiting.
        """
        try:
            row.step = self._step_of(clock, row.time)
        except InputError as error:
            self._report(f"line {row.line}: {error} Left out.")
            return
        if ahead := self._ahead:
            self._ahead = None
            if row.step >= ahead.step - LONGEST_TRUSTED_JUMP:
                first, row = sorted([ahead, row], key=lambda each: each.step)
                yield from self._place(first)
            else:
                self._drop(ahead)
        latest = self._seen if self._latest() is None else self._latest()
        if latest is not None and row.step > latest + LONGEST_TRUSTED_JUMP:
            self._ahead = row
        else:
            yield from self._place(row)

    def _place(self, row: Gathered) -> Iterator[Gathered]:
        """Join a row to the open step, or open a later step with it. A late row is left out."""
        gathered, latest = self._open, self._latest()
        if gathered and row.step == gathered.step:
            if len(gathered.readings) < MOST_READINGS_IN_STEP:
                gathered.rows += 1
                gathered.readings += row.readings
            else:
                self._report(
                    f"line {row.line}: over {MOST_READINGS_IN_STEP:,} readings in a step; left out."
                )
        elif latest is None or row.step > latest:
            yield from self._complete()
            self._open = row
        else:
            self._report(
                f"line {row.line}: {row.time} is late, as a later step has begun; left out."
            )

    def _complete(self) -> Iterator[Gathered]:
        if gathered := self._open:
            self._open = None
            self._completed = gathered.step
            yield gathered

    def _latest(self) -> int | None:
        """Return the open step, or else the last completed one."""
        return self._open.step if self._open else self._completed

    def _step_of(self, clock: Clock, time: pd.Timestamp) -> int:
        """Return a time's step. The last answer is kept, as a step's rows share their time."""
        if not (self._last_placed and time is self._last_placed[0]):
            steps, fits = clock.steps_at(pd.DatetimeIndex([time]))
            if not fits[0]:
                raise InputError(
                    f"{time} is off the step of {clock.step}. For irregular times, start a new "
                    "state with `step`."
                )
            self._last_placed = time, int(steps[0])
        return self._last_placed[1]

    def _drop(self, row: Gathered) -> None:
        self._report(f"line {row.line}: {row.time} is far from the times around it; left out.")


def _find_clock(times: Sequence[pd.Timestamp], step: Step | None) -> Clock:
    """Return the clock of the first rows' times, of which a few may be mistyped."""
    is_zoned = Counter(time.tzinfo is not None for time in times).most_common(1)[0][0]
    times = [time for time in dict.fromkeys(times) if (time.tzinfo is not None) == is_zoned]
    stamps = pd.DatetimeIndex(sorted(t.tz_convert(times[0].tz) if is_zoned else t for t in times))
    if len(stamps) > 2:
        days = np.array((stamps - stamps[len(stamps) // 2]) / DAY)
        reach = max(100 * np.quantile(np.diff(days), 0.5, method="lower"), 2)
        stamps = stamps[np.abs(days) <= reach]
    if step:
        return Clock.binning(stamps[0], step)
    if len(stamps) < 2:
        raise InputError("The input has only one time, so its step is unknown. Give `step`.")
    # Days may be an hour out, where the offset from UTC changes.
    spacings = np.diff(stamps.tz_localize(None)) / DAY.to_timedelta64()
    if (
        is_zoned
        and spacings.min() < 1.1
        and np.all(np.abs(spacings - spacings.round().clip(1)) < 0.05)
    ):
        return Clock.through(stamps, Step(DAY))
    for _ in range(1 + len(stamps) // 4):
        try:
            return Clock.through(stamps, find_grid(stamps).step)
        except StampError as error:
            stamps = stamps.delete(error.position)
    raise InputError("The first times are irregular. Gather them with `step`, such as `step='1h'`.")
