"""The negative log marginal likelihood, its gradient, and the dense algebra behind them.

The cubic steps run in LAPACK, or on an accelerator if one is in use and the matrix is large.
"""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.device import accelerator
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
            (sign, points[chosen], values[chosen], list[Layouts]())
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
        for sign, points, values, known in self._blocks:
            known.extend(Layouts(points, points, True) for _ in terms[len(known) :])
            parts = [(own.suiting(each), each) for own, each in zip(known, terms, strict=False)]
            factor = factorise(partial(summed_matrix, parts), points.noise_variances(noise))
            weights = blas.dtrsv(factor, blas.dtrsv(factor, values, lower=1), lower=1, trans=1)
            loss += sign * negative_log_density(factor, values, weights)
            # One triangle of inv(K) - w w', with its diagonal halved, stands for half the whole.
            inverse = lower_inverse(factor)
            pull = blas.dsyr(-1.0, weights, a=inverse, lower=True, overwrite_a=True).T
            diagonal = np.einsum("ii->i", pull)
            diagonal /= 2
            by_noise += sign * np.bincount(points.tasks, diagonal, len(noise))
            for total, (layout, own) in zip(by_terms, parts, strict=True):
                total.add(layout.gradient(own, pull), sign)
        components = [each.components for each in kernels]
        return loss, list(map(pull_back, components, terms, by_terms)), by_noise


def summed_matrix(parts: Iterable[tuple[Layout, Terms]]) -> Array:
    return reduce(operator.iadd, (layout.matrix(terms) for layout, terms in parts))


def negative_log_density(factor: Array, values: Array, weights: Array) -> float:
    """Return the negative log density of `values` under a normal distribution of mean zero.

    `factor` is the covariance's Cholesky factor, and `weights` its inverse times `values`.
    """
    log_determinant = 2 * np.log(np.diag(factor)).sum()
    return float(values @ weights + log_determinant + len(values) * np.log(2 * np.pi)) / 2


def factorise(covariance: Callable[[], Array], noise: Array) -> Array:
    """Return the lower Cholesky factor of `covariance()` with `noise` on its diagonal.

    Just as much more noise is added as rounding errors need. Each try overwrites the matrix, so
    `covariance` must make a new one.
    """
    for jitter in (0.0, *10.0 ** np.arange(-12, 1, 2)):
        matrix = covariance()
        diagonal = np.einsum("ii->i", matrix)
        diagonal += noise + jitter * np.abs(diagonal).sum()
        factor, failed = cholesky(matrix)
        if not failed:
            break
    return np.asarray(factor)


def cholesky(matrix: Array) -> tuple[Array, bool]:
    """Return the lower factor, and whether it failed. The upper triangle is read, and spoilt."""
    if (device := accelerator()) and len(matrix) >= SMALLEST_SENT:
        from fieldcast.gp import accelerated

        return accelerated.cholesky(matrix, device)
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return factor, bool(failed)


def lower_inverse(factor: Array) -> Array:
    """Return the lower triangle of the factored matrix's inverse. `factor` may be overwritten."""
    if (device := accelerator()) and len(factor) >= SMALLEST_SENT:
        from fieldcast.gp import accelerated

        return accelerated.lower_inverse(factor, device)
    return np.asarray(lapack.dpotri(factor, lower=True, overwrite_c=True)[0])


def whiten(factor: Array, columns: Array) -> Array:
    """Return the inverse of the lower triangular `factor` times `columns`."""
    if (device := accelerator()) and len(factor) >= SMALLEST_SENT:
        from fieldcast.gp import accelerated

        return accelerated.whitened(factor, columns, device)
    return np.asarray(linalg.solve_triangular(factor, columns, lower=True))
