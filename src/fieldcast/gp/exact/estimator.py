"""A fitted GP with its readings, and its answers in the readings' own unit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import NormalDistribution
from fieldcast.data.transforms import Power, Transform
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.network import Process
from fieldcast.gp.vecchia.posterior import VecchiaPosterior

MOST_EXACT = 10_000
"""More readings than this go to Vecchia's solver."""


@dataclass(frozen=True)
class Naming:
    """How the user's tasks and times map to the solver's numbers."""

    tasks: list[str | int]
    origin: int | None
    """If the inputs are times, they count hours from this microsecond of the Unix epoch."""
    has_zone: bool


@dataclass(frozen=True)
class FittedGP:
    """A fitted process, with the readings that it is conditioned on."""

    process: Process
    transform: Transform
    naming: Naming
    points: Points
    values: Array

    @cached_property
    def posterior(self) -> ExactPosterior | VecchiaPosterior:
        solver = ExactPosterior if len(self.values) <= MOST_EXACT else VecchiaPosterior
        return solver(self.process, *self.latent_readings())

    def latent_readings(self) -> tuple[Points, Array]:
        """Return the readings and any noise of their own, on the scale of the process."""
        points, latent = self.points, self.transform.forward(self.values)
        if points.noise is None:
            return points, latent
        return replace(points, noise=points.noise * self.transform.slope(self.values) ** 2), latent

    def with_readings(self, points: Points, values: Array) -> "FittedGP":
        """Return the GP with more readings. One that is already held counts once."""
        points, values = self.points.joined(points), np.r_[self.values, values]
        kept = distinct_readings(points, values)
        return replace(self, points=points[kept], values=values[kept])

    def log_likelihood(self) -> float:
        return self.posterior.log_likelihood + float(
            np.log(self.transform.slope(self.values)).sum()
        )

    def distribution(self, new: Points, noisy: bool) -> NormalDistribution:
        """Return the distribution of new readings or, if not `noisy`, of the signal under them."""
        centre, variance = self.posterior.moments(new)
        spread = np.sqrt(variance + noisy * self.process.noise[new.tasks])
        return NormalDistribution(centre, spread, self._restored)

    def covariance(self, new: Points, noisy: bool) -> Array:
        """Return the posterior covariance. A transform is taken to keep the correlations."""
        joint = self.posterior.joint(new) + np.diag(noisy * self.process.noise[new.tasks])
        if self.transform.name == "none":
            return joint
        ratios = np.sqrt(
            variances(self.distribution(new, noisy)) / np.maximum(joint.diagonal(), 1e-300)
        )
        return joint * ratios * ratios[:, None]

    def draws(self, new: Points, count: int, seed: int, noisy: bool) -> Array:
        posterior = self.posterior
        if len(new) > MOST_EXACT and isinstance(posterior, ExactPosterior):
            posterior = VecchiaPosterior(self.process, *self.latent_readings())
        errors = posterior.errors(new, count, np.random.default_rng(seed), noisy)
        return self._restored(self.posterior.mean(new) + errors.T)

    def _restored(self, latent: Array) -> Array:
        values = self.transform.inverse(latent)
        # Only an amount gets a power transform, and no amount is negative.
        return np.maximum(values, 0) if isinstance(self.transform, Power) else values


def variances(distribution: NormalDistribution) -> Array:
    mean = distribution.expectation(lambda values: values)
    return distribution.expectation(lambda values: (values - mean) ** 2)


def distinct_readings(points: Points, values: Array) -> Array:
    """Return the index of each distinct reading, in an order independent of the one given."""
    rows = np.column_stack([points.inputs, points.tasks, values])
    return np.unique(rows, axis=0, return_index=True)[1]
