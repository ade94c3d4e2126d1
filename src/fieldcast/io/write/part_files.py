"""A folder of results: a Parquet file for each part, which records what it was made from."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from fieldcast.data.errors import InputError
from fieldcast.data.wording import listed
from fieldcast.store.atomic import replacing

KEY = b"fieldcast"
OUTDATED = "_outdated-"
"""Readers of a Parquet folder pass over names that start with an underscore or a dot."""


def file_name(part: str) -> str:
    """Safe on any file system, and distinct even where it ignores case."""
    digest = hashlib.sha256(part.encode()).hexdigest()[:8]
    return f"part-{re.sub(r'[^A-Za-z0-9-]+', '_', part)[:60]}-{digest}.parquet"


def prepare_folder(folder: Path, parts: Sequence[str], inputs: Iterable[Path]) -> None:
    """Read as one table, the folder must give these parts and nothing else."""
    whole = folder.resolve()
    if any(
        whole.is_relative_to(each.resolve()) or each.resolve().is_relative_to(whole)
        for each in inputs
    ):
        raise InputError(f"{folder}: the output's folder must be apart from the input.")
    try:
        folder.mkdir(exist_ok=True)
        found = {each.name for each in folder.iterdir() if not each.name.startswith((".", "_"))}
    except OSError as error:
        raise InputError(
            f"{folder}: {error.strerror}. The output is a folder here; choose another."
        ) from None
    if others := sorted(found - set(map(file_name, parts))):
        raise InputError(
            f"{folder}: it holds files that are no part of this job ({listed(others)}). Move them, "
            "or choose another folder."
        )


def finished_summary(path: Path, fingerprint: str) -> dict[str, Any] | None:
    """Of a part that was made from the same input and options. One set aside is brought back."""
    for stored in (path, path.with_name(OUTDATED + path.name)):
        with suppress(OSError, pa.ArrowException, KeyError):
            record = json.loads((pq.read_schema(stored).metadata or {})[KEY])
            if record["fingerprint"] == fingerprint:
                stored.replace(path)
                return dict(record["summary"])
    return None


def write_part(table: pd.DataFrame, path: Path, fingerprint: str, summary: dict[str, Any]) -> None:
    rows = pa.Table.from_pandas(table, preserve_index=False)
    record = json.dumps({"fingerprint": fingerprint, "summary": summary}).encode()
    with replacing(path) as file:
        pq.write_table(rows.replace_schema_metadata({KEY: record}), file)


def set_aside(path: Path) -> None:
    """An earlier result is kept, but must not pass for that of the present input."""
    if path.exists():
        path.replace(path.with_name(OUTDATED + path.name))
