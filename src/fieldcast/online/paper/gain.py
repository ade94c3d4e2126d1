"""The gain K(P, X) (K(X, X) + noise I)^-1, which carries readings at X to the anchors P.

The exact gain is cubic in the readings, so there are also approximations that are linear in them.
Points are rows of coordinates, `cross` is K(P, X), and every gain is anchors by readings. A
kernel's "width" is 1 / sqrt(gamma).
"""

import numpy as np
from scipy.linalg import lapack

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.paper.kernel import Rbf, SpatialKernel

ALWAYS_EXACT = 150
"""Up to this many readings, no approximation saves enough to be worth its error."""
FEWEST_BINNED = 2000
"""From this many readings, those that lie close together are merged first."""
BIN_SIDE = 0.4
"""Readings are merged within cubes whose side is this many widths of an `Rbf`."""
INDUCING_SIDE = 0.75
"""The low-rank form has an inducing point in each cube of this many kernel widths."""
FEWEST_INDUCING, MOST_INDUCING = 16, 1000
NEIGHBOURS = 40
"""In the local form, an anchor uses this many readings."""
CLOSE_COVARIANCE, MOST_CLOSE = 0.5, 60
"""The local form would waste readings if more than so many covaried so much with an anchor."""
LEAST_SINGLE_NOISE = 0.01
"""With this much noise, the approximations are well enough conditioned for single precision."""


def exact_gain(kernel: SpatialKernel, points: Array, cross: Array) -> Array:
    """Return the gain without approximation, at a cost that is cubic in the readings."""
    return _solve(kernel.noisy(points), cross)


def quick_gain(kernel: SpatialKernel, anchors: Array, points: Array, cross: Array) -> Array:
    """Return the gain in the cheapest form that suits the kernel's width."""
    if len(points) <= ALWAYS_EXACT:
        return exact_gain(kernel, points, cross)
    if len(points) < FEWEST_BINNED or not isinstance(kernel, Rbf):
        return _cheapest_gain(kernel, anchors, points, cross, np.ones(len(points)))
    # Under this smooth kernel, readings far closer than its width act as one with less noise.
    bins, centres = _binned(points, BIN_SIDE / np.sqrt(kernel.gamma))
    counts = np.bincount(bins)
    gain = _cheapest_gain(kernel, anchors, centres, kernel(anchors, centres), counts)
    return (gain / counts)[:, bins]


def _cheapest_gain(
    kernel: SpatialKernel, anchors: Array, points: Array, cross: Array, counts: Array
) -> Array:
    """Return the exact, low-rank or local gain. Each point stands for `counts` readings."""
    # Up to this size, one large solve costs less than a small one for each anchor.
    if len(points) <= max(ALWAYS_EXACT, 50 * len(anchors) ** (1 / 3)):
        return _solve(kernel.noisy(points, counts), cross)
    is_dense = np.count_nonzero(cross > CLOSE_COVARIANCE) > MOST_CLOSE * len(anchors)
    if is_dense and isinstance(kernel, Rbf):
        inducing = _inducing_points(points, INDUCING_SIDE / np.sqrt(kernel.gamma))
        if len(inducing) <= min(len(points) / 3, MOST_INDUCING):
            return _low_rank_gain(kernel, anchors, points, counts, inducing)
    return _local_gain(kernel, anchors, points, cross, counts)


def _local_gain(
    kernel: SpatialKernel, anchors: Array, points: Array, cross: Array, counts: Array
) -> Array:
    """Return the gain in which each anchor uses only the readings that covary most with it."""
    nearest = np.argpartition(cross, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
    rows, around = np.arange(len(cross))[:, None], points[nearest]
    if isinstance(kernel, Rbf):
        around = _in_enough_precision(kernel, around - anchors[:, None], counts)
    covariances = kernel.noisy(around, counts[nearest].astype(around.dtype))
    to_anchors = cross[rows, nearest].astype(around.dtype)
    gain = np.zeros(cross.shape)
    gain[rows, nearest] = [_solve(*pair) for pair in zip(covariances, to_anchors, strict=True)]
    return gain


def _low_rank_gain(
    kernel: Rbf, anchors: Array, points: Array, counts: Array, inducing: Array
) -> Array:
    """Return the gain of a wide kernel, with one basis function for each inducing point."""
    middle = inducing.mean(axis=0)
    inducing = _in_enough_precision(kernel, inducing - middle, counts)
    precision = inducing.dtype
    roots = np.sqrt(counts).astype(precision)
    basis = kernel(inducing, (points - middle).astype(precision))
    basis *= roots
    normal = basis @ basis.T
    normal += kernel.noise * kernel(inducing, inducing)
    np.einsum("ii->i", normal)[...] *= 1 + (1e-5 if precision == np.float32 else 1e-10)
    to_anchors = kernel((anchors - middle).astype(precision), inducing)
    return (_solve(normal, to_anchors) @ basis * roots).astype(float)


def _inducing_points(points: Array, side: float) -> Array:
    """Return the centres of cubes of that `side`, or of smaller ones if there would be too few."""
    for narrowing in (1, 2, 4):
        centres = _binned(points, side / narrowing)[1]
        if len(centres) >= FEWEST_INDUCING:
            break
    return centres


def _in_enough_precision(kernel: Rbf, offsets: Array, counts: Array) -> Array:
    """Return centred points in single precision, which is twice as fast, where that is safe."""
    is_compact = kernel.gamma * np.abs(offsets).max() ** 2 < 100
    is_noisy = kernel.noise >= LEAST_SINGLE_NOISE * counts.max()
    return offsets.astype(np.float32) if is_compact and is_noisy else offsets


def _binned(points: Array, side: float) -> tuple[Indices, Array]:
    """Return each point's cube of that `side`, and the centre of each cube's points."""
    corners = np.floor(points / side).astype(np.int64)
    # The products wrap around, which hashes a corner in any number of dimensions.
    keys = corners @ np.cumprod(np.full(points.shape[1], 0x1E3779B97F4A7C15))
    cells = np.unique(keys, return_inverse=True)[1]
    sums = np.column_stack([np.bincount(cells, axis) for axis in points.T])
    return cells, sums / np.bincount(cells)[:, None]


def _solve(symmetric: Array, rows: Array) -> Array:
    """Return `rows` times the inverse of a positive definite matrix, which is overwritten."""
    solve = lapack.sposv if symmetric.dtype == np.float32 else lapack.dposv
    _, solution, failed = solve(symmetric.T, rows.T, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The readings' covariance is not positive definite.")
    return solution.T
