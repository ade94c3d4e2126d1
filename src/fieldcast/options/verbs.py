"""Each verb's options: those that it shares, and its own."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldcast.data.errors import InputError
from fieldcast.models.registry import KERNELS, TASKS, check_model, model_names
from fieldcast.options.declare import option
from fieldcast.options.live import LiveOptions
from fieldcast.options.reading import PathOrFrame, RecordOptions, WithDrivers, as_texts
from fieldcast.options.shared import (
    CellOptions,
    ClusterOptions,
    EstimateOptions,
    FilePath,
    WithDevice,
    WithIntervals,
    WithLimit,
    WithReport,
    written_path,
)

FEWEST_SUMMARY_DRAWS = 20
USUAL_FOLDS = {"fill": 3, "forecast": 300, "map": 5}
FEWEST_FOLDS = {"fill": 1, "forecast": 1, "map": 2}
MOST_FOLDS = {"fill": 100, "forecast": 100_000, "map": 5_000}


def _model(task: str, help: str, default: str | None = "auto") -> Any:
    return option(default, help, choices=model_names(task))


def _as_statistics(given: Any) -> list[str]:
    names = [each.strip().casefold().replace("-", "_") for each in as_texts(given)]
    for name in names:
        if not re.fullmatch(r"mean|total|max|(steps|days)_above|p\d\d?(\.\d+)?", name):
            raise InputError(
                f"'{name}' is not a statistic. `statistic` takes total, max, a percentile like "
                "p98, or steps_above."
            )
    return names


def _places() -> Any:
    return option(None, "A table of places: station, lat and lon.", typed_as=Path, is_read=True)


def _horizon(default: int | None) -> Any:
    return option(default, "How far ahead: steps, or a duration like 24h or 7d.", typed_as=str)


def _parse_region(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"`region` '{text}' must be four numbers, like 48,11,49,12.") from None


def _as_several(given: Any) -> tuple[Any, ...]:
    """Accept one time or path where several are allowed."""
    return tuple(given) if isinstance(given, Iterable) and not isinstance(given, str) else (given,)


def _as_rasters(given: Any) -> dict[str, Path]:
    """Accept paths by name, or paths that may start with `NAME=` and else go by the file's name."""
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        texts = [str(each) for each in _as_several(given or ())]
        pairs = [re.findall(r"(?:([^=/\\]+)=)?(.*)", text)[0] for text in texts]
    rasters = {(name or Path(path).stem).strip().casefold(): Path(path) for name, path in pairs}
    if len(rasters) < len(pairs):
        raise InputError("Give each of `covariates` its own name, like elevation=dem.tif.")
    return rasters


@dataclass(frozen=True, kw_only=True)
class InspectOptions(WithReport, RecordOptions):
    pass


@dataclass(frozen=True, kw_only=True)
class FillOptions(WithDrivers, WithDevice, CellOptions):
    output: FilePath | None = written_path("A .csv, .tsv, .parquet, .xlsx or .nc file to write.")
    draws: int = option(0, "Add this many joint samples of the gaps, as columns.")
    max_gap: int | str | None = option(None, "Leave longer holes empty: steps, or like 6h or 2d.")
    within_span: bool = option(False, "List each station only from its first reading to its last.")
    model: str = _model("fill", "A form of coupling, or a kernel.")
    save_model: FilePath | None = written_path("Keep the model and its fills in this .npz file.")
    using: FilePath | None = option(
        None,
        "Fill with this saved model, whose earlier fills come back as they were.",
        typed_as=Path,
        is_read=True,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.draws < 0:
            raise InputError("`draws` cannot be negative.")
        if self.draws and self.wide:
            raise InputError("A wide table has no room for draws. Drop `wide` or `draws`.")


@dataclass(frozen=True, kw_only=True)
class ForecastOptions(WithDrivers, CellOptions):
    output: FilePath | None = written_path("A .csv, .tsv, .parquet, .xlsx or .nc file to write.")
    horizon: int | str = _horizon(1)
    model: str = _model("forecast", "The default, or a model of the DyBM paper.")


@dataclass(frozen=True, kw_only=True)
class MapOptions(WithDevice, CellOptions):
    output: FilePath | None = written_path(
        "A .csv, .tsv, .parquet, .xlsx, .nc, .tif or .png file to write."
    )
    at: PathOrFrame | None = _places()
    grid: str | None = option(None, "Estimate on cells of this size, like 1km or 0.5deg.")
    region: tuple[float, float, float, float] | None = option(
        None, "The grid's south, west, north and east, like 48,11,49,12.", parse=_parse_region
    )
    outlines: FilePath | None = option(
        None,
        "A GeoJSON file of borders, coasts or roads, to draw on a .png or in the report.",
        typed_as=Path,
        is_read=True,
    )
    time: Any = option(
        (), "A past or future time to map, or several.", typed_as=list[str], convert=_as_several
    )
    horizon: int | str | None = _horizon(None)
    covariates: Mapping[str, FilePath] = option(
        None,
        "A GeoTIFF of something that the field depends on, like elevation=dem.tif.",
        typed_as=list[str],
        convert=_as_rasters,
        is_read=True,
    )
    model: str = _model("map", "Kriging (gp), the online model, or a model of the DyBM paper.")

    def __post_init__(self) -> None:
        super().__post_init__()
        has_stray_region = self.region is not None and self.grid is None
        if (self.at is None) == (self.grid is None) or has_stray_region:
            raise InputError(
                "Give either `at='places.csv'`, or `grid='1km'` with or without a `region`."
            )
        if self.outlines and not self.is_drawn:
            raise InputError("`outlines` are drawn only on a .png `output`, or in a `report`.")

    @property
    def is_drawn(self) -> bool:
        return bool(self.report) or Path(self.output or "").suffix.lower() == ".png"


@dataclass(frozen=True, kw_only=True)
class StreamOptions(LiveOptions):
    """An option that is left out comes from the state, if there is one."""

    state: FilePath | None = written_path("Resume from this file, and keep it up to date.")

    @property
    def needs_maps(self) -> bool:
        return super().needs_maps or self.state is not None  # a later run may give places


@dataclass(frozen=True, kw_only=True)
class ExplainOptions(WithDevice, WithIntervals, RecordOptions):
    output: Sequence[FilePath] = option(
        (),
        "Files to write: a report as .html, details as .json, figures as .pdf, or a table.",
        typed_as=list[Path],
        convert=_as_several,
        is_written=True,
        is_reported=False,
    )
    model: str = option("gcsm-cc", "The kernel to fit.", choices=KERNELS, noun="kernel")


@dataclass(frozen=True, kw_only=True)
class SummarizeOptions(WithDrivers, WithDevice, WithLimit, EstimateOptions):
    output: FilePath | None = written_path("A .csv, .tsv, .parquet or .xlsx file to write.")
    period: str = option("year", "The calendar's period.", choices=("day", "month", "year"))
    daily: str = option(
        "mean",
        "A day's value: its mean, or its highest 8-hour mean.",
        choices=("mean", "max-8h"),
        noun="daily value",
    )
    statistic: Sequence[str] = option(
        (),
        "One to add, or several: total, max, a percentile like p98, or steps_above.",
        typed_as=list[str],
        convert=_as_statistics,
    )
    rounding: str = option(
        "none",
        "Round a value before it is compared with `above`, as that agency does.",
        choices=("none", "eu", "us"),
        noun="rule of rounding",
    )
    draws: int = option(200, "The number of joint samples of the gaps.")
    model: str = _model("fill", "A form of coupling, or a kernel.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.above is None and any(each.endswith("_above") for each in self.statistic):
            raise InputError("A count of steps or days above a limit needs `above`.")
        least = max(FEWEST_SUMMARY_DRAWS, math.ceil(2 / (1 - self.level) - 1e-9))
        if self.draws < least:
            raise InputError(f"Intervals at this level need at least {least:,} draws.")


@dataclass(frozen=True, kw_only=True)
class BacktestOptions(WithDrivers, ClusterOptions, WithDevice, EstimateOptions):
    output: FilePath | None = written_path("A .csv, .tsv, .parquet or .xlsx file to write.")
    task: str = option("fill", "What to test.", choices=TASKS)
    model: Sequence[str] = option(
        (),
        "A model of that task to test besides the default, or several.",
        typed_as=list[str],
        parse=lambda names: [name.casefold() for name in names],
        convert=as_texts,
    )
    folds: int | None = option(
        None, "Masks of a fill (3), origins (300) or groups of stations (5).", typed_as=int
    )
    horizon: int | str | None = _horizon(None)
    blocks: bool = option(False, "On a map, leave neighbours out together.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None and self.task != "forecast":
            raise InputError("`horizon` goes with `task='forecast'`.")
        if self.driver and self.task == "map":
            raise InputError("`driver` goes with `task='fill'` or `task='forecast'`.")
        if self.blocks and self.task != "map":
            raise InputError("`blocks` goes with `task='map'`.")
        least, most = FEWEST_FOLDS[self.task], MOST_FOLDS[self.task]
        if not least <= self.fold_count <= most:
            raise InputError(f"`folds` must be {least} to {most:,} for `task='{self.task}'`.")
        for name in self.model:
            check_model(self.task, name)

    @property
    def fold_count(self) -> int:
        return USUAL_FOLDS[self.task] if self.folds is None else self.folds

    @property
    def models(self) -> list[str]:
        """The default model, then each other one that was asked for."""
        return list(dict.fromkeys(["auto", *self.model]))
