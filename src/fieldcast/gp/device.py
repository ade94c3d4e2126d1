"""Where the solvers' heavy steps run: on the cores, or through JAX on a GPU."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, get_args

from fieldcast.data.errors import InputError

Device = Literal["cpu", "gpu"]

_accelerator: ContextVar[Any] = ContextVar("accelerator", default=None)


def accelerator() -> Any:
    """Return the JAX device in use, if there is one."""
    return _accelerator.get()


def find_gpu() -> Any:
    # JAX would otherwise take most of the memory, and leave none for a second worker.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    try:
        import jax
    except ImportError:
        raise InputError(
            "`device='gpu'` needs JAX with CUDA. In the clone, run: pip install \".[gpu]\""
        ) from None
    try:
        return jax.devices("gpu")[0]
    except RuntimeError:
        raise InputError(
            "JAX finds no GPU here. Check the driver and JAX's CUDA build, or drop `device='gpu'`."
        ) from None


@contextmanager
def on_device(device: object) -> Iterator[None]:
    if device not in get_args(Device):
        raise InputError(f"'{device}' is not a device. Use cpu or gpu.")
    token = _accelerator.set(find_gpu() if device == "gpu" else None)
    try:
        yield
    finally:
        _accelerator.reset(token)
