"""The DyBM's covariances in space. Each also holds the variance of a reading's noise.

Points are rows of coordinates, in any number of dimensions.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array

KernelFunction = Callable[[Array, Array], Array]
"""It takes two sets of points, and returns their covariances as left by right."""

MATERN_ORDERS = {"matern12": 0.5, "matern32": 1.5, "matern52": 2.5}
KERNEL_NAMES = ("rbf", *MATERN_ORDERS)
LARGEST_EXPANDED = 1e7
"""Past this scaled square, expanding |x - x'|^2 into products would lose too many digits."""


class SpatialKernel(ABC):
    """A covariance K, and the noise that makes it the paper's K_sigma."""

    noise: float

    @abstractmethod
    def __call__(self, left: Array, right: Array) -> Array:
        """Return the kernel between two sets of points, or stacks of sets, as left by right."""

    def variances(self, points: Array) -> Array:
        """Return the kernel between each point and itself."""
        return np.ones(len(points))

    def noisy(self, points: Array, counts: Array | int = 1) -> Array:
        """Return the covariance of readings at `points`, each a mean of `counts` readings."""
        covariance = self(points, points)
        np.einsum("...ii->...i", covariance)[...] += self.noise / counts
        return covariance


@dataclass(frozen=True)
class Rbf(SpatialKernel):
    """The kernel exp(-gamma |x - x'|^2), which the paper uses."""

    gamma: float
    noise: float

    def __call__(self, left: Array, right: Array) -> Array:
        exponent = _scaled_squares(left, right, -self.gamma)
        return np.exp(exponent, out=exponent)


@dataclass(frozen=True)
class Matern(SpatialKernel):
    """A Matérn kernel of order 1/2, 3/2 or 5/2, with the length scale of an `Rbf` of that gamma."""

    gamma: float
    noise: float
    order: float

    def __call__(self, left: Array, right: Array) -> Array:
        reach = np.sqrt(np.abs(_scaled_squares(left, right, 4 * self.order * self.gamma)))
        covariance = np.exp(-reach)
        if self.order > 1:
            covariance *= 1 + reach if self.order < 2 else 1 + reach + reach**2 / 3
        return covariance


@dataclass
class GivenKernel(SpatialKernel):
    """A user's function, divided by its mean variance at the anchors."""

    variance: float
    noise: float
    function: KernelFunction = field(init=False, repr=False)
    """A file cannot hold it, so it is set after the kernel is made or loaded."""

    def __call__(self, left: Array, right: Array) -> Array:
        if left.ndim > 2:
            return np.array([self(*pair) for pair in zip(left, right, strict=True)])
        return np.asarray(self.function(left, right), float) / self.variance

    def variances(self, points: Array) -> Array:
        blocks = np.array_split(points, len(points) // 100 + 1)
        return np.concatenate([self(block, block).diagonal() for block in blocks])


def named_kernel(name: str, gamma: float, noise: float) -> Rbf | Matern:
    """Return the kernel of one of `KERNEL_NAMES`."""
    return Rbf(gamma, noise) if name == "rbf" else Matern(gamma, noise, MATERN_ORDERS[name])


def _scaled_squares(left: Array, right: Array, factor: float) -> Array:
    """Return `factor` times each squared distance, as left by right, from one matrix product."""
    rows = np.ones((*left.shape[:-1], left.shape[-1] + 2), left.dtype)
    rows[..., :-2], rows[..., -2] = left, np.einsum("...i,...i", left, left)
    if abs(factor) * rows[..., -2].max(initial=0) > LARGEST_EXPANDED:
        if left.ndim > 2:
            return np.array(
                [_scaled_squares(*pair, factor) for pair in zip(left, right, strict=True)]
            )
        return factor * distance.cdist(left, right, "sqeuclidean")
    columns = np.full((*right.shape[:-2], right.shape[-1] + 2, right.shape[-2]), factor, left.dtype)
    columns[..., :-2, :] = -2 * factor * right.swapaxes(-1, -2)
    columns[..., -1, :] *= np.einsum("...i,...i", right, right)
    return rows @ columns
