"""Where the solvers' heavy steps run: on the cores side by side, or through JAX on a GPU."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import Context, ContextVar, copy_context
from typing import Any, Literal, TypeVar, get_args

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


Result = TypeVar("Result")

MOST_THREADS = 4
"""Each thread holds its own copies of the record, and memory bandwidth soon limits the gain."""
FEWEST_CELLS = 20_000
"""On a smaller record, threads only wait for each other."""


def in_parallel(
    jobs: Sequence[Callable[[], Result]], cells: int = FEWEST_CELLS
) -> Iterator[Result]:
    """Run jobs on threads, if the record has enough `cells`, and yield their results.

    They come in the jobs' order, so that nothing depends on the number of cores.
    """
    if cells < FEWEST_CELLS:
        yield from (job() for job in jobs)
        return
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS))
    try:
        # Each job keeps the caller's device.
        yield from pool.map(Context.run, [copy_context() for _ in jobs], jobs)
    finally:
        pool.shutdown(cancel_futures=True)
