"""Lines from a pipe, with word of the pauses between them."""

import os
import queue
import re
import threading
from collections.abc import Iterator
from enum import Enum

LONGEST_LINE = 1 << 20
CHUNK = 1 << 16
IDLE_SECONDS = 0.05


class Pause(Enum):
    IDLE = "nothing is waiting to be read"
    WAITED = "the wait has run out"


def read_lines(descriptor: int, wait: float | None) -> Iterator[bytes | Pause]:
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
    rest, after_return = b"", False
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
        # A line may end in CR, LF or both, and a chunk may end between the two.
        fresh, after_return = chunk.removeprefix(b"\n" * after_return), chunk.endswith(b"\r")
        *lines, rest = re.split(b"\r\n|\r|\n", rest[: LONGEST_LINE + 1] + fresh)
        yield from lines
    if rest.strip():
        yield rest
