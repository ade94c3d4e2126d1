"""Where to put a DyBM's anchors."""

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array, Indices

MOST_CONSIDERED = 2000
"""Of more places than this, a random sample stands for the rest."""
CLUSTERING_ROUNDS = 5


def spread_out(places: Array, count: int, seed: int) -> Indices:
    """Pick up to `count` of the distinct `places`, so that every place has one near it.

    Each is the place nearest to a centre of k-means, which starts from places far apart.
    """
    if len(places) <= count:
        return np.arange(len(places))
    sample = np.random.default_rng(seed).permutation(len(places))[: max(MOST_CONSIDERED, 2 * count)]
    places = places[sample]
    picked, gaps = [0], np.full(len(places), np.inf)
    while len(picked) < count:
        gaps = np.minimum(gaps, distance.cdist(places[picked[-1:]], places)[0])
        picked.append(int(gaps.argmax()))
    centres = places[picked]
    for _ in range(CLUSTERING_ROUNDS):
        owners = _nearest(places, centres)
        sizes = np.bincount(owners, minlength=count)[:, None]
        sums = np.column_stack([np.bincount(owners, axis, count) for axis in places.T])
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres)
    chosen = list(dict.fromkeys(_nearest(centres, places).tolist()))
    chosen += [each for each in picked if each not in chosen]  # where two centres shared a place
    return np.sort(sample[chosen[:count]])


def _nearest(points: Array, others: Array) -> Indices:
    """Return each point's nearest other. Ties, as on a grid, fall the same way in any unit."""
    return distance.cdist(points, others).round(6).argmin(axis=1)
