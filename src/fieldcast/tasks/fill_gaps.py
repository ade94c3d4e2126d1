"""Estimate a variable's gaps: fit without some readings, calibrate on them, then use them all."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter

import numpy as np
from scipy import special

from fieldcast.analysis.baselines import linear_in_time
from fieldcast.data.arrays import Array, Mask
from fieldcast.data.gaps import runs
from fieldcast.data.quantities import Quantity
from fieldcast.data.question import QUANTILES, SCORED_PROBABILITIES
from fieldcast.data.transforms import Transform, candidate_transforms, wrap_degrees
from fieldcast.gp.direction import DirectionGP
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.network import Builder, Moments, NetworkGP
from fieldcast.gp.threads import in_parallel
from fieldcast.models.calibration import Calibration, Distribution, calibrate
from fieldcast.models.fill.blend import FEWEST_CELLS_TO_SNAP, classify_gaps, fit_shares, snap
from fieldcast.models.fill.companions import Companion
from fieldcast.models.fill.corrector import Corrector, is_worth_trying, learn_corrector
from fieldcast.models.fill.features import error_features
from fieldcast.models.fill.holdout import choose_holdout

ROUNDS = 5
"""Of EM before calibration. One more follows, on all the readings."""
DRAWN_AT_ONCE = 20_000_000
PLAUSIBLE_RANGES = 2
"""How far an estimate may go beyond the readings, in multiples of their range."""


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
    is_corrected: bool
    draws: Callable[[int], Iterator[Array]]
    """So many joint draws of the same cells."""


@dataclass(frozen=True)
class _Model:
    """A GP, with the way between its scale and the variable's."""

    gp: NetworkGP
    transform: Transform
    quantity: Quantity
    plausible: tuple[float, float]
    times: Array
    corrector: Corrector | None = None

    def restore(self, latent: Array) -> Array:
        if self.quantity.is_direction:
            return latent % 360
        values = np.clip(self.transform.inverse(latent), *self.plausible)
        return np.clip(values, self.quantity.lowest, self.quantity.highest)

    def difference(self, left: Array, right: Array) -> Array:
        return wrap_degrees(left - right) if self.quantity.is_direction else left - right

    def mae(self, truth: Array, estimate: Array) -> float:
        return float(np.abs(self.difference(truth, estimate)).mean())


class _Cells:
    """The model's view of chosen cells of a record, before calibration."""

    def __init__(
        self,
        model: _Model,
        prediction: Moments,
        values: Array,
        cells: Mask,
        withheld: Sequence[Mask],
    ) -> None:
        """`withheld` are the companions' readings that count as missing."""
        gaps = classify_gaps(values)
        self.centre, self.spread = prediction.centre[cells], prediction.spread[cells]
        self.gp_spread, helped = self.spread, np.zeros((0, len(self.spread)))
        if corrector := model.corrector:
            helped = corrector.helped(cells, withheld)
            self.centre += corrector(prediction, cells, withheld)
            self.spread = self.spread * np.take(corrector.narrowing, helped[:1].any(axis=0))
        self.line = linear_in_time(values, model.quantity.is_direction, model.times)[cells]
        self.towards_line = model.difference(model.transform.forward(self.line), self.centre)
        self.kinds, self.lengths = gaps.kind[cells], gaps.length[cells]
        self.group = gaps.level_ends[cells].astype(int)
        self.features = np.column_stack(
            [error_features(prediction, gaps.level_ends, cells), helped.T]
        )

    def blended(self, shares: Array) -> Array:
        return self.centre + shares[self.kinds] * self.towards_line

    def calibrated(self, shares: Array, calibration: Calibration) -> Distribution:
        return calibration.apply(self.blended(shares), self.spread, self.features, self.group)


@dataclass(frozen=True)
class _Lessons:
    """What the hidden readings taught."""

    shares: Array
    calibration: Calibration
    snaps: bool
    validation: Validation | None


def estimate_gaps(
    values: Array,
    times: Array,
    quantity: Quantity,
    *,
    build: Builder,
    companions: Sequence[Companion],
    phases: Array | None,
    level: float,
    is_scored: bool,
    seed: int,
    progress: Callable[[float], None],
) -> Estimates:
    """`values` is stations by steps, and has only stations that can be filled. `phases` are the
    steps' angles in the day or the year; with none, the GP's fills are not corrected."""
    theirs = [np.isfinite(each.values) for each in companions]
    holdout = choose_holdout(np.isfinite(values), np.random.default_rng(seed), theirs)
    hidden = holdout.hidden
    visible, truth = np.where(hidden, np.nan, values), values[hidden]
    model = _choose_scale(visible, hidden, truth, times, quantity, build, seed)
    for done in range(1, ROUNDS):
        progress(0.1 + 0.2 * done / ROUNDS)
        model.gp.learn()
    progress(0.3)
    prediction = model.gp.predict()
    is_correctable = truth.size and is_worth_trying(values, companions)
    if is_correctable and phases is not None and isinstance(model.gp, GridGP):
        progress(0.4)
        corrector = learn_corrector(
            model.gp, prediction, values, holdout, model.transform, companions, phases, seed
        )
        model = replace(model, corrector=corrector)
    lessons = _validate(
        model, _Cells(model, prediction, visible, hidden, holdout.withheld), visible, hidden, truth
    )
    del prediction

    progress(0.75)
    model.gp.update(model.transform.forward(values))
    model.gp.learn()
    progress(0.8)
    gaps = _Cells(model, model.gp.predict(), values, np.isnan(values), [~each for each in theirs])
    distribution = gaps.calibrated(lessons.shares, lessons.calibration)
    median = distribution.median()
    value = model.restore(median)
    probabilities = [
        (1 - level) / 2,
        (1 + level) / 2,
        *SCORED_PROBABILITIES[: None if is_scored else 0],
    ]
    bounds = map(distribution.quantile, probabilities)
    if quantity.is_direction:
        # Bounds stay on either side of the value, so they may pass 0 or 360.
        lower, upper, *quantiles = (value + np.clip(bound - median, -180, 180) for bound in bounds)
        mean = value
    else:
        lower, upper, *quantiles = map(model.restore, bounds)
        mean = distribution.expectation(model.restore)
    if lessons.snaps:
        value = snap(value, values)
    columns = {
        "value": value,
        "lower": np.minimum(lower, value),
        "upper": np.maximum(upper, value),
        "mean": mean,
        **dict(zip(QUANTILES, quantiles, strict=False)),
    }
    spread = gaps.gp_spread

    def draws(count: int) -> Iterator[Array]:
        """The GP gives the draws their dependence; the calibration gives them their margins."""
        at_once = max(DRAWN_AT_ONCE // len(spread), 8)
        for done in range(0, count, at_once):
            for error in model.gp.errors(min(at_once, count - done)).T:
                yield model.restore(distribution.quantile(special.ndtr(error / spread)))

    return Estimates(
        columns,
        model.transform.name,
        model.gp.periods,
        model.gp.delays,
        lessons.validation,
        bool(model.corrector),
        draws,
    )


def _validate(model: _Model, trial: _Cells, visible: Array, hidden: Mask, truth: Array) -> _Lessons:
    latent = model.transform.forward(truth)
    shares = fit_shares(
        model.difference(latent, trial.centre), trial.towards_line, trial.kinds, trial.lengths
    )
    errors = model.difference(latent, trial.blended(shares)) / trial.spread
    calibration = calibrate(
        errors, trial.features, trial.group, np.nonzero(hidden)[1], len(runs(hidden)[0])
    )
    if not truth.size:
        return _Lessons(shares, calibration, False, None)
    estimate = model.restore(trial.calibrated(shares, calibration).median())
    smooth, snapped = model.mae(truth, estimate), model.mae(truth, snap(estimate, visible))
    snaps = truth.size >= FEWEST_CELLS_TO_SNAP and snapped < 0.99 * smooth
    validation = Validation(truth.size, snapped if snaps else smooth, model.mae(truth, trial.line))
    return _Lessons(shares, calibration, snaps, validation)


def _choose_scale(
    visible: Array,
    hidden: Mask,
    truth: Array,
    times: Array,
    quantity: Quantity,
    build: Builder,
    seed: int,
) -> _Model:
    """The model, after one round, whose transform best restores the hidden readings."""
    if quantity.is_direction:
        build = partial(DirectionGP, build=build)
    transforms = candidate_transforms(visible, quantity)

    if not truth.size:
        transforms = transforms[:1]
    # Errors calibrated where the GP was nearly sure can blow up where it is not.
    readings = np.r_[visible[np.isfinite(visible)], truth]
    margin = PLAUSIBLE_RANGES * np.ptp(readings)
    plausible = readings.min() - margin, readings.max() + margin

    def tried(transform: Transform) -> tuple[float, _Model]:
        gp = build(transform.forward(visible), seed)
        model = _Model(gp, transform, quantity, plausible, times)
        model.gp.learn()
        if len(transforms) == 1:
            return 0.0, model
        return model.mae(truth, model.restore(model.gp.rough_centre(hidden))), model

    trials = in_parallel([partial(tried, transform) for transform in transforms], visible.size)
    return min(trials, key=itemgetter(0))[1]
