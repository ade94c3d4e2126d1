"""A table as it came, which can say where each of its cells is."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.errors import InputError


@dataclass(frozen=True)
class Table:
    source: str
    frame: pd.DataFrame
    """Columns have distinct text names. The index numbers the rows as their owner sees them."""

    def __post_init__(self) -> None:
        if self.frame.empty:
            raise self.error("there are no rows of data.")
        if not self.frame.columns.is_unique:
            name = self.frame.columns[self.frame.columns.duplicated()][0]
            raise self.error(f"two columns are named '{name}'. Rename or remove one.")

    def error(
        self, problem: str, position: int | None = None, column: str | None = None
    ) -> InputError:
        place = [self.source]
        if position is not None:
            place.append(f"row {self.frame.index[position]}")
        if column is not None:
            place.append(f"column '{column}'")
        return InputError(f"{', '.join(place)}: {problem}")

    def named(self, names: tuple[str, ...]) -> list[str]:
        """The columns that have one of these names, however spelled, in the names' order."""
        return [
            column for name in names for column in self.frame.columns if plain_name(column) == name
        ]

    def distinct_text(self, column: str) -> tuple[Indices, "pd.Series[str]"]:
        """Each row's place among the column's distinct cells, and those cells, trimmed."""
        codes, cells = pd.factorize(self.frame[column], use_na_sentinel=False)
        return codes, pd.Series([clean_text(cell) for cell in cells.tolist()], dtype=str)


def table_from_frame(frame: pd.DataFrame, source: str) -> Table:
    """An index of times, or one with a name, counts as columns. Rows are numbered from 1."""
    if isinstance(frame.columns, pd.MultiIndex):
        raise InputError(f"{source}: the columns have several levels. Stack it to a long table.")
    names = [name for name in frame.index.names if name is not None]
    if names:
        frame = frame.reset_index([name for name in names if name not in frame.columns])
    elif isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.reset_index(names="time", allow_duplicates=True)
    frame = frame.set_axis([clean_text(name) for name in frame.columns], axis=1)
    return Table(source, frame.set_axis(pd.RangeIndex(1, len(frame) + 1)).dropna(how="all"))


def plain_name(name: str) -> str:
    """`Station ID` and `station_id` are one name, as are `Time (UTC)` and `time`."""
    return re.sub(r"\(.*\)|\[.*\]|[\W_]", "", name.casefold())


def first_row(codes: Indices, chosen: "pd.Series[bool]") -> int:
    """The first row whose cell is among the chosen distinct cells."""
    return int(np.argmax(chosen.to_numpy(bool)[codes]))


def clean_text(cell: object) -> str:
    if cell is None or cell is pd.NA or cell != cell:
        return ""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    # The apostrophe is how a CSV keeps a spreadsheet from running a name as a formula.
    text = str(cell).strip().strip("\0")
    return text[1:] if text.startswith(("'=", "'+", "'-", "'@")) else text
