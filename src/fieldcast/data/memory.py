"""Hand freed memory back to the system."""

import ctypes
import sys
from collections.abc import Iterator
from contextlib import contextmanager

FEWEST_CELLS = 500_000
"""A smaller job leaves too little to be worth the time."""


def release_memory() -> None:
    """Trim the holes that arrays leave. glibc keeps each for the thread that made it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)


@contextmanager
def memory_released(cells: int) -> Iterator[None]:
    """Release memory before and after some work on so many cells."""
    release = release_memory if cells >= FEWEST_CELLS else lambda: None
    release()
    yield
    release()
