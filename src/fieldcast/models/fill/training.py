"""Fit a `GapModel`: fit without some readings, calibrate on them, and then use them all."""

from dataclasses import astuple, replace
from functools import partial
from operator import itemgetter

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.estimates import significant_decimals
from fieldcast.data.gaps import runs
from fieldcast.data.progress import Share
from fieldcast.data.transforms import Transform, candidate_transforms
from fieldcast.data.variables import Bounds, Variable
from fieldcast.gp.device import in_parallel
from fieldcast.gp.direction import DirectionGP
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.network import Builder, NetworkGP
from fieldcast.models.calibration import Calibration, calibrate
from fieldcast.models.fill.blend import FEWEST_CELLS_TO_SNAP, fit_shares, snap
from fieldcast.models.fill.companions import Context, choose_companions
from fieldcast.models.fill.corrector import is_worth_trying, learn_corrector
from fieldcast.models.fill.gap_model import Fills, GapModel, Link, RawFills
from fieldcast.models.fill.holdout import choose_holdout
from fieldcast.models.fill.solvers import choose_solver
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import ScreenedRecord

ROUNDS = 5
"""The rounds of EM before the calibration. One more follows, on all the readings."""
PLAUSIBLE_RANGES = 2
"""How far an estimate may go beyond the readings, in multiples of their range."""


def fit_gap_model(
    record: ScreenedRecord,
    name: str,
    rows: Mask,
    cells: Mask,
    choice: Choice,
    may_correct: bool,
    progress: Share,
) -> tuple[GapModel, Fills]:
    """Fit one variable at the stations of `rows`, and estimate the missing `cells` among them."""
    variable, values, seed = record.variables[name], record.trusted(name)[rows], choice.seed
    solver = choose_solver(choice.name, record.grid, values)
    may_correct = may_correct and choice.name == "auto" and solver.name == "grid"
    companions = choose_companions(record, name, rows) if may_correct else {}
    context = Context.of(record.grid, values, slice(None), list(companions.values()))

    theirs = [np.isfinite(each.values) for each in context.companions]
    holdout = choose_holdout(np.isfinite(values), np.random.default_rng(seed), theirs)
    visible = np.where(holdout.hidden, np.nan, values)
    build = solver.builder(record.grid, rows)
    link, gp = _choose_link(variable, values, visible, holdout.hidden, build, seed)
    for done in range(1, ROUNDS):
        progress(0.1 + 0.2 * done / ROUNDS)
        gp.learn()

    progress(0.3)
    moments, corrector = gp.predict(), None
    is_correctable = holdout.hidden.any() and is_worth_trying(values, context.companions)
    if may_correct and is_correctable and isinstance(gp, GridGP):
        progress(0.4)
        corrector = learn_corrector(gp, moments, context, holdout, link.transform, seed)
    seen = replace(context, values=visible)
    trial = RawFills(link, corrector, seen, moments, holdout.hidden, holdout.withheld)
    line_shares, calibration, snaps, validation = _validate(link, trial, values, holdout.hidden)
    del moments, trial

    progress(0.75)
    gp.update(link.transform.forward(values))
    gp.learn()
    progress(0.8)
    stations = tuple(station for station, kept in zip(record.stations, rows, strict=True) if kept)
    helped_by = list(companions) if corrector else []
    description = {
        "coupling": solver.model,
        "solver": solver.name,
        "transform": "direction" if link.is_direction else link.transform.name,
        "bounds": [None if np.isinf(each) else each for each in astuple(link.bounds)],
        "periods_steps": [round(period, 2) for period in gp.periods],
        "delays_steps": {
            station: round(delay, 2)
            for station, delay in zip(stations, gp.delays.tolist(), strict=True)
            if delay
        },
        "corrected": bool(corrector),
        "helped_by": helped_by,
    }
    model = GapModel(
        stations,
        values.shape[1],
        link,
        gp.parameters(),
        corrector,
        helped_by,
        line_shares,
        calibration,
        np.unique(values[np.isfinite(values)]) if snaps else np.zeros(0),
        significant_decimals(values),
        {"model": description, "validation": validation},
    )
    return model, model.fills(context, gp.predict(), cells) if cells.any() else Fills.none()


def _validate(
    link: Link, trial: RawFills, values: Array, hidden: Mask
) -> tuple[Array, Calibration, bool, dict[str, float] | None]:
    """Learn from the hidden readings.

    Returns the shares of the straight line, the calibration, whether to move medians to the
    sensors' own values, and the error.
    """
    truth = values[hidden]
    latent = link.transform.forward(truth)
    raw_errors = link.difference(latent, trial.centre)
    line_shares = fit_shares(raw_errors, trial.towards_line, trial.kinds, trial.lengths)
    errors = link.difference(latent, trial.blended(line_shares)) / trial.spread
    steps, gaps = np.nonzero(hidden)[1], len(runs(hidden)[0])
    calibration = calibrate(errors, trial.features, trial.group, steps, gaps)
    if not truth.size:
        return line_shares, calibration, False, None
    estimate = link.restore(trial.calibrated(line_shares, calibration).median())
    smooth, snapped = link.mae(truth, estimate), link.mae(truth, snap(estimate, values[~hidden]))
    snaps = truth.size >= FEWEST_CELLS_TO_SNAP and snapped < 0.99 * smooth
    validation = {
        "cells": truth.size,
        "mae": snapped if snaps else smooth,
        "linear_mae": link.mae(truth, trial.line),
    }
    return line_shares, calibration, snaps, validation


def _choose_link(
    variable: Variable, values: Array, visible: Array, hidden: Mask, build: Builder, seed: int
) -> tuple[Link, NetworkGP]:
    """Return the link that best restores the hidden readings, with its GP after one round."""
    if variable.is_direction:
        build = partial(DirectionGP, build=build)
    transforms = candidate_transforms(visible, variable.bounds)[: None if hidden.any() else 1]
    least, most = float(np.nanmin(values)), float(np.nanmax(values))
    margin = PLAUSIBLE_RANGES * (most - least)
    plausible = Bounds(least - margin, most + margin)

    def tried(transform: Transform) -> tuple[float, Link, NetworkGP]:
        link = Link(transform, variable.bounds, plausible, variable.is_direction)
        gp = build(transform.forward(visible), seed)
        gp.learn()
        if len(transforms) == 1:
            return 0.0, link, gp
        return link.mae(values[hidden], link.restore(gp.rough_centre(hidden))), link, gp

    trials = in_parallel([partial(tried, transform) for transform in transforms], visible.size)
    return min(trials, key=itemgetter(0))[1:]
