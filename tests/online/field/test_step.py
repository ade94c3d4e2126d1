"""The compiled step against the same arithmetic in whole arrays."""

from copy import deepcopy

import numpy as np
import pandas as pd
from helpers import sphere_points
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.engine import Batch, Span, Targets
from fieldcast.online.field import drivers, phases
from fieldcast.online.field.journal import PRESENT
from fieldcast.online.field.memory import LAGS, TRACE_RATES
from fieldcast.online.field.model import FieldModel
from fieldcast.online.field.neighbours import neighbours_of

SITES = 6
POINTS = sphere_points(SITES)
seeds = st.integers(0, 999)


def span_of(values):
    steps, sites = np.nonzero(np.isfinite(values))
    batch = Batch(sites, POINTS[sites], values[steps, sites])
    return Span(batch, steps.searchsorted(np.arange(len(values) + 1)))


def noisy_days(steps, seed):
    rng = np.random.default_rng(seed)
    wave = 3 * np.sin(np.arange(steps)[:, None] * np.pi / 2 + np.arange(SITES))
    return wave + rng.normal(size=(steps, 1)) + rng.normal(0, 0.3, (steps, SITES))


def after(values):
    """A model of four steps a day, which is not due to learn in the next step."""
    model = FieldModel.start(3, 6.0, (-9, 9), learns_maps=False)
    model.update(span_of(values))
    model.learned_at, model.unread = 10_000, 0
    return model


@given(seeds, st.lists(st.integers(1, 59), max_size=6))
def test_how_steps_are_split_makes_no_difference(seed, cuts):
    values = noisy_days(60, seed)
    values[np.random.default_rng(seed).random(values.shape) < 0.2] = np.nan
    values[:20, 0], values[40, 1] = np.nan, 300
    results = []
    for parts in ([values], np.split(values, sorted(set(cuts)))):
        model = FieldModel.start(3, 6.0, (-9, 9), learns_maps=False)
        aside = np.concatenate([model.update(span_of(each))[1] for each in parts])
        found = model.quantiles(Targets(np.arange(SITES), POINTS), np.arange(4), np.r_[0.1, 0.5])
        results.append(np.r_[found.ravel(), aside])
    np.testing.assert_array_equal(*results)


@given(seeds)
def test_a_step_fills_silent_sites_and_moves_the_traces(seed):
    values = noisy_days(151, seed)
    values[-1, :2] = np.nan
    model = after(values[:-1])
    before, heard = deepcopy(model), np.isfinite(values[-1])
    model.update(span_of(values[-1:]))

    expected = before.journal.forecasts.centre[before.journal.latest, 0]
    innovations = (values[-1] - expected)[heard]
    distances = np.linalg.norm(POINTS[:2, None] - POINTS[heard], axis=2) / model.sites.spacing
    weights = 1 / (1 + distances**2)
    support, network = weights.sum(axis=1), innovations.mean()
    local = weights @ innovations / support - network
    within = np.diff(
        [0 * support, *(support / (support + each**-2) for each in (2, 8, np.inf))], axis=0
    )
    shares = before.intake.shares
    present = np.r_[
        expected[:2] + shares[:3] @ within * local + shares[3] * network, values[-1, 2:]
    ]
    np.testing.assert_allclose(model.memory.present, present)
    past, rates = before.memory.past, np.array(TRACE_RATES)[:, None]
    np.testing.assert_allclose(model.memory.past[1:LAGS], past[: LAGS - 1])
    np.testing.assert_allclose(
        model.memory.past[LAGS:-1], (1 - rates) * past[LAGS:-1] + rates * present
    )


@given(seeds)
def test_features_and_forecasts_equal_their_formulas(seed):
    values = noisy_days(191, seed)  # later, only a sample of the origins is issued
    model = after(values[:-1])
    spread = model.memory.spread.copy()
    model.update(span_of(values[-1:]))
    memory, journal, slot = model.memory, model.journal, model.journal.latest

    waves = model.cycles.waves(model.leads, LAGS, (*TRACE_RATES, model.level_rate))
    now = np.exp(1j * model.time * waves.angles)[:, None] * waves.amplitudes
    cycles = np.stack([((waves.gains * (waves.groups == at)) @ now).real for at in range(3)], 1)
    cycles = np.hstack([cycles, cycles.mean(axis=2, keepdims=True).repeat(SITES, axis=2)])
    own = memory.present - memory.past[1:] - model.cycles.trust() @ cycles[:8]
    near = neighbours_of(model.sites)
    smooth, east, north = np.einsum("skn,rsn->krs", near.weights, own[:, near.sites])
    usual, local, means = memory.errors[0], (own - smooth)[[0, 4, 7]], own.mean(axis=1)
    risks = journal.risks[slot].T
    gates = [np.tanh(smooth[7] / (2 * spread)), np.tanh(0.4 * risks[1] + 0.6 * risks[2])]
    gates += [np.tanh(means[0] / usual), np.zeros(SITES)]
    core = np.vstack([own[[0, 3, 5]], smooth[[0, 3, 5]], local[2]])
    features = np.vstack(
        [
            own - smooth,
            smooth,
            means[:, None].repeat(SITES, axis=1),
            *([east[at], north[at]] for at in (0, 4, 7)),
            *(gate * core for gate in gates),
            2 * usual * np.tanh(np.vstack([own[0], local]) / (2 * usual)),
            np.abs([local[0], local[2], smooth[0], smooth[7]]),
            usual,
            *cycles[[0, 7]],
        ]
    )
    np.testing.assert_allclose(journal.features[slot, :, :79], features.T, atol=1e-4)
    changes = journal.forecasts.changes[slot]
    np.testing.assert_allclose(changes[..., :6], cycles[8:].swapaxes(1, 2), atol=1e-5)

    inputs = np.dstack([np.broadcast_to(journal.features[slot], (3, SITES, 85)), changes])
    shared = np.matvec(inputs, model.regression.weights)
    inputs = np.dstack([shared, np.broadcast_to(own[[4, 6, 7]].T, (3, SITES, 3))])
    centre = memory.present + np.vecdot(inputs, model.site_regression.weights)
    np.testing.assert_allclose(journal.forecasts.centre[slot], centre, atol=1e-4)


@given(seeds, st.integers(30, 200))
def test_phase_traces_are_weighted_means_of_earlier_days(seed, steps):
    model = FieldModel.start(6, 6.0, (-9, 9), learns_maps=False)
    values = noisy_days(steps, seed)
    model._block_steps = lambda: 1000  # so that the journal keeps every step
    model.update(span_of(values))
    states = model.journal.states[model.journal.since(0)]
    kept = states[..., PRESENT] - states[..., 2]

    days = np.arange(1, min((steps - 1) // 4, phases.MOST_DAYS) + 1)
    distances = []
    for day in days:
        above = kept[4 * day :] - kept[: -4 * day]
        difference, distance = np.zeros((2, SITES))
        for count, each in enumerate(above, start=1):
            difference += max(0.3, 1 / count) * (each - difference)
            distance += max(0.3, 1 / count) * (abs(each - 0.7 * difference) - distance)
        distances.append(distance + distance.mean() + 2e-3)
    weights = (
        model.phases.priors[:, days - 1, None] / np.array(distances) ** np.c_[[0, 6, 3]][..., None]
    )
    for row, lead in enumerate(model.leads):
        own = days[4 * days >= lead]
        rises = kept[steps - 1 - 4 * own + lead] - kept[steps - 1 - 4 * own]
        expected = (weights[:, own - 1] * rises).sum(axis=1) / weights[:, own - 1].sum(axis=1)
        found = model.journal.forecasts.changes[model.journal.latest, row, :, 6:]
        np.testing.assert_allclose(found, expected.T, atol=1e-3)


def test_drivers_signals_are_lags_and_traces_of_standard_scores():
    values = pd.Series(np.random.default_rng(0).gamma(1, size=80))
    found = drivers._signals(
        np.zeros((1, drivers.SIGNALS)), values.to_numpy(copy=True)[:, None, None]
    )
    departures = values - values.expanding().mean()
    scores = (
        departures * departures.abs().expanding().mean() / (departures**2).expanding().mean()
    ).fillna(0)
    expected = [
        [*each[::-1][: drivers.LAGS]]
        + [each.ewm(alpha=rate, adjust=False).mean().iloc[-1] for rate in drivers.TRACE_RATES]
        for each in (scores, np.tanh(2 * scores))
    ]
    np.testing.assert_allclose(found[-1, 0, : 2 * drivers.FILTERS], np.ravel(expected))
