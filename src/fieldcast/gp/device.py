"""Choose where the solvers run: in NumPy on the cores, or in PyTorch on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, get_args

import numpy as np

from fieldcast.data.errors import InputError
from fieldcast.gp.backend import HOST, Backend, TorchBackend

Device = Literal["cpu", "gpu"]

_backend: ContextVar[Backend] = ContextVar("backend", default=HOST)


def backend_in_use() -> Backend:
    return _backend.get()


def find_gpu() -> Backend:
    try:
        import array_api_compat  # noqa: F401
        import torch
    except ImportError:
        raise InputError(
            "`device='gpu'` needs PyTorch. In the clone, run: pip install \".[gpu]\""
        ) from None
    if not torch.cuda.is_available():
        raise InputError(
            "PyTorch finds no GPU here. Check the driver and that PyTorch was built for CUDA, or "
            "drop `device='gpu'`."
        )
    backend = TorchBackend("array_api_compat.torch", "cuda")
    # PyTorch loads its linear algebra on first use, which fails if two threads get there at once.
    backend.cholesky(backend.put(np.eye(1)))
    return backend


@contextmanager
def on_device(device: object) -> Iterator[None]:
    if device not in get_args(Device):
        raise InputError(f"'{device}' is not a device. Use cpu or gpu.")
    token = _backend.set(find_gpu() if device == "gpu" else HOST)
    try:
        yield
    finally:
        _backend.reset(token)
