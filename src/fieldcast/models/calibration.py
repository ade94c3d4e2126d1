"""Turn the GP's standard deviations into honest intervals, from errors on hidden readings.

A stationary GP is equally sure in calm and in stormy spells. A log-linear model of the size of
its errors corrects that; the errors that remain, standardised, give the quantiles.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array, Indices

FOLDS = 5
FEWEST_GAPS_IN_GROUP = 20
RIDGE = 10.0
"""The GP's own standard deviations are trusted as much as the errors of this many gaps."""
PRIOR_ERRORS = special.stdtrit(5, (np.arange(40) + 0.5) / 40)
"""Stand-ins that keep the quantiles sane, and a little wide, when few readings could be hidden."""
BIN_EDGES = special.ndtr(np.r_[-np.inf, np.linspace(-2.5, 2.5, 11), np.inf])
BIN_WEIGHTS = np.diff(BIN_EDGES)
SCORES, SCORE_STEP = np.linspace(-5, 5, 20_001, retstep=True)
"""The normal scores to which a draw is rounded, as a table is far quicker than a search."""
MOST_ERRORS = 100_000


@dataclass(frozen=True)
class ErrorShape:
    """The distribution of standardised errors."""

    sorted_errors: Array
    median: float

    def quantile(self, probability: Array | float) -> Array:
        positions = np.arange(1, len(self.sorted_errors) + 1) / (len(self.sorted_errors) + 1)
        return np.asarray(np.interp(probability, positions, self.sorted_errors))

    @cached_property
    def by_score(self) -> Array:
        """The quantile at each of `SCORES`."""
        return self.quantile(special.ndtr(SCORES))

    def bin_means(self) -> Array:
        """Return nodes for expectations over the errors, to be weighted by `BIN_WEIGHTS`."""
        inside = BIN_EDGES[:-1, None] + BIN_WEIGHTS[:, None] * (np.arange(20) + 0.5) / 20
        return self.quantile(inside).mean(axis=1)


@dataclass(frozen=True)
class CalibratedCells:
    """Each of many cells as a centre, plus a scale times an error of its group's shape."""

    centre: Array
    scale: Array
    group: Indices
    shapes: Sequence[ErrorShape]

    def __getitem__(self, chosen: slice | Array) -> "CalibratedCells":
        return CalibratedCells(
            self.centre[chosen], self.scale[chosen], self.group[chosen], self.shapes
        )

    def median(self) -> Array:
        return self._shifted([shape.median for shape in self.shapes])

    def quantile(self, probability: Array | float) -> Array:
        """Return the quantiles at one probability for all the cells, or at one for each."""
        return self._shifted([shape.quantile(probability) for shape in self.shapes])

    def at_scores(self, scores: Array) -> Array:
        """Return each cell's quantile at its own standard normal score."""
        places = np.rint((scores - SCORES[0]) / SCORE_STEP).astype(np.intp)
        return self._shifted([shape.by_score.take(places, mode="clip") for shape in self.shapes])

    def expectation(self, function: Callable[[Array], Array]) -> Array:
        nodes = np.array([shape.bin_means() for shape in self.shapes]).T
        total = np.zeros_like(self.centre)
        for node, weight in zip(nodes, BIN_WEIGHTS, strict=True):
            total += weight * function(self._shifted(node))
        return total

    def _shifted(self, by_group: Any) -> Array:
        return self.centre + self.scale * np.where(self.group, by_group[1], by_group[0])


@dataclass(frozen=True)
class Calibration:
    """A log-linear model of the errors' size in some features, and the shapes of what is left."""

    lowest: Array
    highest: Array
    centres: Array
    coefficients: Array
    shapes: Sequence[ErrorShape]

    def apply(
        self, centre: Array, spread: Array, features: Array, group: Indices
    ) -> CalibratedCells:
        """Calibrate a GP's moments. The model of the size is not extrapolated past what it saw."""
        within = np.clip(features, self.lowest, self.highest) - self.centres
        return CalibratedCells(
            centre, spread * np.exp(within @ self.coefficients), group, self.shapes
        )


def calibrate(
    errors: Array, features: Array, group: Indices, steps: Indices, gaps: int
) -> Calibration:
    """Fit a calibration to errors in the GP's standard deviations, at `steps`, from so many `gaps`.

    Each `group`, 0 or 1, has its own shape of errors, if it has enough of them.
    """
    if not errors.size:
        zeros = np.zeros(features.shape[1])
        return Calibration(zeros, zeros, zeros, zeros, [ErrorShape(PRIOR_ERRORS, 0.0)] * 2)
    sample = slice(None, None, len(errors) // MOST_ERRORS + 1)
    errors, features, group, steps = (each[sample] for each in (errors, features, group, steps))
    gaps = min(gaps, len(errors))
    lowest, highest = np.quantile(features, [0.001, 0.999], axis=0)
    features = np.clip(features, lowest, highest)
    centres = features.mean(axis=0)
    features = features - centres
    # Without a floor, the exact zeros of a coarse sensor would drive a scale to nothing.
    sizes = np.abs(errors) + 0.1 * np.abs(errors).mean()
    gap_length = len(errors) / gaps
    # Errors as erratic as those of rain say less about their own size.
    dispersion = np.var(np.minimum(sizes / (sizes.mean() + 1e-300), 20))
    ridge = RIDGE * gap_length * max(1.0, float(dispersion))
    coefficients = _fit_log_scale(sizes, features, ridge)

    # Each error is standardised by a fit to other times, as the real gaps' errors will be.
    standardised = errors.copy()
    folds = steps * 4 * FOLDS // (steps.max() + 1) % FOLDS
    for fold in np.unique(folds):
        own = folds == fold
        if not own.all():
            others = _fit_log_scale(sizes[~own], features[~own], ridge)
            standardised[own] /= np.exp(features[own] @ others)

    shapes = error_shapes(standardised, group, gaps)
    return Calibration(lowest, highest, centres, coefficients, shapes)


def error_shapes(standardised: Array, group: Indices, gaps: int) -> list[ErrorShape]:
    """Return the shape of each group's errors, or the shape of all if either has too few."""
    gap_length = len(standardised) / gaps
    grouped = [standardised[group == number] for number in (0, 1)]
    if min(map(len, grouped)) < FEWEST_GAPS_IN_GROUP * gap_length:
        grouped = [standardised] * 2
    return [_error_shape(each, len(each) / gap_length) for each in grouped]


def _error_shape(errors: Array, gaps: float) -> ErrorShape:
    """The median leaves zero only if clearly more than half the errors lie on one side."""
    size = (np.abs(errors).mean() * gaps + 2) / (gaps + 2)
    lopsided = max(np.mean(errors < 0), np.mean(errors > 0)) - 0.5 > 1.5 / np.sqrt(gaps)
    median = float(np.median(errors)) if lopsided else 0.0
    return ErrorShape(np.sort(np.r_[errors, size * PRIOR_ERRORS]), median)


def _fit_log_scale(sizes: Array, features: Array, ridge: float) -> Array:
    """Fit, by Fisher scoring, log E|error| = features @ coefficients + a constant.

    Each error's pull is capped, so that a few wild readings cannot set everyone's width.
    """
    design = np.column_stack([features, np.ones(len(sizes))])
    penalty = np.r_[np.full(features.shape[1], ridge), 0]
    curvature = design.T @ design + np.diag(penalty)
    coefficients = np.r_[np.zeros(features.shape[1]), np.log(sizes.mean() + 1e-9)]
    for _ in range(20):
        pull = np.minimum(sizes / np.exp(design @ coefficients), 8) - 1
        coefficients += 0.7 * np.linalg.solve(curvature, design.T @ pull - penalty * coefficients)
    return coefficients[:-1]
