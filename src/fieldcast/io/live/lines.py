"""Split a pipe into lines, with word of the pauses between them, and each line into cells."""

import csv
import os
import queue
import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum

from fieldcast.data.errors import InputError
from fieldcast.io.live.payloads import BadLine, Cells, influx_row, json_rows, names_station
from fieldcast.io.read.columns import TIME_NAMES
from fieldcast.io.read.delimited import SEPARATORS
from fieldcast.io.read.header import STARTS_WITH_DATE
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.sources import STANDARD_INPUT, check_bytes, signed_kind
from fieldcast.io.read.table import clean_text, plain_name
from fieldcast.options.reading import ReadOptions

LONGEST_LINE = 1 << 20
CHUNK = 1 << 16
IDLE_SECONDS = 0.05
STARTS_AS_JSON = re.compile(r"\s*(\[\s*)?\{")

Row = tuple[tuple[str, ...], list[str]]
"""The names of some columns, and a cell of each as it was written."""


class Pause(Enum):
    """A sign, among the lines, that the input has gone quiet."""

    IDLE = "nothing is waiting to be read"
    WAITED = "the wait has run out"


@dataclass(frozen=True)
class Packed:
    """A whole input that is not text, such as a workbook."""

    content: bytes


def read_lines(descriptor: int, wait: float | None) -> Iterator[bytes | Pause | Packed]:
    """Yield the lines of a file descriptor as they come, or the whole input if it is not text.

    Silence yields `Pause.IDLE`, and `Pause.WAITED` after `wait` seconds more. A line past
    `LONGEST_LINE` comes cut a little beyond it, so memory stays bounded.
    """
    chunks: queue.Queue[bytes | OSError] = queue.Queue(maxsize=4)

    def pump() -> None:
        try:
            while chunk := os.read(descriptor, CHUNK):
                chunks.put(chunk)
            chunks.put(b"")
        except OSError as error:
            chunks.put(error)

    # A thread, because Windows cannot wait on a pipe with a timeout.
    threading.Thread(target=pump, daemon=True).start()
    pauses = [(IDLE_SECONDS, Pause.IDLE)]
    if wait is not None:
        pauses.append((wait, Pause.WAITED))
    rest = b""
    after_return = False
    is_first = True
    while True:
        for seconds, pause in pauses:
            try:
                chunk = chunks.get(timeout=seconds)
                break
            except queue.Empty:
                yield pause
        else:
            chunk = chunks.get()
        if isinstance(chunk, OSError):
            raise chunk
        if not chunk:
            break
        if is_first and signed_kind(chunk):
            yield _read_to_end(chunk, chunks)
            return
        is_first = False
        # A line may end in CR, LF or both, and a chunk may end between the two.
        fresh = chunk.removeprefix(b"\n") if after_return else chunk
        after_return = chunk.endswith(b"\r")
        lines = (rest[: LONGEST_LINE + 1] + fresh).splitlines()
        rest = lines.pop() if lines and not fresh.endswith((b"\r", b"\n")) else b""
        yield from lines
    if rest.strip():
        yield rest


def _read_to_end(start: bytes, chunks: "queue.Queue[bytes | OSError]") -> Packed:
    content = bytearray(start)
    while chunk := chunks.get():
        if isinstance(chunk, OSError):
            raise chunk
        content += chunk
        check_bytes(STANDARD_INPUT, len(content))
    return Packed(bytes(content))


class LineSplitter:
    """Splits lines of CSV, JSON or Influx line protocol into rows, and finds any header."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self.is_utf8 = options.is_utf8
        self._named = {name for names in options.columns.values() for name in names}
        self._time_names = TIME_NAMES | set(map(plain_name, options.columns.get("time", ())))
        self._header: list[str] | None = None
        self._columns: tuple[str, ...] = ()
        """The header, less any empty cells at its end."""
        self.separator: str | None = None
        self._above = ""
        self._lines_above = 0
        self._has_json = self._has_influx = False

    @property
    def lacks_header(self) -> bool:
        """Whether there were lines that only a header could have explained."""
        return self._lines_above > 0 and not self._header

    def read(self, line: bytes) -> list[Row]:
        """Return a line's rows. A header, a title, a comment or a blank has none."""
        if len(line) > LONGEST_LINE:
            raise BadLine(f"it is longer than {LONGEST_LINE:,} bytes")
        text = self.decoded(line)
        if self._columns and text[:1].isalnum() and '"' not in text:  # nearly every line is so
            cells = text.split(self.separator)
            if len(cells) == len(self._columns) and cells[0].strip() != self._columns[0]:
                return [(self._columns, cells)]
        if STARTS_AS_JSON.match(text) or (self._has_json and text.strip()):
            self._has_json = self._header is None
            return self.read_json(text)
        is_comment = text.startswith("#" if self._has_influx else "# ")
        if is_comment or not text.strip(" " + SEPARATORS):
            return []
        if self._header is None:
            if "=" in text and (point := influx_row(text, self._named)) is not None:
                # A title may look like a point too, but not like one with tags or a time.
                self._has_influx |= "timestamp" in point or "," in text.partition(" ")[0]
                return _as_rows([point])
            if self._has_influx:
                raise BadLine("this is not Influx line protocol")
            if not self._find_header(text):
                return []
        assert self.separator
        cells, named = _split_cells(text, self.separator), len(self._columns)
        if cells == self._header:
            return []
        if len(cells) < named or any(cells[named:]):
            raise BadLine(f"it has {len(cells)} cells, and the header has {named}")
        return [(self._columns, cells[:named])]

    def read_json(self, text: str) -> list[Row]:
        """Return the rows of one JSON document, which may have several lines."""
        return _as_rows(json_rows(text, self._named))

    def names_station(self, column: str) -> bool:
        return names_station(column) or column in self._options.columns.get("station", ())

    def decoded(self, content: bytes) -> str:
        try:
            if self.is_utf8:
                return content.decode().removeprefix("\N{BYTE ORDER MARK}")
            return content.decode(self._options.encoding)
        except UnicodeError:
            encoding = "UTF-8" if self.is_utf8 else self._options.encoding
            raise BadLine(f"this is not {encoding} text") from None

    def _find_header(self, text: str) -> bool:
        """Return whether this line is the first that starts like data.

        If so, the line above it becomes the header.
        """
        above, self._above = self._above, text
        self._lines_above += 1
        if self._lines_above > HEAD_ROWS:
            raise InputError("No header names a time column. Add one, named 'time'.")
        separator = max(SEPARATORS, key=above.count)
        header = _split_cells(above, separator)
        cells = _split_cells(text, max(SEPARATORS, key=text.count))
        is_dated = any(STARTS_WITH_DATE.match(cell) for cell in cells)
        names_time = len(header) > 1 and any(
            plain_name(name) in self._time_names for name in header
        )
        is_data = not any(plain_name(cell) in self._time_names for cell in cells)
        if not (is_data and (names_time or (is_dated and len(cells) > 1))):
            return False
        if len(header) < 2:
            raise InputError("The input has no header. Its first line must name the columns.")
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise InputError(f"Two columns are named '{repeated[0]}'. Rename or remove one.")
        self._header, self.separator = header, separator
        last = max((at for at, name in enumerate(header) if name), default=0)
        self._columns = tuple(header[: last + 1])
        return True


def _split_cells(text: str, separator: str) -> list[str]:
    try:
        rows = csv.reader([text], delimiter=separator, skipinitialspace=separator != "\t")
        return [clean_text(cell) for cell in next(rows, [])]
    except csv.Error as error:
        raise BadLine(str(error)) from None


def _as_rows(objects: Iterable[Cells]) -> list[Row]:
    return [(tuple(cells), list(cells.values())) for cells in objects]
