"""A step's forecasts as a long table, and that table as lines of CSV or JSON."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.io.write.files import inert

Flags = Mapping[str, Mapping[str, str]]
"""What was wrong with a last reading, by variable and then by station."""

ROWS_AT_ONCE = 100_000


class Labels(NamedTuple):
    """A column of text, as its distinct texts and each row's place among them."""

    texts: tuple[str, ...]
    codes: Indices

    def tolist(self) -> list[str]:
        return [self.texts[code] for code in self.codes.tolist()]


class ForecastRow(NamedTuple):
    time: str
    station: str
    variable: str
    numbers: list[float]
    origin: str
    flag: str


@dataclass(frozen=True)
class ForecastTable:
    """The cells that have a forecast, as rows in the order of time, station and variable."""

    times: Labels
    stations: Labels
    variables: Labels
    numbers: Mapping[str, Array]
    origins: Labels
    flags: Labels

    @classmethod
    def of(cls, estimates: Estimates, flags: Flags) -> Self:
        names, places = tuple(sorted(estimates.columns)), tuple(estimates.places.names)
        order, row_of = _in_order(places)

        def stacked(column: str) -> Array:
            return np.stack([estimates.columns[name][column].T for name in names], axis=2)

        time, rank, variable = np.nonzero(~np.isnan(stacked("value")[:, order]))
        place = order[rank]
        numbers = {
            column.name: stacked(column.name)[time, place, variable]
            for column in estimates.request.columns
        }
        if PROBABILITY in numbers:
            numbers["limit"] = np.array([estimates.request.limit(each) for each in names])[variable]
        kinds = ("", *sorted({kind for own in flags.values() for kind in own.values()}))
        marks = np.zeros((len(places), len(names)), int)
        for at, name in enumerate(names):
            for station in flags.get(name, {}).keys() & row_of.keys():
                marks[row_of[station], at] = kinds.index(flags[name][station])
        return cls(
            Labels(tuple(map(str, estimates.times)), time),
            Labels(places, place),
            Labels(names, variable),
            numbers,
            Labels(tuple(str(estimates.origins[name]) for name in names), variable),
            Labels(kinds, marks[place, variable]),
        )

    @property
    def columns(self) -> dict[str, Labels | Array]:
        keys = {"time": self.times, "station": self.stations, "variable": self.variables}
        return {**keys, **self.numbers, "origin": self.origins, "flag": self.flags}

    def __len__(self) -> int:
        return len(self.times.codes)

    def __getitem__(self, rows: slice | Array) -> Self:
        labels: dict[str, Any] = {
            name: Labels(each.texts, each.codes[rows])
            for name, each in vars(self).items()
            if isinstance(each, Labels)
        }
        numbers = {name: each[rows] for name, each in self.numbers.items()}
        return replace(self, numbers=numbers, **labels)

    def __iter__(self) -> Iterator[ForecastRow]:
        keys = (each.tolist() for each in (self.times, self.stations, self.variables))
        numbers = np.column_stack(list(self.numbers.values())).tolist()
        return map(ForecastRow, *keys, numbers, self.origins.tolist(), self.flags.tolist())

    def records(self) -> list[dict[str, Any]]:
        """Return each row by its columns' names, with None for NaN."""
        lists = [each.tolist() for each in self.columns.values()]
        return [
            {
                name: cell if cell == cell else None
                for name, cell in zip(self.columns, row, strict=True)
            }
            for row in zip(*lists, strict=True)
        ]

    def csv_lines(self) -> Iterator[bytes]:
        """Yield the rows, many at a time. There is no header."""
        return self._joined(["", *[","] * (len(self.columns) - 1), "\n"], _csv_cell, "")

    def json_lines(self, ending: str = "\n") -> Iterator[bytes]:
        """Yield an object for each row, many at a time."""
        first, *others = (f'"{name}": ' for name in self.columns)
        between = ["{" + first, *(", " + each for each in others), "}" + ending]
        return self._joined(between, json.dumps, "null")

    def _joined(
        self, between: Sequence[str], written: Callable[[str], str], missing: str
    ) -> Iterator[bytes]:
        """Write the cells with the texts `between` them. Arrow does that for a whole column."""
        for start in range(0, len(self), ROWS_AT_ONCE):
            rows, pieces = slice(start, start + ROWS_AT_ONCE), [_scalar(between[0])]
            for column, after in zip(self.columns.values(), between[1:], strict=True):
                if isinstance(column, Labels):
                    cells = _written(column.texts, written).take(column.codes[rows])
                else:
                    cells = pa.array(column[rows], mask=~np.isfinite(column[rows])).cast("string")
                pieces += [cells, _scalar(after)]
            lines = pc.binary_join_element_wise(
                *pieces, _scalar(""), null_handling="replace", null_replacement=missing
            )
            _, offsets, text = lines.buffers()
            yield text[: np.frombuffer(offsets, np.int32)[len(lines)]].to_pybytes()


class RowWriter:
    def __init__(self, file: BinaryIO, as_json: bool) -> None:
        self._file, self._as_json = file, as_json
        self._needs_header = not as_json

    def write(self, table: ForecastTable) -> None:
        """Write one step's rows, and flush them together."""
        if self._needs_header:
            self._needs_header = False
            self._file.write(",".join(table.columns).encode() + b"\n")
        self._file.writelines(table.json_lines() if self._as_json else table.csv_lines())
        self._file.flush()


def _csv_cell(text: str) -> str:
    text = inert(text)
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


@lru_cache(maxsize=32)  # the stations are the same from step to step
def _written(texts: tuple[str, ...], written: Callable[[str], str]) -> Any:
    return pa.array(list(map(written, texts)), pa.string())


@lru_cache(maxsize=64)
def _scalar(text: str) -> Any:
    return pa.scalar(text, pa.string())


@lru_cache(maxsize=8)
def _in_order(places: tuple[str, ...]) -> tuple[Indices, dict[str, int]]:
    """Return the places' rows in the order of their names, and each name's row."""
    order = sorted(range(len(places)), key=places.__getitem__)
    return np.array(order, int), {name: row for row, name in enumerate(places)}
