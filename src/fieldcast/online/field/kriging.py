"""Ways to carry a field from the sites to other points, for the interpolator to mix."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.field.sites import Sites, nearest_others

NEIGHBOURS = 20
NUGGETS = (0.03, 0.7, 8.0)
"""Of a variogram that rises by 1 over the usual spacing of the sites."""
METHODS = len(NUGGETS) + 3
"""Kriging at each nugget, inverse distance, the neighbours' mean, and the network's."""
SMOOTHEST = len(NUGGETS) - 1
MOST_REMOTE = 30.0


@dataclass(frozen=True)
class Stencil:
    sites: Indices
    """Targets by neighbours."""
    weights: Array
    """The local methods by targets by neighbours."""
    remoteness: Array
    """Each target's kriging variance, which grows away from the sites towards `MOST_REMOTE`."""
    usable: Indices
    own: Indices | None

    def apply(self, field: Array) -> Array:
        """From rows by sites to methods by rows by targets."""
        local = np.vecdot(field[:, self.sites], self.weights[:, None])
        return np.concatenate([local, np.broadcast_to(self._mean(field), local.shape[1:])[None]])

    def blend(self, field: Array, shares: Array) -> Array:
        """The methods in those shares: rows by targets."""
        weights = self.weights.transpose(1, 2, 0) @ shares[:-1]
        return np.vecdot(field[:, self.sites], weights) + shares[-1] * self._mean(field)

    def _mean(self, field: Array) -> Array:
        total = field[:, self.usable].sum(axis=1, keepdims=True)
        if self.own is None:
            return total / len(self.usable)
        counted = np.isin(self.own, self.usable)
        return (total - counted * field[:, self.own]) / (len(self.usable) - counted)


def make_stencil(
    sites: Sites, usable: Indices, noise: Array, ages: Array, targets: Array, own: Indices | None
) -> Stencil:
    """From the `usable` sites, less each target's `own`.

    `noise` multiplies a site's nugget. `ages` is a fourth coordinate, on which targets are at 0.
    """
    left_out = None
    if own is not None:
        left_out = np.where(np.isin(own, usable), np.searchsorted(usable, own), -1)
    found = usable[nearest_others(sites.points[usable], targets, left_out, NEIGHBOURS)[0]]
    near = np.dstack([(sites.points[found] - targets[:, None]) / sites.spacing, ages[found]])
    noise = noise[found]
    products = near @ near.swapaxes(1, 2)
    lengths = np.einsum("tii->ti", products)

    system = np.ones((len(targets), found.shape[1] + 1, found.shape[1] + 1))
    system[:, -1, -1] = 0
    squares = np.maximum(lengths[:, :, None] + lengths[:, None] - 2 * products, 0)
    system[:, :-1, :-1] = -np.sqrt(squares)
    right = np.column_stack([-np.sqrt(lengths), np.ones(len(targets))])
    solutions = []
    for nugget in NUGGETS:
        np.einsum("tii->ti", system)[:, :-1] = nugget * noise
        solutions.append(np.linalg.solve(system, right[..., None])[..., 0])
    variance = NUGGETS[1] - np.vecdot(solutions[1], right)

    weights = [solution[:, :-1] for solution in solutions]
    for each in (1 / (lengths + 1e-6) / noise, 1 / noise):
        weights.append(each / each.sum(axis=1, keepdims=True))
    return Stencil(found, np.array(weights), variance / (1 + variance / MOST_REMOTE), usable, own)
