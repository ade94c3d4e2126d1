"""Fit a `GapModel`: fit without some readings, calibrate on them, and then use them all."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.estimates import significant_decimals
from fieldcast.data.gaps import gap_lengths, runs
from fieldcast.data.progress import Share
from fieldcast.data.transforms import Intermittent
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.grid.tiles import TiledGP
from fieldcast.models.calibration import Calibration, calibrate, error_shapes
from fieldcast.models.fill.blend import FEWEST_CELLS_TO_SNAP, SHARES, fit_shares, snap
from fieldcast.models.fill.companions import Context, choose_companions
from fieldcast.models.fill.corrector import is_worth_trying, learn_corrector
from fieldcast.models.fill.doubted import doubted_spells
from fieldcast.models.fill.driven.training import Job, driver_gains, fit_driven
from fieldcast.models.fill.gap_model import Fills, GapModel, Link, RawFills
from fieldcast.models.fill.holdout import Holdout, choose_holdout
from fieldcast.models.fill.mixture import Mixture
from fieldcast.models.fill.solvers import choose_solver
from fieldcast.models.fill.start import start_gp
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import ScreenedRecord

ROUNDS = 5
"""The rounds of EM before the calibration. One more follows, on all the readings."""
MOST_ROUNDS = 20
LONGEST_SCATTERED_GAP = 30


def fit_gap_model(
    record: ScreenedRecord,
    name: str,
    block: tuple[Mask, slice],
    cells: Mask,
    choice: Choice,
    may_correct: bool,
    progress: Share,
) -> tuple[GapModel, Fills]:
    """Fit one variable in a `block` of stations and steps, and estimate some `cells` of it."""
    (rows, steps), seed = block, choice.seed
    variable, values = record.variables[name], record.trusted(name)[block]
    grid = replace(record.grid, values={}).part(np.flatnonzero(rows), steps)
    solver = choose_solver(choice.name, grid, values)
    may_correct = may_correct and choice.name == "auto" and solver.name == "grid"
    companions = choose_companions(record, name, block) if may_correct else {}
    context = Context.of(record.grid, values, steps, list(companions.values()))

    theirs = [np.isfinite(each.values) for each in context.companions]
    hide = partial(_seeded_holdout, np.isfinite(values), seed)
    holdout = hide(theirs)
    link, gp = start_gp(variable, grid, values, holdout.hidden, solver, seed)
    rounds = _rounds(np.isnan(values) | holdout.hidden) if solver.name == "grid" else ROUNDS
    for done in range(1, rounds):
        progress(0.1 + 0.2 * done / rounds)
        gp.learn()

    progress(0.3)
    moments, corrector = gp.predict(), None
    is_correctable = holdout.hidden.any() and is_worth_trying(moments, context.companions)
    if may_correct and is_correctable and isinstance(gp, GridGP | TiledGP):
        progress(0.4)
        corrector = learn_corrector(
            gp, moments, context, holdout, link.transform, link.bounds, seed
        )
    seen = replace(context, values=np.where(holdout.hidden, np.nan, values))
    trial = RawFills(link, corrector, seen, moments, holdout.hidden, holdout.withheld)
    del moments, seen
    mixture = _fit_mixture(link, trial, values, holdout.hidden)
    trial.mix(mixture)
    driven = fit_driven(Job(record, name, block, values, link, hide, trial, solver, seed))
    if driven:
        trial.follow(driven.trial, driven.model.blend)
        context = replace(context, drive=driven.drive)
    line_shares, calibration, snaps, validation = _validate(link, trial, values, holdout.hidden)
    del trial

    progress(0.75)
    gp.update(link.transform.forward(values))
    gp.learn()
    progress(0.8)
    helped_by = list(companions) if corrector else []
    description = {
        "coupling": solver.model,
        "solver": solver.name,
        "transform": "direction" if link.is_direction else link.transform.name,
        "bounds": [None if np.isinf(each) else each for each in astuple(link.bounds)],
        "periods_steps": [round(period, 2) for period in gp.periods],
        "delays_steps": {
            station: round(delay, 2)
            for station, delay in zip(grid.stations, gp.delays.tolist(), strict=True)
            if delay
        },
        "corrected": bool(corrector),
        "helped_by": helped_by,
        "driver_gains": driver_gains(record, name, driven),
    }
    model = GapModel(
        grid.stations,
        values.shape[1],
        link,
        gp.parameters(),
        corrector,
        helped_by,
        mixture,
        driven.model if driven else None,
        line_shares,
        calibration,
        np.unique(values[np.isfinite(values)]) if snaps else np.zeros(0),
        significant_decimals(values),
        {"model": description, "validation": validation},
    )
    if not cells.any():
        return model, Fills.none()
    moments = gp.predict()
    del gp  # a large record's memory peaks in the next step
    context = replace(context, doubted=doubted_spells(record, name, rows, steps))
    return model, model.fills(context, moments, cells)


def _seeded_holdout(observed: Mask, seed: int, others: Sequence[Mask]) -> Holdout:
    """Hide the same readings at each call, and with them the cells that the `others` would lack."""
    return choose_holdout(observed, np.random.default_rng(seed), others)


def _rounds(missing: Mask) -> int:
    """Return more rounds for a sparse record, as EM moves at the pace of the share that is seen.

    Long gaps do not count: over them, more rounds only feed the model its own errors.
    """
    lengths = gap_lengths(missing)
    scattered = np.sum((lengths > 0) & (lengths <= LONGEST_SCATTERED_GAP))
    seen = np.sum(lengths == 0) / (np.sum(lengths == 0) + scattered)
    return int(np.clip(0.6 * ROUNDS / seen, ROUNDS, MOST_ROUNDS))


def _fit_mixture(link: Link, trial: RawFills, values: Array, hidden: Mask) -> Mixture:
    centres = trial.centre + trial.rivals.departures
    misses = link.difference(link.transform.forward(values[hidden]), centres)

    def loss(change: Array) -> float:
        return link.mae(values[hidden], link.restore(trial.centre + change))

    return Mixture.fit(trial.rivals, misses, float(np.sum(1 / trial.lengths)), loss)


def _validate(
    link: Link, trial: RawFills, values: Array, hidden: Mask
) -> tuple[Array, Calibration, bool, dict[str, float] | None]:
    """Learn from the hidden readings.

    Returns the shares of the straight line, the calibration, whether to move medians to the
    sensors' own values, and the error.
    """
    truth = values[hidden]
    latent = link.transform.forward(truth)
    towards_line = trial.towards_line
    leaning = [
        link.difference(truth, link.restore(trial.centre + each * towards_line)) for each in SHARES
    ]
    line_shares = fit_shares(np.array(leaning), trial.kinds, trial.lengths)
    errors = link.difference(latent, trial.blended(line_shares)) / trial.spread
    steps, gaps = np.nonzero(hidden)[1], len(runs(hidden)[0])
    calibration = calibrate(errors, trial.features, trial.group, steps, gaps)
    if not truth.size:
        return line_shares, calibration, False, None
    if isinstance(link.transform, Intermittent):  # whose scales are not the calibration's alone
        standardised = errors * trial.spread / trial.calibrated(line_shares, calibration).scale
        calibration = replace(calibration, shapes=error_shapes(standardised, trial.group, gaps))
    estimate = link.restore(trial.calibrated(line_shares, calibration).median())
    smooth, snapped = link.mae(truth, estimate), link.mae(truth, snap(estimate, values[~hidden]))
    snaps = truth.size >= FEWEST_CELLS_TO_SNAP and snapped < 0.99 * smooth
    validation = {
        "cells": truth.size,
        "mae": snapped if snaps else smooth,
        "linear_mae": link.mae(truth, trial.line),
    }
    return line_shares, calibration, snaps, validation
