"""The options of `stream` and `serve`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from fieldcast.data.errors import InputError
from fieldcast.models.registry import model_names
from fieldcast.options.declare import option
from fieldcast.options.reading import PathOrFrame, WithDrivers
from fieldcast.options.shared import EstimateOptions, WithLimit

LONGEST_WAIT = 366 * 86_400


@dataclass(frozen=True, kw_only=True)
class LiveOptions(WithDrivers, WithLimit, EstimateOptions):
    """What the two share."""

    horizon: int | str | None = option(
        None, "How far ahead: steps, or a duration like 24h or 7d.", typed_as=str
    )
    at: PathOrFrame | None = option(
        None, "A table of places: station, lat and lon.", typed_as=Path, is_read=True
    )
    late: int | str | None = option(
        None, "How late a reading may be: steps, or a duration like 2h.", typed_as=str
    )
    wait: float | None = option(None, "Seconds of silence that complete a step.", typed_as=float)
    model: str | None = option(
        None, "The default, or a model of the DyBM paper.", choices=model_names("forecast")
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.wait is not None and not 0 <= self.wait <= LONGEST_WAIT:
            raise InputError(f"`wait` must be 0 to {LONGEST_WAIT:,} seconds.")
