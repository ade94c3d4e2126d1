"""Ways to carry a field from the sites to other points, for the interpolator to mix."""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.online.field.sites import FINEST_RADIUS, Sites, nearest_others

NEIGHBOURS = 20
NUGGETS = (0.03, 0.7, 8.0)
"""Of a variogram that rises by 1 over the usual spacing of the sites."""
METHODS = len(NUGGETS) + 2
SMOOTHEST = len(NUGGETS) - 1
MOST_REMOTE = 30.0


@dataclass(frozen=True)
class Stencil:
    sites: Indices
    """Targets by neighbours."""
    weights: Array
    """Methods by targets by neighbours: kriging at each nugget, inverse distance, the mean."""
    remoteness: Array
    """Each target's kriging variance, which grows away from the sites towards `MOST_REMOTE`."""


def make_stencil(
    sites: Sites, usable: Indices, noise: Array, targets: Array, own: Indices | None
) -> Stencil:
    """From the `usable` sites, less each target's `own`. `noise` multiplies a site's nugget."""
    sources, spacing = sites.points[usable], sites.spacing
    left_out = (
        None if own is None else np.where(np.isin(own, usable), np.searchsorted(usable, own), -1)
    )
    found, chords = nearest_others(sources, targets, left_out, NEIGHBOURS)
    near, noise = (sources[found] - targets[:, None]) / spacing, noise[usable[found]]
    products = near @ near.swapaxes(1, 2)
    lengths = np.einsum("tii->ti", products)

    system = np.ones((len(targets), found.shape[1] + 1, found.shape[1] + 1))
    system[:, -1, -1] = 0
    squares = np.maximum(lengths[:, :, None] + lengths[:, None] - 2 * products, 0)
    system[:, :-1, :-1] = -np.sqrt(squares)
    right = np.column_stack([-chords / spacing, np.ones(len(targets))])
    solutions = []
    for nugget in NUGGETS:
        np.einsum("tii->ti", system)[:, :-1] = nugget * noise
        solutions.append(np.linalg.solve(system, right[..., None])[..., 0])
    variance = NUGGETS[1] - np.vecdot(solutions[1], right)

    weights = [solution[:, :-1] for solution in solutions]
    for each in (1 / (chords**2 + FINEST_RADIUS**2) / noise, 1 / noise):
        weights.append(each / each.sum(axis=1, keepdims=True))
    return Stencil(usable[found], np.array(weights), variance / (1 + variance / MOST_REMOTE))
