"""Parse the cells of a stream's rows into readings.

The rules are those for files, as far as one line allows. They are applied once to each set of
columns and once to each sensor, so that a usual row costs only a few look-ups.
"""

import re
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from math import inf, nan
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.units import conversion, split_unit, without_scale
from fieldcast.data.variables import is_wanted, variable_key
from fieldcast.io.live.columns import Reading, Readings
from fieldcast.io.live.lines import Row
from fieldcast.io.live.payloads import BadLine
from fieldcast.io.live.times import TimeReader
from fieldcast.io.read.columns import UNNAMED_STATION, UNNAMED_VARIABLE, VALUE, find_roles
from fieldcast.io.read.flags import FALSE, flags_by_column, verdict_of
from fieldcast.io.read.layout import BY_DEFAULT, Known, choose_layout
from fieldcast.io.read.numbers import LARGEST, MISSING_CODES, code_numbers, is_apart, read_number
from fieldcast.io.read.positions import DEGREE_RANGES, listed_stations, loose_name
from fieldcast.io.read.table import NotReadings, Roles, Table, clean_text, plain_name
from fieldcast.options.reading import ReadOptions

MOST_VARIABLES = 100
MOST_LAYOUTS = 256
MOST_SERIES = 200_000
"""So many series are remembered, and then worked out afresh."""
LONGEST_NAME = 200
NOWHERE = (np.nan, np.nan)
ARRIVAL = "timestamp"
PLAIN_NUMBER = r"-?[0-9]+(?:\.[0-9]+)?"

Report = Callable[[str], None]

_is_plain = re.compile(PLAIN_NUMBER).fullmatch


@dataclass(slots=True)
class _Range:
    """The least and the most of a variable's numbers. It takes in 0 once there is one."""

    least: float = inf
    most: float = -inf


@dataclass(slots=True)
class _Series:
    """One column of one sensor's rows."""

    cell: int
    column: str
    beside: list[str]
    station: str
    position: tuple[float, float]
    name: str
    unit: str
    """The name and the unit are as written, and the first number settles the rest."""
    variable: str = ""
    factor: float = 1.0
    offset: float = 0.0
    range: _Range = field(default_factory=_Range)

    def facts(self) -> tuple[int, float, float, float, float, str, str, float, float]:
        """Return the cell, the range, the conversion, and the columns that all readings share."""
        numbers = self.cell, self.range.least, self.range.most, self.factor, self.offset
        return *numbers, self.station, self.variable, *self.position


@dataclass
class Layout:
    """What is known of the rows that have one set of columns."""

    columns: list[str]
    roles: Roles
    flags: dict[str, list[str]]
    time_columns: tuple[str, ...]
    """There are none if the rows take the time of their arrival."""
    time_places: list[int]
    key_places: list[int]
    """The cells that say whose readings a row has, and whether they are valid."""
    sensors: dict[Hashable, tuple[Hashable, list[_Series]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.time_cells, self.key_cells = _picker(self.time_places), _picker(self.key_places)


class ReadingsReader:
    """Parses one row after another, and keeps the readings until they are taken.

    What it learns, such as the decimal mark, depends on the input alone, so a replay agrees.
    """

    def __init__(
        self,
        stations: Table | None,
        variables: Sequence[str],
        options: ReadOptions,
        units: dict[str, str],
        report: Report,
        report_loss: Report | None = None,
    ) -> None:
        """Start a reader. `units` are those of the variables seen before.

        `report_loss` takes the messages of cells that should have been readings, if `report` is
        to have only the remarks.
        """
        rows = listed_stations(stations).groupby("station").median() if stations else pd.DataFrame()
        listed = {str(name): (lat, lon) for name, lat, lon in rows.itertuples() if lat or lon}
        loose = {loose_name(name): where for name, where in listed.items() if loose_name(name)}
        self._listed = loose | listed
        self._wanted = variables
        self._known = Known(listed, [*variables, *units])
        self.times = TimeReader(options)
        self._options = options
        self._earlier = list(units)
        self.units = dict(units)
        self.arrival: Callable[[], datetime] = no_arrival
        """Gives the time of a row that has none."""
        self._received: datetime | None = None
        self._missing_words = {word.casefold() for word in options.missing}
        self.missing_codes = code_numbers(options.missing)
        self._report, self._report_loss = report, report_loss or report
        self.layouts: dict[tuple[str, ...], Layout] = {}
        self._series_count = 0
        self._decimal_mark = options.decimal_mark
        self._ranges = {name.casefold(): _Range(0.0, 0.0) for name in units}
        self._conversions: dict[tuple[str, str], tuple[str, float, float]] = {}
        self._word_columns: set[str] = set()
        self._readings: list[Reading] = []

    @property
    def count(self) -> int:
        """The number of readings that wait to be taken."""
        return len(self._readings)

    @property
    def has_decimal_commas(self) -> bool:
        return self._decimal_mark == ","

    def begin_message(self, received: datetime) -> None:
        """Start on another input, whose sender may write numbers, dates and units otherwise."""
        self._decimal_mark, self._received = self._options.decimal_mark, received
        self.times.forget_order()
        self._word_columns.clear()
        self._earlier = list(self.units)

    def take(self) -> Readings:
        """Return the readings of the rows since the last call."""
        readings, self._readings = self._readings, []
        return Readings.of(readings)

    def read(self, row: Row, line: int) -> None:
        """Keep a row's readings of the wanted variables, or raise `BadLine`."""
        columns, cells = row
        layout = self.layouts.get(columns) or self._new_layout(columns, cells)
        sensor, own = layout.sensors.get(layout.key_cells(cells)) or self._new_sensor(layout, cells)
        if names := layout.time_columns:
            tick, offset = self.times.read(names, layout.time_cells(cells), sensor, self._received)
        else:
            tick, offset = self.times.of_arrival(self.arrival())
        found = []
        for series in own:
            text, known = cells[series.cell], series.range
            is_usual = (
                self._decimal_mark != ","
                and _is_plain(text)
                and known.least <= (value := float(text)) <= known.most
                and value not in self.missing_codes
            )
            if not is_usual and (value := self._value(clean_text(text), series, line)) != value:
                continue
            lat, lon = series.position
            value = value * series.factor + series.offset
            found.append((line, tick, offset, series.station, series.variable, lat, lon, value))
        self._readings += found or [(line, tick, offset, "", "", nan, nan, nan)]

    def _new_layout(self, written: tuple[str, ...], row: list[str]) -> Layout:
        """Find the roles of a row's columns."""
        if len(self.layouts) >= MOST_LAYOUTS:
            self.layouts.clear()
        columns = list(map(clean_text, written))
        cells = dict(zip(columns, map(clean_text, row), strict=True))
        table, roles = self._roles(cells)
        is_keyed = roles.station or roles.position or "value" in self._options.columns
        numbers = dict.fromkeys(roles.values, np.zeros(0))
        if not is_keyed and roles.values != table.named(VALUE):
            is_wide, note = choose_layout(table, roles, numbers, self._options, self._known)
            if len(numbers) > 1 and BY_DEFAULT in note:
                self._report(note)
            roles = replace(roles, is_wide=is_wide)
        if roles.variable and not roles.is_wide and len(roles.values) > 1:
            raise BadLine(f"with a '{roles.variable}' column, the readings' must be 'value'")
        flags = {} if "observed" in cells else flags_by_column(columns, roles.values)
        levels = set(map(plain_name, self._options.columns.get("station", ())))
        keys = {roles.station, roles.variable, roles.unit, "observed", *(roles.position or ())}
        keys.update(*flags.values(), (name for name in columns if plain_name(name) in levels))
        times = tuple(name for name in roles.time if name in cells)
        layout = self.layouts[written] = Layout(
            columns,
            roles,
            flags,
            times,
            [columns.index(name) for name in times],
            [at for at, name in enumerate(columns) if name in keys],
        )
        return layout

    def _roles(self, cells: dict[str, str]) -> tuple[Table, Roles]:
        """Return a table of the row, and its roles. One with no time gets a column for it."""
        # Twice the row, so that an `id` is not taken for a row counter.
        table = Table("the input", pd.DataFrame([cells] * 2))
        try:
            return table, find_roles(table, self._options)
        except InputError as error:
            if isinstance(error, NotReadings) and ARRIVAL not in cells:
                return self._roles({ARRIVAL: datetime.now(UTC).isoformat()} | cells)
            raise BadLine(str(error).removeprefix("the input: ").partition(". ")[0]) from None

    def _new_sensor(self, layout: Layout, row: list[str]) -> tuple[Hashable, list[_Series]]:
        """Return whose row this is, and the series that its cells belong to."""
        roles, cells = layout.roles, dict(zip(layout.columns, map(clean_text, row), strict=True))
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

        places = {name: at for at, name in enumerate(layout.columns)}
        if cells.get("observed", "").casefold() in FALSE:  # `fill` wrote an estimate here
            places["value"] = places.get("reading", -1)
        unit = cells[roles.unit] if roles.unit and roles.has_one_variable_a_row else ""
        own = []
        for column in roles.values:
            name = variable or (UNNAMED_VARIABLE if roles.is_wide else column)
            verdicts = [verdict_of(flag, cells[flag]) for flag in layout.flags.get(column, ())]
            if is_wanted(name, self._wanted) and "invalid" not in verdicts and places[column] >= 0:
                who = column if roles.is_wide else station
                if max(map(len, (who, name, unit))) > LONGEST_NAME or "\0" in who + name + unit:
                    raise BadLine(f"a name has over {LONGEST_NAME} characters, or a null byte")
                where = self._listed.get(who) or self._listed.get(loose_name(who), position)
                own.append(_Series(places[column], column, roles.values, who, where, name, unit))

        if self._series_count > MOST_SERIES:
            self._series_count = 0
            for each in self.layouts.values():
                each.sensors.clear()
        key = layout.key_cells(row)
        self._series_count += 1 + len(own) + len(str(key)) // LONGEST_NAME
        layout.sensors[key] = (station or position, variable), own
        return layout.sensors[key]

    def _in_kept_unit(self, name: str, unit: str, beside: list[str]) -> tuple[str, float, float]:
        """Return a variable's first name, and the factor and the offset to its first unit.

        `beside` are the row's columns of readings.
        """
        if (written := (name, unit)) not in self._conversions:
            if len(self._conversions) >= 10 * MOST_VARIABLES:
                self._conversions.clear()
            name, unit, divisor = without_scale(name, unit)
            own = [known for known in self.units if known.casefold() == name.casefold()]
            # Two columns of one table, like `T (C)` and `T (F)`, are meant to stay apart.
            alike = [known for known in self._earlier if variable_key(known) == variable_key(name)]
            is_free = len(alike) == 1 and alike[0] not in beside
            kept = name
            if own:
                kept = own[0]
            elif is_free:
                kept = alike[0]
            elif len(self.units) >= MOST_VARIABLES:
                raise BadLine(f"the limit of {MOST_VARIABLES} variables is reached")
            target = self.units[kept] = self.units.get(kept) or unit
            try:
                factor, offset = conversion(kept, variable_key(kept), unit or target, target)
            except InputError as error:
                raise BadLine(str(error).partition(". ")[0]) from None
            self._conversions[written] = kept, factor / divisor, offset
        return self._conversions[written]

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

    def _value(self, text: str, series: _Series, line: int) -> float:
        """Return the number in a cell, or NaN if it holds no reading."""
        key, column = series.name.casefold(), series.column
        if text.casefold() in self._missing_words:
            return nan
        try:
            if (value := self._number(text)) in self.missing_codes:
                return nan
        except InputError as error:
            message = f"line {line}, column '{column}': {error}; left out."
            if key in self._ranges:
                self._report_loss(message)
            elif column not in self._word_columns:  # a column of words alone is a label
                self._report(message)
            if len(self._word_columns) < MOST_VARIABLES:
                self._word_columns.add(column)
            return nan
        known = self._ranges.get(key) or _Range(0.0, 0.0)
        if value != value or (value in MISSING_CODES and is_apart(value, known.least, known.most)):
            return nan
        if not series.variable:
            unit = series.unit or split_unit(series.name)[1]
            series.variable, series.factor, series.offset = self._in_kept_unit(
                series.name, unit, series.beside
            )
        known.least, known.most = min(known.least, value), max(known.most, value)
        series.range = self._ranges[key] = known
        return value

    def _number(self, text: str) -> float:
        """Parse a cell, and remember what it shows of the decimal mark."""
        number, self._decimal_mark = read_number(text, self._decimal_mark)
        if abs(number) > LARGEST:
            raise InputError(f"{text} is not a reading")
        return number


def no_arrival() -> datetime:
    raise BadLine("it has no time, and the time of its arrival needs `step`, such as `step='1h'`")


def _picker(places: list[int]) -> Callable[[list[str]], Any]:
    return itemgetter(*places) if places else lambda _: ()
