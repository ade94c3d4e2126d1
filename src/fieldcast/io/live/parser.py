"""From lines to readings: the usual lines in bulk, and any others one by one.

A line is usual if it is written like one before it, is of a known sensor, and has only plain
numbers within its variables' ranges. Such a line teaches the reader nothing, so it may be read out
of turn.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.lines import LONGEST_LINE, STARTS_AS_JSON, LineSplitter, Row
from fieldcast.io.live.payloads import BadLine
from fieldcast.io.live.readings import PLAIN_NUMBER, Layout, ReadingsReader, Report

FEWEST_IN_BULK = 100
MOST_COLUMNS_IN_BULK = 50
"""A wider line has so many readings that it costs little to read it alone."""
MOST_SAMPLES = 5

_TEXT, _NUMBER = r'[^"\\\x00-\x1f]*', r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?"
_JSON_CELL = re.compile(rf'"(?P<key>{_TEXT})": *(?:"(?P<text>{_TEXT})"|(?P<number>{_NUMBER}))')
_INFLUX_CELL = re.compile(r"(?<=[ ,])(?:(?P<key>[^ ,=]+)=)?(?P<cell>[^ ,=]+?)[iu]??(?=[ ,]|$)")
_SERIES = np.dtype("i8,f8,f8,f8,f8,O,O,f8,f8")


class Parser:
    """Parses the lines of one stream or message, and reports those that cannot be read."""

    def __init__(
        self,
        splitter: LineSplitter,
        reader: ReadingsReader,
        report: Report,
        station: str | None = None,
    ) -> None:
        """Start at line 1. `station` is that of any row which names none."""
        self.splitter, self._reader, self._report = splitter, reader, report
        self._station = station
        self.number = 0
        """The number of the last line."""
        self._in_bulk: list[Readings] = []

    def read(self, lines: Sequence[bytes]) -> None:
        """Read some more lines. If that stops at an error, `take` has the readings before it."""
        first, cells, done = self.number + 1, None, 0
        while cells is None and done < len(lines):
            rows = self._read_line(lines[done], first + done)
            done += 1
            if len(rows) == 1 and done <= MOST_SAMPLES and len(lines) >= FEWEST_IN_BULK:
                cells = self._cells_like(lines[done - 1], rows[0], lines[done:])
        if cells is not None:
            self._read_in_bulk(rows[0][0], cells, lines[done:], first + done)
        self.number = first + len(lines) - 1

    def read_rows(self, rows: Sequence[Row], number: int) -> None:
        for columns, cells in rows:
            if self._station and not any(map(self.splitter.names_station, columns)):
                columns, cells = (*columns, "station"), [*cells, self._station]
            try:
                self._reader.read((columns, cells), number)
            except BadLine as error:
                self._report(f"line {number}: {error}; left out.")
            except InputError as error:
                raise InputError(f"line {number}: {error}") from None

    def take(self) -> Readings:
        """Return the readings since the last call, in the order of their lines."""
        parts, self._in_bulk = [self._reader.take(), *self._in_bulk], []
        readings = Readings.joined(parts)
        return readings[np.argsort(readings.lines, kind="stable")] if len(parts) > 1 else readings

    def _read_line(self, line: bytes, number: int) -> list[Row]:
        try:
            rows = self.splitter.read(line)
        except BadLine as error:
            self._report(f"line {number}: {error}; left out.")
            return []
        except InputError as error:
            raise InputError(f"line {number}: {error}") from None
        self.read_rows(rows, number)
        return rows

    def _cells_like(self, sample: bytes, row: Row, lines: Sequence[bytes]) -> Any:
        """Return each line's cells, or null if it is not written as the sample is."""
        if len(row[0]) > MOST_COLUMNS_IN_BULK or self._station or not self.splitter.is_utf8:
            return None
        with suppress(pa.ArrowInvalid):  # some line is not text
            if pattern := _pattern_of(self.splitter.decoded(sample), row, self.splitter.separator):
                return pc.extract_regex(pa.array(lines, pa.binary()).cast(pa.string()), pattern)
        return None

    def _read_in_bulk(
        self, columns: tuple[str, ...], cells: Any, lines: Sequence[bytes], first: int
    ) -> None:
        is_usual = np.zeros(len(lines), bool)
        alike = np.flatnonzero(_as_mask(cells.is_valid()))
        usual = Readings.of([])
        if (layout := self._reader.layouts.get(columns)) and max(map(len, lines)) <= LONGEST_LINE:
            own = [cells.field(f"c{at}").take(alike) for at in range(len(columns))]
            usual = _usual_readings(self._reader, layout, own, first + alike)
            is_usual[usual.lines - first] = True
        end = 0
        try:
            for end in np.flatnonzero(~is_usual).tolist():
                self._read_line(lines[end], first + end)
                if self._reader.has_decimal_commas:  # a point may set off thousands from here on
                    for at in range(end + 1, len(lines)):
                        self._read_line(lines[at], first + at)
                    return
            end = len(lines)
        finally:
            self._in_bulk.append(usual[: np.searchsorted(usual.lines, first + end)])


def _pattern_of(line: str, row: Row, separator: str | None) -> str | None:
    """Return a pattern for the lines that differ from this one only in their cells.

    Its groups are named c0, c1 and so on, by the row's columns. There is none if the row is not
    simply the line's cells.
    """
    columns, cells = row
    places: list[tuple[str | None, int, int, str]] = []
    if STARTS_AS_JSON.match(line):
        for found in _JSON_CELL.finditer(line):
            kind, pattern = ("number", _NUMBER) if found["number"] else ("text", _TEXT)
            places.append((found["key"], *found.span(kind), pattern))
    elif separator:
        plain = f'[^"{separator}]*'
        spans = (found.span(1) for found in re.finditer(f'(?:^|[{separator}])"?({plain})', line))
        places += [(name, *span, plain) for name, span in zip(columns, spans, strict=False)]
    else:
        for found in _INFLUX_CELL.finditer(line):
            is_tag = " " not in line[: found.start()]
            pattern = r"[^ ,=\\]+" if is_tag else _NUMBER if found["key"] else "[0-9]+"
            end = found.end() if is_tag else found.end("cell")
            places.append((found["key"] or "timestamp", found.start("cell"), end, pattern))
    written = {name: line[start:end] for name, start, end, _ in places}
    if len(places) != len(columns) or written != dict(zip(columns, cells, strict=True)):
        return None
    pieces, done = ["^"], 0
    for name, start, end, pattern in places:
        pieces += [_literal(line[done:start]), f"(?P<c{columns.index(str(name))}>{pattern})"]
        done = end
    return "".join([*pieces, _literal(line[done:]), "$"])


def _literal(text: str) -> str:
    return "".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text)


def _usual_readings(
    reader: ReadingsReader, layout: Layout, cells: list[Any], lines: Indices
) -> Readings:
    """Return the readings of those rows that are usual. `cells` has an array for each column."""
    time_of_row, texts = _distinct([cells[at] for at in layout.time_places], len(lines))
    moments = reader.times.read_all(layout.time_columns, texts) if layout.time_columns else None
    if moments is None or reader.has_decimal_commas:
        return Readings.of([])
    ticks = np.array([each[0] if each else 0 for each in moments], int)
    offsets = np.array([each[1] if each else np.inf for each in moments], float)

    sensor_of_row, keys = _distinct([cells[at] for at in layout.key_places], len(lines))
    sensors = [layout.sensors.get(key, (None, ()))[1] for key in keys]
    table = np.array([each.facts() for own in sensors for each in own], _SERIES)
    places, least, most, factors, shifts, *facts = (table[name] for name in _SERIES.names or ())

    # There is an entry for each series of each row's sensor.
    sizes = np.array(list(map(len, sensors)), int)
    counts = np.where(np.isinf(offsets[time_of_row]), 0, sizes[sensor_of_row])
    rows = np.repeat(np.arange(len(lines)), counts)
    ranks = np.arange(len(rows)) - (counts.cumsum() - counts)[rows]
    series = (sizes.cumsum() - sizes)[sensor_of_row[rows]] + ranks
    numbers = np.full((len(cells), len(lines)), np.inf)
    for place in np.unique(places).tolist():
        numbers[place] = _numbers(cells[place])
    values = numbers[places[series], rows]
    is_odd = (
        (values < least[series]) | (values > most[series]) | np.isin(values, reader.missing_codes)
    )
    is_read = ~np.isnan(values)
    is_blank = np.bincount(rows, is_read, len(lines))[rows] == 0
    kept = (np.bincount(rows, is_odd, len(lines))[rows] == 0) & (
        is_read | (is_blank & (ranks == 0))
    )

    rows, series, values = rows[kept], series[kept], values[kept]
    columns = [each[series] for each in facts]
    for column, nothing in zip(columns, ("", "", np.nan, np.nan), strict=True):
        column[is_blank[kept]] = nothing
    times = time_of_row[rows]
    values = values * factors[series] + shifts[series]
    return Readings(lines[rows], ticks[times], offsets[times], *columns, values)  # type: ignore[call-arg]


def _distinct(columns: list[Any], count: int) -> tuple[Indices, list[Any]]:
    """Return each row's place among the distinct cells, or tuples of cells, and those in order."""
    if not columns:
        return np.zeros(count, int), [()]
    if len(columns) == 1:
        coded = columns[0].dictionary_encode()
        return coded.indices.to_numpy(), coded.dictionary.to_numpy(zero_copy_only=False).tolist()
    codes, joined = _distinct([pc.binary_join_element_wise(*columns, "\n")], count)
    return codes, [tuple(each.split("\n")) for each in joined]


def _numbers(cells: Any) -> Array:
    """Return the plain numbers, with NaN for an empty cell and infinity for any other."""
    is_plain = pc.match_substring_regex(cells, f"^{PLAIN_NUMBER}$")
    numbers = pc.if_else(is_plain, cells, "inf").cast(pa.float64()).to_numpy()
    return np.where(_as_mask(pc.equal(cells, "")), np.nan, numbers)


def _as_mask(flags: Any) -> Mask:
    return flags.to_numpy(zero_copy_only=False)
