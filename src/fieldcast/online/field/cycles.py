"""Each site's daily or tidal, weekly and yearly cycle, by harmonic regression with forgetting."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices

DAY = 24.0
WEEK = 168.0
YEAR = 8765.82
TIDES = {
    "M2": 12.4206012, "N2": 12.6583475, "K2": 11.9672361, "L2": 12.1916209, "K1": 23.9344721,
    "O1": 25.8193387, "P1": 24.0658877, "Q1": 26.8683567, "M4": 6.2103006, "MS4": 6.1033393,
    "M6": 4.1402004, "MU2": 12.8717576, "MN4": 6.2691739, "2MS6": 4.0923875, "2MN6": 4.1662841,
}  # fmt: skip
"""The periods of the tidal constituents. All periods in this module are in hours."""
GROUPS = 3
"""The groups of cycles are the day (or the tide), the week and the year."""
LONGEST_TIDAL_STEP = 3.0
RECENT_TIDE_HOURS = 150.0
TIDE_STIFFNESS, RECENT_TIDE_STIFFNESS = 5.0, 30.0


class Waves(NamedTuple):
    """The waves that have any amplitude, and what some filters make of each."""

    angles: Array
    groups: Indices
    amplitudes: Array
    """Complex, as waves by sites."""
    gains: Array
    """Complex, as filters by waves."""


@dataclass
class Harmonics:
    """A regression of each site's series on the waves of some periods, with forgetting."""

    angles: Array
    """Each wave's frequency, in radians a step."""
    memory: float
    """The time constant of the forgetting, in steps."""
    least_steps: float
    """No cycle is reported until this many steps were seen."""
    gram: Array
    moments: Array
    """The series' products with a constant, then each angle's cosine and sine, by sites."""
    energy: Array
    """Each site's sum of squares."""
    steps: int = 0

    @classmethod
    def start(cls, periods: Array, memory: float, least: float, step_hours: float) -> Self:
        """Start with the periods that the step can resolve. All arguments are in hours."""
        angles = 2 * np.pi * step_hours / periods[periods > 2.01 * step_hours]
        size = 1 + 2 * len(angles)
        gram, moments = np.zeros((size, size)), np.zeros((size, 1))
        return cls(angles, memory / step_hours, least / step_hours, gram, moments, np.zeros(1))

    def learn(self, times: Indices, values: Array) -> None:
        """Add the `values` (times by sites) of some steps to the running sums."""
        waves = np.exp(1j * times[:, None] * self.angles).view(float)
        basis = np.column_stack([np.ones(len(times)), waves])
        kept = np.exp(-len(times) / self.memory)
        self.gram = kept * self.gram + basis.T @ basis
        self.moments = kept * self.moments + basis.T @ values
        self.energy = kept * self.energy + np.sum(values**2, axis=0)
        self.steps += len(times)

    def solve(self, waves: int | None = None) -> tuple[Array, float]:
        """Return complex amplitudes (waves by sites), and the share of variance unexplained.

        If `waves` is given, only so many of the first waves are fitted.
        """
        size = len(self.gram) if waves is None else 1 + 2 * waves
        if self.steps < self.least_steps:
            return np.zeros((size // 2, self.moments.shape[1]), complex), 1.0
        # The ridge shares a cycle among periods that the record is too short to tell apart.
        ridge = np.diag(np.r_[1e-9, np.full(size - 1, 0.2 + 1e-4 * self.gram[0, 0])])
        fit = np.linalg.solve(self.gram[:size, :size] + ridge, self.moments[:size])
        unexplained = self.energy.sum() - np.sum(fit * self.moments[:size])
        variance = self.energy.sum() - np.sum(self.moments[0] ** 2) / self.gram[0, 0]
        return fit[1::2] - 1j * fit[2::2], float(min(abs(unexplained) / (abs(variance) + 1e-30), 1))

    def shrunk(self, towards: Array, ridges: Array) -> Array:
        """Return amplitudes that leave those of `towards` only as far as each wave's ridge lets."""
        start, ridge = np.zeros(self.moments.shape), np.r_[1e-9, ridges.repeat(2)]
        start[1::2], start[2::2] = towards.real, -towards.imag
        fit = np.linalg.solve(self.gram + np.diag(ridge), self.moments + ridge[:, None] * start)
        return fit[1::2] - 1j * fit[2::2]

    def variance(self) -> float:
        """Return the series' variance, as a mean over the sites."""
        weight = self.gram[0, 0]
        return float(np.mean(self.energy / weight - (self.moments[0] / weight) ** 2))

    def ripeness(self) -> float:
        """Return a number that grows from 0 to 1, and is a half after `least_steps`."""
        return self.steps / (self.steps + self.least_steps)


@dataclass
class Cycles:
    """All the cycles of every site, and how far each group of them can be trusted."""

    day: Harmonics
    tide: Harmonics
    """This has the day's periods and the tide's, and replaces `day` if it explains far more."""
    recent_tide: Harmonics
    """This has a short memory, for the minor constituents that `tide` lacks and for changes."""
    week: Harmonics
    year: Harmonics
    amplitudes: Array
    """The complex amplitudes of the waves of `tide`, `week` and `year`, by sites."""
    strengths: Array
    """This is near 1 for a group that explains nearly all, and 0 for one that may be noise."""

    @classmethod
    def start(cls, step_hours: float) -> Self:
        daily = DAY / np.arange(1, 7)
        tidal = np.r_[daily, list(TIDES.values()) if step_hours <= LONGEST_TIDAL_STEP else []]
        weekly = WEEK / np.arange(1, 4 if step_hours > 12 else 7)
        day = Harmonics.start(daily, 20 * DAY, 1.5 * DAY, step_hours)
        tide = Harmonics.start(tidal, YEAR / 2, 2 * DAY, step_hours)
        recent_tide = Harmonics.start(tidal, RECENT_TIDE_HOURS, 2 * DAY, step_hours)
        week = Harmonics.start(weekly, 2 * YEAR, 6 * WEEK, step_hours)
        year = Harmonics.start(YEAR / np.arange(1, 3), 20 * YEAR, YEAR, step_hours)
        amplitudes = np.zeros((sum(len(part.angles) for part in (tide, week, year)), 1), complex)
        return cls(day, tide, recent_tide, week, year, amplitudes, np.zeros(GROUPS))

    @property
    def is_tidal(self) -> bool:
        return bool(self.amplitudes[len(self.day.angles) : len(self.tide.angles)].any())

    def take(self, sites: Indices) -> None:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        for part in (self.day, self.tide, self.recent_tide, self.week, self.year):
            part.energy = part.energy.take(sites)
            part.moments = part.moments.take(sites, axis=1)
        self.amplitudes = self.amplitudes.take(sites, axis=1)

    def learn(self, times: Indices, anomalies: Array, values: Array) -> None:
        """Refit the amplitudes with more steps. Both arrays are times by sites.

        A site's level absorbs part of the yearly cycle, so that is fitted to the values and the
        others to the anomalies.
        """
        for part in (self.day, self.tide, self.recent_tide, self.week):
            part.learn(times, anomalies)
        self.year.learn(times, values)
        fits = [part.solve() for part in (self.tide, self.week, self.year)]
        daily = len(self.day.angles)
        # A few days of any smooth series fit a tide.
        share = 0.5 if self.tide.ripeness() > 0.8 else 0.1
        is_tidal = fits[0][1] < share * self.tide.solve(daily)[1]
        if is_tidal:
            fits[0] = self._present_tide(*fits[0]), fits[0][1]
        else:
            amplitudes, unexplained = self.day.solve()
            fits[0] = np.r_[amplitudes, 0 * fits[0][0][daily:]], unexplained
        self.amplitudes = np.concatenate([amplitudes for amplitudes, _ in fits])
        self.strengths = np.array([1 - unexplained for _, unexplained in fits])
        self.strengths[0] = 1 if is_tidal else self.strengths[0] * self.day.ripeness()

    def waves(self, leads: Indices, lags: int, rates: Sequence[float]) -> Waves:
        """Return the waves with the gains of their filters.

        The filters give the present less each older lag, the present less each trace, and then each
        lead less the present.
        """
        parts, is_used = (self.tide, self.week, self.year), self.amplitudes.any(axis=1)
        angles = np.concatenate([part.angles for part in parts])[is_used]
        groups = np.repeat(np.arange(GROUPS), [len(part.angles) for part in parts])[is_used]
        turn = np.exp(-1j * angles)
        past = [*(turn**lag for lag in range(1, lags)), *(r / (1 - (1 - r) * turn) for r in rates)]
        gains = np.vstack([1 - np.array(past), np.exp(1j * leads[:, None] * angles) - 1])
        return Waves(angles, groups, self.amplitudes[is_used], gains)

    def trust(self) -> Array:
        """Return the prior weights of a site's own groups, and then of the network's."""
        short = 0.5 * self.day.ripeness() ** 2
        own, network = np.array([[short, 0.1, 0.8], [short, 0.1, 0.0]]) * (1 - self.strengths)
        return np.concatenate([own + self.strengths, network])

    def _present_tide(self, amplitudes: Array, unexplained: float) -> Array:
        """Refit a tide so that its small waves take up no weather, then follow its recent changes.

        Each wave may change in proportion to its size, as under a wrong clock or the moon's nodes.
        """
        noise = max(unexplained, 1e-6) * self.tide.variance()

        def ridges(stiffness: float) -> Array:
            powers = np.mean(np.abs(amplitudes) ** 2, axis=1)
            return stiffness * noise / (powers + 1e-9 * powers.max()) + 1e-6

        for _ in range(2):
            amplitudes = self.tide.shrunk(0 * amplitudes, ridges(TIDE_STIFFNESS))
        return self.recent_tide.shrunk(amplitudes, ridges(RECENT_TIDE_STIFFNESS))
