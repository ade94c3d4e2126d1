"""Regress a series on the lags and the eligibility traces of some inputs.

An eligibility trace is an input's past, with weights that halve every so many steps. The GP will
bridge whatever changes slowly beside a gap's length, so the regression is fitted to the rest.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, linalg

from fieldcast.data.arrays import Array, Indices

LAGS = (0, 1, 2, -1)
"""One step ahead is among them, as a day's rain may be booked to the morning after."""
TRACE_HALF_LIVES = 7
"""A trace is cut off after this many half-lives."""
LEAST_SPREAD = 0.02
"""A feature that hardly varies among the readings must not be magnified in the gaps."""
FOLDS, BLOCKS_IN_FOLD = 4, 3


@dataclass(frozen=True)
class Filters:
    """Some lags, and traces with some half-lives, of series that are about zero on average."""

    lags: tuple[int, ...]
    half_lives: Array

    def __len__(self) -> int:
        return len(self.lags) + len(self.half_lives)

    def each(self, inputs: Array, steps: Indices) -> Iterator[Array]:
        """Yield each filter of all the inputs at some steps, as inputs by steps."""
        for lag in self.lags:
            yield inputs[:, np.clip(steps - lag, 0, inputs.shape[1] - 1)]
        length, gains = self._gains(inputs.shape[1])
        spectra = fft.rfft(inputs, length)
        for gain in gains:
            yield fft.irfft(spectra * gain, length)[:, steps]

    def combined(self, inputs: Array, slopes: Array) -> Array:
        """Return the sum of `each` at every step, weighted by `slopes`: filters by inputs."""
        mixed, steps = slopes @ inputs, np.arange(inputs.shape[1])
        length, gains = self._gains(len(steps))
        traces = fft.irfft((fft.rfft(mixed[len(self.lags) :], length) * gains).sum(axis=0), length)
        lagged = (
            row[np.clip(steps - lag, 0, steps[-1])]
            for row, lag in zip(mixed, self.lags, strict=False)
        )
        return traces[: len(steps)] + sum(lagged)

    def _gains(self, steps: int) -> tuple[int, Array]:
        ages = np.arange(int(TRACE_HALF_LIVES * self.half_lives.max()) + 1)
        weights = 0.5 ** (ages / self.half_lives[:, None])
        length = int(fft.next_fast_len(steps + len(ages), real=True))
        weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        return length, fft.rfft(weights, length)


def half_lives(shortest: float, longest: float, most: int) -> Array:
    """Return half-lives in equal ratios, of two at the least."""
    longest = max(longest, 2 * shortest)
    return np.geomspace(shortest, longest, min(int(np.log2(longest / shortest)) + 1, most))


def slow_part(series: Array, steps: Indices, reach: float) -> Array:
    """Smooth series by readings over some `reach` of steps, as a random walk seen through noise."""
    ties = reach**2 / np.diff(steps)
    bands = np.array([1 + np.r_[ties, 0] + np.r_[0, ties], np.r_[-ties, 0]])
    return linalg.solveh_banded(bands, series.T, lower=True, check_finite=False).T


@dataclass(frozen=True)
class Sample:
    """One station's readings to learn from."""

    steps: Indices
    readings: Array
    reach: float
    """The GP is left to explain what changes over more steps than this."""

    def fast_part(self, series: Array) -> Array:
        return (series - slow_part(series, self.steps, self.reach)).astype(np.float32)

    @cached_property
    def target(self) -> Array:
        return self.fast_part(self.readings)

    def features(self, inputs: Array, filters: Filters) -> tuple[Array, Array]:
        """Return the fast part of each filtered input in units of its spread, and those units.

        The features are in the order of filters, and within that of inputs.
        """
        series = np.concatenate(list(filters.each(inputs, self.steps)))
        units = series.std(axis=1) + LEAST_SPREAD
        return self.fast_part(series / units[:, None]), units


@dataclass(frozen=True)
class Folds:
    """The sums of products of some features and, last, the target, in each of a few folds."""

    products: Array

    @classmethod
    def of(cls, features: Array, target: Array) -> "Folds":
        series = np.vstack([features, target / (target.std() + 1e-30)], dtype=np.float32)
        products = np.zeros((FOLDS, len(series), len(series)))
        for number, block in enumerate(np.array_split(series, FOLDS * BLOCKS_IN_FOLD, axis=1)):
            products[number % FOLDS] += block @ block.T
        return cls(products)

    def only(self, features: Indices) -> "Folds":
        kept = np.r_[features, -1]
        return Folds(self.products[:, kept[:, None], kept])

    def loss(self, penalties: Array) -> float:
        """Return the share of the target's variance that is left, each fold fitted to the rest."""
        total, loss = self.products.sum(axis=0), 0.0
        for own in self.products:
            weights = np.r_[_ridge(total - own, penalties), -1]
            loss += weights @ own @ weights
        return float(loss / (total[-1, -1] + 1e-30))


def usual_penalty(features: Array) -> float:
    """Return a penalty that weighs as much as one reading of these features."""
    return float(np.mean(features**2)) + 1e-9


def fit_slopes(features: Array, target: Array, penalties: Array, weights: Array) -> Array:
    """Return the slopes of a ridge regression, in which each reading has its own weight."""
    unit = target.std() + 1e-30
    series = np.vstack([features, target / unit], dtype=np.float32)
    series *= np.sqrt(weights, dtype=np.float32)
    return unit * _ridge((series @ series.T).astype(float), penalties)


def _ridge(products: Array, penalties: Array) -> Array:
    # The products were summed in single precision, whose rounding must not outweigh the penalty.
    square = products[:-1, :-1]
    system = square + np.diag(penalties + 1e-5 * np.diag(square))
    return np.linalg.solve(system, products[:-1, -1])
