"""Fill one variable: fit without some readings, calibrate on them, then use them all."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.gaps import runs
from fieldcast.data.quantities import Quantity
from fieldcast.data.transforms import Transform, candidate_transforms, wrap_degrees
from fieldcast.gp.grid.direction import DirectionGP
from fieldcast.gp.grid.model import Coupling, GridGP
from fieldcast.tasks.baselines import linear_in_time
from fieldcast.tasks.blend import FEWEST_CELLS_TO_SNAP, classify_gaps, fit_shares, snap
from fieldcast.tasks.calibration import calibrate, error_features
from fieldcast.tasks.holdout import choose_holdout

ROUNDS = 5
"""Of EM before calibration. One more follows, on all the readings."""


@dataclass(frozen=True)
class Validation:
    cells: int
    mae: float
    linear_mae: float


@dataclass(frozen=True)
class Estimates:
    """Columns for the missing cells, in row order, and how they were made."""

    columns: dict[str, Array]
    transform: str
    periods: list[float]
    delays: Array
    validation: Validation | None


@dataclass(frozen=True)
class _Model:
    """A GP, with the way between its scale and the variable's."""

    gp: GridGP | DirectionGP
    transform: Transform
    quantity: Quantity

    def restore(self, latent: Array) -> Array:
        if self.quantity.is_direction:
            return latent % 360
        return np.clip(self.transform.inverse(latent), self.quantity.lowest, self.quantity.highest)

    def difference(self, left: Array, right: Array) -> Array:
        return wrap_degrees(left - right) if self.quantity.is_direction else left - right

    def mae(self, truth: Array, estimate: Array) -> float:
        return float(np.abs(self.difference(truth, estimate)).mean())


class _Cells:
    """The model's view of chosen cells of a record, before calibration."""

    def __init__(self, model: _Model, values: Array, cells: Mask) -> None:
        prediction = model.gp.predict()
        gaps = classify_gaps(values)
        self.centre, self.spread = prediction.centre[cells], prediction.spread[cells]
        self.line = linear_in_time(values, model.quantity.is_direction)[cells]
        self.towards_line = model.difference(model.transform.forward(self.line), self.centre)
        self.kinds, self.lengths = gaps.kind[cells], gaps.length[cells]
        self.features = error_features(prediction, gaps.level_ends, cells)

    def blended(self, shares: Array) -> Array:
        return self.centre + shares[self.kinds] * self.towards_line


def estimate_gaps(
    values: Array,
    distances: Array,
    quantity: Quantity,
    *,
    coupling: Coupling,
    level: float,
    draws: int,
    seed: int,
    progress: Callable[[float], None],
) -> Estimates:
    """`values` is stations by steps, and has only stations that can be filled."""
    hidden = choose_holdout(np.isfinite(values), np.random.default_rng(seed))
    visible = np.where(hidden, np.nan, values)
    truth = values[hidden]

    model = _choose_scale(visible, hidden, truth, distances, quantity, coupling, seed)
    for done in range(1, ROUNDS):
        progress(0.15 + 0.3 * done / ROUNDS)
        model.gp.learn()

    progress(0.45)
    trial = _Cells(model, visible, hidden)
    latent_truth = model.transform.forward(truth)
    errors = model.difference(latent_truth, trial.centre)
    shares = fit_shares(errors, trial.towards_line, trial.kinds, trial.lengths)
    errors = model.difference(latent_truth, trial.blended(shares))
    calibration = calibrate(
        errors / trial.spread, trial.features, np.nonzero(hidden)[1], len(runs(hidden)[0])
    )
    validation, snaps = None, False
    if truth.size:
        estimate = model.restore(trial.blended(shares))
        smooth, snapped = model.mae(truth, estimate), model.mae(truth, snap(estimate, visible))
        snaps = truth.size >= FEWEST_CELLS_TO_SNAP and snapped < 0.99 * smooth
        validation = Validation(
            truth.size, snapped if snaps else smooth, model.mae(truth, trial.line)
        )

    progress(0.7)
    model.gp.update(model.transform.forward(values))
    model.gp.learn()
    progress(0.75)
    gaps = _Cells(model, values, np.isnan(values))
    centre = gaps.blended(shares)
    scale = gaps.spread * calibration.inflation(gaps.features)
    below = scale * min(calibration.quantile((1 - level) / 2).item(), 0)
    above = scale * max(calibration.quantile((1 + level) / 2).item(), 0)
    value = model.restore(centre)
    if quantity.is_direction:
        # Bounds stay on either side of the value, so they may pass 0 or 360.
        lower, upper = value + np.maximum(below, -180), value + np.minimum(above, 180)
        mean = value
    else:
        lower, upper = model.restore(centre + below), model.restore(centre + above)
        mean = np.zeros_like(value)
        for node, weight in zip(*calibration.quadrature(), strict=True):
            mean += weight * model.restore(centre + scale * node)
    if snaps:
        value = np.clip(snap(value, values), quantity.lowest, quantity.highest)
        lower, upper = np.minimum(lower, value), np.maximum(upper, value)
    columns = {"value": value, "lower": lower, "upper": upper, "mean": mean}

    if draws:
        # The GP gives the draws their dependence; the calibration gives them their margins.
        for number, error in enumerate(model.gp.errors(draws).T, start=1):
            standardised = calibration.quantile(special.ndtr(error / gaps.spread))
            columns[f"draw_{number}"] = model.restore(centre + scale * standardised)
    return Estimates(columns, model.transform.name, model.gp.periods, model.gp.delays, validation)


def _choose_scale(
    visible: Array,
    hidden: Mask,
    truth: Array,
    distances: Array,
    quantity: Quantity,
    coupling: Coupling,
    seed: int,
) -> _Model:
    """The model, after one round, whose transform best restores the hidden readings."""
    family = DirectionGP if quantity.is_direction else GridGP
    transforms = candidate_transforms(visible, quantity)

    def started(transform: Transform) -> _Model:
        gp = family(transform.forward(visible), distances, coupling, seed)
        gp.learn()
        return _Model(gp, transform, quantity)

    if len(transforms) == 1 or not truth.size:
        return started(transforms[0])
    return min(
        map(started, transforms),
        key=lambda model: model.mae(truth, model.restore(model.gp.rough_centre()[hidden])),
    )
