"""Follow an agency's export on a stream, by giving the reader of files the lines so far."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from fieldcast.data.errors import InputError
from fieldcast.data.record import Rows
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.lines import Packed, Pause
from fieldcast.io.read.delimited import DelimitedText
from fieldcast.io.read.dialects import first_data_row, is_export
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.sources import File, signed_kind
from fieldcast.options.reading import ReadOptions

Line = bytes | Pause | Packed


def look_ahead(lines: Iterable[Line], options: ReadOptions) -> tuple[bool, Iterator[Line]]:
    """Return whether the first lines, up to a pause, are an export's, and all the lines again."""
    rest = iter(lines)
    head: list[Line] = []
    for line in rest:
        if head or not isinstance(line, Pause):
            head.append(line)
        if len(head) == HEAD_ROWS or (head and not isinstance(line, bytes)):
            break
    if head and isinstance(head[0], Packed):
        return True, iter(head)
    text = b"\n".join(line for line in head if isinstance(line, bytes))
    try:
        is_known = not options.columns and is_export(
            DelimitedText.open(File.of_bytes(text), options)
        )
    except InputError:  # the reader of lines reports each bad one, and goes on
        is_known = False
    return is_known, chain(head, rest)


@dataclass
class PendingLines:
    """The lines that have not been read yet, under the export's preamble and header."""

    options: ReadOptions
    number: int = 0
    """The number of the last line."""
    size: int = 0
    _lines: list[bytes] = field(default_factory=list)
    _preamble: list[bytes] | None = None

    @property
    def has_preamble(self) -> bool:
        return self._preamble is not None

    def add(self, line: bytes | Packed) -> None:
        content = line.content if isinstance(line, Packed) else line + b"\n"
        self._lines.append(content)
        self.number += 1
        self.size += len(content)

    def file(self) -> File:
        """Return the preamble and the pending lines as one file."""
        return File.of_bytes(b"".join([*(self._preamble or ()), *self._lines]))

    def clear(self) -> None:
        """Drop the pending lines. The first time, keep those above the data as the preamble."""
        if self._preamble is None and not signed_kind(self._lines[0]):
            self._preamble = self._lines[
                : first_data_row(DelimitedText.open(self.file(), self.options))
            ]
        self._lines = []
        self.size = 0


def as_readings(rows: Rows, line: int) -> Readings:
    """Return the readings of some rows, as if they all came on `line`."""
    names = np.array(list(rows.values), object)
    table = np.column_stack(list(rows.values.values()))
    row, variable = np.nonzero(np.isfinite(table))
    ticks = rows.clock.times(rows.steps[row]).as_unit("us").astype(np.int64).to_numpy()
    return Readings(
        np.full(len(row), line),
        ticks,
        np.full(len(row), 0.0 if rows.clock.zone else np.nan),
        rows.stations[row],
        names[variable],
        rows.positions[row, 0],
        rows.positions[row, 1],
        table[row, variable].astype(float),
    )
