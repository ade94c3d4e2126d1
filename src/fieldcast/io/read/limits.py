"""How much input is taken, checked before its memory is."""

from typing import IO

from fieldcast.data.errors import InputError

MOST_ROWS = 60_000_000
MOST_BYTES = 4_000_000_000
MOST_DOCUMENT_BYTES = 1_000_000_000
"""Of a workbook or JSON, which is held whole as Python objects."""


def check_rows(source: str, rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(f"{source}: the limit is {MOST_ROWS:,} rows. Split the record.")


def check_bytes(source: str, size: int, most: int | None = None) -> None:
    if size > (most := most or MOST_BYTES):
        raise InputError(f"{source}: the limit is {most / 1e9:g} GB, unpacked. Split the record.")


def measure(source: str, file: IO[bytes], count_rows: bool) -> int:
    """Read through a stream, keeping none of it, and return its size."""
    size = rows = 0
    while chunk := file.read(1 << 22):
        size, rows = size + len(chunk), rows + (chunk.count(b"\n") if count_rows else 0)
        check_bytes(source, size)
        check_rows(source, rows)
    return size
