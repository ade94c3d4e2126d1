"""A step's forecasts as lines of CSV or JSON."""

import csv
import json
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from io import StringIO
from operator import itemgetter
from typing import BinaryIO

import numpy as np

from fieldcast.data.estimates import COLUMNS, Estimates
from fieldcast.io.write.files import inert

HEADER = ("time", "station", "variable", *COLUMNS, "origin")

ForecastRow = tuple[str, str, str, Sequence[float], str]
"""Time, station, variable, the numbers of `COLUMNS`, and origin."""


def forecast_rows(estimates: Estimates) -> list[ForecastRow]:
    """Return the rows that have a forecast, by time, station and variable."""
    times = [str(time) for time in estimates.times]
    by_time: list[list[ForecastRow]] = [[] for _ in times]
    for variable, columns in estimates.columns.items():
        origin = str(estimates.origins[variable])
        tables = np.array([columns[name] for name in COLUMNS]).T.tolist()
        for rows, time, table in zip(by_time, times, tables, strict=True):
            rows += [
                (time, station, variable, numbers, origin)
                for station, numbers in zip(estimates.places.names, table, strict=True)
                if not math.isnan(numbers[0])
            ]
    return [row for rows in by_time for row in sorted(rows, key=itemgetter(1, 2))]


class RowWriter:
    def __init__(self, file: BinaryIO, as_json: bool) -> None:
        self._file, self._as_json = file, as_json
        self._inert = lru_cache(maxsize=100_000)(inert)
        self._header = [] if as_json else [HEADER]

    def write(self, rows: Iterable[ForecastRow]) -> None:
        """Write one step's rows, and flush them together."""
        text = StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerows(self._header)
        self._header = []
        if self._as_json:
            for time, station, variable, numbers, origin in rows:
                cells = time, station, variable, *numbers, origin
                print(json.dumps(dict(zip(HEADER, cells, strict=True))), file=text)
        else:
            table.writerows(
                (time, self._inert(station), self._inert(variable), *numbers, origin)
                for time, station, variable, numbers, origin in rows
            )
        self._file.write(text.getvalue().encode())
        self._file.flush()
