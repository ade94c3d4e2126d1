"""Gather a stream's readings into steps, and tell when each is complete."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
import pandas as pd

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import DAY, StampError, Step, find_grid
from fieldcast.io.live.readings import Reading, Report

LONGEST_TRUSTED_JUMP = 10
"""A step further ahead than this may be a mistyped date, so it waits for a later step."""
LONGEST_UNCONFIRMED_JUMP = 1000
"""If no later step comes, a waiting one is still taken up to this many steps ahead."""
STEPS_TO_CONFIRM_THE_FUTURE = 10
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
    moments: list[Hashable] = field(default_factory=list)
    """What tells a sensor's readings in one step apart, for each reading. By default, its time."""

    def __post_init__(self) -> None:
        self.moments = self.moments or [self.time] * len(self.readings)

    def only(self, is_kept: Callable[[Reading], bool]) -> "Gathered":
        kept = [is_kept(reading) for reading in self.readings]
        readings, moments = list(compress(self.readings, kept)), list(compress(self.moments, kept))
        return replace(self, readings=readings, moments=moments)

    def join(self, row: "Gathered") -> None:
        self.rows += row.rows
        self.readings += row.readings
        self.moments += row.moments


def is_credible(clock: Clock, latest: int, step: int, steps: int) -> bool:
    """Say whether to believe a jump from the `latest` step, with so many `steps` from its end on.

    A wrong clock leaps into the future, and a logger that comes back to life into the present.
    """
    if step - latest <= LONGEST_TRUSTED_JUMP:
        return True
    now = pd.Timestamp.now(clock.zone)
    yesterday, tomorrow = clock.steps_at(pd.DatetimeIndex([now - DAY, now + DAY]))[0]
    if latest <= tomorrow < step:
        return steps >= STEPS_TO_CONFIRM_THE_FUTURE
    return steps > 1 or step - latest <= LONGEST_UNCONFIRMED_JUMP or yesterday <= step <= tomorrow


class Gatherer:
    """Joins rows into steps. Each method yields the steps that it completes.

    It goes by the input, and hardly by the state or the date, so a replay forms the same steps.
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
        self._ahead: dict[int, Gathered] = {}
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
        while self._ahead and self._is_credible():
            yield from self._take_first_ahead()
            yield from self._complete()

    def finish(self) -> Iterator[Gathered]:
        """Complete all that is held, as the input has ended."""
        if self._early:
            yield from self._set_clock()
        yield from self.close()
        self._drop_ahead()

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

        A row that is back at the old time drops the waiting steps, and later steps confirm them.
        """
        try:
            row.step = self._step_of(clock, row.time)
        except InputError as error:
            self._report(f"line {row.line}: {error} Left out.")
            return
        if self._ahead and row.step < min(self._ahead) - LONGEST_TRUSTED_JUMP:
            self._drop_ahead()
        if not (self._ahead or self._is_far(row.step)):
            yield from self._place(row)
        elif row.step in self._ahead:
            self._join(self._ahead[row.step], row)
        else:
            self._ahead[row.step] = row
            while self._ahead and (
                not self._is_far(min(self._ahead)) or (len(self._ahead) > 1 and self._is_credible())
            ):
                yield from self._take_first_ahead()

    def _is_far(self, step: int) -> bool:
        latest = self._seen if self._latest() is None else self._latest()
        return latest is not None and step > latest + LONGEST_TRUSTED_JUMP

    def _is_credible(self) -> bool:
        """Say whether the first of the waiting steps is to be believed."""
        assert self.clock
        latest = self._seen if self._latest() is None else self._latest()
        return is_credible(self.clock, latest or 0, min(self._ahead), len(self._ahead))

    def _take_first_ahead(self) -> Iterator[Gathered]:
        yield from self._place(self._ahead.pop(min(self._ahead)))

    def _join(self, gathered: Gathered, row: Gathered) -> None:
        if len(gathered.readings) < MOST_READINGS_IN_STEP:
            gathered.join(row)
        else:
            self._report(
                f"line {row.line}: over {MOST_READINGS_IN_STEP:,} readings in a step; left out."
            )

    def _place(self, row: Gathered) -> Iterator[Gathered]:
        """Join a row to the open step, or open a later step with it. A late row is left out."""
        gathered, latest = self._open, self._latest()
        if gathered and row.step == gathered.step:
            self._join(gathered, row)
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

    def _drop_ahead(self) -> None:
        for each in self._ahead.values():
            rows = "left out" if each.rows == 1 else f"its {each.rows:,} rows are left out"
            self._report(f"line {each.line}: {each.time} is far from the times around it; {rows}.")
        self._ahead = {}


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
