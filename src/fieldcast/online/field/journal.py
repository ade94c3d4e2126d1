"""Forecasts as they were issued, kept until the readings that judge them have come."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array, Indices

EVERY_ORIGIN_UP_TO = 48
THINNING = 5
"""Longer leads learn from every 5th origin, or 25th, and so on, which meets all hours of a day."""


@dataclass(frozen=True)
class Page:
    """One step. Every array ends in an axis of sites."""

    targets: Array
    state: Array
    """The present value, the level and the offset."""
    features: Array
    risks: Array
    cycles: Array
    """This and the next two have a row for each lead."""
    centre: Array
    guess: Array


@dataclass
class Journal:
    times: list[int] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    unread: int = 0

    def add(self, time: int, page: Page) -> None:
        self.times.append(time)
        self.pages.append(page)
        self.unread += 1

    def take(self, sites: Indices) -> None:
        self.pages = [
            Page(*(array.take(sites, axis=-1) for array in vars(page).values()))
            for page in self.pages
        ]

    def read(self, leads: Indices) -> tuple[Indices, Page, int]:
        """The times, the pages stacked, and the first unread. Pages no longer needed then go."""
        times, first = np.array(self.times), len(self.times) - self.unread
        columns = zip(*(vars(page).values() for page in self.pages), strict=True)
        book = Page(*map(np.array, columns))
        awaited = (times[:, None] + leads > times[-1]) & (times[:, None] % _strides(leads) == 0)
        kept = np.flatnonzero(awaited.any(axis=1))
        self.times, self.pages = times[kept].tolist(), [self.pages[at] for at in kept]
        self.unread = 0
        return times, book, first

    @staticmethod
    def pairs(times: Indices, first: int, leads: Indices) -> Iterator[tuple[int, Indices, Indices]]:
        """For each lead's row: the unread pages, and the pages of their origins."""
        wanted = times[first:] - leads[:, None]
        origins = np.searchsorted(times, wanted)
        found = (times[origins] == wanted) & (wanted % _strides(leads)[:, None] == 0)
        for row in np.flatnonzero(found.any(axis=1)):
            yield int(row), first + np.flatnonzero(found[row]), origins[row, found[row]]


def _strides(leads: Indices) -> Indices:
    tiers = np.ceil(np.log(leads / EVERY_ORIGIN_UP_TO) / np.log(THINNING))
    return THINNING ** np.maximum(tiers, 0).astype(int)
