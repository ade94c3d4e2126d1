"""Turn a step's readings into the whole field: set wild ones aside, and fill the silent sites.

An innovation is a reading less its one-step forecast. A site's witnesses are the other sites that
were read in the same step.
"""

from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.online.field.memory import Memory
from fieldcast.online.field.sites import Sites
from fieldcast.screening.direct import SHORTEST_FREEZE

MEMORY_STEPS = 2000
PRIOR_SHARES = np.array([0.7, 0.5, 0.2, 0.8])
"""A silent site's shares of the innovation of near, middling and far witnesses, and of all."""
REACHES = np.array([[2], [8], [np.inf]])
"""The outer edges of near, middling and far, in spacings of the sites."""


@dataclass(frozen=True)
class Verdict:
    """What became of each site's reading in one step."""

    far_outside: Mask
    set_aside: Mask
    targets: Array
    """The readings that forecasts are verified against, with NaN where there is none."""


@dataclass
class Intake:
    """Screens each step's readings, and learns how innovations spread to silent sites."""

    lowest: float
    highest: float
    """The accepted readings have ranged from `lowest` to `highest`."""
    gram: Array = field(default_factory=lambda: np.eye(len(PRIOR_SHARES)))
    moments: Array = field(default_factory=PRIOR_SHARES.copy)
    shares: Array = field(default_factory=PRIOR_SHARES.copy)
    age: int = 0
    """The number of steps that had readings."""

    def bounded(self, values: Array, ranges: float = 0.25) -> Array:
        """Clip values to the readings' range, widened on each side by `ranges` times itself."""
        margin = ranges * (self.highest - self.lowest)
        return np.minimum(np.maximum(values, self.lowest - margin), self.highest + margin)

    def absorb(
        self,
        memory: Memory,
        sites: Sites,
        readings: Array,
        expected: Array,
        tolerance: Array,
        level_rate: float,
    ) -> Verdict:
        """Advance `memory` by one step, and return the verdict on each site's reading.

        The arrays have an entry for each site, and `readings` has NaN at the silent ones. An
        innovation beyond `tolerance` is far outside. If no neighbour bears it out, the reading is
        set aside, unless the last one erred the same way: then the site is taken to have jumped.
        Among other sites, the very same value again confirms nothing, as a dead sensor sends that.
        """
        heard = ~np.isnan(readings)
        first = memory.readings == 0
        innovations = np.where(heard, readings - expected, 0)
        far = self._far_outside(readings, innovations, tolerance, first)
        aside = jumps = far
        if far.any():
            lone = far & ~_corroborated(sites, innovations, heard, tolerance)
            is_news = (readings != memory.doubted) | (memory.silence >= SHORTEST_FREEZE)
            is_news |= heard.sum() < 3
            jumps = lone & is_news & (innovations * memory.suspicion > 0)
            aside, again = lone & ~jumps, far & is_news & ~first & (memory.suspicion != 0)
            memory.doubted = np.where(aside, readings, memory.doubted)
            # Far readings in a row may mean that the errors have grown.
            memory.errors *= 1 + again
        memory.suspicion = np.where(heard, aside * innovations, memory.suspicion)
        heard &= ~aside
        memory.silence = (memory.silence + 1) * ~heard
        targets = np.where(heard & ~jumps, readings, np.nan)
        if not heard.any():
            memory.advance(expected, np.zeros(len(sites)), self.age + 2, level_rate)
            return Verdict(far, aside, targets)

        self.age += 1
        accepted = readings[heard]
        self.lowest = min(self.lowest, float(accepted.min()))
        self.highest = max(self.highest, float(accepted.max()))
        # A first reading's innovation is mostly its site's own level, and a lone jump's a fault.
        reach = np.where(first | jumps, 0.3, 1) * tolerance
        clipped = np.minimum(np.maximum(innovations, -reach), reach) * heard
        witnesses = sites.witnesses(heard)
        support = witnesses @ np.ones(len(sites))
        shared = self._shared_innovation(clipped, heard, witnesses, support, sites.spacing)

        # A young site's level is a mean of few readings, and must move faster than the others'.
        memory.readings += heard
        youth = 1 / np.maximum(memory.readings, 1) - max(level_rate, 1 / self.age)
        others = witnesses @ ((expected + clipped - memory.level) * heard) / (support + 1e-300)
        shifts = np.maximum(youth, 0) * (
            expected + innovations - memory.level - others * (support > 0)
        )
        shifts = np.where(jumps, innovations - clipped, shifts)
        restarts = first | (jumps & (memory.readings < 4))
        shifts = np.where(restarts, innovations - shared * (self.age > 1), shifts)
        memory.shift(shifts * heard)

        values = np.where(heard, readings, self.bounded(expected + shared))
        anomalies = (values - memory.level) * heard
        nearby = np.where(support > 0, others, anomalies.sum() / len(accepted))
        memory.advance(
            values, np.where(heard, anomalies, nearby * (self.age > 1)), self.age, level_rate
        )
        memory.note_errors(clipped, heard & ~restarts)
        return Verdict(far, aside, targets)

    def refit(self) -> None:
        """Solve for the `shares` by ridge regression towards `PRIOR_SHARES`."""
        ridge = 1e-3 * self.gram.trace() + 1e-300
        fitted = np.linalg.solve(
            self.gram + ridge * np.eye(len(PRIOR_SHARES)), self.moments + ridge * PRIOR_SHARES
        )
        self.shares = fitted.clip(0, 1)

    def _far_outside(
        self, readings: Array, innovations: Array, tolerance: Array, first: Mask
    ) -> Mask:
        """Mark the readings beyond their tolerance.

        A site's first reading has no interval, so the network's range judges it.
        """
        far = np.abs(innovations) > tolerance
        if first.any():
            middle, width = (self.highest + self.lowest) / 2, self.highest - self.lowest
            far = np.where(first, np.abs(readings - middle) > 2 * width, far)
        return far

    def _shared_innovation(
        self, innovations: Array, heard: Mask, witnesses: Array, support: Array, spacing: float
    ) -> Array:
        """Guess each site's innovation from the other sites', and update the sums for `refit`."""
        network = (innovations.sum() - innovations) / np.maximum(heard.sum() - heard, 1)
        local = (witnesses @ innovations - network * support) / (support + 1e-300)
        within = support / (support + (REACHES * spacing) ** -2.0 + 1e-300)
        within[1:] -= within[:-1]
        guesses = np.concatenate([within * local, network[None]])
        known = guesses * heard
        self.gram = (1 - 1 / MEMORY_STEPS) * self.gram + known @ known.T
        self.moments = (1 - 1 / MEMORY_STEPS) * self.moments + known @ innovations
        return self.shares @ guesses


def _corroborated(sites: Sites, innovations: Array, heard: Mask, tolerance: Array) -> Mask:
    """Mark the sites where a good share of the sites around erred the same way."""
    signs = np.sign(innovations) * (np.abs(innovations) > 0.25 * tolerance)
    witnesses = sites.witnesses(heard)
    support = witnesses @ np.ones(len(sites))
    everywhere = (signs.sum() - signs) / max(heard.sum() - 1, 1)
    around = np.where(support > 0, witnesses @ signs / (support + 1e-300), everywhere)
    return around * signs > 0.3
