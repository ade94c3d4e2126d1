"""The gain K(P, X) (K(X, X) + noise I)^-1, which carries readings at X to the anchors P.

The exact gain is cubic in the readings, so there are also approximations that are linear in them.
Points are rows of unit vectors, `cross` is K(P, X), and every gain is anchors by readings.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.places import cells_of

ALWAYS_EXACT = 150
"""Up to this many readings, no approximation saves enough to be worth its error."""
FEWEST_BINNED = 2000
"""From this many readings, those that lie close together are merged first."""
BIN_SIDE = 0.4
"""Readings are merged within cubes whose side is this many kernel widths."""
INDUCING_SIDE = 0.75
"""The low-rank form has an inducing point in each cube of this many kernel widths."""
LEAST_COVARIANCE = 0.02
"""Readings that covary less than this with an anchor are out of its reach."""


@dataclass(frozen=True)
class Rbf:
    """The kernel exp(-gamma |x - x'|^2) on the unit sphere, and the variance of the noise."""

    gamma: float
    noise: float

    def __call__(self, left: Array, right: Array) -> Array:
        """Return the kernel between two sets of unit vectors, as left by right."""
        exponent = (2 * self.gamma * left) @ right.swapaxes(-1, -2)
        exponent -= 2 * self.gamma
        return np.exp(exponent, out=exponent)

    def noisy(self, points: Array, counts: Array | int = 1) -> Array:
        """Return the covariance of readings at `points`, each a mean of `counts` readings."""
        covariance = self(points, points)
        np.einsum("...ii->...i", covariance)[...] += self.noise / counts
        return covariance


def exact_gain(kernel: Rbf, points: Array, cross: Array) -> Array:
    """Return the gain without approximation, at a cost that is cubic in the readings."""
    return _solve(kernel.noisy(points), cross)


def quick_gain(kernel: Rbf, anchors: Array, points: Array, cross: Array) -> Array:
    """Return the gain in the cheapest form that suits the kernel's width."""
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
    """Return the exact, local or low-rank gain, whichever costs least.

    Each point stands for `counts` readings.
    """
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
    """Return the gain of a narrow kernel, in which each anchor uses only its nearest readings."""
    nearest = np.argpartition(cross, -neighbours, axis=1)[:, -neighbours:]
    rows = np.arange(len(cross))[:, None]
    covariances = kernel.noisy(points[nearest], counts[nearest])
    gain = np.zeros(cross.shape)
    gain[rows, nearest] = np.linalg.solve(covariances, cross[rows, nearest][..., None])[..., 0]
    return gain


def _low_rank_gain(
    kernel: Rbf, anchors: Array, points: Array, counts: Array, inducing: Array
) -> Array:
    """Return the gain of a wide kernel, with one basis function for each inducing point."""
    roots = np.sqrt(counts)
    basis = kernel(inducing, points)
    basis *= roots
    normal = kernel.noise * kernel(inducing, inducing) + basis @ basis.T
    np.einsum("ii->i", normal)[...] *= 1 + 1e-10
    return _solve(normal, kernel(anchors, inducing)) @ basis * roots


def _binned(kernel: Rbf, points: Array, side: float) -> tuple[Indices, Array]:
    """Return each point's cube of `side` kernel widths, and the centre of each cube's points."""
    cells = cells_of(points, max(side / np.sqrt(kernel.gamma), 1e-6))
    centres = np.column_stack([np.bincount(cells, axis) for axis in points.T])
    return cells, centres / np.linalg.norm(centres, axis=1, keepdims=True)


def _solve(symmetric: Array, rows: Array) -> Array:
    """Return `rows` times the inverse of a positive definite matrix, which is overwritten."""
    factor = linalg.cho_factor(symmetric.T, overwrite_a=True, check_finite=False)
    return linalg.cho_solve(factor, rows.T, check_finite=False).T
