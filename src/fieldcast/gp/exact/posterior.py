"""A GP, conditioned on its readings."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.gp.backend import HOST, Backend, Tensor
from fieldcast.gp.exact.layout import Layouts
from fieldcast.gp.exact.likelihood import backend_for, factorise, summed_matrix, weights_and_loss
from fieldcast.gp.exact.points import Points
from fieldcast.gp.network import Process
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum
from fieldcast.kernels.terms import multiply_out

CELLS_AT_ONCE = 4_000_000


def covariance(
    kernel: Kernel | Sum, rows: Points, columns: Points, backend: Backend = HOST
) -> Tensor:
    """Return the kernel between two sets of points, as rows by columns."""
    if not (len(rows) and len(columns)):
        return backend.put(np.zeros((len(rows), len(columns))))
    layouts, parts = (
        Layouts(rows, columns, backend=backend),
        [multiply_out(each.components) for each in kernel.parts],
    )
    return summed_matrix((layouts.suiting(terms), terms) for terms in parts)


class ExactPosterior:
    """A process conditioned on all its readings, by one Cholesky factorisation."""

    def __init__(self, process: Process, points: Points, values: Array) -> None:
        self.process = process
        self._points = points = points.shifted(process.shifts)
        values = values - process.levels[points.tasks]
        self._backend = backend = backend_for(len(points))
        self._factor = factorise(
            partial(covariance, process.kernel, points, points, backend),
            points.noise_variances(process.noise),
            backend,
        )
        weights, loss = weights_and_loss(backend, self._factor, values)
        self._weights, self.log_likelihood = backend.get(weights), -loss

    def mean(self, new: Points) -> Array:
        """Return the posterior mean at each new point."""
        return self.process.levels[new.tasks] + self.share(new, self.process.kernel)

    def share(self, new: Points, part: Kernel | Sum) -> Array:
        """Return what `part`, which is some of the kernel's components, adds to the mean."""
        return np.concatenate(
            [across @ self._weights for across in self._cross_covariances(new, part)]
        )

    def moments(self, new: Points) -> tuple[Array, Array]:
        """Return the mean and variance of the signal, without the noise of a reading."""
        kernel, means, explained = self.process.kernel, [], []
        for across in self._cross_covariances(new, kernel):
            means.append(across @ self._weights)
            squares = self._backend.xp.sum(self._whitened(across) ** 2, axis=0)
            explained.append(self._backend.get(squares))
        prior = kernel.task_variances()
        variances = np.maximum(prior[new.tasks] - np.concatenate(explained), 0)
        return self.process.levels[new.tasks] + np.concatenate(means), variances

    def joint(self, new: Points) -> Array:
        """Return the signal's posterior covariance between the new points."""
        kernel, new = self.process.kernel, new.shifted(self.process.shifts)
        whitened = self._whitened(covariance(kernel, new, self._points))
        return covariance(kernel, new, new) - self._backend.get(whitened.T @ whitened)

    def errors(self, new: Points, count: int, rng: np.random.Generator, noisy: bool) -> Array:
        """Return joint draws around the mean (points by draws), of readings if `noisy`."""
        noise = self.process.noise[new.tasks] * (1.0 if noisy else 1e-6)
        root = factorise(self.joint(new).copy, noise)
        return root @ rng.standard_normal((len(new), count))

    def leave_one_out(self) -> Array:
        """Return each reading's error when the others predict it, in standard deviations."""
        precisions = self._backend.get(self._backend.inverse_diagonal(self._factor))
        return self._weights / np.sqrt(precisions)

    def _cross_covariances(self, new: Points, kernel: Kernel | Sum) -> Iterator[Array]:
        """Yield the covariance of new points with the readings, some rows at a time."""
        new = new.shifted(self.process.shifts)
        size = max(CELLS_AT_ONCE // max(len(self._points), 1), 1)
        for start in range(0, max(len(new), 1), size):
            yield covariance(kernel, new[start : start + size], self._points)

    def _whitened(self, across: Array) -> Tensor:
        return self._backend.whiten(self._factor, self._backend.put(across).T)
