"""A regular step that runs on past the record: from times to step numbers, and back."""

from dataclasses import dataclass
from datetime import timezone
from typing import Self

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import DAY, Step

HOUR_US = 3_600_000_000


@dataclass(frozen=True)
class Clock:
    """The times of a regular step, without end in either direction."""

    first: int
    """Step 0's time, in microseconds from 1970: on the local clock if `is_local`, else in UTC."""
    microseconds: int
    months: int
    day_of_month: int
    zone: str | None
    is_local: bool
    is_binned: bool
    """Whether a step takes in every time up to the next step, or only its own."""

    @classmethod
    def through(cls, times: pd.DatetimeIndex, step: Step) -> Self:
        """Return the clock through times that lie on the step."""
        length = step.duration // pd.Timedelta(microseconds=1)
        if length < 1:
            raise InputError("The step must be at least a microsecond.")
        is_local = step.duration >= DAY or bool(np.any(np.diff(_ticks(times, False)) % length))
        day = 31 if times.is_month_end.all() else int(np.median(times.day))
        first = int(_ticks(times[:1], is_local)[0])
        return cls(first, length, step.months, day, zone_name(times), is_local, False)

    @classmethod
    def binning(cls, first: pd.Timestamp, step: Step) -> Self:
        """Return a clock whose steps gather times, with `first` in step 0.

        The steps are counted from the midnight before `first`, or from the start of its month
        or, for whole years, of its year.
        """
        clock = first.tz_localize(None)
        start = clock.normalize().replace(day=1) if step.months else clock.normalize()
        if step.months and not step.months % 12:
            start = start.replace(month=1)
        if not step.months:
            start += (clock - start) // step.duration * step.duration
        length, times = step.duration // pd.Timedelta(microseconds=1), pd.DatetimeIndex([first])
        is_local = length > HOUR_US
        ticks = _ticks(times, is_local)[0] - (clock - start) // pd.Timedelta(microseconds=1)
        return cls(int(ticks), length, step.months, 1, zone_name(times), is_local, True)

    @property
    def step(self) -> Step:
        return Step(pd.Timedelta(microseconds=self.microseconds), self.months)

    def steps_at(self, times: pd.DatetimeIndex) -> tuple[Indices, Mask]:
        """Return each time's step, and whether it belongs there."""
        if (times.tz is None) != (self.zone is None):
            has, lacks = ("has", "have none") if times.tz else ("lacks", "have one")
            raise InputError(f"{times[0]} {has} a time zone, and the earlier times {lacks}.")
        ticks = _ticks(times.tz_convert(self.zone) if self.zone else times, self.is_local)
        if self.months:
            steps, rest = np.divmod(_months(ticks) - _months(np.array(self.first)), self.months)
            is_near = np.abs(ticks - self._ticks_of(steps)) <= 72 * HOUR_US
            return steps, ((rest == 0) & is_near) | self.is_binned
        # A day's stamp may be an hour out where the clocks changed.
        slack = HOUR_US if self.step.duration >= DAY and not self.is_binned else 0
        steps, rest = np.divmod(ticks - self.first + slack, self.microseconds)
        return steps, (rest <= 2 * slack) | self.is_binned

    def times(self, steps: Indices) -> pd.DatetimeIndex:
        """Return the time of each step."""
        times = pd.DatetimeIndex(self._ticks_of(steps).astype("datetime64[us]"))
        if self.zone is None:
            return times
        if self.is_local:
            return times.tz_localize(self.zone, np.ones(len(times), bool), "shift_forward")
        return times.tz_localize("UTC").tz_convert(self.zone)

    def hours_in(self, steps: Indices) -> Array:
        """Return each step's length. Months differ, and so do days when the clocks change."""
        usual = np.full(len(steps), self.step.hours)
        if not self.is_local:
            return usual
        distinct, places = np.unique(steps, return_inverse=True)
        lengths = (self.times(distinct + 1) - self.times(distinct)).total_seconds().to_numpy()
        return np.where(lengths[places] > 0, lengths[places] / 3600, usual)

    def _ticks_of(self, steps: Indices) -> Indices:
        """Return the time of each step, counted as `first` is."""
        if not self.months:
            return self.first + steps * self.microseconds
        months = (_months(np.array(self.first)) + steps * self.months).astype("datetime64[M]")
        last_days = (months + 1).astype("datetime64[D]") - 1
        days = np.minimum(months.astype("datetime64[D]") + self.day_of_month - 1, last_days)
        return days.astype("datetime64[us]").astype(np.int64) + self.first % (24 * HOUR_US)


def _ticks(times: pd.DatetimeIndex, local: bool) -> Indices:
    """Return microseconds from 1970, on the local clock or in UTC."""
    return (times.tz_localize(None) if local else times).as_unit("us").astype(np.int64).to_numpy()


def _months(ticks: Array) -> Indices:
    """Return the whole months from 1970 to each tick."""
    return ticks.astype("datetime64[us]").astype("datetime64[M]").astype(np.int64)


def zone_name(times: pd.DatetimeIndex) -> str | None:
    """Return the name of the times' zone, or their offset if it has none, or None."""
    if (offset := times[-1].utcoffset()) is None:
        return None
    return (
        getattr(times.tz, "key", None) or getattr(times.tz, "zone", None) or str(timezone(offset))
    )
