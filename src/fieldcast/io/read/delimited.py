"""Read delimited text, such as CSV, as a `RawTable`."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import IO, Self

import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv

from fieldcast.data.errors import InputError
from fieldcast.io.read.columns import KEY_NAMES, VARIABLE
from fieldcast.io.read.numbers import GROUPED_BY_POINTS
from fieldcast.io.read.raw_table import HEAD_ROWS
from fieldcast.io.read.sources import File, check_line_count
from fieldcast.io.read.table import plain_name
from fieldcast.options.reading import ReadOptions

SEPARATORS = "\t;|,"
"""On a tie the earlier wins: a file with semicolons may also hold decimal commas."""
LARGE_BYTES = 300_000
LONGEST_LINE = 1 << 22
MOST_STRAY_COLUMNS = 30
_SET_BY_SPACES = r" *[^\s\d]*+\d\S*+( +[^\s,;|]++)+\s*"
_SPACES_OVER_TABS = r"(?m)^ *[A-Za-z]\S*( +\S+){3,} *\n *\d+ +\d+ [\d ]*\t"
EMPTY_WORDS = ("", "NA", "N/A", "NaN", "nan", "null", "NULL", "None")


@contextmanager
def decoded(file: File, options: ReadOptions) -> Iterator[IO[str]]:
    """Open a file as text, and turn errors of decoding and parsing into messages."""
    try:
        with file.open() as binary, io.TextIOWrapper(binary, options.encoding) as text:
            yield text
    except UnicodeError:
        name = "UTF-8" if options.is_utf8 else options.encoding
        raise InputError(
            f"{file.source}: this is not {name} text. Name its encoding, like `encoding='cp1252'` "
            "or `encoding='utf-16'`, or save it as CSV UTF-8."
        ) from None
    except (pd.errors.ParserError, csv.Error) as error:
        detail = str(error).rpartition("error: ")[2].strip()
        raise InputError(
            f"{file.source}: {detail}. Check that row's separators and quotes."
        ) from None


@dataclass(frozen=True)
class DelimitedText:
    """A text file as a `RawTable`. Only its first `lines` are held in memory."""

    file: File
    options: ReadOptions
    lines: list[str]
    separator: str

    @classmethod
    def open(cls, file: File, options: ReadOptions) -> Self:
        """Read the first lines, and choose the separator."""
        with decoded(file, options) as text:
            lines = list(islice(iter(lambda: text.readline(LONGEST_LINE), ""), HEAD_ROWS))
            separator = _choose_separator(lines)
        check_line_count(file)
        return cls(file, options, lines, separator)

    @property
    def source(self) -> str:
        return self.file.source

    @property
    def name(self) -> str:
        return self.file.name.stem

    @cached_property
    def head(self) -> list[list[str]]:
        return _split(self.lines, self.separator)

    def body(self, start: int, ragged: bool = False) -> pd.DataFrame:
        width = max(map(len, self.head[max(start - 1, 0) :]))
        cells = (
            None if ragged or self.file.size < LARGE_BYTES else self._read_with_arrow(start, width)
        )
        if cells is None:
            with decoded(self.file, self.options) as text:
                widest = max(map(self._count_cells, text), default=1)
                width = widest if ragged else max(width, min(widest, width + MOST_STRAY_COLUMNS))
                text.seek(0)
                cells = pd.read_csv(
                    text,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    skiprows=start,
                    names=range(width),
                    dtype=str,
                    na_filter=False,
                    skip_blank_lines=False,
                    skipinitialspace=self.separator != "\t",
                )
        return cells.set_axis(pd.RangeIndex(start + 1, start + 1 + len(cells)))

    def _count_cells(self, line: str) -> int:
        return len(line.split()) if self.separator == " " else line.count(self.separator) + 1

    def _read_with_arrow(self, start: int, width: int) -> pd.DataFrame | None:
        """Return the rows from `start` on, or None unless they are all alike.

        Arrow is ten times as fast as pandas, in a tenth of the memory.
        """
        rows = self.head[start:]
        has_multiline_cells = len(self.head) != len(self.lines)
        has_spaced_quotes = f'{self.separator} "' in "".join(self.lines)
        if not rows or has_multiline_cells or has_spaced_quotes or self.separator == " ":
            return None
        text = dict.fromkeys(map(str, range(width)), pa.dictionary(pa.int32(), pa.string()))
        numbers = {str(at): pa.float64() for at in self._decimal_columns(start)}
        encoding = "utf8" if self.options.is_utf8 else self.options.encoding
        # A later cell of a decimal column may be a word, and then all are read as text.
        attempts = [text | numbers, text] if numbers else [text]
        for types in attempts:
            with suppress(pa.ArrowInvalid, UnicodeError), self.file.open() as binary:
                table = arrow_csv.read_csv(
                    binary,
                    arrow_csv.ReadOptions(
                        skip_rows=start,
                        column_names=list(text),
                        encoding=encoding,
                        block_size=1 << 24,
                    ),
                    arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                    arrow_csv.ConvertOptions(column_types=types, null_values=EMPTY_WORDS),
                )
                cells = table.to_pandas(self_destruct=True, split_blocks=True)
                return cells.set_axis(range(width), axis=1)
        return None

    def _decimal_columns(self, start: int) -> list[int]:
        """Return the columns that start with plain decimals, and that no header calls a key."""
        rows = self.head[start:][: 20 + 20_000 // max(map(len, self.head))]
        names = KEY_NAMES - {"lat", "latitude"} | {*VARIABLE, "id", "name"}
        for role, columns in self.options.columns.items():
            if role != "value":
                names |= set(map(plain_name, columns))
        keys: set[int] = set()
        for row in self.head[:start]:
            keys.update(at for at, cell in enumerate(row) if plain_name(cell) in names)
        if any(re.fullmatch(r"[\d.+-]*,\d+", cell) for row in rows for cell in row):
            return []
        if self.options.decimal == "comma":
            return []
        return [
            at
            for at, cells in enumerate(zip(*filter(None, rows), strict=False))
            if at not in keys and _are_plain_decimals(cells)
        ]


def _choose_separator(lines: list[str]) -> str:
    """Return the separator that splits the most lines alike, or a space if they have no other."""
    rows = [line for line in lines if line.strip() and line[0] != "#"]
    if not rows and len(lines) == HEAD_ROWS:  # only the USGS writes so many comments
        return "\t"
    separator = max(SEPARATORS, key=lambda mark: _count_agreeing_rows(_split(rows or lines, mark)))
    if separator not in "".join(rows):
        separator = max(SEPARATORS, key="".join(lines).count)
    last = rows[-HEAD_ROWS // 2 :]
    in_spaces = sum(bool(re.fullmatch(_SET_BY_SPACES, line)) for line in last)
    # Tabs may be mere spacing, under a header that is set by spaces.
    is_mixed = separator == "\t" and re.search(_SPACES_OVER_TABS, "".join(rows))
    is_spaced = in_spaces > sum(separator in line for line in last) or separator not in "".join(
        lines
    )
    return " " if is_mixed or is_spaced else separator


def _are_plain_decimals(cells: tuple[str, ...]) -> bool:
    """Return whether each cell is empty or a plain number, and some point is surely decimal."""
    return any("." in cell and not re.fullmatch(GROUPED_BY_POINTS, cell) for cell in cells) and all(
        cell in EMPTY_WORDS or re.fullmatch(r"-?\d+(\.\d+)?([eE][+-]?\d+)?", cell) for cell in cells
    )


def _split(lines: list[str], separator: str) -> list[list[str]]:
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    return list(csv.reader(lines, delimiter=separator, skipinitialspace=separator != "\t"))


def _count_agreeing_rows(rows: list[list[str]]) -> int:
    """Count the rows that share the commonest number of cells, if that is more than one."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
