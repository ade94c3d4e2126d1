"""Tell the caller how far a job has come."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from threading import Lock
from typing import TypeVar

from fieldcast.data.threads import in_parallel

Part = TypeVar("Part")
Result = TypeVar("Result")

CELLS_SIDE_BY_SIDE = 8_000_000
"""The variables in hand at one time have up to this many cells together, to bound the memory."""

Progress = Callable[[str, float], None]
"""The caller's function, which is given the variable in hand and the share of the job done."""

Share = Callable[[float], None]
"""A function that is given the share done of one part of a job."""


def ignore_progress(share: float) -> None:
    """Stand in where nobody is watching."""


def in_turn(names: Sequence[str], progress: Progress | None) -> Iterator[tuple[str, Share]]:
    """Yield each variable, with the function to report the progress of its part to."""
    for number, name in enumerate(names):
        whole = partial(progress, name) if progress else ignore_progress
        report = partial(_report_part, whole, number, len(names))
        report(0)
        yield name, report


def side_by_side(
    work: Callable[[str, Share], Result],
    names: Sequence[str],
    cells: int,
    progress: Progress | None,
) -> list[Result]:
    """Do some work for each variable of so many `cells`, on all the cores, and return the results.

    `progress` is called by one thread at a time, with the mean of the variables' shares.
    """
    shares, lock = dict.fromkeys(names, 0.0), Lock()

    def report(name: str, share: float) -> None:
        with lock:
            shares[name] = share
            if progress:
                progress(name, sum(shares.values()) / len(shares))

    def job(name: str) -> Result:
        report(name, 0)
        result = work(name, partial(report, name))
        report(name, 1)
        return result

    jobs = [partial(job, name) for name in names]
    return list(in_parallel(jobs, cells, at_once=max(CELLS_SIDE_BY_SIDE // cells, 1)))


def split_progress(parts: Sequence[Part], progress: Share) -> Iterator[tuple[Part, Share]]:
    """Yield each of a job's equal parts, with the function to report its progress to."""
    for number, part in enumerate(parts):
        yield part, partial(_report_part, progress, number, len(parts))


def without_name(progress: Share) -> Progress:
    """Adapt a part's function to a job that also names its variables."""
    return lambda _, share: progress(share)


def _report_part(progress: Share, done: int, parts: int, share: float) -> None:
    progress((done + share) / parts)
