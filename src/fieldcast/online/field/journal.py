"""Keep forecasts as they were issued, until the readings that verify them have come."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices

EVERY_ORIGIN_UP_TO = 48
THINNING = 5
"""Longer leads keep every 5th origin, or 25th, and so on, which meets all hours of a day."""
SPREADER = 10**0.5
"""Its multiples are spread evenly modulo 1, and so are those a day or a week of steps apart."""
STEPS_FOR_THINNING, SITES_FOR_THINNING, MOST_STOOD_FOR = 200, 6, 5
"""An origin may stand for one more with every so many steps, if there are so many more sites."""
FREE = -1
"""The time of a slot that holds nothing."""
PRESENT, LEVEL, OFFSET, IS_STILL, UNLIKENESS, READING, TARGET = range(7)
"""The columns of a state. The unlikeness is of today to the likest earlier days, or 0 if there are
none. The target is the reading, unless that was set aside or a lone jump."""


class Forecasts(NamedTuple):
    """One step's forecasts, as leads by sites. The journal puts an axis of slots first."""

    changes: Array
    """Each cycle's and each phase trace's change up to the lead, along a last axis."""
    shared: Array
    """The change that the network's regression predicts."""
    centre: Array
    guess: Array
    """The first guess of the error's size."""

    @classmethod
    def blank(cls, shape: tuple[int, ...], changes: int) -> Self:
        shared, guess = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
        return cls(np.zeros((*shape, changes), np.float32), shared, np.zeros(shape), guess)


class Verified(NamedTuple):
    """The forecasts that some steps verify, in the order of their leads. Each is of all sites."""

    rows: Indices
    """Each one's place in the ladder of leads."""
    origins: Indices
    targets: Indices
    """The slots of the step that issued it, and of the step that verifies it."""


class Journal(NamedTuple):
    """The steps that are still needed, each in a slot. Slots are the first axis of every array."""

    times: Indices
    counts: Indices
    """Slots by leads: how many origins a forecast stands for, or 0 if it was not issued."""
    states: Array
    features: Array
    risks: Array
    signals: Array
    """What is kept of the drivers. These four are slots by sites by columns."""
    forecasts: Forecasts

    @classmethod
    def start(cls, leads: int, features: int, risks: int, signals: int, changes: int) -> Self:
        """Make a journal of one site, with no slots."""
        return cls(
            np.zeros(0, int),
            np.zeros((0, leads), int),
            np.zeros((0, 1, TARGET + 1)),
            np.zeros((0, 1, features), np.float32),
            np.zeros((0, 1, risks), np.float32),
            np.zeros((0, 1, signals)),
            Forecasts.blank((0, leads, 1), changes),
        )

    @property
    def latest(self) -> int:
        """The slot of the last step, or -1 if there is none."""
        return int(self.times.argmax()) if len(self.times) else -1

    def since(self, time: int) -> Indices:
        """Return the slots of the steps after a time, in order."""
        slots = np.flatnonzero(self.times > time)
        return slots[np.argsort(self.times[slots])]

    def taken(self, sites: Indices) -> Self:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        times, counts, *by_site, forecasts = self.compacted()
        states, features, risks, signals = (each.take(sites, axis=1) for each in by_site)
        forecasts = Forecasts(*(each.take(sites, axis=2) for each in forecasts))
        return type(self)(times, counts, states, features, risks, signals, forecasts)

    def compacted(self) -> Self:
        """Return the same journal in order of time, and without its free slots."""
        slots = self.since(FREE)
        return self._with_each(lambda array: array[slots])

    def with_room(self, steps: int) -> tuple[Self, Indices]:
        """Return a journal that has free slots for so many steps, and those slots."""
        free = np.flatnonzero(self.times == FREE)
        if len(free) >= steps:
            return self, free[:steps]
        more = steps - len(free) + len(self.times) // 4
        grown = self._with_each(lambda a: np.pad(a, [(0, more)] + [(0, 0)] * (a.ndim - 1)))
        grown.times[-more:] = FREE
        return grown.with_room(steps)

    def verified(self, slots: Indices, leads: Indices) -> Verified:
        """Return the earlier forecasts that the steps in these slots verify."""
        used, wanted = self.since(FREE), self.times[slots] - leads[:, None]
        origins = used[np.searchsorted(self.times[used], wanted)]
        is_issued = self.counts[origins, np.arange(len(leads))[:, None]] > 0
        rows, columns = np.nonzero((self.times[origins] == wanted) & is_issued)
        return Verified(rows, origins[rows, columns], slots[columns])

    def close(self, leads: Indices) -> None:
        """Free the slots whose forecasts no lead still waits to verify."""
        is_awaited = (self.times[:, None] + leads > self.times.max()) & (self.counts > 0)
        self.times[~is_awaited.any(axis=1)] = FREE

    def _with_each(self, changed: Callable[[Array], Array]) -> Self:
        times, counts, states, features, risks, signals = map(changed, self[:-1])
        forecasts = Forecasts(*map(changed, self.forecasts))
        return type(self)(times, counts, states, features, risks, signals, forecasts)


def origins_stood_for(times: Indices, leads: Indices, sites: int) -> Indices:
    """Return times by leads: how many origins a forecast stands for, or 0 if it is not needed.

    Forecasts that overlap err alike, so a long record of many sites needs only a sample of them.
    """
    times = times[:, None]
    most = np.minimum(times // STEPS_FOR_THINNING, sites // SITES_FOR_THINNING)
    counts = 1 + np.minimum(leads - 1, most.clip(max=MOST_STOOD_FOR - 1)) * (
        leads <= EVERY_ORIGIN_UP_TO
    )
    tiers = np.ceil(np.log(leads / EVERY_ORIGIN_UP_TO) / np.log(THINNING))
    is_on_stride = times % THINNING ** np.maximum(tiers, 0).astype(int) == 0
    return counts * (is_on_stride & (times * SPREADER % 1 * counts < 1))
