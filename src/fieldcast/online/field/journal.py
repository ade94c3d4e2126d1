"""Forecasts as they were issued, kept until the readings that judge them have come."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Indices

EVERY_ORIGIN_UP_TO = 48
THINNING = 5
"""Longer leads keep every 5th origin, or 25th, and so on, which meets all hours of a day."""
GOLDEN_RATIO = (1 + 5**0.5) / 2


@dataclass(frozen=True)
class IssuedStep:
    """One step, or several stacked. Every array ends in an axis of sites."""

    targets: Array
    state: Array
    """The present value, the level, the offset, and 1 where the site is still."""
    features: Array
    risks: Array
    cycles: Array
    """This and the next two have a row for each lead."""
    centre: Array
    guess: Array


class Verification(NamedTuple):
    """Forecasts at one lead, and the readings that came."""

    row: int
    origins: Indices
    issued: IssuedStep
    truth: Array
    weight: int
    """How many origins each of these stands for."""


@dataclass
class Journal:
    times: list[int] = field(default_factory=list)
    issued: list[IssuedStep] = field(default_factory=list)
    unread: int = 0

    def add(self, time: int, page: IssuedStep) -> None:
        self.times.append(time)
        self.issued.append(page)
        self.unread += 1

    def take(self, sites: Indices) -> None:
        self.issued = [
            IssuedStep(*(array.take(sites, axis=-1) for array in vars(page).values()))
            for page in self.issued
        ]

    def news(self) -> tuple[Indices, IssuedStep]:
        """The unread steps, at the first lead."""
        return np.array(self.times[-self.unread :]), _stacked(self.issued[-self.unread :], 0)

    def verifications(self, leads: Indices) -> Iterator[Verification]:
        times = np.array(self.times)
        targets = np.array([page.targets for page in self.issued[-self.unread :]])
        wanted = times[-self.unread :] - leads[:, None]
        origins = np.searchsorted(times, wanted)
        found = (times[origins] == wanted) & (wanted % _strides(leads)[:, None] == 0)
        # Forecasts that overlap err alike, so a long record needs only a sample of them.
        # Multiples of the golden ratio spread it evenly over every cycle.
        weights = 1 + np.minimum(leads // 3, times[-1] // 1000) * (leads <= EVERY_ORIGIN_UP_TO)
        found &= wanted * GOLDEN_RATIO % 1 * weights[:, None] < 1
        for row in np.flatnonzero(found.any(axis=1)).tolist():
            chosen = found[row]
            issued = _stacked([self.issued[at] for at in origins[row, chosen]], row)
            yield Verification(row, wanted[row, chosen], issued, targets[chosen], int(weights[row]))

    def close(self, leads: Indices) -> None:
        """Mark all as read, and drop the issued that no lead waits on."""
        times = np.array(self.times)[:, None]
        awaited = (times + leads > times[-1]) & (times % _strides(leads) == 0)
        kept = np.flatnonzero(awaited.any(axis=1))
        self.times, self.issued = [self.times[at] for at in kept], [self.issued[at] for at in kept]
        self.unread = 0


def _stacked(issued: list[IssuedStep], row: int) -> IssuedStep:
    parts = (
        (p.targets, p.state, p.features, p.risks, p.cycles[row], p.centre[row], p.guess[row])
        for p in issued
    )
    return IssuedStep(*map(np.array, zip(*parts, strict=True)))


def _strides(leads: Indices) -> Indices:
    tiers = np.ceil(np.log(leads / EVERY_ORIGIN_UP_TO) / np.log(THINNING))
    return THINNING ** np.maximum(tiers, 0).astype(int)
