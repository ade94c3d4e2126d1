"""Records of a stream as readings."""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from fieldcast.data.conventions import is_wanted, variable_key
from fieldcast.data.errors import InputError
from fieldcast.data.units import conversion, split_unit
from fieldcast.io.live.lines import BadLine
from fieldcast.io.read.columns import UNNAMED_STATION, UNNAMED_VARIABLE, find_roles
from fieldcast.io.read.numbers import LARGEST, MISSING_CODES, code_numbers, is_apart, read_number
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.positions import RANGES, listed_stations, loose_name
from fieldcast.io.read.stamps import find_zone, read_times
from fieldcast.io.read.table import Roles, Table

MOST_VARIABLES = 100
MOST_LAYOUTS = 64
NOWHERE = (np.nan, np.nan)

Report = Callable[[str], None]

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")


@dataclass(frozen=True, slots=True)
class Reading:
    line: int
    station: str
    position: tuple[float, float]
    variable: str
    value: float


class ReadingsReader:
    """What it learns, such as the decimal mark, depends on the input alone, so a replay agrees."""

    def __init__(
        self,
        stations: Table | None,
        variables: Sequence[str],
        options: ReadOptions,
        units: dict[str, str],
        report: Report,
    ) -> None:
        """`units` are those of the variables seen before."""
        rows = listed_stations(stations).groupby("station").median() if stations else pd.DataFrame()
        listed = {str(name): (lat, lon) for name, lat, lon in rows.itertuples() if lat or lon}
        self._listed = {
            loose_name(name): where for name, where in listed.items() if loose_name(name)
        } | listed
        self._wanted = variables
        self._times = TimeReader(options)
        self._options, self._earlier, self.units = options, list(units), dict(units)
        self._no_reading = (
            {word.casefold() for word in options.missing},
            code_numbers(options.missing),
        )
        self._report = report
        self._layouts: dict[tuple[str, ...], Roles] = {}
        self._decimal_mark: str | None = None
        self._ranges: dict[str, tuple[float, float]] = {}
        """For each variable that has had a number."""
        self._conversions: dict[tuple[str, str], tuple[str, float, float]] = {}
        self._of_words: set[str] = set()

    def read(self, record: dict[str, str], line: int) -> tuple[pd.Timestamp, list[Reading]]:
        roles = self._layout(record)
        station = (
            record[roles.station] if roles.station else "" if roles.position else UNNAMED_STATION
        )
        position = self._position(record, roles.position) if roles.position else NOWHERE
        variable = record[roles.variable] if roles.variable else None
        if variable == "" or (roles.station and not station):
            raise BadLine(
                f"the name in '{roles.variable if station else roles.station}' is missing"
            )
        if not station and position is NOWHERE:
            raise BadLine("it has neither a station nor a position")
        sensor = station or position, variable
        time = self._times.read({name: record[name] for name in roles.time}, sensor)

        readings = []
        for column in roles.values:
            name = variable or (UNNAMED_VARIABLE if roles.is_wide else column)
            if not is_wanted(name, self._wanted):
                continue
            value = self._value(record[column], column, name.casefold(), line)
            if value == value:
                who = column if roles.is_wide else station
                where = self._listed.get(who) or self._listed.get(loose_name(who), position)
                unit = record[roles.unit] if roles.unit and roles.has_one_variable_a_row else ""
                kept = self._in_kept_unit(name, unit or split_unit(name)[1], value)
                readings.append(Reading(line, who, where, *kept))
        return time, readings

    def _layout(self, record: dict[str, str]) -> Roles:
        if (columns := tuple(record)) not in self._layouts:
            if len(self._layouts) >= MOST_LAYOUTS:
                self._layouts.clear()
            try:
                # Twice the row, so that an `id` is not taken for a row counter.
                table = Table("the input", pd.DataFrame([record] * 2))
                roles = find_roles(table, self._options, may_move=True)
            except InputError as error:
                raise BadLine(str(error).removeprefix("the input: ").partition(". ")[0]) from None
            if roles.variable and not roles.is_wide and len(roles.values) > 1:
                raise BadLine(f"with a '{roles.variable}' column, the readings' must be 'value'")
            self._layouts[columns] = roles
        return self._layouts[columns]

    def _in_kept_unit(self, name: str, unit: str, value: float) -> tuple[str, float]:
        """A variable keeps the name and the unit that it first had."""
        if (name, unit) not in self._conversions:
            self._conversions = (
                self._conversions if len(self._conversions) < 10 * MOST_VARIABLES else {}
            )
            own = [known for known in self.units if known.casefold() == name.casefold()]
            # Two columns of this input, like `T (C)` and `T (F)`, are meant to stay apart.
            alike = [known for known in self._earlier if variable_key(known) == variable_key(name)]
            is_free = len(alike) == 1 and not any(
                alike[0] in roles.values for roles in self._layouts.values()
            )
            kept = next(iter(own or alike * is_free), name)
            target = self.units[kept] = self.units.get(kept) or unit
            try:
                change = conversion(kept, variable_key(kept), unit or target, target)
            except InputError as error:
                raise BadLine(str(error).partition(". ")[0]) from None
            self._conversions[name, unit] = kept, *change
        kept, factor, offset = self._conversions[name, unit]
        return kept, value * factor + offset

    def _position(self, record: dict[str, str], columns: tuple[str, str]) -> tuple[float, float]:
        try:
            lat, lon = (self._number(record[name]) for name in columns)
        except InputError as error:
            raise BadLine(f"in the position, {error}") from None
        if np.isnan(lat + lon) or lat == lon == 0:
            return NOWHERE
        if not all(
            least <= each <= most for each, (least, most) in zip((lat, lon), RANGES, strict=True)
        ):
            raise BadLine(f"{lat:g}, {lon:g} is not a latitude and a longitude")
        return lat, lon - 360 * (lon > 180)

    def _value(self, text: str, column: str, key: str, line: int) -> float:
        words, codes = self._no_reading
        try:
            if text.casefold() in words or (value := self._number(text)) in codes:
                return np.nan
        except InputError as error:
            # A column that has held only words is a label, and is reported once.
            if key in self._ranges or column not in self._of_words:
                self._report(f"line {line}, column '{column}': {error}; left out.")
            if len(self._of_words) < MOST_VARIABLES:
                self._of_words.add(column)
            return np.nan
        least, most = self._ranges.get(key, (0.0, 0.0))
        if value != value or (value in MISSING_CODES and is_apart(value, least, most)):
            return np.nan
        if key not in self._ranges and len(self._ranges) >= MOST_VARIABLES:
            raise BadLine(f"the limit of {MOST_VARIABLES} variables is reached")
        self._ranges[key] = min(least, value), max(most, value)
        return value

    def _number(self, text: str) -> float:
        number, self._decimal_mark = read_number(text, self._decimal_mark)
        if abs(number) > LARGEST:
            raise InputError(f"{text} is not a reading")
        return number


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
