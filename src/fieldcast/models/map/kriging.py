"""Carry the stations' values to places: their levels by one covariance, and the rest by another.

A level is a station's mean over the record, and an anomaly is a value less that level. Both
covariances are fitted to the whole record, so a place's weights are the same at every step.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.models.map.kernels import LocationKernels, Locations

INDEPENDENT_SHARE = 0.3
"""This share of a record's steps count as independent evidence."""
PRIOR_STEPS = 0.3
"""The belief that each kernel has its starting share is worth this many steps."""
NOISE_PRIOR_STEPS = 20.0
MOST_NOISE_STEPS = 30.0
"""However long the record, a station's own noise is shrunk towards the others' by these two."""
EVEN_SHARE = 0.2
LEVEL_NUGGET = 4.0
"""The levels start from the anomalies' mix, evened by that share, and so many kernels of noise."""
LEAST_NUGGET = 1e-6
PLAIN_SHARE, PLAIN_NUGGET = 0.25, 0.01
"""A fit to a few dozen places is unsure, so plain kriging has this share of every weight."""


@dataclass(frozen=True)
class Covariance:
    """A positive mixture of kernels, plus a nugget for each station."""

    weights: Array
    nuggets: Array
    precision: Array
    """The inverse of the stations' covariance."""

    @classmethod
    def of(cls, kernels: Array, weights: Array, nuggets: Array) -> Self:
        covariance = np.tensordot(weights, kernels, 1) + np.diag(nuggets)
        return cls(weights, nuggets, np.linalg.inv(covariance))

    @classmethod
    def fit(cls, kernels: Array, values: Array, prior: Array, rounds: int) -> "Covariance":
        """Climb the posterior of centred `values`, stations by steps, by multiplicative updates.

        `prior` has the expected proportions of the kernels and, last, of the nugget.
        """
        count, flat = len(values), kernels.reshape(len(kernels), -1)
        sample = values @ values.T / values.shape[1]
        variance = np.trace(sample) / count + 1e-100
        diagonals = np.r_[np.einsum("kii->k", kernels) / count, 1]
        weights = prior = prior * variance / (prior @ diagonals)
        independent = INDEPENDENT_SHARE * values.shape[1]
        steps, noise_steps = max(independent, 1), min(independent, MOST_NOISE_STEPS)
        noisiness = np.ones(count)

        def current() -> Covariance:
            nuggets = np.maximum(weights[-1] * noisiness, LEAST_NUGGET * variance)
            return cls.of(kernels, weights[:-1], nuggets)

        for _ in range(rounds):
            now = current()
            pull = now.precision @ sample @ now.precision
            # Each part's share of the fit, and the share expected of it. They meet at the maximum.
            own_found, own_expected = (
                now.nuggets * np.diag(each) for each in (pull, now.precision)
            )
            found = np.r_[now.weights * (flat @ pull.ravel()), own_found.sum()].clip(0)
            expected = np.r_[now.weights * (flat @ now.precision.ravel()), own_expected.sum()]
            # The prior speaks of proportions, so it takes the size that the varying parts have.
            size = np.exp(np.average(np.log(weights / prior)[1:], weights=expected[1:]))
            weights = (steps * found * weights + PRIOR_STEPS * size * prior) / (
                steps * expected + PRIOR_STEPS
            )
            weights = np.maximum(weights, LEAST_NUGGET**2 * variance)
            noisiness = (noise_steps * own_found * noisiness + NOISE_PRIOR_STEPS) / (
                noise_steps * own_expected + NOISE_PRIOR_STEPS
            )
            noisiness /= np.exp(np.log(noisiness).mean())
        return current()

    def at(self, across: Array, own: Array) -> tuple[Array, Array]:
        """Return the stations' weights for each place, and the variance of a new sensor there."""
        covariances = np.tensordot(self.weights, across, 1)
        weights = covariances @ self.precision
        unexplained = self.weights @ own - np.vecdot(weights, covariances)
        return weights, np.maximum(unexplained, 0) + np.median(self.nuggets)

    def left_out(self) -> tuple[Array, Array]:
        """Return the same for each station's place, without that station."""
        diagonal = np.diag(self.precision)
        weights = np.eye(len(diagonal)) - self.precision / diagonal[:, None]
        return weights, np.maximum(1 / diagonal - self.nuggets, 0) + np.median(self.nuggets)

    def stand_ins(self, is_known: Mask) -> Array:
        """Return the weights of the known stations for each of the others."""
        others = self.precision[~is_known]
        return -np.linalg.solve(others[:, ~is_known], others[:, is_known])


class Weights(NamedTuple):
    """How some places follow the stations."""

    levels: Array
    """Each place's own level."""
    anomalies: Array
    """The weights of the stations' anomalies, as places by stations."""
    variances: Array
    """The variance of a new sensor's readings, if every station's value is known."""

    def carry(self, anomalies: Array) -> Array:
        """Return places by steps, for the stations' anomalies at those steps."""
        return self.levels[:, None] + self.anomalies @ anomalies


@dataclass(frozen=True)
class Kriging:
    """The spatial model of one variable."""

    kernels: LocationKernels
    levels: Array
    of_levels: Covariance
    of_anomalies: Covariance | None
    """A single step has no anomalies."""
    plain: Covariance
    """This one is not fitted: a nearly linear variogram, with the covariates as drifts."""

    @classmethod
    def fit(cls, stations: Locations, centre: Array, draw: Array) -> Self:
        """`centre` is the posterior mean of a record, stations by steps, and `draw` a sample."""
        kernels, steps = LocationKernels.suiting(stations), centre.shape[1]
        among, levels = kernels.among(), draw.mean(axis=1, keepdims=True)
        rounds = int(np.clip(6_000 // len(stations), 6, 15))  # each costs the stations' cube
        shares, of_anomalies = np.full(len(among), 1 / len(among)), None
        if steps > 1:
            of_anomalies = Covariance.fit(among, draw - levels, np.r_[shares, shares[0]], rounds)
            # One set of levels says little of its own covariance, so the anomalies advise it.
            learned = of_anomalies.weights / of_anomalies.weights.sum()
            shares = learned + EVEN_SHARE * (shares - learned)
        prior = np.r_[shares, LEVEL_NUGGET * shares[1:].mean()]
        of_levels = Covariance.fit(among, levels - levels.mean(), prior, 2 * rounds)
        plain = Covariance.of(among, kernels.plain_weights(), np.full(len(stations), PLAIN_NUGGET))
        return cls(kernels, centre.mean(axis=1), of_levels, of_anomalies, plain)

    def at(self, places: Locations) -> Weights:
        kernels = self.kernels.between(places), self.kernels.own(places)
        return self._combined([each.at(*kernels) for each in self._covariances])

    def left_out(self) -> Weights:
        """Return the weights for each station's place, without that station."""
        return self._combined([each.left_out() for each in self._covariances])

    @property
    def _covariances(self) -> list[Covariance]:
        return [self.plain, self.of_levels, *([self.of_anomalies] if self.of_anomalies else [])]

    def _combined(self, parts: list[tuple[Array, Array]]) -> Weights:
        (plain, _), *fitted = parts
        weights = [each + PLAIN_SHARE * (plain - each) for each, _ in fitted]
        mean = self.levels.mean()
        levels = mean + weights[0] @ (self.levels - mean)
        return Weights(levels, weights[-1], np.sum([each for _, each in fitted], axis=0))
