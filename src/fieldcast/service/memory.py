"""Keep the memory of a long run flat."""

import ctypes
import gc
import sys


def release_memory() -> None:
    """Free the discarded copies of the model, and hand their pages back to the system.

    The collector counts objects and not bytes, so large arrays seldom prompt it. And glibc keeps
    the holes that they leave, unless it is asked to trim them.
    """
    gc.collect()
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
