"""What each site remembers, and the inputs that a forecast takes from it."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.field.sites import Sites

LAGS = 4
TRACE_RATES = (0.5, 0.2, 0.05, 0.01)
CHANGES = LAGS + len(TRACE_RATES)
"""The changes are the present less each older lag, each trace and the level."""
ANOMALY = CHANGES - 1
"""The last change, the present less the level, is the anomaly."""
ERROR_RATES = np.array([[0.005], [0.2]])
LEAST_ERROR = 1e-6
RISK_WEIGHTS = (0.0, 0.2, 0.3, 0.0, -0.2, 0.0, 0.0, 0.0)
"""The weights of the rows of `Inputs.risks` before any is learned."""
STIFFNESS = np.r_[
    np.repeat([3, 20, 40], CHANGES),  # the local, the smoothed and the network's changes
    np.full(6, 6),  # slopes
    np.full(37, 60),  # all that is not linear
    np.full(12, 20),  # cycles at the origin
    np.tile([2, 15, 15], 2),  # the change to the lead of the day, the week and the year
]
"""For each feature, how many steps of evidence its prior weight is worth."""
_CORE = [0, 3, 5]
"""These changes are multiplied by the gates, which lets their weights vary with conditions."""
_SLOPED = [0, 4, ANOMALY]
"""These changes also give features by their slopes across the field."""


@dataclass(frozen=True)
class Inputs:
    """What a forecast is computed from. Each array is rows by sites."""

    features: Array
    """These predict the change from the present, and are in the variable's unit."""
    risks: Array
    """These predict the size of the forecast's error, and have no unit."""


@dataclass
class Memory:
    """The recent past and the running statistics of each site.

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
    def is_still(self) -> Mask:
        """Whether each site's last three values are equal, as in a dry spell."""
        return (self.past[0] == self.past[1]) & (self.past[1] == self.past[2])

    def take(self, sites: Indices) -> None:
        """Keep or copy sites, so that new site i is old site `sites[i]`."""
        for each in fields(self):
            setattr(self, each.name, getattr(self, each.name).take(sites, axis=-1))

    def begin(self, first: int, time: int) -> None:
        """Mark the sites from `first` on as new: they have a copied past, but no readings."""
        self.born[first:], self.oddness[first:] = time, 1
        self.readings[first:] = self.suspicion[first:] = 0

    def shift(self, amounts: Array) -> None:
        """Move each site's whole past by an amount, so that its changes stay as they were."""
        self.past += amounts
        self.offset += amounts

    def disown(self, site: int, readings: int, weights: Array) -> None:
        """Replace a site's latest `readings` by its level, plus the anomalies of other sites."""
        self.past[:-1, site] = self.level[site] + (self.past[:-1] - self.level) @ weights
        self.errors[1, site] = self.errors[0, site]
        self.readings[site] = max(self.readings[site] - readings, 0)
        self.silence[site] = max(self.silence[site], readings)
        self.suspicion[site] = 0

    def advance(self, values: Array, anomalies: Array, age: int, level_rate: float) -> None:
        """Make `values` the present, and update the traces and the level.

        The level follows `anomalies`, which rest on readings even where `values` do not.
        """
        past = self.past
        past[1:LAGS] = past[: LAGS - 1] if age > 1 else values
        past[0] = values
        rates = np.maximum(TRACE_RATES, 1 / age)[:, None]
        past[LAGS:-1] += rates * (values - past[LAGS:-1])
        past[-1] += max(level_rate, 1 / age) * anomalies

    def note_errors(self, errors: Array, judged: Mask) -> None:
        """Update the mean sizes of the one-step error at the `judged` sites."""
        rates = judged * np.maximum(ERROR_RATES, 1 / (self.readings + 2))
        rates[0] *= self._has_moved()
        self.errors += rates * (np.abs(errors) + LEAST_ERROR - self.errors)

    def note_spread(self, inputs: Inputs, judged: Mask, level_rate: float) -> None:
        """Update the mean size of the anomaly at the `judged` sites."""
        away = np.abs(inputs.features[ANOMALY] + inputs.features[CHANGES + ANOMALY]) + LEAST_ERROR
        rates = (
            np.maximum(level_rate, 1 / (self.readings + 2))
            * (self.readings > 1)
            * self._has_moved()
        )
        self.spread += judged * rates * (away - self.spread)

    def _has_moved(self) -> Mask:
        """Mark the sites whose value has just changed.

        A dry spell or a stuck sensor says nothing of the size of changes when they come.
        """
        return self.past[0] != self.past[1]

    def first_guess_of_error(self, leads: Indices, age: int) -> Array:
        """Return a random walk's error, levelling off at what the anomalies allow.

        The result is leads by sites.
        """
        walk = (leads[:, None] + self.silence) * self.errors[0] ** 2
        ceiling = (2 + 2 * leads / (age + 1))[:, None] * (self.spread**2 + self.errors[0] ** 2)
        return np.sqrt(walk * ceiling / (walk + ceiling))

    def inputs(self, sites: Sites, cycles: Array, trust: Array) -> Inputs:
        """Compute the features and the risks at the present step.

        `cycles` has each cycle's part in each change, which is taken out as far as it is trusted.
        """
        count = len(sites)
        usual, lately = self.errors
        rows = np.concatenate(
            [self.past[0] - self.past[1:] - trust @ cycles, (lately / usual)[None]]
        )
        means = rows.sum(axis=1, keepdims=True) / count
        around = sites.surroundings(rows, means)
        own, smooth, unrest = rows[:CHANGES], around[:CHANGES, 0], around[CHANGES, 0]
        local = (own - smooth)[_SLOPED]

        height = np.tanh(smooth[ANOMALY] / (2 * self.spread))
        risks = np.array(
            [
                np.ones(count),
                np.log(0.3 + 0.7 * rows[CHANGES]),
                np.log(0.2 + 0.8 * unrest),
                np.log((usual + 1e-3 * self.spread) * count / (usual + 1e-3 * self.spread).sum()),
                self.silence / (self.silence + 2),
                height,
                np.tanh(np.abs(local[1]) / (2 * usual)),
                1 / (1 + self.readings / 4),
            ]
        )
        # Dynamics differ when values are high, unsettled or rising, and where they were filled in.
        gates = np.array(
            [
                height,
                np.tanh(0.4 * risks[1] + 0.6 * risks[2]),
                np.tanh(means[0] / usual),
                np.minimum(self.silence, 1),
            ]
        )
        core = np.concatenate([own[_CORE], smooth[_CORE], local[2:]])
        features = np.concatenate(
            [
                own - smooth,
                smooth,
                means[:CHANGES].repeat(count, axis=1),
                around[_SLOPED, 1:].reshape(-1, count),
                (gates[:, None] * core).reshape(-1, count),
                2 * usual * np.tanh(np.concatenate([own[:1], local]) / (2 * usual)),
                np.abs(np.concatenate([local[::2], smooth[::ANOMALY]])),
                usual[None],
                cycles[::ANOMALY].reshape(-1, count),
            ]
        )
        return Inputs(features, risks)
