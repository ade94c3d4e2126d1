"""Tell the caller how far a job has come."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

Part = TypeVar("Part")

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


def split_progress(parts: Sequence[Part], progress: Share) -> Iterator[tuple[Part, Share]]:
    """Yield each of a job's equal parts, with the function to report its progress to."""
    for number, part in enumerate(parts):
        yield part, partial(_report_part, progress, number, len(parts))


def without_name(progress: Share) -> Progress:
    """Adapt a part's function to a job that also names its variables."""
    return lambda _, share: progress(share)


def _report_part(progress: Share, done: int, parts: int, share: float) -> None:
    progress((done + share) / parts)
