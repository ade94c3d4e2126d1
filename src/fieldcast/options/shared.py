"""The options that several verbs share. One that is added here reaches all of those verbs."""

from __future__ import annotations

import codecs
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any, Literal

from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress
from fieldcast.options.declare import Options, option

FilePath = str | os.PathLike[str]
PathOrFrame = Any
"""A path, or a frame of pandas or Polars. Their types are not imported, to start quickly."""
GivenBounds = Mapping[str, tuple[float | None, float | None]]
DateOrder = Literal["day-first", "month-first"]

ROLES = ("time", "station", "variable", "value", "unit", "lat", "lon")
NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
MOST_WORKERS = 256


def as_texts(given: Any) -> tuple[str, ...]:
    """Accept one word or number where several are allowed."""
    return (str(given),) if isinstance(given, str | int | float) else tuple(map(str, given or ()))


def check_level(level: float) -> float:
    if not 0 < level < 1:
        raise InputError(f"`level` must lie between 0 and 1, like 0.9, not {level:g}.")
    return level


def check_seed(seed: int) -> int:
    if seed < 0:
        raise InputError("`seed` cannot be negative.")
    return seed


def check_above(above: Any) -> Any:
    for limit in above.values() if isinstance(above, Mapping) else [] if above is None else [above]:
        if not (isinstance(limit, Real) and math.isfinite(limit)):
            raise InputError(f"A limit in `above` must be a number, not {limit!r}.")
    return above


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
        if len(names) > 1 and role not in ("time", "value"):
            raise InputError(f"Only one column can be the {role}.")
    if ("lat" in roles) != ("lon" in roles):
        raise InputError("Name both the lat and the lon column, or neither.")
    return roles


def _check_bounds(bounds: GivenBounds | None) -> dict[str, tuple[float, float]]:
    ranges = {}
    for name, (lowest, highest) in (bounds or {}).items():
        ranges[name] = (
            -math.inf if lowest is None else float(lowest),
            math.inf if highest is None else float(highest),
        )
        if not ranges[name][0] < ranges[name][1]:
            raise InputError(f"The lower bound of '{name}' must be under its upper bound.")
    return ranges


def _parse_columns(texts: list[str]) -> dict[str, list[str]]:
    roles: dict[str, list[str]] = {}
    for text in texts:
        role, _, name = text.partition("=")
        if not name:
            raise InputError(f"`columns` '{text}' must be ROLE=NAME, like time=Zeit.")
        roles.setdefault(role.strip().casefold(), []).append(name.strip())
    return roles


def _parse_bounds(texts: list[str]) -> GivenBounds:
    bounds = {}
    for text in texts:
        if not (parts := re.fullmatch(f"(.+)={NUMBER}?:{NUMBER}?", text)):
            raise InputError(
                f"`bounds` '{text}' must be VARIABLE=LOW:HIGH, like rh=0:100 or pm25=0:."
            )
        lowest, highest = (float(part) if part else None for part in parts.group(2, 3))
        bounds[parts[1]] = lowest, highest
    return bounds


def _parse_above(texts: list[str]) -> float | dict[str, float]:
    limits = {}
    for text in texts:
        if not (parts := re.fullmatch(f"(?:(.+?) *= *)?{NUMBER}", text.strip())):
            raise InputError(f"`above` '{text}' must be a number, or VARIABLE=NUMBER like pm10=50.")
        limits[parts[1]] = float(parts[2])
    if len(limits) < len(texts) or (None in limits and len(limits) > 1):
        raise InputError("`above` takes one limit for all the variables, or one for each by name.")
    return limits.get(None, limits)


def written_path(help: str) -> Any:
    """Declare an option that names a file to write."""
    return option(None, help, typed_as=Path, is_written=True, is_reported=False)


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """What a user may say about a file that the file cannot say itself."""

    timezone: str | None = option(
        None, "The zone of the times, like Europe/Paris.", panel="Reading"
    )
    date_order: DateOrder | None = option(
        None,
        "How to read 01/02/2024.",
        choices=("day-first", "month-first"),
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
    step: str | None = option(None, "Gather the readings into steps like 1h or 1d.")


@dataclass(frozen=True, kw_only=True)
class WithReport(Options):
    report: FilePath | None = written_path("Also write a report, as one .html file.")


@dataclass(frozen=True, kw_only=True)
class WithIntervals(Options):
    level: float = option(0.9, "The share of readings that intervals cover.", convert=check_level)
    seed: int = option(0, "The same seed gives the same result.", convert=check_seed)
    progress: Progress | None = option(
        None,
        "A function that is called with the variable in hand and the share of the job done.",
        is_python_only=True,
        is_reported=False,
    )


@dataclass(frozen=True, kw_only=True)
class EstimateOptions(WithIntervals, WithReport, RecordOptions):
    """The options of every verb that estimates readings."""

    bounds: GivenBounds = option(
        None,
        "Limits of the estimates by variable, like rh=0:100. A side may be left open.",
        typed_as=list[str],
        parse=_parse_bounds,
        convert=_check_bounds,
    )


@dataclass(frozen=True, kw_only=True)
class WithDevice(Options):
    device: str = option("cpu", "Where the heavy steps run.", choices=("cpu", "gpu"))


@dataclass(frozen=True, kw_only=True)
class WithLimit(Options):
    above: float | Mapping[str, float] | None = option(
        None,
        "A limit whose exceedance is wanted: one for all variables, or by name, like pm10=50.",
        typed_as=list[str],
        parse=_parse_above,
        convert=check_above,
    )


@dataclass(frozen=True, kw_only=True)
class CellOptions(WithLimit, EstimateOptions):
    """The options of the verbs whose result has a row for each time, place and variable."""

    wide: bool = option(False, "Give one column a station, with the values only.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wide and self.above is not None:
            raise InputError("A wide table has no room for probabilities. Drop `wide` or `above`.")


@dataclass(frozen=True, kw_only=True)
class ClusterOptions(Options):
    """Where independent jobs run."""

    workers: int | None = option(
        None, "Run the parts in this many local processes.", typed_as=int, panel="In parts"
    )
    scheduler: str | None = option(
        None, "Run them on the Dask cluster at this address.", panel="In parts", is_reported=False
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.scheduler is not None:
            raise InputError("Give either `workers` or `scheduler`.")
        if self.workers is not None and not 1 <= self.workers <= MOST_WORKERS:
            raise InputError(f"`workers` must be 1 to {MOST_WORKERS}.")

    @property
    def uses_dask(self) -> bool:
        return self.workers is not None or self.scheduler is not None


@dataclass(frozen=True, kw_only=True)
class PartsOptions(ClusterOptions):
    """How an archive is split into parts."""

    group_by: str | None = option(
        None, "A column that names independent networks. The output is a folder.", panel="In parts"
    )
    tiles: str | None = option(
        None, "Split into regions of a size like 500km. The output is a folder.", panel="In parts"
    )
    margin: str | None = option(
        None, "How far around a region stations still help, like 100km.", panel="In parts"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        has_stray_margin = self.margin is not None and self.tiles is None
        if (self.group_by is None) == (self.tiles is None) or has_stray_margin:
            raise InputError(
                "To work in parts, give either `group_by='COLUMN'`, or `tiles='500km'` with or "
                "without a `margin`."
            )
