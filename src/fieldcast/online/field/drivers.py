"""Correct the forecasts by drivers, such as the rain or public holidays.

The forecasts are first made without them. So a driver that is late, ends early or says nothing
costs no more than its own gain, and the intervals are those of the forecast that was really made.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.compiled import compiled
from fieldcast.online.engine import at_leads
from fieldcast.online.field.cycles import YEAR
from fieldcast.online.field.inputs import RELATIVE_ERROR
from fieldcast.online.field.intervals import Intervals
from fieldcast.online.field.journal import LEVEL, PRESENT, Forecasts, Journal
from fieldcast.online.field.phases import TRACES, weekday_effects
from fieldcast.online.field.regression import Regression, sample_weights
from fieldcast.online.field.samples import Samples, own_changes
from fieldcast.online.field.step import OWN_CHANGES

LAGS = 3
TRACE_RATES = (0.4, 0.15, 0.04, 0.01)
FILTERS = LAGS + len(TRACE_RATES)
MEAN, ZEROS, SIZE, SQUARE, AGE, MISSED = range(2 * FILTERS, 2 * FILTERS + 6)
SIGNALS = MISSED + 1
"""Of each driver, a site keeps lags and traces of its standard score, the same of that score
squashed, the running means that make the score, and counts of steps with and without it."""
FEW_ZEROS, MANY_ZEROS = 0.1, 0.3
"""Between these shares of zeros, a score's centre moves from the mean to 0, as for rain."""
LONGEST_MEAN = 4000
LARGEST_SCORE = 15.0
MEMORY_STEPS = 6000
KNOWN_SHARE = 0.75
"""A driver is known up to a lead if it is known then, and at this share of the steps until then."""
STIFFNESS, GATED_STIFFNESS = 4.0, 10.0
ANOMALIES = 4
"""A driver may scale the forecast's anomaly, the present one, and the weekday's part in each."""
GATES = 5
GATED_AT_LEAD, GATED_AT_ORIGIN = [0, 1, 2, 3, 4], [0, 3, 4]
"""These lags and traces of each driver are multiplied by each gate, and by the other drivers."""
HIGH_ABOVE_LEVEL, HIGH_LEVEL = 8.0, 15.0
"""In typical steps: how far above its level a site is high, and how high a high level is."""
PLAIN_INPUTS = ANOMALIES + len(OWN_CHANGES) + 1 + GATES
"""So many inputs come before the drivers' own."""
FEWEST_STEPS = 30
"""A correction is used once it has done better than none, over at least this many steps."""


class Cases(NamedTuple):
    """Some forecasts that were made without the drivers. Each array has a row for each."""

    origin: Array
    target: Array
    """The signals then and at the lead, as forecasts by drivers by signals."""
    leads: Indices
    times: Indices
    centre: Array
    states: Array
    risks: Array
    own_changes: Array
    weekday_effects: Array

    def is_known_ahead(self) -> Mask:
        missed = self.target[..., MISSED] - self.origin[..., MISSED]
        is_covered = missed <= (1 - KNOWN_SHARE) * self.leads[:, None]
        return np.logical_and.reduce(is_covered & (self.target[..., AGE] > 0), axis=1)

    def is_known_so_far(self) -> Mask:
        return np.logical_and.reduce(self.origin[..., AGE] > 0, axis=1)


@dataclass
class Correction:
    """A regression of the forecasts' errors on the drivers, with its own intervals."""

    looks_ahead: bool
    """Whether it takes the drivers up to the lead, or only up to the origin."""
    regression: Regression
    without_each: Array
    """The weights that it would have without each driver, as drivers by leads by inputs."""
    intervals: Intervals
    losses: Array
    """Leads by the sums of absolute errors: uncorrected, corrected, and without each driver."""

    def is_of_use(self) -> Mask:
        """Mark the leads at which it has beaten the uncorrected forecast."""
        return (self.regression.steps >= FEWEST_STEPS) & (self.losses[:, 1] < self.losses[:, 0])

    def gains(self) -> Array:
        """Return leads by drivers: the share by which each cuts the error that the others leave."""
        others = np.minimum(self.losses[:, 2:], self.losses[:, :1]) + 1e-300
        return np.maximum(1 - self.losses[:, 1:2] / others, 0) * self.is_of_use()[:, None]

    def learn(self, samples: Samples, inputs: Array, risks: Array, sizes: Array) -> None:
        """Score the weights on samples that they have not seen, and then learn from those."""
        regression, errors, count = self.regression, np.empty(len(sizes)), len(self.without_each)
        for row, own, steps in samples.by_lead:
            weights = np.vstack([0 * inputs[0], regression.weights[row], self.without_each[:, row]])
            tried = samples.errors[own] - weights @ inputs[own].T
            errors[own], counts = tried[1], samples.counts[own]
            memory = min(2 * regression.steps[row] + 100, MEMORY_STEPS)
            self.losses[row] = np.exp(-2 * steps / memory) * self.losses[row] + abs(tried) @ counts
            roots = np.sqrt(counts * sample_weights(errors[own], sizes[own]))
            design = np.column_stack([inputs[own], samples.errors[own]]) * roots[:, None]
            regression.learn(row, design, np.sum((roots * errors[own]) ** 2), steps, MEMORY_STEPS)
        self.intervals.learn(samples, errors, risks)
        rows, prior = samples.distinct_rows, np.zeros(regression.weights.shape)
        stiffness, owners = _layout(count, self.looks_ahead)
        for driver in range(count if count > 1 else 0):
            regression.solve(rows, prior, np.where(owners == driver, 1e12, stiffness))
            self.without_each[driver, rows] = regression.weights[rows]
        regression.solve(rows, prior, stiffness)


@dataclass
class DriverModel:
    """One correction for drivers that are known up to the lead, and one for when they are not."""

    step_hours: float
    corrections: list[Correction]

    @classmethod
    def start(cls, leads: Indices, count: int, step_hours: float) -> Self:
        def correction(looks_ahead: bool) -> Correction:
            prior = np.zeros((len(leads), len(_layout(count, looks_ahead)[0])))
            without, losses = np.zeros((count, *prior.shape)), np.zeros((len(leads), 2 + count))
            regression = Regression.start(leads, prior)
            return Correction(looks_ahead, regression, without, Intervals.start(leads), losses)

        return cls(step_hours, [correction(False), correction(True)])

    def take(self, journal: Journal, slots: Indices, last: int, values: Array) -> None:
        """Write the signals of some steps to their slots. `values` is steps by sites by drivers."""
        before = journal.signals[last] if last >= 0 else np.zeros(journal.signals.shape[1:])
        journal.signals[slots] = _signals(before, np.ascontiguousarray(values))

    def learn(self, samples: Samples, risks: Array, sizes: Array) -> None:
        journal = samples.journal
        cases = Cases(
            _by_driver(journal.signals[samples.origins, samples.sites]),
            _by_driver(journal.signals[samples.targets, samples.sites]),
            journal.times[samples.targets] - journal.times[samples.origins],
            journal.times[samples.origins],
            samples.centre,
            samples.states,
            samples.risks,
            samples.own_changes,
            weekday_effects(
                journal.features[samples.origins, samples.sites, -2 * TRACES :],
                journal.forecasts.changes[samples.origins, samples.rows, samples.sites],
            ),
        )
        for each in self.corrections:
            chosen, inputs = self._inputs(cases, each.looks_ahead)
            if chosen.any():
                each.learn(samples[chosen], inputs, risks[chosen], sizes[chosen])

    def corrected(
        self, journal: Journal, leads: Indices, issued: Forecasts, future: Array, lasting: Array
    ) -> tuple[Array, list[tuple[Intervals, Mask]]]:
        """Return the latest centres as corrected, and where each correction's intervals hold.

        `future` has the drivers from the next step on, as steps by sites by drivers. `lasting` is
        the share of each site's anomaly that a step leaves.
        """
        latest, shape = journal.latest, issued.centre.shape
        future = np.concatenate([future, np.full((1, *future.shape[1:]), np.nan)])
        signals = _signals(journal.signals[latest], future)[np.minimum(leads, len(future)) - 1]
        rows, sites = np.indices(shape).reshape(2, -1)
        cases = Cases(
            _by_driver(journal.signals[latest, sites]),
            _by_driver(signals[rows, sites]),
            leads[rows],
            np.full(len(rows), journal.times[latest]),
            issued.centre.ravel(),
            journal.states[latest, sites],
            journal.risks[latest, sites],
            own_changes(journal.features[latest])[sites],
            weekday_effects(
                journal.features[latest, sites, -2 * TRACES :], issued.changes[rows, sites]
            ),
        )
        centre, choices = issued.centre.flatten(), []
        for each in self.corrections:
            learned = each.regression.leads
            chosen, inputs = self._inputs(cases, each.looks_ahead)
            weights = at_leads(each.regression.weights, learned, leads)[rows[chosen]]
            moved = issued.centre.flatten()
            moved[chosen] += np.vecdot(weights, inputs)
            chosen &= (at_leads(1.0 * each.is_of_use(), learned, leads) >= 0.5)[rows]
            change = np.where(chosen, moved - centre, 0).reshape(shape)
            if each.looks_ahead:
                change = _carried_on(change, chosen.reshape(shape), leads, lasting)
            centre += change.ravel()
            choices.append((each.intervals, chosen.reshape(shape)))
        return centre.reshape(shape), choices

    def gains(self, known_steps: int) -> Array:
        """Return by what share each driver has lately cut the error, as a mean over the leads.

        At leads of over `known_steps`, only the drivers' past counts.
        """
        past, ahead = (each.gains() for each in self.corrections)
        is_known = self.corrections[0].regression.leads <= known_steps
        return np.where(is_known[:, None], ahead, past).mean(axis=0)

    def _inputs(self, cases: Cases, looks_ahead: bool) -> tuple[Mask, Array]:
        """Mark the cases whose drivers are known, and return their inputs in `_layout`'s order."""
        chosen = cases.is_known_ahead() if looks_ahead else cases.is_known_so_far()
        cases = Cases(*(each[chosen] for each in cases))
        present, level = cases.states[:, PRESENT], cases.states[:, LEVEL]
        origin = cases.origin[..., : 2 * FILTERS]
        latest = cases.target[..., : 2 * FILTERS] if looks_ahead else origin
        # The error's own size would not do as a unit, since it shrinks as the model learns.
        unit = (np.sqrt(cases.leads) * np.exp(cases.risks[:, RELATIVE_ERROR]))[:, None]
        gates = self._gates(cases)
        anomalies = np.column_stack([cases.centre - level, present - level, cases.weekday_effects])
        # A driver's mean score need not be 0, and these let its products' usual part cancel.
        columns = [anomalies, cases.own_changes, unit, gates * unit]
        gates = np.column_stack([gates, latest[..., FILTERS + LAGS]])  # as cold turns rain to snow
        for then, now in zip(origin.swapaxes(0, 1), latest.swapaxes(0, 1), strict=True):
            gated = np.column_stack([now[:, GATED_AT_LEAD], then[:, GATED_AT_ORIGIN]]) * unit
            columns += [then * unit, now * unit] if looks_ahead else [then * unit]
            columns += [gate[:, None] * gated for gate in gates.T]
            columns += [each[:, FILTERS, None] * anomalies for each in (then, now)]
        return chosen, np.hstack(columns)

    def _gates(self, cases: Cases) -> Array:
        """Return the conditions that change a driver's effect, each from -1 to 1.

        The same rain moves a river more if the ground is wet, in winter, or if the river is flashy.
        """
        present, level = cases.states[:, PRESENT], cases.states[:, LEVEL]
        unrest = cases.risks[:, RELATIVE_ERROR]
        height = (present - level) / (HIGH_ABOVE_LEVEL * np.exp(unrest))
        season = 2 * np.pi * cases.times * self.step_hours / YEAR
        squashed = np.tanh([height, 2 * unrest, level / HIGH_LEVEL])
        return np.column_stack([*squashed, np.cos(season), np.sin(season)])


def _layout(count: int, looks_ahead: bool) -> tuple[Array, Indices]:
    """Return each input's stiffness, and the driver that it belongs to, or -1."""
    gated = (GATES + count) * (len(GATED_AT_LEAD) + len(GATED_AT_ORIGIN))
    sizes = 2 * FILTERS * (1 + looks_ahead), gated, 2 * ANOMALIES
    own = np.repeat([STIFFNESS, GATED_STIFFNESS, STIFFNESS], sizes)
    owners = np.r_[np.full(PLAIN_INPUTS, -1), np.repeat(np.arange(count), len(own))]
    return np.r_[np.full(PLAIN_INPUTS, STIFFNESS), np.tile(own, count)], owners


def _carried_on(changes: Array, is_known: Mask, leads: Indices, lasting: Array) -> Array:
    """Let each known change fade over the leads after it, as a flood outlasts the known rain."""
    last = np.maximum.accumulate(is_known * np.arange(len(leads))[:, None], axis=0)
    return np.take_along_axis(changes, last, 0) * lasting ** np.abs(leads[:, None] - leads[last])


def _by_driver(signals: Array) -> Array:
    return signals.reshape(len(signals), signals.shape[1] // SIGNALS, SIGNALS)


@compiled
def _signals(before: Array, values: Array) -> Array:
    """Carry the signals (sites by columns) through `values`, and return them after each step.

    A step without a value takes the fastest trace's, and has its `AGE` negated.
    """
    steps, count, drivers = values.shape
    after = np.empty((steps, count, drivers * SIGNALS))
    for step in range(steps):
        for site in range(count):
            for at in range(drivers * SIGNALS):
                after[step, site, at] = after[step - 1, site, at] if step else before[site, at]
            for driver in range(drivers):
                own, value = after[step, site, driver * SIGNALS :], values[step, site, driver]
                if np.isnan(value):
                    score, own[AGE] = own[LAGS], -abs(own[AGE])
                    own[MISSED] += 1
                else:
                    own[AGE] = abs(own[AGE]) + 1
                    rate = 1 / min(own[AGE], LONGEST_MEAN)
                    own[MEAN] += rate * (value - own[MEAN])
                    own[ZEROS] += rate * ((value == 0) - own[ZEROS])
                    share = (MANY_ZEROS - own[ZEROS]) / (MANY_ZEROS - FEW_ZEROS)
                    departure = value - min(max(share, 0.0), 1.0) * own[MEAN]
                    own[SIZE] += rate * (abs(departure) - own[SIZE])
                    own[SQUARE] += rate * (departure**2 - own[SQUARE])
                    # In this unit a holiday scores 1, however rare holidays are.
                    score = departure * own[SIZE] / (own[SQUARE] + 1e-300)
                    score = min(max(score, -LARGEST_SCORE), LARGEST_SCORE)
                for first, latest in ((0, score), (FILTERS, np.tanh(2 * score))):
                    for lag in range(LAGS - 1, 0, -1):
                        own[first + lag] = own[first + lag - 1]
                    own[first] = latest
                    for at, rate in enumerate(TRACE_RATES):
                        own[first + LAGS + at] += rate * (latest - own[first + LAGS + at])
    return after
