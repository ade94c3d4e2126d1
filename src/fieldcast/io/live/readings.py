"""Parse the cells of a stream's line into a time and readings.

The rules are those for files, as far as one line allows.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.units import conversion, split_unit, without_scale
from fieldcast.data.variables import is_wanted, variable_key
from fieldcast.io.live.lines import BadLine
from fieldcast.io.read.columns import UNNAMED_STATION, UNNAMED_VARIABLE, VALUE, find_roles
from fieldcast.io.read.flags import FALSE, flags_by_column, verdict_of
from fieldcast.io.read.layout import BY_DEFAULT, Known, choose_layout
from fieldcast.io.read.numbers import LARGEST, MISSING_CODES, code_numbers, is_apart, read_number
from fieldcast.io.read.positions import DEGREE_RANGES, listed_stations, loose_name
from fieldcast.io.read.stamps import find_zone, read_times
from fieldcast.io.read.table import Roles, Table, plain_name
from fieldcast.io.read.time_columns import ZONE_IN_NAME
from fieldcast.options.reading import ReadOptions

MOST_VARIABLES = 100
MOST_LAYOUTS = 64
NOWHERE = (np.nan, np.nan)

Report = Callable[[str], None]

_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?")
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d\d")


@dataclass(frozen=True, slots=True)
class Reading:
    """One sensor's one reading of one variable, with the number of the line that it came on."""

    line: int
    station: str
    position: tuple[float, float]
    variable: str
    value: float


class ReadingsReader:
    """Parses the cells of one line after another.

    What it learns, such as the decimal mark, depends on the input alone, so a replay agrees.
    """

    def __init__(
        self,
        stations: Table | None,
        variables: Sequence[str],
        options: ReadOptions,
        units: dict[str, str],
        report: Report,
    ) -> None:
        """Start a reader. `units` are those of the variables seen before."""
        rows = listed_stations(stations).groupby("station").median() if stations else pd.DataFrame()
        listed = {str(name): (lat, lon) for name, lat, lon in rows.itertuples() if lat or lon}
        loose = {loose_name(name): where for name, where in listed.items() if loose_name(name)}
        self._listed = loose | listed
        self._wanted = variables
        self._known = Known(listed, [*variables, *units])
        self._times = _TimeReader(options)
        self._options = options
        self._earlier = list(units)
        self.units = dict(units)
        self._missing_words = {word.casefold() for word in options.missing}
        self._missing_codes = code_numbers(options.missing)
        self._report = report
        self._layouts: dict[tuple[str, ...], Roles] = {}
        self._flags: dict[tuple[str, ...], dict[str, list[str]]] = {}
        self._decimal_mark = options.decimal_mark
        self._ranges: dict[str, tuple[float, float]] = {}
        """The least and the most of each variable that has had a number."""
        self._conversions: dict[tuple[str, str], tuple[str, float, float]] = {}
        self._word_columns: set[str] = set()

    def read(self, cells: dict[str, str], line: int) -> tuple[pd.Timestamp, list[Reading]]:
        """Return a line's time and its readings of the wanted variables, or raise `BadLine`."""
        if "value" in cells and cells.get("observed", "").casefold() in FALSE:
            cells = cells | {"value": cells.get("reading", "")}  # `fill` wrote an estimate here
        roles = self._layout(cells)
        flags = {} if "observed" in cells else self._flags[tuple(cells)]
        if len(levels := self._options.columns.get("station", ())) > 1:
            by_name = {plain_name(name): cell for name, cell in cells.items()}
            station = " ".join(by_name[plain_name(name)] for name in levels).strip()
        elif roles.station:
            station = cells[roles.station]
        else:
            station = "" if roles.position else UNNAMED_STATION
        position = self._position(cells, roles.position) if roles.position else NOWHERE
        variable = cells[roles.variable] if roles.variable else None
        if variable == "" or (roles.station and not station):
            blank = roles.variable if station else roles.station
            raise BadLine(f"the name in '{blank}' is missing")
        if not station and position is NOWHERE:
            raise BadLine("it has neither a station nor a position")
        sensor = station or position, variable
        time = self._times.read({name: cells[name] for name in roles.time}, sensor)

        readings = []
        for column in roles.values:
            name = variable or (UNNAMED_VARIABLE if roles.is_wide else column)
            if not is_wanted(name, self._wanted):
                continue
            if any(verdict_of(flag, cells[flag]) == "invalid" for flag in flags.get(column, ())):
                continue
            value = self._value(cells[column], column, name.casefold(), line)
            if value == value:  # not NaN
                who = column if roles.is_wide else station
                where = self._listed.get(who) or self._listed.get(loose_name(who), position)
                unit = cells[roles.unit] if roles.unit and roles.has_one_variable_a_row else ""
                kept = self._in_kept_unit(name, unit or split_unit(name)[1], value)
                readings.append(Reading(line, who, where, *kept))
        return time, readings

    def _layout(self, cells: dict[str, str]) -> Roles:
        """Return the roles of a line's columns, which are found once for each set of columns."""
        if (columns := tuple(cells)) not in self._layouts:
            if len(self._layouts) >= MOST_LAYOUTS:
                self._layouts.clear()
                self._flags.clear()
            try:
                # Twice the row, so that an `id` is not taken for a row counter.
                table = Table("the input", pd.DataFrame([cells] * 2))
                roles = find_roles(table, self._options)
            except InputError as error:
                raise BadLine(str(error).removeprefix("the input: ").partition(". ")[0]) from None
            is_keyed = roles.station or roles.position or "value" in self._options.columns
            numbers = dict.fromkeys(roles.values, np.zeros(0))
            if not is_keyed and roles.values != table.named(VALUE):
                is_wide, note = choose_layout(table, roles, numbers, self._options, self._known)
                if len(numbers) > 1 and BY_DEFAULT in note:
                    self._report(note)
                roles = replace(roles, is_wide=is_wide)
            self._flags[columns] = flags_by_column(columns, roles.values)
            if roles.variable and not roles.is_wide and len(roles.values) > 1:
                raise BadLine(f"with a '{roles.variable}' column, the readings' must be 'value'")
            self._layouts[columns] = roles
        return self._layouts[columns]

    def _in_kept_unit(self, name: str, unit: str, value: float) -> tuple[str, float]:
        """Return the name that a variable first had, and the value in its first unit."""
        if (written := (name, unit)) not in self._conversions:
            if len(self._conversions) >= 10 * MOST_VARIABLES:
                self._conversions.clear()
            name, unit, divisor = without_scale(name, unit)
            own = [known for known in self.units if known.casefold() == name.casefold()]
            # Two columns of this input, like `T (C)` and `T (F)`, are meant to stay apart.
            alike = [known for known in self._earlier if variable_key(known) == variable_key(name)]
            is_free = len(alike) == 1 and not any(
                alike[0] in roles.values for roles in self._layouts.values()
            )
            kept = name
            if own:
                kept = own[0]
            elif is_free:
                kept = alike[0]
            target = self.units[kept] = self.units.get(kept) or unit
            try:
                factor, offset = conversion(kept, variable_key(kept), unit or target, target)
            except InputError as error:
                raise BadLine(str(error).partition(". ")[0]) from None
            self._conversions[written] = kept, factor / divisor, offset
        kept, factor, offset = self._conversions[written]
        return kept, value * factor + offset

    def _position(self, cells: dict[str, str], columns: tuple[str, str]) -> tuple[float, float]:
        """Return a line's latitude and longitude, or `NOWHERE` if they are missing or 0,0."""
        try:
            lat, lon = (self._number(cells[name]) for name in columns)
        except InputError as error:
            raise BadLine(f"in the position, {error}") from None
        if np.isnan(lat + lon) or lat == lon == 0:
            return NOWHERE
        if not all(
            least <= each <= most
            for each, (least, most) in zip((lat, lon), DEGREE_RANGES, strict=True)
        ):
            raise BadLine(f"{lat:g}, {lon:g} is not a latitude and a longitude")
        return lat, (lon - 360 if lon > 180 else lon)

    def _value(self, text: str, column: str, key: str, line: int) -> float:
        """Return the reading in a cell, or NaN if it holds none. `key` identifies its variable."""
        if text.casefold() in self._missing_words:
            return np.nan
        try:
            if (value := self._number(text)) in self._missing_codes:
                return np.nan
        except InputError as error:
            # A column that has held only words is a label, and is reported once.
            if key in self._ranges or column not in self._word_columns:
                self._report(f"line {line}, column '{column}': {error}; left out.")
            if len(self._word_columns) < MOST_VARIABLES:
                self._word_columns.add(column)
            return np.nan
        least, most = self._ranges.get(key, (0.0, 0.0))
        if value != value or (value in MISSING_CODES and is_apart(value, least, most)):
            return np.nan
        if key not in self._ranges and len(self._ranges) >= MOST_VARIABLES:
            raise BadLine(f"the limit of {MOST_VARIABLES} variables is reached")
        self._ranges[key] = min(least, value), max(most, value)
        return value

    def _number(self, text: str) -> float:
        """Parse a cell, and remember what it shows of the decimal mark."""
        number, self._decimal_mark = read_number(text, self._decimal_mark)
        if abs(number) > LARGEST:
            raise InputError(f"{text} is not a reading")
        return number


class _TimeReader:
    """Parses the time of one line after another, and learns the order of day and month."""

    def __init__(self, options: ReadOptions) -> None:
        self._zone = find_zone(options.timezone) if options.timezone else None
        self._options = replace(options, timezone=None)
        self._cells: dict[str, str] = {}
        self._time = pd.Timestamp(0)
        self._both_meanings: tuple[pd.Timestamp, pd.Timestamp] | None = None
        self._last_repeated: dict[Hashable, pd.Timestamp] = {}
        self._is_second_pass = False

    def read(self, cells: dict[str, str], sensor: Hashable) -> pd.Timestamp:
        """Return a line's time. `cells` are those of the time's columns."""
        if cells != self._cells:
            self._time, self._both_meanings = self._in_zone(self._parse(cells))
            self._cells = cells
        if not self._both_meanings:
            self._last_repeated.clear()
            self._is_second_pass = False
            return self._time
        # In the hour that the clock repeats, the second pass starts when a sensor's time goes back.
        first, second = self._both_meanings
        previous = self._last_repeated.get(sensor)
        if previous is not None and first <= previous:
            self._is_second_pass = True
        self._last_repeated[sensor] = first
        return second if self._is_second_pass else first

    def _parse(self, cells: dict[str, str]) -> pd.Timestamp:
        text = " ".join(cells.values())
        has_no_format = not self._options.date_format
        if has_no_format and _ISO.fullmatch(text) and not ZONE_IN_NAME.search(" ".join(cells)):
            try:
                return pd.Timestamp(datetime.fromisoformat(text))
            except ValueError:
                raise BadLine(f"'{text}' is not a date") from None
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
            time = read_times(Table("", pd.DataFrame([cells])), list(cells), [], options)[0]
        except ValueError:
            raise BadLine(f"'{text}' is not a date") from None
        self._options = options
        return time

    def _in_zone(
        self, time: pd.Timestamp
    ) -> tuple[pd.Timestamp, tuple[pd.Timestamp, pd.Timestamp] | None]:
        """Return the time in the user's zone, and both of its meanings if the clock repeats it."""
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
