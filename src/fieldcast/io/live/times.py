"""Parse the time of one line after another, and learn the order of day and month on the way."""

import math
import re
from collections.abc import Hashable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.live.payloads import BadLine
from fieldcast.io.read.stamps import find_zone, read_times
from fieldcast.io.read.table import Table, clean_text
from fieldcast.io.read.time_columns import ZONE_IN_NAME
from fieldcast.options.reading import ReadOptions

Moment = tuple[int, float]
"""Microseconds from 1970, and seconds ahead of UTC, as `Readings` holds them."""

MOST_REMEMBERED = 10_000
TWO_HOURS_US = 7_200_000_000

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_UNIX = re.compile(r"(1[0-8][0-9]{8})((?:[0-9]{3}){0,3})")
"""From 19 on, such digits may be a date, which the reader of files tells apart."""
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")


class TimeReader:
    def __init__(self, options: ReadOptions) -> None:
        self._zone = find_zone(options.timezone) if options.timezone else None
        self._given = self._options = replace(options, timezone=None)
        self._meanings: dict[Hashable, tuple[Moment, ...]] = {}
        self._last_repeated: dict[Hashable, int] = {}
        self._is_second_pass = False

    def forget_order(self) -> None:
        """Unlearn the order of day and month, as another sender's lines follow."""
        if self._options.date_order != self._given.date_order:
            self._options = self._given
            self._meanings.clear()

    def read(
        self,
        columns: tuple[str, ...],
        cells: str | tuple[str, ...],
        sensor: Hashable,
        arrival: datetime | None,
    ) -> Moment:
        """Return the time in the cells of these columns. `arrival` is when the line came."""
        meanings = self._meanings.get((columns, cells)) or self._new_meanings(columns, cells)
        if len(meanings) == 1:
            if self._last_repeated:
                self._last_repeated.clear()
                self._is_second_pass = False
            return meanings[0]
        first, second = meanings
        if arrival and 0 <= (now := arrival.timestamp() * 1e6) - first[0] < TWO_HOURS_US:
            return min(meanings, key=lambda meaning: abs(meaning[0] - now))
        # In the hour that the clock repeats, the second pass starts when a sensor's time goes back.
        previous = self._last_repeated.get(sensor)
        if previous is not None and first[0] <= previous:
            self._is_second_pass = True
        self._last_repeated[sensor] = first[0]
        return second if self._is_second_pass else first

    def read_all(
        self, columns: tuple[str, ...], distinct: Sequence[str | tuple[str, ...]]
    ) -> list[Moment | None] | None:
        """Return each time, or None for a bad one. There is no list if the rows' order matters."""
        moments: list[Moment | None] = []
        for cells in distinct:
            try:
                first, *others = self._meanings.get((columns, cells)) or self._new_meanings(
                    columns, cells
                )
            except BadLine:
                moments.append(None)
                continue
            except InputError:
                return None
            if others or self._last_repeated:
                return None
            moments.append(first)
        return moments

    def of_arrival(self, arrival: datetime) -> Moment:
        return self._in_zone(arrival)[0]

    def _new_meanings(
        self, columns: tuple[str, ...], cells: str | tuple[str, ...]
    ) -> tuple[Moment, ...]:
        if len(self._meanings) >= MOST_REMEMBERED:
            self._meanings.clear()
        texts = [clean_text(cells)] if isinstance(cells, str) else list(map(clean_text, cells))
        meanings = self._in_zone(self._parse(columns, texts))
        if len(str(cells)) < 100:
            self._meanings[columns, cells] = meanings
        return meanings

    def _parse(self, columns: Sequence[str], cells: Sequence[str]) -> datetime:
        text = " ".join(cells)
        has_no_format = not self._options.date_format
        if has_no_format and _ISO.fullmatch(text) and not ZONE_IN_NAME.search(" ".join(columns)):
            try:
                return datetime.fromisoformat(text)
            except ValueError:
                raise BadLine(f"'{text}' is not a date") from None
        if has_no_format and (unix := _UNIX.fullmatch(text)):
            microseconds = int(unix[2][:6].ljust(6, "0"))
            return datetime.fromtimestamp(int(unix[1]), UTC).replace(microsecond=microseconds)
        order = self._options.date_order
        if has_no_format and not order and (parts := _DAY_AND_MONTH.match(text)):
            first, second = int(parts[1]), int(parts[2])
            if max(first, second) <= 12 and first != second:
                raise InputError(
                    f"'{text}' may have the day or the month first. Say which with `date_order`."
                )
            if first != second:
                order = "day-first" if first > 12 else "month-first"
        options = replace(self._options, date_order=order)
        try:
            table = Table("", pd.DataFrame([cells], columns=list(columns)))
            time = read_times(table, list(columns), [], options)[0].to_pydatetime(warn=False)
        except (ValueError, OverflowError):
            raise BadLine(f"'{text}' is not a date") from None
        self._options = options
        return time

    def _in_zone(self, time: datetime) -> tuple[Moment, ...]:
        """Return what a time means in the user's zone: two moments, if the clock repeats it."""
        if not 1700 < time.year < 2200:
            raise BadLine(f"{time} is not between the years 1700 and 2200")
        if self._zone is None or time.tzinfo:
            return (_moment(time.astimezone(self._zone) if self._zone else time),)
        first, second = (_moment(time.replace(tzinfo=self._zone, fold=fold)) for fold in (0, 1))
        # A day whose midnight the clock skips still has a date.
        if first > second and (time.hour or time.minute or time.second):
            raise BadLine(f"{time} does not exist in {self._zone}")
        return (first, second) if first < second else (first,)


def _moment(time: datetime) -> Moment:
    since, offset = time.replace(tzinfo=None) - _EPOCH, time.utcoffset()
    if offset is None:
        return since // _MICROSECOND, math.nan
    return (since - offset) // _MICROSECOND, offset.total_seconds()
