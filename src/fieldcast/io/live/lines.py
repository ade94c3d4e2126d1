"""Lines from a pipe, with word of the pauses between them."""

import os
import queue
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from fieldcast.io.read import limits
from fieldcast.io.read.sources import STANDARD_INPUT, signed_kind

LONGEST_LINE = 1 << 20
CHUNK = 1 << 16
IDLE_SECONDS = 0.05


class Pause(Enum):
    IDLE = "nothing is waiting to be read"
    WAITED = "the wait has run out"


@dataclass(frozen=True)
class Packed:
    """A whole input that is not text, such as a workbook."""

    content: bytes


def read_lines(descriptor: int, wait: float | None) -> Iterator[bytes | Pause | Packed]:
    """A line past `LONGEST_LINE` comes cut a little beyond it, so memory stays bounded."""
    chunks: queue.Queue[bytes | OSError] = queue.Queue(maxsize=4)

    def pump() -> None:
        try:
            while chunk := os.read(descriptor, CHUNK):
                chunks.put(chunk)
            chunks.put(b"")
        except OSError as error:
            chunks.put(error)

    # A thread, because Windows cannot wait on a pipe with a timeout.
    threading.Thread(target=pump, daemon=True).start()
    pauses = [(IDLE_SECONDS, Pause.IDLE), *([] if wait is None else [(wait, Pause.WAITED)])]
    rest, after_return, is_first = b"", False, True
    while True:
        for seconds, pause in pauses:
            try:
                chunk = chunks.get(timeout=seconds)
                break
            except queue.Empty:
                yield pause
        else:
            chunk = chunks.get()
        if isinstance(chunk, OSError):
            raise chunk
        if not chunk:
            break
        if is_first and signed_kind(chunk):
            yield _whole(chunk, chunks)
            return
        is_first = False
        # A line may end in CR, LF or both, and a chunk may end between the two.
        fresh, after_return = chunk.removeprefix(b"\n" * after_return), chunk.endswith(b"\r")
        *lines, rest = re.split(b"\r\n|\r|\n", rest[: LONGEST_LINE + 1] + fresh)
        yield from lines
    if rest.strip():
        yield rest


def _whole(start: bytes, chunks: "queue.Queue[bytes | OSError]") -> Packed:
    content = bytearray(start)
    while chunk := chunks.get():
        if isinstance(chunk, OSError):
            raise chunk
        content += chunk
        limits.check_bytes(STANDARD_INPUT, len(content))
    return Packed(bytes(content))
