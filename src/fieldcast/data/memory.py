"""Hand freed memory back to the system."""

import ctypes
import sys


def release_memory() -> None:
    """Trim the holes that arrays leave. glibc keeps each for the thread that made it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
