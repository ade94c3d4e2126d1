"""A table as it came, which can say where each of its cells is, and its format's hints."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.errors import InputError
from fieldcast.data.variables import Kind, Stamps
from fieldcast.data.wording import listed
from fieldcast.options.reading import DateOrder

HARD_SPACES = "[\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
FORMULA_GUARDS = ("'=", "'+", "'-", "'@")
"""The apostrophe is how a CSV keeps a spreadsheet from running a name as a formula."""
LONGEST_SHOWN_ROW = 100
_SAMPLED = (np.arange(97) + np.arange(97) ** 2 * 2**0.5 % 1) / 97
"""Where a column is sampled. Even steps could meet only one of several stations that take turns."""


@dataclass(frozen=True)
class Roles:
    """The names of the columns that play each part in a table."""

    time: list[str]
    """One column, a date and a time of day, or the year, the month and so on."""
    station: str | None
    variable: str | None
    position: tuple[str, str] | None
    values: list[str]
    unused: list[str]
    unit: str | None = None
    is_wide: bool = False
    """Whether each column of readings is a station."""

    @property
    def has_one_variable_a_row(self) -> bool:
        """Whether each row holds one variable. Only then can one column give the unit."""
        return bool(self.variable) or self.is_wide or len(self.values) == 1


@dataclass(frozen=True)
class Column:
    """What a format says about a column of readings. Each series has an entry for each row."""

    unit: "str | pd.Series[str]" = ""
    invalid: "pd.Series[bool] | None" = None
    provisional: "pd.Series[bool] | None" = None
    missing: tuple[str, ...] = ()
    """The format's own words and numbers for no reading."""
    kind: Kind | None = None

    def by_row(self) -> "dict[str, pd.Series[Any]]":
        """Return the fields that have an entry for each row, by name."""
        return {name: each for name, each in vars(self).items() if isinstance(each, pd.Series)}


@dataclass(frozen=True)
class Hints:
    """What a file's format tells about its table, beyond the cells."""

    format: str = "table"
    roles: Roles | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    zone: str | None = None
    """The zone of times that are written without one."""
    local_zone: str | None = None
    """The zone that the stations' days run in, where the times are written in another."""
    date_order: DateOrder | None = None
    """The order of dates that fit both orders."""
    stamps: Stamps | None = None
    instruments: bool = False
    """Whether a station may have several instruments, whose readings of one time are averaged."""
    facts: Mapping[str, str] = field(default_factory=dict)
    """Any `station`, `lat`, `lon`, `variable` and `unit` that the lines above the header give."""
    marks: str = ""
    """The signs that those lines explain, and that may follow a good reading."""
    may_group_by_points: bool = False
    """Whether the file is written as in countries where 1.200 is over a thousand."""
    is_in_degrees: bool = False
    """Whether its positions have been brought from another system to WGS 84."""
    notes: tuple[str, ...] = ()


class NotReadings(InputError):
    """The table is of something other than readings."""

    table: "Table | None" = None
    """The table, if it could be opened. A pipe or a query cannot be read again."""


@dataclass(frozen=True)
class Table:
    """Unparsed cells under named columns, with the source that messages name."""

    source: str
    frame: pd.DataFrame
    """Columns have distinct text names. The index numbers the rows as their owner sees them."""
    hints: Hints = field(default_factory=Hints)

    def __post_init__(self) -> None:
        if self.frame.empty:
            raise NotReadings(self.error("there are no rows of data."))
        if not self.frame.columns.is_unique:
            name = self.frame.columns[self.frame.columns.duplicated()][0]
            raise self.error(f"two columns are named '{name}'. Rename or remove one.")

    def error(
        self, problem: str, position: int | None = None, column: str | None = None
    ) -> InputError:
        """Return an error that names the source and any column, and shows any row."""
        place = [self.source]
        if position is not None:
            place.append(f"row {self.frame.index[position]}")
            cells = self.frame.iloc[position, :LONGEST_SHOWN_ROW].items()
            problem += shown_row(cell for name, cell in cells if not str(name).startswith(" "))
        if column is not None:
            place.append(f"column '{column.strip()}'")
        return InputError(f"{', '.join(place)}: {problem}")

    def named(self, names: tuple[str, ...]) -> list[str]:
        """Return the columns that have one of these names, however spelled, in the names' order."""
        return [column for name in names for column in self._by_plain_name.get(name, ())]

    @cached_property
    def _by_plain_name(self) -> dict[str, list[str]]:
        columns: dict[str, list[str]] = {}
        for column in self.frame.columns.tolist():
            columns.setdefault(plain_name(column), []).append(column)
        return columns

    def sample(self, column: str) -> list[str]:
        """Return up to a hundred of the cells that hold something, from all over a column."""
        cells = self.frame[column]
        if len(cells) > len(_SAMPLED):
            cells = cells.iloc[(_SAMPLED * len(cells)).astype(int)]
        return list(filter(None, map(clean_text, cells.tolist())))

    def looks_like(self, column: str, pattern: str, share: float = 0.5) -> bool:
        """Return whether more than `share` of a sample of the column start with the pattern."""
        sample = self.sample(column)
        return sum(bool(re.match(pattern, cell)) for cell in sample) > share * len(sample)

    def distinct_text(self, column: str) -> tuple[Indices, "pd.Series[str]"]:
        return distinct_text(self.frame[column])

    def column(self, name: str) -> str:
        """Return the table's own spelling of a column that it must have."""
        if name in self.frame:
            return name
        if found := self.named((plain_name(name),)):
            return found[0]
        shown = listed([repr(each) for each in self.frame.columns])
        raise self.error(f"there is no column '{name}' among {shown}.")

    def text(self, name: str) -> "pd.Series[str]":
        """Return a column's cells, trimmed, as categories so that work on each is done once."""
        column = self.column(name)
        codes, cells = self.distinct_text(column)
        return pd.Series(pd.Categorical(cells).take(codes), self.frame.index, name=column)

    def rows(self, chosen: "pd.Series[bool]") -> Self:
        """Return the chosen rows, with the hints unchanged."""
        return replace(self, frame=self.frame[chosen])

    def take(self, positions: Indices) -> Self:
        """Return the rows at these positions, with their own units and flags."""
        columns = {}
        for name, column in self.hints.columns.items():
            parts: dict[str, Any] = {
                key: each.iloc[positions] for key, each in column.by_row().items()
            }
            columns[name] = replace(column, **parts)
        hints = replace(self.hints, columns=columns)
        return replace(self, frame=self.frame.iloc[positions], hints=hints)

    def renamed(self, names: Mapping[str, str]) -> Self:
        return replace(self, frame=self.frame.rename(columns=names))

    def hinted(self, **hints: Any) -> Self:
        return replace(self, hints=replace(self.hints, **hints))


def shown_row(cells: Iterable[object]) -> str:
    """Return the sentence with which a message shows the row that it is about."""
    text = " | ".join(map(clean_text, cells)).rstrip(" |")
    return f" The row reads: {text[:LONGEST_SHOWN_ROW]}{'…' * (len(text) > LONGEST_SHOWN_ROW)}"


def distinct_text(column: "pd.Series[Any]") -> tuple[Indices, "pd.Series[str]"]:
    """Return each row's index into the column's distinct cells, and those cells, trimmed."""
    codes, distinct = _factorized(column)
    return codes, _trimmed(distinct)


def shared_text(columns: "Iterable[pd.Series[Any]]") -> tuple[list[Indices], "pd.Series[str]"]:
    """Do as `distinct_text` for many columns, whose cells are then worked on all at once."""
    parts = [_factorized(column) for column in columns]
    cells = [each if each.dtype == "str" else pd.Index(_trimmed(each)) for _, each in parts]
    shared, distinct = pd.factorize(pd.Index([], dtype=str).append(cells), use_na_sentinel=False)
    own = np.split(shared, np.cumsum([len(each) for each in cells]))
    return [at[codes] for at, (codes, _) in zip(own, parts, strict=False)], _trimmed(distinct)


def _trimmed(distinct: "pd.Index[Any]") -> "pd.Series[str]":
    if distinct.dtype != "str":
        return pd.Series([clean_text(cell) for cell in distinct.tolist()], dtype=str)
    text = pd.Series(distinct).fillna("").str.strip().str.strip("\0")
    if not text.str.isascii().all():
        text = text.str.normalize("NFC").str.replace(HARD_SPACES, " ", regex=True)
    is_guarded = text.str.startswith(FORMULA_GUARDS)
    return text.mask(is_guarded, text.str[1:]) if is_guarded.any() else text


def _factorized(column: "pd.Series[Any]") -> tuple[Indices, "pd.Index[Any]"]:
    """Factorize a column, reusing the codes of one that is categorical already."""
    if isinstance(column.dtype, pd.CategoricalDtype) and not column.hasnans:
        codes = column.cat.codes.to_numpy(np.intp)
        is_used = np.bincount(codes, minlength=len(column.cat.categories)) > 0
        if is_used.all():
            return codes, column.cat.categories
        return (np.cumsum(is_used) - 1)[codes], column.cat.categories[is_used]
    try:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # lists and objects, as in JSON
        codes, distinct = pd.factorize(column.map(str))
    return codes, distinct


def table_from_frame(frame: pd.DataFrame, source: str) -> Table:
    """Return a frame as a table whose rows are numbered from 1.

    An index of times, or one with a name, counts as columns.
    """
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{source}: the columns have several levels. Stack it to a long table.")
    names = [name for name in frame.index.names if name is not None]
    if names:
        frame = frame.reset_index([name for name in names if name not in frame.columns])
    elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.reset_index(names="time", allow_duplicates=True)
    frame = frame.set_axis([clean_text(name) for name in frame.columns], axis=1)
    return Table(source, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).dropna(how="all"))


@lru_cache(maxsize=20_000)
def plain_name(name: str) -> str:
    """Return a column's name without its case, punctuation or bracketed parts.

    So `Station ID` and `station_id` are one name, as are `Time (UTC)` and `time`.
    """
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def words_of(name: str) -> list[str]:
    """Return the words and numbers of a name in lower case, leaving out its bracketed parts."""
    spaced = re.sub(r"\(.*\)|\[.*\]|(?<=[a-z]{2})(?=[A-Z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold())


def first_row(codes: Indices, chosen: "pd.Series[bool]") -> int:
    """Return the first row whose cell is among the chosen distinct cells."""
    return int(np.argmax(chosen.to_numpy(bool)[codes]))


def clean_text(cell: object) -> str:
    """Return one cell as trimmed, normalised text, which is empty for a missing value."""
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    text = str(cell).strip().strip("\0")
    if not text.isascii():
        text = re.sub(HARD_SPACES, " ", unicodedata.normalize("NFC", text))
    return text[1:] if text.startswith(FORMULA_GUARDS) else text
