"""Readings that were hidden, and how far each method's estimates of them were off."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.estimates import COLUMNS, QUANTILES, SCORED_PROBABILITIES
from fieldcast.data.transforms import wrap_degrees

DEFAULT = "fieldcast"
"""The method that the others are compared with."""
ERROR, CRPS, COVERED = range(3)


@dataclass(frozen=True)
class Trials:
    """The hidden readings and how each method did. Each array has an entry for each reading."""

    stations: Indices
    steps: Indices
    """Where its gap begins, its forecast's origin, or its own step on a map."""
    reach: Array
    """Its gap's length or its lead, in steps; or the kilometres to a station that was seen."""
    outcomes: Mapping[str, Array]
    """For each method, the rows `ERROR`, `CRPS` and `COVERED`. NaN where it gave no estimate."""
    offsets: Indices | int = 0
    """How many steps after `steps` the reading itself lies."""

    def count_readings(self) -> int:
        """Count each reading once, however many masks or origins it was tried from."""
        own = self.steps + self.offsets
        return len(pd.unique(own * (self.stations.max() + 1) + self.stations))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.stations for part in parts]),
            np.concatenate([part.steps for part in parts]),
            np.concatenate([part.reach for part in parts]),
            {
                name: np.hstack([part.outcomes[name] for part in parts])
                for name in parts[0].outcomes
            },
            np.concatenate([np.broadcast_to(part.offsets, len(part.steps)) for part in parts]),
        )

    def answered(self) -> Self:
        """Return the trials that every method estimated, so that all are scored alike."""
        kept = np.isfinite([each[ERROR] for each in self.outcomes.values()]).all(axis=0)
        outcomes = {name: each[:, kept] for name, each in self.outcomes.items()}
        offsets = np.broadcast_to(self.offsets, len(self.steps))[kept]
        return type(self)(
            self.stations[kept], self.steps[kept], self.reach[kept], outcomes, offsets
        )


def method_name(model: str) -> str:
    return DEFAULT if model == "auto" else model


def judge_point(estimate: Array, truth: Array, is_direction: bool = False) -> Array:
    """Judge bare values. Such a value's CRPS is its absolute error, and it has no interval."""
    errors = wrap_degrees(estimate - truth) if is_direction else estimate - truth
    return np.array([errors, np.abs(errors), np.full(errors.shape, np.nan)])


def scored_columns(columns: Mapping[str, Array], cells: Mask) -> Array:
    """Return the columns of a scored request at some cells, as the rows of one array."""
    return np.array([columns[column][cells] for column in COLUMNS + QUANTILES], float)


def judge_distribution(columns: Array, truth: Array, is_direction: bool = False) -> Array:
    """Return the error, the CRPS and whether the interval covers, from `scored_columns`."""
    (value, lower, upper, _), quantiles = np.split(columns, [len(COLUMNS)])
    if is_direction:
        truth = value + wrap_degrees(truth - value)
    pinball = sum(
        (quantile - truth) * ((quantile > truth) - probability)
        for probability, quantile in zip(SCORED_PROBABILITIES, quantiles, strict=True)
    )
    return np.array(
        [value - truth, 2 * pinball / len(quantiles), (lower <= truth) & (truth <= upper)]
    )


SCORES = ("mae", "rmse", "bias", "crps", "coverage")
RESAMPLES = 1_000
FEWEST_BLOCKS, MOST_BLOCKS = 5, 50


def time_blocks(steps: Indices, shortest: int) -> Indices:
    """Number spells of at least `shortest` steps from 0. A spell takes in every station."""
    since = steps - steps.min()
    span = int(since.max()) + 1
    return since * int(np.clip(span // shortest, 1, MOST_BLOCKS)) // span


def score_groups(
    trials: Trials, groups: Indices, blocks: Indices, level: float, seed: int
) -> pd.DataFrame:
    """Return a row for each method and group that has trials. Groups and blocks count from 0."""
    present, groups = np.unique(groups, return_inverse=True)
    shape = len(present), int(blocks.max()) + 1
    cells = groups * shape[1] + blocks

    def summed(weights: Array | None = None) -> Array:
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

    counts = summed()
    sums = {
        name: np.array([summed(term) for term in _terms(each)])
        for name, each in trials.outcomes.items()
    }
    cases = counts.sum(axis=1)
    scores = {name: _scores(each.sum(axis=2), cases) for name, each in sums.items()}
    tables = []
    for name, own in scores.items():
        columns = {"group": present, "method": name, "cases": cases.astype(int)}
        columns |= dict(zip(SCORES, own, strict=True))
        if name != DEFAULT:
            differences = own - scores[DEFAULT]
            lower, upper = _resampled(sums[name], sums[DEFAULT], counts, level, seed)
            for at, score in enumerate(SCORES):
                columns[f"{score}_difference"] = differences[at]
                columns[f"{score}_difference_lower"] = lower[at]
                columns[f"{score}_difference_upper"] = upper[at]
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables).sort_values("group", kind="stable", ignore_index=True)


def mean_scores(trials: Trials) -> dict[str, dict[str, float]]:
    """Return each method's scores over all the trials."""
    return {
        name: dict(
            zip(SCORES, _scores(np.sum(_terms(each), axis=1), each.shape[1]).tolist(), strict=True)
        )
        for name, each in trials.outcomes.items()
    }


def _terms(outcome: Array) -> list[Array]:
    """Return the terms that each score is a mean of."""
    error = outcome[ERROR]
    return [np.abs(error), error**2, error, outcome[CRPS], outcome[COVERED]]


def _scores(sums: Array, cases: Array | int) -> Array:
    means = sums / cases
    means[SCORES.index("rmse")] **= 0.5
    return means


def _resampled(sums: Array, default: Array, counts: Array, level: float, seed: int) -> Array:
    """Return the interval's two ends by scores by groups. Each group draws from its own blocks."""
    rng, ends = np.random.default_rng(seed), np.full((2, *sums.shape[:2]), np.nan)
    for group, cases in enumerate(counts):
        own = np.flatnonzero(cases)
        if len(own) < FEWEST_BLOCKS:
            continue
        weights = rng.multinomial(len(own), np.full(len(own), 1 / len(own)), RESAMPLES).T
        theirs, ours = (
            _scores(each[:, group, own] @ weights, cases[own] @ weights) for each in (sums, default)
        )
        ends[..., group] = np.quantile(theirs - ours, [(1 - level) / 2, (1 + level) / 2], axis=1)
    return ends
