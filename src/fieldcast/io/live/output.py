"""A step's forecasts as lines of CSV or JSON."""

import csv
import json
from collections.abc import Iterable, Sequence
from io import StringIO
from typing import BinaryIO

from fieldcast.data.question import COLUMNS
from fieldcast.io.write.files import inert

HEADER = ("time", "station", "variable", *COLUMNS, "origin")

Row = tuple[str, str, str, Sequence[float], str]
"""Time, station, variable, the numbers of `COLUMNS`, and origin."""


class RowWriter:
    def __init__(self, file: BinaryIO, as_json: bool) -> None:
        self._file, self._as_json = file, as_json
        self._header = [] if as_json else [HEADER]

    def write(self, rows: Iterable[Row]) -> None:
        """One step's rows, flushed together."""
        text = StringIO()
        table = csv.writer(text, lineterminator="\n")
        table.writerows(self._header)
        self._header = []
        for time, station, variable, numbers, origin in rows:
            if self._as_json:
                cells = time, station, variable, *numbers, origin
                print(json.dumps(dict(zip(HEADER, cells, strict=True))), file=text)
            else:
                table.writerow((time, inert(station), inert(variable), *numbers, origin))
        self._file.write(text.getvalue().encode())
        self._file.flush()
