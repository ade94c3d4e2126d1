"""A record's steps as calendar days, and its days as months or years."""

import numpy as np
import pandas as pd

from fieldcast.analysis.limits import Limit
from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.record import Record
from fieldcast.data.timegrid import DAY

UNITS = {"day": "D", "month": "M", "year": "Y"}
LONGEST_DAYS = {"day": 2, "month": 32, "year": 367}
COUNTS = ("days_above", "steps_above")
HOUR = pd.Timedelta(hours=1)
VALID_SHARE = 0.75
"""An hour, an 8-hour mean or a day needs this share of its values, by EU Directive 2008/50/EC."""


class Calendar:
    """Statistics of arrays of stations by steps, as stations by periods, on the record's clock."""

    def __init__(self, record: Record, period: str, daily: str, counts_days: bool) -> None:
        _check(record, period, daily, counts_days)
        self._daily, step = daily, record.step
        # The steps just outside the record show how long its first and last periods are.
        margin = int(DAY * LONGEST_DAYS[period] / step.duration) + 2
        if margin > 40_000_000:
            raise InputError(f"A {period} has too many steps of {step}. Give `step='1min'`.")
        numbers = np.arange(-margin, len(record.times) + margin)
        clock = record.clock
        starts = clock.times(numbers - (record.stamps == "end"))
        local, own = starts.tz_localize(None).to_numpy(), slice(margin, -margin)

        def split(labels: Array) -> tuple[Array, Indices, Indices]:
            """Return the labels in the record, where each begins, and its steps in the calendar."""
            labels = np.maximum.accumulate(labels)  # the clocks may go back over midnight
            found, firsts = np.unique(labels[own], return_index=True)
            return (
                found,
                firsts,
                np.searchsorted(labels, found, "right") - np.searchsorted(labels, found),
            )

        periods, self._firsts, self._sizes = split(local.astype(f"M8[{UNITS[period]}]"))
        _, self._day_firsts, self._day_sizes = split(local.astype("M8[D]"))
        self._period_days = np.searchsorted(self._day_firsts, self._firsts)
        if daily == "max-8h":
            into_hour = local - local.astype("M8[h]")
            hours = starts.tz_convert(None) if starts.tz else starts
            _, self._hour_firsts, self._hour_sizes = split(hours.to_numpy() - into_hour)
            self._day_hours = np.searchsorted(self._hour_firsts, self._day_firsts)

        self.times = pd.DatetimeIndex(periods.astype("M8[us]"))
        """Each period's start."""
        if record.times.tz:
            summer = np.ones(len(periods), bool)
            self.times = self.times.tz_localize(record.times.tz, summer, "shift_forward")
        self.in_record = np.diff(self._firsts, append=len(record.times)) / self._sizes
        """The share of each period that lies within the record."""

    def share(self, cells: Array) -> Array:
        """Return the share of each whole period's steps that the marked cells make up."""
        return np.add.reduceat(cells, self._firsts, axis=1, dtype=float) / self._sizes

    def statistic(self, name: str, values: Array, is_amount: bool, limit: Limit | None) -> Array:
        """Return a statistic of the table, by its name. A period with no value has NaN."""
        if name in COUNTS:
            assert limit is not None
            if name == "steps_above":
                return _count_above(values, self._firsts, limit)
            return _count_above(self._days(values, is_amount), self._period_days, limit)
        if name == "total":
            return _totals(values, self._firsts, 0)
        firsts = self._firsts
        if self._daily == "max-8h":
            values, firsts = self._days(values, is_amount), self._period_days
        if name == "max":
            return np.fmax.reduceat(values, firsts, axis=1)
        if name.startswith("p"):
            return _percentiles(values, firsts, float(name[1:]))
        return _means(values, firsts, 0)

    def _days(self, values: Array, is_amount: bool) -> Array:
        if self._daily == "mean":
            return (_totals if is_amount else _means)(values, self._day_firsts, self._day_sizes)
        hours = _means(values, self._hour_firsts, self._hour_sizes)
        running = pd.DataFrame(hours.T).rolling(8, min_periods=6).mean().to_numpy().T
        steps_in_hour = np.median(self._hour_sizes)
        is_valid = np.add.reduceat(np.isfinite(running), self._day_hours, axis=1) >= (
            VALID_SHARE * self._day_sizes / steps_in_hour
        )
        return np.where(is_valid, np.fmax.reduceat(running, self._day_hours, axis=1), np.nan)


def _means(values: Array, firsts: Indices, sizes: Indices | int) -> Array:
    """Return the means of the runs from `firsts`, or NaN where too few steps have a value."""
    known = np.isfinite(values)
    counts = np.add.reduceat(known, firsts, axis=1, dtype=np.int32)
    sums = np.add.reduceat(np.where(known, values, 0), firsts, axis=1, dtype=float)
    return sums / np.where(counts >= np.maximum(VALID_SHARE * sizes, 1), counts, np.nan)


def _totals(values: Array, firsts: Indices, sizes: Indices | int) -> Array:
    return _means(values, firsts, sizes) * np.add.reduceat(np.isfinite(values), firsts, axis=1)


def _count_above(values: Array, firsts: Indices, limit: Limit) -> Array:
    valid = np.add.reduceat(np.isfinite(values), firsts, axis=1)
    return np.where(valid, np.add.reduceat(limit.is_exceeded(values), firsts, axis=1), np.nan)


def _percentiles(values: Array, firsts: Indices, percent: float) -> Array:
    """Return each run's least value that this share of its values does not exceed."""
    columns = []
    for run in np.split(values, firsts[1:], axis=1):
        ranks = np.ceil(np.isfinite(run).sum(axis=1, keepdims=True) * percent / 100 - 1e-9)
        columns.append(np.take_along_axis(np.sort(run), np.maximum(ranks - 1, 0).astype(int), 1))
    return np.hstack(columns)


def _check(record: Record, period: str, daily: str, counts_days: bool) -> None:
    step = record.step
    if not record.is_regular:
        raise InputError("The times keep to no step. Give one, such as `step='1h'`.")
    if step.duration > DAY * (LONGEST_DAYS[period] - 1):
        raise InputError(f"The step of {step} is longer than a {period}. Choose a longer `period`.")
    if counts_days and step.duration > DAY:
        raise InputError(
            f"Days above a limit cannot be counted from steps of {step}. Drop `above`, "
            "or ask for `statistic='steps_above'`."
        )
    if daily == "max-8h" and HOUR % step.duration:
        raise InputError(
            f"An 8-hour mean needs a step that divides an hour, not {step}. Drop `daily`."
        )
