"""The options of `stream` and `serve`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from fieldcast.data.errors import InputError
from fieldcast.models.registry import model_names
from fieldcast.options.declare import option
from fieldcast.options.reading import PathOrFrame, WithDrivers, as_texts
from fieldcast.options.shared import EstimateOptions, FilePath, WithLimit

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

    @property
    def needs_maps(self) -> bool:
        """Whether the model may be asked about other places than its stations."""
        return self.at is not None


@dataclass(frozen=True, kw_only=True)
class ServeOptions(LiveOptions):
    port: int = option(8000, "The port to listen on. With 0, any free one.", panel="Service")
    host: str = option(
        "127.0.0.1",
        "The address to listen on. Any but this machine's own needs a token.",
        panel="Service",
    )
    token_file: FilePath | None = option(
        None,
        "A file with the token that every request must have. Or set FIELDCAST_TOKEN.",
        typed_as=Path,
        panel="Service",
    )
    database: str | None = option(
        None, "A URL like postgresql://user@host/name, in place of SQLite.", panel="Service"
    )
    mqtt: str | None = option(
        None,
        "A broker to take readings from, like mqtt://host or mqtts://user@host.",
        panel="Service",
    )
    topic: Sequence[str] = option(
        (),
        "A topic of readings, like tele/+/SENSOR or air/{station}/{variable}. The default is all.",
        typed_as=list[str],
        convert=as_texts,
        panel="Service",
    )
    alert_topic: str = option(
        "fieldcast/alerts", "The topic to publish alerts on.", panel="Service"
    )
    wait: float | None = option(
        None, "Renew the forecasts only after so many seconds with no reading.", typed_as=float
    )
    report: None = option(None, "The live page takes a report's place.", is_python_only=True)
    query: None = option(None, "Readings are sent to the service.", is_python_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.port < 1 << 16:
            raise InputError("`port` must be 0 to 65535.")
        if self.topic and self.mqtt is None:
            raise InputError("`topic` goes with `mqtt`.")
        if not self.alert_topic or set(self.alert_topic) & set("+#"):
            raise InputError("`alert_topic` must be one topic, with no + or #.")
