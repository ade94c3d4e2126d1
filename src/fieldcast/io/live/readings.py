"""Records of a stream as readings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.io.columns import Roles, find_roles
from fieldcast.io.entries import UNNAMED_STATION, UNNAMED_VARIABLE, name_quantities
from fieldcast.io.live.records import BadLine
from fieldcast.io.live.times import TimeReader
from fieldcast.io.numbers import LARGEST, MISSING_CODES, is_apart, read_number
from fieldcast.io.positions import listed_stations, loose_name
from fieldcast.io.stamps import TimeOptions
from fieldcast.io.table import Table, plain_name

MOST_VARIABLES = 100
MOST_LAYOUTS = 64
NOWHERE = (np.nan, np.nan)

Report = Callable[[str], None]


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
        self, stations: Table | None, variables: Sequence[str], times: TimeOptions, report: Report
    ) -> None:
        rows = listed_stations(stations).groupby("station").median() if stations else pd.DataFrame()
        listed = {str(name): (lat, lon) for name, lat, lon in rows.itertuples() if lat or lon}
        self._listed = {
            loose_name(name): where for name, where in listed.items() if loose_name(name)
        } | listed
        self._wanted = {name.casefold() for name in variables}
        self._times = TimeReader(times)
        self._report = report
        self._layouts: dict[tuple[str, ...], tuple[Roles, bool]] = {}
        self._decimal_mark: str | None = None
        self._ranges: dict[str, tuple[float, float]] = {}
        """For each variable that has had a number."""
        self._spellings: dict[str, str] = {}
        self._of_words: set[str] = set()

    def read(self, record: dict[str, str], line: int) -> tuple[pd.Timestamp, list[Reading]]:
        roles, is_wide = self._layout(record)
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
            name = variable or (UNNAMED_VARIABLE if is_wide else column)
            if self._wanted and name.casefold() not in self._wanted:
                continue
            value = self._value(record[column], column, name.casefold(), line)
            if value == value:
                who = column if is_wide else station
                where = self._listed.get(who) or self._listed.get(loose_name(who), position)
                name = self._spellings.setdefault(name.casefold(), name)
                readings.append(Reading(line, who, where, name, value))
        return time, readings

    def _layout(self, record: dict[str, str]) -> tuple[Roles, bool]:
        """The columns' roles, and whether the columns of readings are stations."""
        if (columns := tuple(record)) not in self._layouts:
            if len(self._layouts) >= MOST_LAYOUTS:
                self._layouts.clear()
            try:
                # Twice the row, so that an `id` is not taken for a row counter.
                roles = find_roles(Table("the input", pd.DataFrame([record] * 2)))
            except InputError as error:
                raise BadLine(str(error).removeprefix("the input: ").partition(". ")[0]) from None
            is_keyed = roles.station or roles.position
            are_variables = not roles.variable and name_quantities(roles.values)
            is_lone = [plain_name(name) for name in roles.values] == ["value"]
            if is_keyed and roles.variable and len(roles.values) > 1:
                raise BadLine(f"with a '{roles.variable}' column, the readings' must be 'value'")
            self._layouts[columns] = roles, not (is_keyed or are_variables or is_lone)
        return self._layouts[columns]

    def _position(self, record: dict[str, str], columns: tuple[str, str]) -> tuple[float, float]:
        try:
            lat, lon = (self._number(record[name]) for name in columns)
        except InputError as error:
            raise BadLine(f"in the position, {error}") from None
        if np.isnan(lat + lon) or lat == lon == 0:
            return NOWHERE
        if not (-90 <= lat <= 90 and -180 <= lon <= 360):
            raise BadLine(f"{lat:g}, {lon:g} is not a latitude and a longitude")
        return lat, lon - 360 * (lon > 180)

    def _value(self, text: str, column: str, key: str, line: int) -> float:
        try:
            value = self._number(text)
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
