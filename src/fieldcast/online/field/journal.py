"""Keep forecasts as they were issued, until the readings that verify them have come."""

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
    """The forecasts issued at one step, and what they were made from.

    Every array ends in an axis of sites. Several steps may be stacked along a new first axis.
    """

    targets: Array
    """This step's readings, which verify earlier forecasts, with NaN where there is none."""
    state: Array
    """The rows are the present value, the level, the offset, and 1 where the site is still."""
    features: Array
    risks: Array
    cycles: Array
    """The cycles' change up to each lead. This, `centre` and `guess` have a row for each lead."""
    centre: Array
    guess: Array
    """The first guess of the error's size."""


class Verification(NamedTuple):
    """The forecasts at one lead, and the readings that came for them."""

    row: int
    """The lead's place in the ladder of leads."""
    origins: Indices
    issued: IssuedStep
    truth: Array
    weight: int
    """How many origins each of these stands for."""


@dataclass
class Journal:
    """The issued steps that are still needed, in order of time."""

    times: list[int] = field(default_factory=list)
    issued: list[IssuedStep] = field(default_factory=list)
    unread: int = 0
    """How many of the newest steps have not been learned from yet."""

    def add(self, time: int, step: IssuedStep) -> None:
        self.times.append(time)
        self.issued.append(step)
        self.unread += 1

    def take(self, sites: Indices) -> None:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        self.issued = [
            IssuedStep(*(array.take(sites, axis=-1) for array in vars(step).values()))
            for step in self.issued
        ]

    def news(self) -> tuple[Indices, IssuedStep]:
        """Return the times of the unread steps, and those steps stacked at the first lead."""
        return np.array(self.times[-self.unread :]), _stacked(self.issued[-self.unread :], 0)

    def verifications(self, leads: Indices) -> Iterator[Verification]:
        """Yield, for each lead, the earlier forecasts that the unread steps verify."""
        times = np.array(self.times)
        targets = np.array([step.targets for step in self.issued[-self.unread :]])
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
        """Mark all steps as read, and drop those whose forecasts no lead still waits to verify."""
        times = np.array(self.times)[:, None]
        awaited = (times + leads > times[-1]) & (times % _strides(leads) == 0)
        kept = np.flatnonzero(awaited.any(axis=1))
        self.times, self.issued = [self.times[at] for at in kept], [self.issued[at] for at in kept]
        self.unread = 0


def _stacked(issued: list[IssuedStep], row: int) -> IssuedStep:
    """Stack some steps along a new first axis, keeping only the lead in that `row`."""
    parts = (
        (
            each.targets,
            each.state,
            each.features,
            each.risks,
            each.cycles[row],
            each.centre[row],
            each.guess[row],
        )
        for each in issued
    )
    return IssuedStep(*map(np.array, zip(*parts, strict=True)))


def _strides(leads: Indices) -> Indices:
    """Return, for each lead, how many steps apart the origins that it keeps are."""
    tiers = np.ceil(np.log(leads / EVERY_ORIGIN_UP_TO) / np.log(THINNING))
    return THINNING ** np.maximum(tiers, 0).astype(int)
