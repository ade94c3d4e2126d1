"""What the default forecaster learns from a block of steps."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import size_factor
from fieldcast.online.engine import EVERY_LEAD_UP_TO
from fieldcast.online.field import inputs
from fieldcast.online.field.cycles import GROUPS, Cycles
from fieldcast.online.field.interpolator import Fields, leave_out, note_oddness
from fieldcast.online.field.journal import LEVEL, OFFSET, PRESENT, READING, TARGET, Verified
from fieldcast.online.field.memory import ANOMALY, CHANGES, Memory
from fieldcast.online.field.phases import TRACES
from fieldcast.online.field.regression import MEMORY_STEPS, sample_weights
from fieldcast.online.field.samples import Samples

if TYPE_CHECKING:
    from fieldcast.online.field.model import FieldModel

FEATURES = len(inputs.STIFFNESS) + 2 * TRACES
"""So many inputs are the same for all leads: those of `inputs`, and then the phase traces'."""
CHANGES_TO_LEAD = 2 * GROUPS + TRACES
"""The others are the changes of a site's cycles, of the network's, and of the phase traces."""
STIFFNESS = (
    0.4
    * np.r_[inputs.STIFFNESS, np.full(2 * TRACES, 5), np.tile([2, 15, 15], 2), np.full(TRACES, 5)]
)


def learn(model: "FieldModel") -> None:
    """Update every part of the model from the steps that it has not yet learned from."""
    journal, cycles = model.journal, model.cycles
    slots = journal.since(model.learned_at)
    states = journal.states[slots]
    if not (busy := np.isfinite(states[..., TARGET]).any(axis=1)).any():
        return
    present, level, offset = (states[busy, :, column] for column in (PRESENT, LEVEL, OFFSET))
    cycles.learn(journal.times[slots[busy]], present - level, present - offset)
    verified = journal.verified(slots, model.leads)
    if model.learns_maps:
        _learn_maps(model, slots, verified)
    samples = Samples.of(journal, verified, model.memory.born)
    risks, sizes = _sized(model, samples)
    weights = sample_weights(samples.errors, sizes)
    _learn_shared(model, samples, weights)
    _learn_sites(model, samples, weights)
    if model.driver_model:
        # A holiday or a flood may look wild without its driver, and is what there is to learn.
        every = Samples.of(journal, verified, model.memory.born, READING)
        model.driver_model.learn(every, *_sized(model, every))
    model.intervals.learn(samples, samples.errors, risks)
    model.lead_risks.learn(samples.issued, samples.errors, samples.counts, int(busy.sum()))
    model.intake.refit()


def prior_weights(leads: Indices, memory: Memory, cycles: Cycles) -> Array:
    """Return the weights (leads by inputs) that the shared regression is shrunk towards.

    Under them the anomaly fades as a first-order process would, and the cycles go on.
    """
    faded = 1 - np.median(memory.lasting) ** leads
    weights = np.zeros((len(leads), len(STIFFNESS)))
    weights[:, ANOMALY] = weights[:, CHANGES + ANOMALY] = -faded
    weights[:, FEATURES : FEATURES + 2 * GROUPS] = cycles.trust()
    return weights


def _sized(model: "FieldModel", samples: Samples) -> tuple[Array, Array]:
    """Return all the risks of some samples, and the sizes that they lead to."""
    risks = model.lead_risks.of(samples.issued)
    return risks, samples.sizes(model.intervals.moving.size_factors(samples.rows, risks))


def _learn_shared(model: "FieldModel", samples: Samples, weights: Array) -> None:
    regression, cycles = model.regression, model.cycles
    # Errors from before a strong cycle was pinned down mislead, and must fade sooner.
    memory = min(model.intake.age[0] * 2 / (1 + 7 * cycles.strengths.max() ** 4), MEMORY_STEPS)
    counted = weights * samples.counts
    roots, squares = np.sqrt(counted), counted * samples.errors**2
    for row, own, steps in samples.by_lead:
        regression.learn(row, samples.design(own, roots), squares[own].sum(), steps, memory)
    prior, is_unlearned = prior_weights(model.leads, model.memory, cycles), _unlearned(model)
    regression.solve(samples.distinct_rows, prior, STIFFNESS)
    regression.weights[is_unlearned] = prior[is_unlearned]


def _learn_sites(model: "FieldModel", samples: Samples, weights: Array) -> None:
    columns = [samples.shared, samples.own_changes, samples.changes, samples.errors]
    regression = model.site_regression
    regression.learn(samples.rows, samples.sites, np.column_stack(columns), weights, samples.counts)
    regression.solve(samples.distinct_rows, model.leads)
    regression.forget(_unlearned(model))


def _unlearned(model: "FieldModel") -> Mask:
    """A tide dwarfs its errors, which last for days, so far leads would learn only those."""
    return (model.leads > EVERY_LEAD_UP_TO) & model.cycles.is_tidal


def _learn_maps(model: "FieldModel", slots: Indices, verified: Verified) -> None:
    """Teach the interpolator by trials, in which some sites are forecast from the others."""
    journal, interpolator = model.journal, model.interpolator
    latest = journal.states[slots, :, TARGET]
    heard = np.isfinite(latest).sum(axis=0) > 0
    if not (trial := leave_out(model.sites, model.memory, heard, journal.times[slots[0]])):
        return
    risk_weights = model.intervals.origin_weights()

    def issued(origins: Indices, row: int) -> Fields:
        factors = size_factor(risk_weights[row], journal.risks[origins].swapaxes(1, 2))
        size = journal.forecasts.guess[origins, row] * factors
        return Fields(
            journal.forecasts.centre[origins, row], journal.states[origins, :, LEVEL], size
        )

    for row in np.unique(verified.rows).tolist():
        origins, targets = (each[verified.rows == row] for each in verified[1:])
        ahead, truth = issued(origins, row), journal.states[targets, :, TARGET]
        interpolator.calibrate(row + 1, trial, ahead, truth, int(journal.counts[origins[-1], row]))
        if row == 0:
            interpolator.learn_mix(trial, ahead, truth)
    now = replace(issued(slots, 0), centre=journal.states[slots, :, PRESENT])
    interpolator.calibrate(0, trial, now, latest, 1)
    note_oddness(model.memory, trial)
