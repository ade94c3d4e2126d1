"""The matrix K(P, X) (K(X, X) + noise I)^-1 that carries readings at X to the anchors P."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.places import cells_of

ALWAYS_EXACT = 150
"""Up to this many readings, no approximation saves enough to be worth its error."""
FEWEST_BINNED = 2000
BIN_SIDE = 0.4
INDUCING_SIDE = 0.75
LEAST_COVARIANCE = 0.02
"""Readings that covary less than this with an anchor are out of its reach."""


@dataclass(frozen=True)
class Rbf:
    """exp(-gamma |x - x'|^2) between points of the unit sphere, and the variance of the noise."""

    gamma: float
    noise: float

    def __call__(self, left: Array, right: Array) -> Array:
        exponent = (2 * self.gamma * left) @ right.swapaxes(-1, -2)
        exponent -= 2 * self.gamma
        return np.exp(exponent, out=exponent)

    def noisy(self, points: Array, counts: Array | int = 1) -> Array:
        covariance = self(points, points)
        np.einsum("...ii->...i", covariance)[...] += self.noise / counts
        return covariance


def exact_gain(kernel: Rbf, points: Array, cross: Array) -> Array:
    """`cross` is K(P, X). Cubic in the readings."""
    return _solve(kernel.noisy(points), cross)


def quick_gain(kernel: Rbf, anchors: Array, points: Array, cross: Array) -> Array:
    """By the cheapest form that suits the kernel's width. Linear in the readings."""
    if len(points) <= ALWAYS_EXACT:
        return exact_gain(kernel, points, cross)
    if len(points) < FEWEST_BINNED:
        return _cheapest_gain(kernel, anchors, points, cross, np.ones(len(points)))
    # Readings far closer than the kernel's width act as one reading with less noise.
    bins, centres = _binned(kernel, points, BIN_SIDE)
    counts = np.bincount(bins)
    gain = _cheapest_gain(kernel, anchors, centres, kernel(anchors, centres), counts)
    return (gain / counts)[:, bins]


def _cheapest_gain(
    kernel: Rbf, anchors: Array, points: Array, cross: Array, counts: Array
) -> Array:
    """Each point stands for `counts` readings."""
    in_reach = np.count_nonzero(cross > LEAST_COVARIANCE, axis=1)
    neighbours = min(max(int(np.sqrt(np.mean(in_reach**2))), 8), len(points))
    _, inducing = _binned(kernel, points, INDUCING_SIDE)
    # Small factorisations run far below the speed of large matrix products.
    local_cost = 10 * len(anchors) * neighbours**3
    low_rank_cost = 6 * len(points) * len(inducing) ** 2
    if len(points) ** 3 < min(local_cost, low_rank_cost):
        return _solve(kernel.noisy(points, counts), cross)
    if local_cost < low_rank_cost:
        return _local_gain(kernel, points, cross, counts, neighbours)
    return _low_rank_gain(kernel, anchors, points, counts, inducing)


def _local_gain(kernel: Rbf, points: Array, cross: Array, counts: Array, neighbours: int) -> Array:
    """A narrow kernel: each anchor listens only to the readings nearest to it."""
    nearest = np.argpartition(cross, -neighbours, axis=1)[:, -neighbours:]
    rows = np.arange(len(cross))[:, None]
    covariances = kernel.noisy(points[nearest], counts[nearest])
    gain = np.zeros(cross.shape)
    gain[rows, nearest] = np.linalg.solve(covariances, cross[rows, nearest][..., None])[..., 0]
    return gain


def _low_rank_gain(
    kernel: Rbf, anchors: Array, points: Array, counts: Array, inducing: Array
) -> Array:
    """A wide kernel: the field is spanned by one basis function for each inducing point."""
    roots = np.sqrt(counts)
    basis = kernel(inducing, points)
    basis *= roots
    normal = kernel.noise * kernel(inducing, inducing) + basis @ basis.T
    np.einsum("ii->i", normal)[...] *= 1 + 1e-10
    return _solve(normal, kernel(anchors, inducing)) @ basis * roots


def _binned(kernel: Rbf, points: Array, side: float) -> tuple[Indices, Array]:
    """Each point's cube of `side` kernel widths, and the centre of each cube's points."""
    cells = cells_of(points, max(side / np.sqrt(kernel.gamma), 1e-6))
    centres = np.column_stack([np.bincount(cells, axis) for axis in points.T])
    return cells, centres / np.linalg.norm(centres, axis=1, keepdims=True)


def _solve(symmetric: Array, rows: Array) -> Array:
    factor = linalg.cho_factor(symmetric.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, rows.T, check_finite=False).T
