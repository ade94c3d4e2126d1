"""The options of `check`."""

from __future__ import annotations

from dataclasses import dataclass

from fieldcast.options.reading import RecordOptions
from fieldcast.options.shared import FilePath, written_path


@dataclass(frozen=True, kw_only=True)
class CheckOptions(RecordOptions):
    output: FilePath | None = written_path("A .csv, .tsv, .parquet or .xlsx file to write.")
