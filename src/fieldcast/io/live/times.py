"""The time of each record of a stream, by the rules for files as far as one line allows."""

import re
from collections.abc import Hashable
from dataclasses import replace
from datetime import datetime

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.live.records import BadLine
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.stamps import read_times
from fieldcast.io.read.table import Table
from fieldcast.io.read.zones import find_zone

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")


class TimeReader:
    def __init__(self, options: ReadOptions) -> None:
        self._zone = find_zone(options.timezone) if options.timezone else None
        self._options = replace(options, timezone=None)
        self._cells: dict[str, str] = {}
        self._time = pd.Timestamp(0)
        self._folds: tuple[pd.Timestamp, pd.Timestamp] | None = None
        self._last_repeated: dict[Hashable, pd.Timestamp] = {}
        self._second_time_round = False

    def read(self, cells: dict[str, str], sensor: Hashable) -> pd.Timestamp:
        """`cells` are those of the time's columns."""
        if cells != self._cells:
            self._time, self._folds = self._in_zone(self._parse(cells))
            self._cells = cells
        if not self._folds:
            self._last_repeated.clear()
            self._second_time_round = False
            return self._time
        # In the hour that the clock repeats, the second pass starts when a sensor's time goes back.
        first = self._folds[0]
        self._second_time_round |= first <= self._last_repeated.get(
            sensor, first - first.resolution
        )
        self._last_repeated[sensor] = first
        return self._folds[self._second_time_round]

    def _parse(self, cells: dict[str, str]) -> pd.Timestamp:
        text = " ".join(cells.values())
        is_free = not self._options.date_format
        if is_free and _ISO.fullmatch(text):
            try:
                return pd.Timestamp(datetime.fromisoformat(text))
            except ValueError:
                raise BadLine(f"'{text}' is not a date") from None
        order = self._options.date_order
        if is_free and not order and (parts := _DAY_AND_MONTH.match(text)):
            first, second = int(parts[1]), int(parts[2])
            if max(first, second) <= 12 and first != second:
                raise InputError(
                    f"'{text}' may have the day or the month first. Say which with `date_order`."
                )
            order = None if first == second else "day-first" if first > 12 else "month-first"
        options = replace(self._options, date_order=order)
        try:
            time = read_times(Table("", pd.DataFrame([cells])), list(cells), [], options)[0]
        except ValueError:
            raise BadLine(f"'{text}' is not a date") from None
        self._options = options
        return time

    def _in_zone(
        self, time: pd.Timestamp
    ) -> tuple[pd.Timestamp, tuple[pd.Timestamp, pd.Timestamp] | None]:
        """The time, and both of its meanings if the clock repeats it."""
        if not 1700 < time.year < 2200:
            raise BadLine(f"{time} is not between the years 1700 and 2200")
        if self._zone is None:
            return time, None
        if time.tzinfo:
            return time.tz_convert(self._zone), None
        skipped = "shift_forward" if time == time.normalize() else "NaT"
        first, second = (time.tz_localize(self._zone, summer, skipped) for summer in (True, False))  # type: ignore[call-overload]
        if pd.isna(first):
            raise BadLine(f"{time} does not exist in {self._zone}")
        return first, None if first == second else (first, second)
