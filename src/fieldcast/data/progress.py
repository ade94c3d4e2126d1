"""Tell the caller how far a job has come."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

Part = TypeVar("Part")

Progress = Callable[[str, float], None]
"""Called with the variable in hand, and the share of the whole job done."""
Share = Callable[[float], None]


def ignore_progress(share: float) -> None:
    pass


def in_turn(names: Sequence[str], progress: Progress | None) -> Iterator[tuple[str, Share]]:
    """Each variable, and where to report the share done of its own part of the job."""
    for number, name in enumerate(names):
        report = partial(
            _scaled, partial(progress, name) if progress else ignore_progress, number, len(names)
        )
        report(0)
        yield name, report


def split_progress(parts: Sequence[Part], progress: Share) -> Iterator[tuple[Part, Share]]:
    for number, part in enumerate(parts):
        yield part, partial(_scaled, progress, number, len(parts))


def without_name(progress: Share) -> Progress:
    return lambda _, share: progress(share)


def _scaled(progress: Share, done: int, parts: int, share: float) -> None:
    progress((done + share) / parts)
