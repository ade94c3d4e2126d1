"""What each site remembers of its recent past."""

from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.compiled import leaf

LAGS = 4
TRACE_RATES = (0.5, 0.2, 0.05, 0.01)
CHANGES = LAGS + len(TRACE_RATES)
"""The changes are the present less each older lag, each trace and the level."""
ANOMALY = CHANGES - 1
"""The last change, the present less the level, is the anomaly."""
ERROR_RATES = (0.005, 0.2)
LEAST_ERROR = 1e-6


class Memory(NamedTuple):
    """The recent past and the running statistics of each site, which steps change in place.

    Every array ends in an axis of sites.
    """

    past: Array
    """The rows are the lags from the present, the traces, and the level."""
    offset: Array
    """How far the whole past was moved, as the site's own level became known."""
    errors: Array
    """The mean size of a one-step error: over the long run, and lately."""
    spread: Array
    """The mean size of the anomaly, cycles aside."""
    readings: Array
    """The number of readings accepted."""
    silence: Array
    """The number of steps since the last one."""
    suspicion: Array
    """The last reading's error, if that reading was set aside, and otherwise 0."""
    doubted: Array
    """The last reading that was set aside."""
    born: Array
    """The step at which the site was made."""
    oddness: Array
    """How unlike its neighbours' a site's level is; 1 on average."""

    @classmethod
    def start(cls) -> Self:
        """Make one blank site, for the first real ones to copy."""
        past, errors, spread = np.zeros((CHANGES + 1, 1)), np.ones((2, 1)), np.full(1, 2.0)
        offset, readings, silence, suspicion, doubted, born = np.zeros((6, 1))
        oddness = np.ones(1)
        return cls(
            past, offset, errors, spread, readings, silence, suspicion, doubted, born, oddness
        )

    @property
    def present(self) -> Array:
        return self.past[0]

    @property
    def level(self) -> Array:
        return self.past[-1]

    @property
    def lasting(self) -> Array:
        """The share of each site's anomaly that a step leaves, as in a first-order process."""
        return np.sqrt(1 - np.clip((self.errors[0] / self.spread) ** 2, 0.002, 0.5))

    def taken(self, sites: Indices) -> Self:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        return type(self)(*(each.take(sites, axis=-1) for each in self))

    def begin(self, first: int, time: int) -> None:
        """Mark the sites from `first` on as new: they have a copied past, but no readings."""
        self.born[first:], self.oddness[first:] = time, 1
        self.readings[first:] = self.suspicion[first:] = 0

    def disown(self, site: int, readings: int, others: Indices, weights: Array) -> None:
        """Replace a site's latest `readings` by its level, plus the anomalies of other sites."""
        anomalies = self.past[:-1, others] - self.level[others]
        self.past[:-1, site] = self.level[site] + anomalies @ weights
        self.errors[1, site] = self.errors[0, site]
        self.readings[site] = max(self.readings[site] - readings, 0)
        self.silence[site] = max(self.silence[site], readings)
        self.suspicion[site] = 0


@leaf
def shift(memory: Memory, site: int, amount: float) -> None:
    """Move a site's whole past by an amount, so that its changes stay as they were."""
    for row in range(CHANGES + 1):
        memory.past[row, site] += amount
    memory.offset[site] += amount


@leaf
def advance(
    memory: Memory, site: int, value: float, anomaly: float, age: float, level_rate: float
) -> None:
    """Make `value` a site's present, and update its traces and its level.

    The level follows `anomaly`, which rests on readings even where `value` does not.
    """
    past = memory.past
    for lag in range(LAGS - 1, 0, -1):
        past[lag, site] = past[lag - 1, site] if age > 1 else value
    past[0, site] = value
    for at, rate in enumerate(TRACE_RATES):
        past[LAGS + at, site] += max(rate, 1 / age) * (value - past[LAGS + at, site])
    past[CHANGES, site] += max(level_rate, 1 / age) * anomaly


@leaf
def note_error(memory: Memory, site: int, error: float) -> None:
    """Update the mean sizes of a site's one-step error."""
    for row, least_rate in enumerate(ERROR_RATES):
        if row or _has_moved(memory, site):
            rate = max(least_rate, 1 / (memory.readings[site] + 2))
            memory.errors[row, site] += rate * (abs(error) + LEAST_ERROR - memory.errors[row, site])


@leaf
def note_spread(memory: Memory, site: int, anomaly: float, level_rate: float) -> None:
    """Update the mean size of a site's anomaly."""
    if memory.readings[site] > 1 and _has_moved(memory, site):
        rate = max(level_rate, 1 / (memory.readings[site] + 2))
        memory.spread[site] += rate * (abs(anomaly) + LEAST_ERROR - memory.spread[site])


@leaf
def is_still(memory: Memory, site: int) -> bool:
    """Say whether a site's last three values are equal, as in a dry spell."""
    return not _has_moved(memory, site) and memory.past[1, site] == memory.past[2, site]


@leaf
def first_guess_of_error(memory: Memory, site: int, lead: int, age: float) -> float:
    """Return a random walk's error, levelling off at what the site's anomalies allow."""
    variance = memory.errors[0, site] ** 2
    walk = (lead + memory.silence[site]) * variance
    ceiling = (2 + 2 * lead / (age + 1)) * (memory.spread[site] ** 2 + variance)
    return np.sqrt(walk * ceiling / (walk + ceiling))


@leaf
def _has_moved(memory: Memory, site: int) -> bool:
    """A dry spell or a stuck sensor says nothing of the size of changes when they come."""
    return memory.past[0, site] != memory.past[1, site]
