"""The options that several verbs share. One that is added here reaches all of those verbs."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress
from fieldcast.options.declare import Options, option
from fieldcast.options.reading import RecordOptions

FilePath = str | os.PathLike[str]
GivenBounds = Mapping[str, tuple[float | None, float | None]]
NUMBER = r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)"
MOST_WORKERS = 256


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
