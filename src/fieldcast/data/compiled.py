"""Compile the loops that take one step or one reading at a time."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, which lets them use vector instructions. NaN keeps its meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}, "nogil": True}
_INNER = {"no_cpython_wrapper": True, "forceinline": True}


def inner(function: Function) -> Function:
    """Compile a function as a part of the compiled functions that call it."""
    return cast(Function, numba.njit(**_INNER, **_OPTIONS)(function))


def leaf(function: Function) -> Function:
    """Do the same for one that makes no array, which spares counting references to its arrays."""
    return cast(Function, numba.njit(_nrt=False, **_INNER, **_OPTIONS)(function))


def compiled(function: Function) -> Function:
    """Compile a function that Python calls, and keep the result in Numba's cache.

    Numba notices changes to the function's own file only, and not to the files of the functions
    and constants that it uses. So the cache's files are named after all of its layer.
    """
    function.__qualname__ += f"_{_digest_of(function.__module__.split('.')[1])}"
    dispatcher = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder can be written, so each run compiles
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


@cache
def _digest_of(layer: str) -> str:
    paths = [Path(__file__), *sorted((Path(__file__).parents[1] / layer).rglob("*.py"))]
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:8]
