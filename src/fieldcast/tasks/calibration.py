"""Turn the GP's standard deviations into honest intervals, from errors on hidden readings.

A stationary GP is equally sure in calm and in stormy spells. A log-linear model of the size of
its errors corrects that; the errors that remain, standardised, give the quantiles.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import steps_to_reading
from fieldcast.gp.grid.model import Prediction

FOLDS = 5
RIDGE = 10.0
"""Gaps' worth of trust in the GP's own standard deviations."""
PRIOR_ERRORS = special.stdtrit(5, (np.arange(20) + 0.5) / 40)
"""Stand-ins that keep the quantiles sane, and a little wide, when few readings could be hidden."""
BIN_EDGES = special.ndtr(np.r_[-np.inf, np.linspace(-2.5, 2.5, 11), np.inf])


@dataclass(frozen=True)
class Calibration:
    lowest: Array
    highest: Array
    centres: Array
    coefficients: Array
    errors: Array
    """Standardised and sorted."""

    def inflation(self, features: Array) -> Array:
        """The factor on each cell's standard deviation. It is never extrapolated."""
        within = np.clip(features, self.lowest, self.highest) - self.centres
        return np.exp(within @ self.coefficients)

    def quantile(self, probability: Array | float) -> Array:
        positions = np.arange(1, len(self.errors) + 1) / (len(self.errors) + 1)
        return np.asarray(np.interp(probability, positions, self.errors))

    def quadrature(self) -> tuple[Array, Array]:
        """Nodes and weights for expectations over the errors."""
        weights = np.diff(BIN_EDGES)
        inside = BIN_EDGES[:-1, None] + weights[:, None] * (np.arange(20) + 0.5) / 20
        return self.quantile(inside).mean(axis=1), weights


def calibrate(errors: Array, features: Array, steps: Indices, gaps: int) -> Calibration:
    """`errors` are in the GP's standard deviations, at `steps`, and from `gaps` separate gaps."""
    if not errors.size:
        zeros = np.zeros(features.shape[1])
        return Calibration(zeros, zeros, zeros, zeros, PRIOR_ERRORS)
    lowest, highest = np.quantile(features, [0.001, 0.999], axis=0)
    features = np.clip(features, lowest, highest)
    centres = features.mean(axis=0)
    features = features - centres
    # Without a floor, the exact zeros of a coarse sensor would drive a scale to nothing.
    sizes = np.abs(errors) + 0.1 * np.abs(errors).mean()
    ridge = RIDGE * len(errors) / gaps
    coefficients = _fit_log_scale(sizes, features, ridge)

    # Each error is standardised by a fit to other weeks, as the real gaps' errors will be.
    standardised = errors.copy()
    folds = steps * 4 * FOLDS // (steps.max() + 1) % FOLDS
    for fold in np.unique(folds):
        own = folds == fold
        if not own.all():
            others = _fit_log_scale(sizes[~own], features[~own], ridge)
            standardised[own] /= np.exp(features[own] @ others)
    size = (np.abs(standardised).sum() * gaps / len(errors) + 2) / (gaps + 2)
    pooled = np.sort(np.r_[standardised, size * PRIOR_ERRORS])
    return Calibration(lowest, highest, centres, coefficients, pooled)


def error_features(prediction: Prediction, level_ends: Mask, cells: Mask) -> Array:
    """What foretells the size of an error, for the chosen cells: cells by features."""
    observed = np.isfinite(prediction.surprise)
    surprise = np.minimum(np.nan_to_num(prediction.surprise), 6)
    typical = surprise.sum() / observed.sum() + 1e-9
    stations, steps = observed.shape
    rows, columns = np.nonzero(cells)

    def unrest(sums: Array, counts: Array, width: int) -> Array:
        """Log of the mean surprise in a window, which is neutral where it holds no readings."""
        total, count = (
            width * ndimage.uniform_filter1d(part.astype(float), width, axis=-1, mode="constant")
            for part in (sums, counts)
        )
        return np.log((np.maximum(total, 0) / typical + 2) / (count + 2))

    centre = prediction.centre
    spreads = centre.std(axis=1, keepdims=True) + 1e-300
    level = np.clip((centre - centre.mean(axis=1, keepdims=True)) / spreads, -3, 3)[cells]
    running = observed.sum(axis=0)
    features = [
        np.log(prediction.spread[cells] / spreads[rows, 0] + 1e-9).clip(max=3),
        np.log(steps_to_reading(observed)[cells]) / 2,
        level,
        np.abs(level),
        level_ends[cells],
        running[columns] == 0,
        running[columns] / stations,
        *(unrest(surprise, observed, width)[cells] for width in (13, 101, 2 * steps + 1)),
        *(unrest(surprise.sum(axis=0), running, width)[columns] for width in (3, 25)),
    ]
    return np.column_stack(features)


def _fit_log_scale(sizes: Array, features: Array, ridge: float) -> Array:
    """Fisher scoring for log E|error| = features @ coefficients + a constant.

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
