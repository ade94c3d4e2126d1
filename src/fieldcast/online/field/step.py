"""The compiled step: take the readings in, compute the inputs, and issue forecasts."""

from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.compiled import compiled, inner, leaf
from fieldcast.online.calibration import log_size
from fieldcast.online.field.cycles import GROUPS, Waves
from fieldcast.online.field.inputs import compute_inputs
from fieldcast.online.field.intake import Intake, Verdict, absorb, bounded, judge
from fieldcast.online.field.journal import (
    IS_STILL,
    LEVEL,
    OFFSET,
    PRESENT,
    READING,
    TARGET,
    UNLIKENESS,
    Forecasts,
    Journal,
)
from fieldcast.online.field.memory import (
    ANOMALY,
    CHANGES,
    Memory,
    first_guess_of_error,
    is_still,
    note_spread,
)
from fieldcast.online.field.neighbours import Neighbours, Witnesses
from fieldcast.online.field.phases import Phases, compare_days, phase_changes

OWN_CHANGES = (4, 6, ANOMALY)
"""Each site has its own weights for the shared forecast, and then for these changes."""
LEAST_TOLERATED = 0.7
"""A calm spell narrows the interval, but must not make an ordinary change look wild."""


class Field(NamedTuple):
    """All that a step changes in place, apart from the journal."""

    memory: Memory
    phases: Phases
    intake: Intake


class Predictor(NamedTuple):
    """What turns inputs into forecasts at some leads."""

    leads: Indices
    shared: Array
    """The network's weights, as leads by the features and then the changes."""
    own: Array
    """Each site's own weights, as leads by sites by inputs."""
    waves: Waves


class Rules(NamedTuple):
    """What stays as it is from one round of learning to the next."""

    neighbours: Neighbours
    witnesses: Witnesses
    trust: Array
    risk_weights: Array
    tolerance: float
    """A reading is far outside if its error is over this many times the predicted size."""
    level_rate: float


@compiled
def run_steps(
    field: Field,
    predictor: Predictor,
    rules: Rules,
    journal: Journal,
    slots: Indices,
    last: int,
    readings: Array,
    verdict: Verdict,
) -> None:
    """Take `readings` (steps by sites) into the journal's `slots`, whose times and counts are set.

    `last` is the slot of the step before them, or -1.
    """
    memory, count, issued = field.memory, readings.shape[1], journal.forecasts
    expected, tolerance, accepted = np.zeros(count), np.empty(count), np.empty(count)
    cycles = np.empty((CHANGES, count, 2 * GROUPS), np.float32)
    for step, slot in enumerate(slots):
        for site in range(count):
            tolerance[site] = rules.tolerance
            if last >= 0:
                expected[site] = issued.centre[last, 0, site]
                factor = np.exp(log_size(rules.risk_weights, journal.risks[last, site]))
                tolerance[site] *= issued.guess[last, 0, site] * max(factor, LEAST_TOLERATED)
        own = Verdict(verdict.far_outside[step], verdict.set_aside[step])
        intake, witnesses = field.intake, rules.witnesses
        jumps = judge(intake, memory, witnesses, readings[step], expected, tolerance, own)
        for site in range(count):
            accepted[site] = np.nan if own.set_aside[site] else readings[step, site]
        absorb(intake, memory, witnesses, accepted, expected, tolerance, jumps, rules.level_rate)

        waves = _waves_at(predictor.waves, journal.times[slot])
        for row in range(CHANGES):
            _filter_waves(predictor.waves, row, waves, cycles[row])
        features, states = journal.features[slot], journal.states[slot]
        compute_inputs(memory, rules.neighbours, cycles, rules.trust, features, journal.risks[slot])
        unlikeness = compare_days(field.phases, memory.past[0], memory.offset, features)
        for site in range(count):
            states[site, PRESENT], states[site, LEVEL] = memory.past[0, site], memory.past[-1, site]
            states[site, OFFSET], states[site, IS_STILL] = (
                memory.offset[site],
                is_still(memory, site),
            )
            states[site, UNLIKENESS], states[site, READING] = unlikeness[site], readings[step, site]
            states[site, TARGET] = np.nan if jumps[site] else accepted[site]
            if not np.isnan(states[site, TARGET]):
                anomaly = features[site, ANOMALY] + features[site, CHANGES + ANOMALY]
                note_spread(memory, site, anomaly, rules.level_rate)
        forecasts = Forecasts(
            issued.changes[slot], issued.shared[slot], issued.centre[slot], issued.guess[slot]
        )
        for row in range(len(predictor.leads)):
            if journal.counts[slot, row]:
                _issue(field, predictor, row, waves, features, forecasts)
        last = slot


@compiled
def forecast_from(
    field: Field, predictor: Predictor, time: int, features: Array, forecasts: Forecasts
) -> None:
    """Write the `forecasts` at all the predictor's leads, from the present step's `features`."""
    waves = _waves_at(predictor.waves, time)
    for row in range(len(predictor.leads)):
        _issue(field, predictor, row, waves, features, forecasts)


@inner
def _issue(
    field: Field,
    predictor: Predictor,
    row: int,
    waves: Array,
    features: Array,
    forecasts: Forecasts,
) -> None:
    """Write the forecasts at the lead in that `row`."""
    _filter_waves(predictor.waves, CHANGES + row, waves, forecasts.changes[row])
    phase_changes(field.phases, predictor.leads[row], forecasts.changes[row])
    _weigh(field, predictor, row, features, forecasts)


@leaf
def _weigh(
    field: Field, predictor: Predictor, row: int, features: Array, forecasts: Forecasts
) -> None:
    """Turn the inputs at the lead in that `row` into its forecasts."""
    count, split = features.shape
    lead, changes = predictor.leads[row], forecasts.changes[row]
    weights, more_weights = predictor.shared[row, :split], predictor.shared[row, split:]
    for site in range(count):
        shared = 0.0
        for at in range(split):
            shared += weights[at] * features[site, at]
        for at in range(changes.shape[1]):
            shared += more_weights[at] * changes[site, at]
        change = predictor.own[row, site, 0] * shared
        for at, each in enumerate(OWN_CHANGES):
            own = features[site, each] + features[site, CHANGES + each]
            change += predictor.own[row, site, at + 1] * own
        forecasts.shared[row, site] = shared
        forecasts.centre[row, site] = bounded(field.intake, field.memory.past[0, site] + change)
        age = field.intake.age[0]
        forecasts.guess[row, site] = first_guess_of_error(field.memory, site, lead, age)


@inner
def _waves_at(waves: Waves, time: int) -> Array:
    """Return each wave's real and imaginary parts at a time, as parts by sites."""
    now = np.empty((2 * len(waves.angles), waves.amplitudes.shape[1]))
    for wave, angle in enumerate(waves.angles):
        turn = complex(np.cos(time * angle), np.sin(time * angle))
        for site in range(now.shape[1]):
            turned = turn * waves.amplitudes[wave, site]
            now[2 * wave, site], now[2 * wave + 1, site] = turned.real, turned.imag
    return now


@inner
def _filter_waves(waves: Waves, row: int, now: Array, parts: Array) -> None:
    """Write each group's part in the filter in that `row`, and then its mean over the network.

    `parts` has a row for each site.
    """
    count = now.shape[1]
    sums = np.zeros((GROUPS, count))
    for wave, group in enumerate(waves.groups):
        real, imaginary = waves.gains[row, wave].real, waves.gains[row, wave].imag
        for site in range(count):
            sums[group, site] += real * now[2 * wave, site] - imaginary * now[2 * wave + 1, site]
    for group in range(GROUPS):
        mean = 0.0
        for site in range(count):
            mean += sums[group, site] / count
        for site in range(count):
            parts[site, group], parts[site, GROUPS + group] = sums[group, site], mean
