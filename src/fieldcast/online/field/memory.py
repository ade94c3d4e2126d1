"""What each site remembers, and the inputs that a forecast takes from it."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.field.sites import Sites

LAGS = 4
TRACE_RATES = (0.5, 0.2, 0.05, 0.01)
CHANGES = LAGS + len(TRACE_RATES)
"""The present less each older lag, each trace and the level. The last is the anomaly."""
ANOMALY = CHANGES - 1
ERROR_RATES = np.array([[0.005], [0.2]])
LEAST_ERROR = 1e-6
RISK_WEIGHTS = (0.0, 0.2, 0.3, 0.0, -0.2, 0.0, 0.0, 0.0)
"""Of the rows of `Inputs.risks`, before any is learned."""
STIFFNESS = np.r_[
    np.repeat([3, 20, 40], CHANGES),  # the local, the smoothed and the network's changes
    np.full(6, 6),  # slopes
    np.full(37, 60),  # all that is not linear
    np.full(12, 20),  # cycles at the origin
    np.tile([2, 15, 15], 2),  # the change to the lead of the day, the week and the year
]
"""For each feature, how many steps of evidence its prior weight is worth."""
_CORE = [0, 3, 5]
_SLOPED = [0, 4, ANOMALY]


@dataclass(frozen=True)
class Inputs:
    """Rows by sites."""

    features: Array
    """For the forecast, in the variable's unit."""
    risks: Array
    """For the size of its error, without a unit."""


@dataclass
class Memory:
    """Every array ends in an axis of sites."""

    past: Array
    """The lags from the present, the traces, and the level."""
    offset: Array
    """How far the whole past was moved, as the site's own level became known."""
    errors: Array
    """The mean size of a one-step error: over the long run, and lately."""
    spread: Array
    """The mean size of the anomaly, cycles aside."""
    readings: Array
    silence: Array
    suspicion: Array
    """The sign of the last reading's error, if that reading was set aside."""
    born: Array
    oddness: Array
    """How unlike its neighbours' a site's level is; 1 on average."""

    @classmethod
    def start(cls) -> Self:
        """A blank site, for the first real ones to copy."""
        past, errors, spread = np.zeros((CHANGES + 1, 1)), np.ones((2, 1)), np.full(1, 2.0)
        offset, readings, silence, suspicion, born = np.zeros((5, 1))
        return cls(past, offset, errors, spread, readings, silence, suspicion, born, np.ones(1))

    @property
    def present(self) -> Array:
        return self.past[0]

    @property
    def level(self) -> Array:
        return self.past[-1]

    @property
    def is_still(self) -> Mask:
        """Three equal readings in a row, as in a dry spell."""
        return (self.past[0] == self.past[1]) & (self.past[1] == self.past[2])

    def take(self, sites: Indices) -> None:
        for each in fields(self):
            setattr(self, each.name, getattr(self, each.name).take(sites, axis=-1))

    def begin(self, first: int, time: int) -> None:
        """The sites from `first` on are new: they have copied a past, but have no readings."""
        self.born[first:], self.oddness[first:] = time, 1
        self.readings[first:] = self.suspicion[first:] = 0

    def shift(self, amounts: Array) -> None:
        self.past += amounts
        self.offset += amounts

    def advance(self, values: Array, anomalies: Array, age: int, level_rate: float) -> None:
        """The level follows `anomalies`, which rest on readings even where `values` do not."""
        past = self.past
        past[1:LAGS] = past[: LAGS - 1] if age > 1 else values
        past[0] = values
        rates = np.maximum(TRACE_RATES, 1 / age)[:, None]
        past[LAGS:-1] += rates * (values - past[LAGS:-1])
        past[-1] += max(level_rate, 1 / age) * anomalies

    def note_errors(self, errors: Array, judged: Mask) -> None:
        rates = judged * np.maximum(ERROR_RATES, 1 / (self.readings + 2))
        rates[0] *= self._has_moved()
        self.errors += rates * (np.abs(errors) + LEAST_ERROR - self.errors)

    def note_spread(self, inputs: Inputs, judged: Mask, level_rate: float) -> None:
        away = np.abs(inputs.features[ANOMALY] + inputs.features[CHANGES + ANOMALY]) + LEAST_ERROR
        rates = (
            np.maximum(level_rate, 1 / (self.readings + 2))
            * (self.readings > 1)
            * self._has_moved()
        )
        self.spread += judged * rates * (away - self.spread)

    def _has_moved(self) -> Mask:
        """A dry spell or a stuck sensor says nothing of the size of changes when they come."""
        return self.past[0] != self.past[1]

    def first_guess_of_error(self, leads: Indices, age: int) -> Array:
        """Leads by sites: a random walk's error, levelling off at what the anomalies allow."""
        walk = (leads[:, None] + self.silence) * self.errors[0] ** 2
        ceiling = (2 + 2 * leads / (age + 1))[:, None] * (self.spread**2 + self.errors[0] ** 2)
        return np.sqrt(walk * ceiling / (walk + ceiling))

    def inputs(self, sites: Sites, cycles: Array, trust: Array) -> Inputs:
        """`cycles` has each cycle's part in each change, which is taken out as far as trusted."""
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
