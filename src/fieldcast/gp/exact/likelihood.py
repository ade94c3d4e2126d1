"""The negative log marginal likelihood, its gradient, and the dense algebra behind them.

All the steps on whole matrices run on the device in use, unless the matrices are small.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.gp.backend import HOST, Backend, Tensor
from fieldcast.gp.device import backend_in_use
from fieldcast.gp.exact.layout import Layout, Layouts
from fieldcast.gp.exact.points import Points
from fieldcast.kernels.components import Gradient
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.terms import Terms, multiply_out, pull_back

LARGEST_BLOCK = 2_000

SMALLEST_SENT = 400
"""A matrix with fewer rows is done with on the CPU before it would reach the device."""


class Likelihood:
    """A `Loss`: the readings' negative log marginal likelihood.

    It is a sum over `blocks` of the readings, each with a sign. By default they are runs of up to
    `LARGEST_BLOCK` readings, which count as independent of each other.
    """

    def __init__(
        self, points: Points, values: Array, blocks: Sequence[tuple[int, Indices]] = ()
    ) -> None:
        runs = np.array_split(points.order(), -(-len(values) // LARGEST_BLOCK))
        self._blocks = [
            (sign, points[chosen], values[chosen], backend_for(len(chosen)), list[Layouts]())
            for sign, chosen in blocks or [(1, each) for each in runs]
        ]

    def total(self, of_tasks: Array) -> float:
        """Add up a number of each task's over the readings that the loss counts."""
        return float(sum(sign * of_tasks[points.tasks].sum() for sign, points, *_ in self._blocks))

    def __call__(self, kernel: Kernel, noise: Array) -> tuple[float, Gradient, Array]:
        """Return the loss, and its gradients by the kernel and by each task's noise variance."""
        loss, (by_kernel,), by_noise = self.of_sum([kernel], noise)
        return loss, by_kernel, by_noise

    def of_sum(
        self, kernels: Sequence[Kernel], noise: Array
    ) -> tuple[float, list[Gradient], Array]:
        """Return the same for a sum of kernels, with a gradient for each."""
        terms = [multiply_out(each.components) for each in kernels]
        loss, by_noise, by_terms = 0.0, np.zeros(len(noise)), [each.zeros() for each in terms]
        for sign, points, values, backend, known in self._blocks:
            known.extend(Layouts(points, points, True, backend) for _ in terms[len(known) :])
            parts = [(own.suiting(each), each) for own, each in zip(known, terms, strict=False)]
            matrix = partial(summed_matrix, parts)
            factor = factorise(matrix, points.noise_variances(noise), backend)
            weights, own_loss = weights_and_loss(backend, factor, values)
            loss += sign * own_loss
            # One triangle of inv(K) - w w', with its diagonal halved, stands for half the whole.
            pull = backend.inverse_less_outer(factor, weights)
            halves = backend.xp.linalg.diagonal(pull) / 2
            backend.add_to_diagonal(pull, -halves)
            by_noise += sign * np.bincount(points.tasks, backend.get(halves), len(noise))
            for total, (layout, own) in zip(by_terms, parts, strict=True):
                total.add(layout.gradient(own, pull), sign)
        components = [each.components for each in kernels]
        return loss, list(map(pull_back, components, terms, by_terms)), by_noise


def backend_for(readings: int) -> Backend:
    return backend_in_use() if readings >= SMALLEST_SENT else HOST


def summed_matrix(parts: Iterable[tuple[Layout, Terms]]) -> Tensor:
    return reduce(operator.iadd, (layout.matrix(terms) for layout, terms in parts))


def weights_and_loss(backend: Backend, factor: Tensor, values: Array) -> tuple[Tensor, float]:
    """Return inv(K) times `values`, and their negative log density under a normal of mean zero.

    `factor` is the Cholesky factor of the covariance K.
    """
    xp, whitened = backend.xp, backend.whiten(factor, backend.put(values[:, None]))
    misfit = xp.sum(whitened**2) / 2 + xp.sum(xp.log(xp.linalg.diagonal(factor)))
    weights = backend.whiten(factor, whitened, transposed=True)[:, 0]
    return weights, float(misfit) + len(values) * float(np.log(2 * np.pi)) / 2


def factorise(covariance: Callable[[], Tensor], noise: Array, backend: Backend = HOST) -> Tensor:
    """Return the lower Cholesky factor of `covariance()` with `noise` on its diagonal.

    Just as much more noise is added as rounding errors need. Each try overwrites the matrix, so
    `covariance` must make a new one.
    """
    xp = backend.xp
    for jitter in (0.0, *10.0 ** np.arange(-12, 1, 2)):
        matrix = covariance()
        trace = float(xp.sum(xp.abs(xp.linalg.diagonal(matrix))))
        backend.add_to_diagonal(matrix, backend.put(noise + float(jitter) * trace))
        factor = backend.cholesky(matrix)
        # Some builds of LAPACK pass over a NaN.
        if factor is not None and xp.all(xp.isfinite(xp.linalg.diagonal(factor))):
            return factor
    raise InputError(
        "The kernel's matrix is no covariance, however much noise is added. Check that the "
        "kernel's parameters are finite, and not so large that they overflow."
    )
