"""What a file's format tells about its table, beyond the cells."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fieldcast.data.conventions import Stamps
from fieldcast.io.read.options import DateOrder


@dataclass(frozen=True)
class Roles:
    time: list[str]
    """One column; a date and a time of day; or year, month and so on."""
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
        """Only then can one column give the unit."""
        return bool(self.variable) or self.is_wide or len(self.values) == 1


@dataclass(frozen=True)
class Column:
    """Of readings. Each series has an entry for each row."""

    unit: "str | pd.Series[str]" = ""
    invalid: "pd.Series[bool] | None" = None
    provisional: "pd.Series[bool] | None" = None
    missing: tuple[str, ...] = ()
    """The format's own words and numbers for no reading."""

    def by_row(self) -> "dict[str, pd.Series[Any]]":
        return {name: each for name, each in vars(self).items() if isinstance(each, pd.Series)}


@dataclass(frozen=True)
class Hints:
    format: str = "table"
    roles: Roles | None = None
    columns: Mapping[str, Column] = field(default_factory=dict)
    zone: str | None = None
    """Of times that are written without one."""
    date_order: DateOrder | None = None
    """For dates that fit both orders."""
    stamps: Stamps | None = None
    instruments: bool = False
    """Whether a station may have several, whose readings of one time are averaged."""
    notes: tuple[str, ...] = ()
