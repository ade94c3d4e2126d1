"""Turn paths, globs, archives and standard input into files that can be opened.

The limits on the size of input are here too. Each is checked before the memory is taken.
"""

import glob
import gzip
import io
import os
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Literal, cast

from fieldcast.data.errors import InputError

Kind = Literal["text", "json", "parquet", "excel", "netcdf", "gzip", "zip"]

SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "text": (".csv", ".tsv", ".txt", ".dat", ".rdb", ".tab"),
    "json": (".json", ".jsonl", ".ndjson"),
    "parquet": (".parquet", ".pq"),
    "excel": (".xlsx", ".xlsm", ".xls", ".ods"),
    "netcdf": (".nc", ".nc4", ".cdf"),
    "gzip": (".gz",),
    "zip": (".zip",),
}
SIGNATURES: dict[Kind, tuple[bytes, ...]] = {
    "parquet": (b"PAR1",),
    "excel": (b"\xd0\xcf\x11\xe0",),
    "netcdf": (b"CDF\x01", b"CDF\x02", b"CDF\x05", b"\x89HDF"),
    "gzip": (b"\x1f\x8b",),
    "zip": (b"PK\x03\x04",),
}
STANDARD_INPUT = "standard input"
DEEPEST_PACKING = 2

MOST_ROWS = 60_000_000
MOST_BYTES = 4_000_000_000
MOST_DOCUMENT_BYTES = 1_000_000_000
"""The limit for a workbook or JSON, which is held whole as Python objects."""


@dataclass(frozen=True)
class File:
    """Bytes that can be opened any number of times: on disk, in an archive or in memory."""

    source: str
    """The name that messages give it."""
    name: PurePosixPath
    """Its own name, without a folder or `.gz`."""
    open: Callable[[], AbstractContextManager[Any]]
    size: int
    is_member: bool = False
    """Whether it is a member of an archive, which may also hold a README."""

    @classmethod
    def of_bytes(cls, content: bytes, source: str = STANDARD_INPUT) -> "File":
        return cls(source, PurePosixPath(), partial(io.BytesIO, content), len(content))

    @property
    def kind(self) -> Kind:
        """The format, by the suffix or, if that is not a known one, by the first bytes."""
        for kind, suffixes in SUFFIXES.items():
            if self.name.suffix.lower() in suffixes:
                return kind
        with self.open() as file:
            start = file.read(64)
            if (signed := signed_kind(start)) == "zip":
                names = set(zipfile.ZipFile(file).namelist())
                return "excel" if names & {"xl/workbook.xml", "content.xml"} else "zip"
        is_json = start.lstrip(b"\xef\xbb\xbf \r\n[").startswith(b"{")
        return signed or ("json" if is_json else "text")


def signed_kind(start: bytes) -> Kind | None:
    """Return the binary format whose signature the bytes start with, or None."""
    return next((kind for kind, marks in SIGNATURES.items() if start.startswith(marks)), None)


def is_url(source: object) -> bool:
    """Say whether a source is a database's URL, also after `Path` has dropped a slash from it."""
    is_text = isinstance(source, str | os.PathLike)
    return is_text and bool(re.match(r"\s*[A-Za-z][\w+:]+:[/\\]", str(source)))


def expand(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield the paths, expanding patterns that no shell has, as in Python and on Windows."""
    for path in paths:
        is_pattern = any(mark in str(path) for mark in "*?[") and not path.exists()
        # `Path.glob` takes no absolute pattern.
        matches = sorted(glob.glob(str(path), recursive=True)) if is_pattern else []  # noqa: PTH207
        yield from [each for each in map(Path, matches) if not each.is_dir()] or [path]


def open_path(path: Path) -> File:
    """Return the file at a path. A pipe, or `-` for standard input, is read into memory."""
    if str(path) == "-":
        return _read_pipe(sys.stdin.buffer, STANDARD_INPUT)
    with as_input_errors(str(path)):
        if not path.is_file():
            with path.open("rb") as pipe:
                return _read_pipe(pipe, str(path))
        return File(
            str(path), PurePosixPath(path.name), partial(path.open, "rb"), path.stat().st_size
        )


def unpack(file: File, notes: list[str], depth: int = 0) -> Iterator[File]:
    """Yield the file itself, or what is packed in it. `notes` gains the members passed over."""
    with as_input_errors(file.source):
        check_bytes(file.source, file.size)
        if not file.size:
            raise InputError(f"{file.source}: the file is empty.")
        if (kind := file.kind) not in ("gzip", "zip"):
            yield file
            return
        if depth == DEEPEST_PACKING:
            raise InputError(f"{file.source}: this is packed too many times over. Unpack it.")
        for inner in [_gunzipped(file)] if kind == "gzip" else _members(file, notes):
            yield from unpack(inner, notes, depth + 1)


@contextmanager
def as_input_errors(source: str) -> Iterator[None]:
    """Turn what the system and the unpackers raise into a message."""
    try:
        yield
    except (
        zipfile.BadZipFile,
        gzip.BadGzipFile,
        EOFError,
        zlib.error,
        NotImplementedError,
    ) as error:
        raise InputError(f"{source}: this cannot be unpacked ({error}). Fetch it again.") from None
    except OSError as error:
        raise InputError(f"{source}: {error.strerror or error}. Check the path.") from None


def _read_pipe(pipe: IO[bytes], source: str) -> File:
    content = io.BytesIO()
    while chunk := pipe.read(1 << 22):
        content.write(chunk)
        check_bytes(source, content.tell())
    return File.of_bytes(content.getvalue(), source)


def _gunzipped(file: File) -> File:
    """Return the file inside a gzip file, after reading through it once for its size."""

    @contextmanager
    def opened() -> Iterator[gzip.GzipFile]:
        with file.open() as packed, gzip.open(packed) as content:
            yield content

    with opened() as content:
        size = _measure(file.source, cast(IO[bytes], content), count_rows=False)
    name = file.name.with_suffix("") if file.name.suffix else file.name
    return File(file.source, name, opened, size, file.is_member)


def _members(file: File, notes: list[str]) -> Iterator[File]:
    """Yield the members of a zip archive that may be tables, in the order of their names."""
    known = sum(SUFFIXES.values(), ())
    with file.open() as packed, zipfile.ZipFile(packed) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
        check_bytes(file.source, sum(member.file_size for member in members))
        for member in members:
            name, source = PurePosixPath(member.filename), f"{file.source}: {member.filename}"
            if member.is_dir() or name.name.startswith(".") or "__MACOSX" in name.parts:
                continue
            if member.flag_bits & 1:
                raise InputError(f"{source}: this needs a password. Unpack it first.")
            if (name.suffix.lower() in known or len(members) == 1) and member.file_size:
                yield File(
                    source,
                    PurePosixPath(name.name),
                    partial(archive.open, member),
                    member.file_size,
                    True,
                )
            else:
                notes.append(f"{source}: not a table, so left out.")


def check_rows(source: str, rows: int) -> None:
    """Refuse a source of more than `MOST_ROWS` rows."""
    if rows > MOST_ROWS:
        raise InputError(f"{source}: the limit is {MOST_ROWS:,} rows. Split the record.")


def check_bytes(source: str, size: int, most: int | None = None) -> None:
    """Refuse a source of more than `most` bytes, which is `MOST_BYTES` by default."""
    if size > (most := most or MOST_BYTES):
        raise InputError(f"{source}: the limit is {most / 1e9:g} GB, unpacked. Split the record.")


def check_document_bytes(source: str, size: int) -> None:
    """Refuse a workbook or JSON of more than `MOST_DOCUMENT_BYTES`."""
    check_bytes(source, size, MOST_DOCUMENT_BYTES)


def _measure(source: str, file: IO[bytes], count_rows: bool) -> int:
    """Read through a stream, keeping none of it, and return its size."""
    size = rows = 0
    while chunk := file.read(1 << 22):
        size += len(chunk)
        if count_rows:
            rows += chunk.count(b"\n")
        check_bytes(source, size)
        check_rows(source, rows)
    return size


def check_line_count(file: File) -> None:
    """Refuse a text file of too many lines. Only one with that many bytes needs counting."""
    if file.size > MOST_ROWS:
        with file.open() as binary:
            _measure(file.source, binary, count_rows=True)
