"""Blocks of readings in two or more dimensions."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import covariance
from fieldcast.gp.vecchia.blocks import Block
from fieldcast.kernels.spectral import Kernel
from fieldcast.kernels.sums import Sum

NEAR_READINGS, MARGIN = 450, 4.5
"""A box is halved until one of `MARGIN` times its volume holds no more readings than this."""
FAR_READINGS = 400
THINNING = 2
"""Each sample of a task's readings has this many times fewer than the one before."""
SMALLEST_SAMPLE = 8
SMALLEST_BOX = 1e-5
"""Of the whole range. Readings that are closer than this repeat each other."""
FEWEST_SETS, MOST_SETS, FITTED_READINGS = 8, 36, 300
"""Between these limits, the sets of a fit hold a tenth of the readings."""


class SpaceBlocks:
    """`Blocks` that are boxes. Each sees all the readings near it, and ever fewer further out.

    The far ones matter in a large hole, where the near ones all lie to one side.
    """

    def __init__(self, points: Points, kernel: Kernel | Sum) -> None:
        self._kernel, self.scales = kernel, _usual_frequencies(kernel)
        self._places = points.inputs * self.scales
        self._samples: list[tuple[Indices, KDTree]] = []
        rng = np.random.default_rng(0)
        for task in np.unique(points.tasks):
            own = rng.permutation(np.flatnonzero(points.tasks == task))
            while True:
                self._samples.append((own, KDTree(self._places[own])))
                if len(own := own[: len(own) // THINNING]) < SMALLEST_SAMPLE:
                    break

    def split(self, new: Points) -> Iterator[Block]:
        places, wanted = self._places, new.inputs * self.scales
        low, high, everything = places.min(axis=0), places.max(axis=0), np.arange(len(places))
        smallest = SMALLEST_BOX * (high - low).max()
        pending = [
            ((low + high) / 2, (high - low) / 2, everything, everything, np.arange(len(new)))
        ]
        while pending:
            centre, half, members, near, targets = pending.pop()
            reach = half * MARGIN ** (1 / len(half))
            near = near[np.all(np.abs(places[near] - centre) <= reach, axis=1)]
            if len(near) <= NEAR_READINGS or half.max() <= smallest:
                for own in np.array_split(members, max(-(-len(members) // NEAR_READINGS), 1)):
                    yield Block(own, targets, partial(self._around, centre, reach, own, near))
                    targets = targets[:0]
                continue
            axis = half.argmax()
            shift = np.where(np.arange(len(half)) == axis, half / 2, 0)
            for is_upper in True, False:
                own = members[(places[members, axis] > centre[axis]) == is_upper]
                theirs = targets[(wanted[targets, axis] > centre[axis]) == is_upper]
                middle = centre + shift if is_upper else centre - shift
                pending.append((middle, half - shift, own, near, theirs))

    def sampled(self) -> list[tuple[int, Indices]]:
        """Each set has readings at every scale around one place, and counts as independent."""
        count = np.clip(len(self._places) // (10 * FITTED_READINGS), FEWEST_SETS, MOST_SETS)
        centres = np.random.default_rng(0).choice(self._places, count)
        return [(1, self._nearest(centre[None], FITTED_READINGS)) for centre in centres]

    def matrix(self, rows: Points, columns: Points) -> Array:
        return covariance(self._kernel, rows, columns)

    def _around(self, centre: Array, reach: Array, members: Indices, near: Indices) -> Indices:
        faces = centre + np.vstack([np.diag(reach), -np.diag(reach)])
        near = near[:NEAR_READINGS]
        return np.setdiff1d(np.r_[near, self._nearest(faces, FAR_READINGS, near)], members)

    def _nearest(self, probes: Array, count: int, known: Indices | None = None) -> Indices:
        """Return so many more readings: the nearest to each probe, from each sample in turn."""
        found, ranks = [], []
        for own, tree in self._samples:
            nearest = own[tree.query(probes, np.arange(min(count, len(own))) + 1)[1].T.ravel()]
            nearest = nearest if known is None else nearest[~np.isin(nearest, known)]
            found.append(nearest)
            ranks.append(np.arange(len(nearest)))
        in_turn = np.concatenate(found)[np.argsort(np.concatenate(ranks), kind="stable")]
        return in_turn[np.sort(np.unique(in_turn, return_index=True)[1])[:count]]


def _usual_frequencies(kernel: Kernel | Sum) -> Array:
    """Return the components' usual frequency in each dimension, weighted by their variance."""
    powers, logarithms = [], []
    for part in (each.components for each in kernel.parts):
        powers.append(part.weights * np.sum(np.abs(part.factors) ** 2, axis=(1, 2)) + 1e-300)
        logarithms.append(np.log(part.variances + part.means**2).mean(axis=1) / 2)
    return np.exp(np.average(np.vstack(logarithms), 0, np.concatenate(powers)))
