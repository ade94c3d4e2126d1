"""Find the regular step behind a set of time stamps."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError

DAY = pd.Timedelta(days=1)
MEAN_MONTH = DAY * 365.25 / 12
FINEST_STEP_SHARE = 0.05
"""A finer step than the commonest must part this share of the stamps, or it is a stray's doing."""
STRAY_YEARS = 25
IRREGULAR_SHARE = 0.1
FEWEST_IRREGULAR = 4
"""With this share and this number of stamps off the step, there is no step. Fewer are mistyped."""


@dataclass(frozen=True)
class Step:
    """The length of a time step: a fixed duration, or a number of calendar months."""

    duration: pd.Timedelta
    """The step's length. For calendar months it is their mean length."""
    months: int = 0

    @classmethod
    def parse(cls, text: str) -> "Step":
        """Parse a step such as `10min`, `1h`, `1d`, `1month` or `1y`."""
        calendar = r"([1-9]\d?) *(?:mo(?:nths?)?|(y)(?:r|ears?)?)"
        if found := re.fullmatch(calendar, str(text).strip().lower()):
            months = int(found[1]) * (12 if found[2] else 1)
            return cls(MEAN_MONTH * months, months)
        seconds = _seconds_in(str(text).strip())
        if seconds is None or not 0.001 <= seconds <= 366 * 86_400:
            raise InputError(f"'{text}' is not a step. Write it like 10min, 1h, 1d, 1month or 1y.")
        return cls(pd.Timedelta(microseconds=round(seconds * 1e6)))

    @property
    def hours(self) -> float:
        return self.duration.total_seconds() / 3600

    def __str__(self) -> str:
        count, unit = self._in_units()
        return f"{count:g} {unit}{'' if count == 1 else 's'}"

    def steps_in(self, span: int | str) -> int:
        """Return the whole steps in a number of steps, or in a duration such as `6h` or `2d`."""
        text = str(span).strip()
        if text.isdecimal():
            return int(text)
        if (seconds := _seconds_in(text)) is None:
            raise InputError(f"'{span}' is neither a number of steps nor a duration like 6h or 2d.")
        return int(seconds / self.duration.total_seconds() + 1e-9)

    def _in_units(self) -> tuple[float, str]:
        """Return the step as a count of the largest unit that divides it, and that unit."""
        if self.months:
            return (self.months, "month") if self.months % 12 else (self.months // 12, "year")
        seconds = self.duration.total_seconds()
        for size, unit in ((86_400, "day"), (3600, "hour"), (60, "minute")):
            if seconds % size == 0:
                return seconds / size, unit
        return seconds, "second"


@dataclass(frozen=True)
class TimeAxis:
    """The steps that a set of stamps lie on."""

    step: Step
    index: Indices
    """The step at which each stamp lies."""
    times: Callable[[], pd.DatetimeIndex]
    """Returns every step's time. It is a function, so that the size can be checked first."""
    is_regular: bool = True


class StampError(InputError):
    """A time that does not fit the others. The caller knows which row it came from."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


def step_to_suggest(times: pd.DatetimeIndex, values: Array) -> str:
    """Return a usual step near the time between one station's readings, as `step` takes it."""
    stations, steps = np.nonzero(np.isfinite(values))
    spacings = (times[steps[1:]] - times[steps[:-1]])[np.diff(stations) == 0]
    spacing = spacings.sort_values()[len(spacings) // 2] if len(spacings) else times[-1] - times[0]
    usual = ("1s", "10s", "1min", "10min", "1h", "6h", "1d", "7d", "1month", "3month", "12month")
    return min(usual, key=lambda step: abs(np.log(spacing / Step.parse(step).duration)))


def find_grid(stamps: pd.DatetimeIndex) -> TimeAxis:
    """Return the grid of sorted, distinct stamps.

    It runs in calendar months, in elapsed time or on the local clock. A stamp off the grid raises
    `StampError`.
    """
    if len(stamps) < 2:
        raise InputError("There is only one time. A record needs several.")
    refuse_strays(stamps)
    clock = _local_clock(stamps)
    if monthly := _monthly_grid(stamps, clock):
        return monthly
    elapsed_step, elapsed_misfit = _fixed_step(stamps)
    if clock.is_unique:
        step, misfit = _fixed_step(clock)
        # Days follow the local clock across its changes, even where no reading shows one.
        if misfit is None and (elapsed_misfit is not None or step >= DAY):
            return _fixed_grid(clock, step, lambda times: _on_clock_of(stamps, times))
    if elapsed_misfit is not None:
        raise StampError(
            elapsed_misfit,
            f"is off the regular step of {Step(elapsed_step)}. Correct it, or average the "
            "readings with `step`, such as `step='1h'`.",
        )
    return _fixed_grid(stamps, elapsed_step, lambda times: times)


def find_times(stamps: pd.DatetimeIndex) -> TimeAxis:
    """Return the stamps' grid or, if they keep to no step, an axis of the stamps themselves."""
    try:
        return find_grid(stamps)
    except StampError:
        refuse_strays(stamps)
        if _fewest_misfits(stamps) < max(IRREGULAR_SHARE * len(stamps), FEWEST_IRREGULAR):
            raise
    spacing = (stamps[-1] - stamps[0]) / (len(stamps) - 1)
    units = [DAY, DAY / 24, pd.Timedelta(minutes=1)]
    unit = next((each for each in units if each < 4 * spacing), pd.Timedelta(seconds=1))
    return TimeAxis(Step(unit), np.arange(len(stamps)), lambda: stamps, is_regular=False)


def _fewest_misfits(stamps: pd.DatetimeIndex) -> int:
    """Count the stamps off the best step, in elapsed time, on the clock or in the calendar."""
    clock = _local_clock(stamps).unique().sort_values()
    phases: list[pd.Index] = [(each - each[0]) % _fixed_step(each)[0] for each in (stamps, clock)]
    if pd.Series(clock).diff().median() >= 28 * DAY:
        phases += [clock.day, clock.days_in_month - clock.day]
    return len(stamps) - max(int(each.value_counts().max()) for each in phases)


def _seconds_in(text: str) -> float | None:
    """Return the seconds in a duration such as `6h`, or None if the text is not one."""
    parts = re.fullmatch(
        r"(\d{1,15}\.?\d*) *(s|min|h|d|w)(ec|econd|ute|our|ay|eek)?s?", text.lower()
    )
    units = {"s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
    return float(parts[1]) * units[parts[2]] if parts else None


def _local_clock(stamps: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Return the stamps as the local clock shows them, with no zone.

    A day's first moment reads as midnight, even where the clock skips it.
    """
    clock = stamps.tz_localize(None)
    just_before = (stamps - pd.Timedelta(seconds=1)).tz_localize(None)
    skipped = clock - just_before > pd.Timedelta(seconds=1)
    return clock.where(~(skipped & (just_before < clock.normalize())), clock.normalize())


def refuse_strays(stamps: pd.DatetimeIndex) -> None:
    """Refuse a few stamps far from all the rest: they are mistyped dates, not a huge gap."""
    ticks = stamps.astype(np.int64).to_numpy()
    few = min(max(1, len(ticks) // 100), 10)
    if len(ticks) < 3:
        return
    span = ticks[-1 - few] - ticks[few]
    # A long record, or a very short one, says little by its span.
    far = max(
        STRAY_YEARS * 365 * (DAY // pd.Timedelta(1, stamps.unit)),
        1000 * np.quantile(np.diff(ticks), 0.25, method="lower"),
    )
    for position, distance in ((0, ticks[few] - ticks[0]), (-1, ticks[-1] - ticks[-1 - few])):
        if distance > far or (len(ticks) >= 8 and distance / 5 > span):
            raise StampError(
                position % len(ticks),
                f"is far from the other times ({stamps[few]} to {stamps[-1 - few]}). "
                "Correct or remove that row.",
            )


def _fixed_step(stamps: pd.DatetimeIndex) -> tuple[pd.Timedelta, int | None]:
    """Return the step, and the position of a stamp that is off it, if there is one."""
    ticks = stamps.astype(np.int64).to_numpy()
    spacings, counts = np.unique(np.diff(ticks), return_counts=True)
    usual = counts >= min(FINEST_STEP_SHARE * counts.sum(), counts.max())
    step = spacings[counts.argmax()]
    finest = spacings[usual].min()
    if not np.any(spacings[usual] % finest):
        step = finest
    phases, which, tally = np.unique(
        (ticks - ticks[0]) % step, return_inverse=True, return_counts=True
    )
    misfit = int(np.argmax(which != tally.argmax())) if len(phases) > 1 else None
    return pd.Timedelta(int(step), unit=stamps.unit), misfit


def _fixed_grid(
    stamps: pd.DatetimeIndex,
    step: pd.Timedelta,
    finish: Callable[[pd.DatetimeIndex], pd.DatetimeIndex],
) -> TimeAxis:
    """Return the grid of stamps that lie on a step. `finish` is applied to the grid's times."""
    index = np.asarray((stamps - stamps[0]) // step)

    def times() -> pd.DatetimeIndex:
        elapsed = pd.to_timedelta(np.arange(index[-1] + 1) * step.to_timedelta64())
        return finish(pd.DatetimeIndex(stamps[0] + elapsed))

    return TimeAxis(Step(step), index, times)


def _monthly_grid(stamps: pd.DatetimeIndex, clock: pd.DatetimeIndex) -> TimeAxis | None:
    """Return the grid of stamps that are whole calendar months apart, or None for others."""
    months = np.asarray(clock.year * 12 + clock.month)
    at_month_end = bool(clock.is_month_end.all())
    # Mid-month stamps wander by a day or two with the month's length.
    if np.diff(months).min() < 1 or not (at_month_end or np.ptp(np.asarray(clock.day)) <= 2):
        return None
    spacing = int(np.gcd.reduce(np.diff(months)))
    index = (months - months[0]) // spacing

    def times() -> pd.DatetimeIndex:
        day = 31 if at_month_end else int(np.median(clock.day))
        every = [
            clock[0] + pd.DateOffset(months=spacing * step, day=day)
            for step in range(index[-1] + 1)
        ]
        values = pd.DatetimeIndex(every).as_unit(clock.unit).to_numpy(copy=True)
        values[index] = clock.values
        return _on_clock_of(stamps, pd.DatetimeIndex(values))

    return TimeAxis(Step(MEAN_MONTH * spacing, spacing), index, times)


def _on_clock_of(stamps: pd.DatetimeIndex, clock: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Return local times in the stamps' zone.

    A repeated hour is taken as its first pass, unless a stamp lies in the second.
    """
    if stamps.tz is None:
        return clock
    first, second = (
        clock.tz_localize(stamps.tz, np.full(len(clock), summer), nonexistent="shift_forward")
        for summer in (True, False)
    )
    return pd.DatetimeIndex(first.where(~second.isin(stamps), second))
