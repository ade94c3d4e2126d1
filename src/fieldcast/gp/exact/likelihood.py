"""The negative log marginal likelihood and its gradient."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg
from scipy.linalg import blas, lapack

from fieldcast.data.arrays import Array
from fieldcast.gp.device import accelerator
from fieldcast.gp.exact.layout import FITTING_NODES, Layouts
from fieldcast.gp.exact.points import Points
from fieldcast.kernels.components import Gradient
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.terms import multiply_out, pull_back

LARGEST_BLOCK = 2_000


def factorise(covariance: Callable[[], Array], noise: Array) -> Array:
    """The lower Cholesky factor, with just as much more noise as rounding errors need."""
    for jitter in (0.0, *10.0 ** np.arange(-12, 1, 2)):
        matrix = covariance()
        diagonal = np.einsum("ii->i", matrix)
        diagonal += noise + jitter * np.abs(diagonal).sum()
        factor, failed = cholesky(matrix)
        if not failed:
            break
    return np.asarray(factor)


def negative_log_density(factor: Array, values: Array, weights: Array) -> float:
    """`weights` is the inverse covariance times `values`."""
    log_determinant = 2 * np.log(np.diag(factor)).sum()
    return float(values @ weights + log_determinant + len(values) * np.log(2 * np.pi)) / 2


class Likelihood:
    """A `Loss`. Runs of up to `block` readings count as independent."""

    def __init__(self, points: Points, values: Array, block: int = LARGEST_BLOCK) -> None:
        self._blocks = []
        for chosen in np.array_split(points.order(), -(-len(values) // block)):
            run = points[chosen]
            self._blocks.append((Layouts(run, run, FITTING_NODES), run.tasks, values[chosen]))

    def __call__(self, kernel: Kernel, noise: Array) -> tuple[float, Gradient, Array]:
        terms = multiply_out(kernel.components)
        loss, by_noise, gradients = 0.0, np.zeros(kernel.tasks), []
        for layouts, tasks, values in self._blocks:
            layout = layouts.suiting(terms)
            factor = factorise(partial(layout.matrix, terms), noise[tasks])
            weights = blas.dtrsv(factor, blas.dtrsv(factor, values, lower=1), lower=1, trans=1)
            loss += negative_log_density(factor, values, weights)
            # One triangle of inv(K) - w w', with its diagonal halved, stands for half the whole.
            inverse = lower_inverse(factor)
            pull = blas.dsyr(-1.0, weights, a=inverse, lower=True, overwrite_a=True).T
            diagonal = np.einsum("ii->i", pull)
            diagonal /= 2
            by_noise += np.bincount(tasks, diagonal, kernel.tasks)
            gradients.append(pull_back(kernel.components, terms, layout.gradient(terms, pull)))
        return (
            loss,
            {name: np.sum([each[name] for each in gradients], axis=0) for name in gradients[0]},
            by_noise,
        )


SMALLEST_SENT = 400
"""A smaller matrix is done with before it would reach the device."""


def cholesky(matrix: Array) -> tuple[Array, bool]:
    """The lower factor, perhaps in the symmetric matrix's place; and whether it failed."""
    if (device := accelerator()) and len(matrix) >= SMALLEST_SENT:
        from fieldcast.gp.accelerated import dense

        return dense.cholesky(matrix, device)
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    return factor, bool(failed)


def lower_inverse(factor: Array) -> Array:
    """The lower triangle of the factored matrix's inverse, perhaps in the factor's place."""
    if (device := accelerator()) and len(factor) >= SMALLEST_SENT:
        from fieldcast.gp.accelerated import dense

        return dense.lower_inverse(factor, device)
    return np.asarray(lapack.dpotri(factor, lower=True, overwrite_c=True)[0])


def whiten(factor: Array, columns: Array) -> Array:
    if (device := accelerator()) and len(factor) >= SMALLEST_SENT:
        from fieldcast.gp.accelerated import dense

        return dense.whitened(factor, columns, device)
    return np.asarray(linalg.solve_triangular(factor, columns, lower=True))
