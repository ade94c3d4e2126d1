"""Share the cores between independent solves."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context, copy_context
from typing import TypeVar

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
