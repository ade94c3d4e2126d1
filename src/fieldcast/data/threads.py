"""Run jobs side by side on the cores, with the same results for any number of them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from threading import Event, Semaphore
from typing import TypeVar

from fieldcast.data.memory import release_memory

Result = TypeVar("Result")

FEWEST_CELLS = 20_000
"""On a smaller record, threads only wait for each other."""
FEWEST_RELEASED_CELLS = 1_500_000
"""From this size, what one thread has freed is worth handing back before another needs more."""


@dataclass(frozen=True)
class _Team:
    """What a job shares with all the jobs that come from the same outermost call."""

    cores: int
    free_cores: Semaphore
    abandoned: tuple[Event, ...]
    """For this call and each one around it, whether the results are no longer wanted."""


_team: ContextVar[_Team | None] = ContextVar("team", default=None)


def core_count() -> int:
    """Return how many cores this process may use, within its affinity and its container's quota."""
    import joblib  # which a small job should not wait for

    return int(joblib.cpu_count())


def in_parallel(
    jobs: Sequence[Callable[[], Result]], cells: int = FEWEST_CELLS, at_once: int | None = None
) -> Iterator[Result]:
    """Run jobs on threads, if the record has enough `cells`, and yield their results in order.

    A job may call this too. It lends its core while it waits, so no more jobs run than there are
    cores. `at_once` is a lower limit, for jobs that need much memory.
    """
    outer = _team.get()
    _stop_if_abandoned(outer)
    if cells < FEWEST_CELLS or len(jobs) < 2:
        yield from (job() for job in jobs)
        return
    if outer:
        team = _Team(outer.cores, outer.free_cores, (*outer.abandoned, Event()))
    else:
        cores = core_count()
        team = _Team(cores, Semaphore(cores), (Event(),))
    release = release_memory if cells >= FEWEST_RELEASED_CELLS else lambda: None
    release()
    pool = ThreadPoolExecutor(min(team.cores, at_once or team.cores))
    try:
        # Each job keeps the caller's context, and so its device.
        futures = [pool.submit(copy_context().run, _on_a_core, job, team) for job in jobs]
        while futures:
            yield _lending_core(futures.pop(0).result, outer)
    finally:
        team.abandoned[-1].set()
        _lending_core(lambda: pool.shutdown(cancel_futures=True), outer)
        release()


def _on_a_core(job: Callable[[], Result], team: _Team) -> Result:
    with team.free_cores:
        _stop_if_abandoned(team)
        _team.set(team)
        return job()


def _lending_core(wait: Callable[[], Result], team: _Team | None) -> Result:
    """Wait for other jobs. A caller that is itself a job lets them have its core meanwhile."""
    if not team:
        return wait()
    team.free_cores.release()
    try:
        return wait()
    finally:
        team.free_cores.acquire()


def _stop_if_abandoned(team: _Team | None) -> None:
    """After an error or Ctrl-C, a long job stops at its next step and not at its end."""
    if team and any(each.is_set() for each in team.abandoned):
        raise CancelledError
