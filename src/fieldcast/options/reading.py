"""The options that say how to read the input, and which record to make of it."""

from __future__ import annotations

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from fieldcast.data.errors import InputError
from fieldcast.data.wording import one_of
from fieldcast.options.declare import Options, option

PathOrFrame = Any
"""A path, or a frame of pandas or Polars. Their types are not imported, to start quickly."""
DateOrder = Literal["day-first", "month-first", "year-first"]

ROLES = ("time", "station", "variable", "value", "unit", "lat", "lon")
KINDS = ("level", "amount", "direction")


def as_texts(given: Any) -> tuple[str, ...]:
    """Accept one word or number where several are allowed."""
    return (str(given),) if isinstance(given, str | int | float) else tuple(map(str, given or ()))


def _check_encoding(encoding: str | None) -> str:
    try:
        "".encode(encoding := encoding or "utf-8-sig")
    except LookupError:
        raise InputError(f"'{encoding}' is not an encoding. Use one like cp1252.") from None
    return encoding


def _check_columns(columns: Mapping[str, Any] | None) -> dict[str, tuple[str, ...]]:
    roles = {role: as_texts(names) for role, names in (columns or {}).items()}
    for role, names in roles.items():
        if role not in ROLES:
            raise InputError(f"'{role}' is not a column's role. Use one of: {', '.join(ROLES)}.")
        if len(names) > 1 and role not in ("time", "station", "value"):
            raise InputError(f"Only one column can be the {role}.")
    if ("lat" in roles) != ("lon" in roles):
        raise InputError("Name both the lat and the lon column, or neither.")
    return roles


def _parse_columns(texts: list[str]) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for text in texts:
        role, _, name = text.partition("=")
        if not name:
            raise InputError(f"`columns` '{text}' must be ROLE=NAME, like time=Zeit.")
        roles.setdefault(role.strip().casefold(), []).append(name.strip())
    return roles


def _parse_kinds(texts: list[str]) -> dict[str, str]:
    pairs = (text.rpartition("=") for text in texts)
    return {name.strip(): kind.strip().casefold() for name, _, kind in pairs}


def _check_kinds(kinds: Mapping[str, str] | None) -> dict[str, str]:
    for name, kind in (kinds or {}).items():
        if not name or kind not in KINDS:
            raise InputError(
                f"`kinds` makes a variable a {one_of(KINDS)}, like `kinds={{'tips': 'amount'}}`."
            )
    return dict(kinds or {})


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """What a user may say about a file that the file cannot say itself."""

    layout: Literal["stations", "variables"] | None = option(
        None,
        "What the columns of readings are, in a table that has no station column.",
        choices=("stations", "variables"),
        panel="Reading",
    )
    timezone: str | None = option(
        None, "The zone of the times, like Europe/Paris.", panel="Reading"
    )
    date_order: DateOrder | None = option(
        None,
        "How to read 01/02/2024.",
        choices=("day-first", "month-first", "year-first"),
        noun="date order",
        panel="Reading",
    )
    date_format: str | None = option(
        None, "How the times are written, like '%d.%m.%Y %Hh'.", panel="Reading"
    )
    stamps: Literal["start", "end"] | None = option(
        None,
        "Whether a time starts or ends its period.",
        choices=("start", "end"),
        noun="time convention",
        panel="Reading",
    )
    decimal: Literal["point", "comma"] | None = option(
        None,
        "The decimal mark, where numbers like 1.200 or 1,200 leave it open.",
        choices=("point", "comma"),
        noun="decimal mark",
        panel="Reading",
    )
    encoding: str = option(
        "utf-8-sig",
        "The encoding of text that is not UTF-8, like cp1252.",
        convert=_check_encoding,
        panel="Reading",
    )
    missing: Sequence[str] = option(
        (),
        "A word or number that stands for no reading, or several.",
        typed_as=list[str],
        convert=as_texts,
        panel="Reading",
    )
    columns: Mapping[str, Sequence[str]] = option(
        None,
        "The names of columns by their roles, like time=Zeit or station=Ort.",
        typed_as=list[str],
        parse=_parse_columns,
        convert=_check_columns,
        panel="Reading",
    )
    crs: str | None = option(
        None,
        "The system of projected positions, in columns x and y, like EPSG:27700.",
        convert=lambda given: None if given is None else str(given),
        panel="Reading",
    )
    query: str | None = option(
        None,
        "The SQL that selects the readings, where the data is a database's URL.",
        panel="Reading",
        is_reported=False,
    )

    @property
    def decimal_mark(self) -> str | None:
        return {"point": ".", "comma": ",", None: None}[self.decimal]

    @property
    def is_utf8(self) -> bool:
        return codecs.lookup(self.encoding).name.startswith("utf-8")


@dataclass(frozen=True, kw_only=True)
class RecordOptions(ReadOptions):
    """The options that say which record to make of the input. Every verb has them."""

    stations: PathOrFrame | None = option(
        None, "A table of station, lat and lon.", typed_as=Path, is_read=True
    )
    variables: Sequence[str] = option(
        (), "Read only this variable, or these.", typed_as=list[str], convert=as_texts
    )
    reject: str = option(
        "fail",
        "Which flagged readings count as gaps: those that fail, suspect ones too, or none.",
        choices=("fail", "suspect", "none"),
        noun="verdict to reject",
    )
    exclude: PathOrFrame | None = option(
        None,
        "A table of spells to treat as gaps, as check writes it: station, variable, start and end.",
        typed_as=Path,
        is_read=True,
    )
    step: str | None = option(None, "Gather the readings into steps like 1h or 1d.")
    kinds: Mapping[str, str] = option(
        None,
        "What a variable is, like tips=amount. Amounts are summed, and levels are averaged.",
        typed_as=list[str],
        parse=_parse_kinds,
        convert=_check_kinds,
        panel="Reading",
    )


@dataclass(frozen=True, kw_only=True)
class WithDrivers(Options):
    driver: Sequence[str] = option(
        (),
        "A variable that helps the others and is known ahead, or holidays like holidays:AU-VIC.",
        typed_as=list[str],
        convert=as_texts,
    )
