"""Where the field is held: at stations, and at anchors that grow where moving sensors go."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.places import EARTH_RADIUS_KM, SAME_PLACE_KM, cells_of
from fieldcast.online.engine import UNNAMED, Batch

SAME_PLACE = SAME_PLACE_KM / EARTH_RADIUS_KM
FINEST_RADIUS = 0.02 / EARTH_RADIUS_KM
REACH = 0.5
"""An anchor takes the readings within this share of the radius."""


@dataclass(frozen=True)
class Sites:
    """The points at which the field is held, and the geometry between them.

    Points are unit vectors, NaN where unknown, and distances are chords of the unit sphere.
    """

    points: Array
    owners: Indices
    """The station at each site, or `UNNAMED` for an anchor."""
    radius: float = FINEST_RADIUS
    """The anchors were last thinned to one in each cube of this side."""

    def __len__(self) -> int:
        return len(self.owners)

    def own_sites(self, stations: Indices, points: Array) -> Indices:
        """Return each station's site, or -1 if it has none or has left it."""
        sites = self._site_of[np.minimum(stations, len(self._site_of) - 1)]
        if not len(self):
            return sites
        return np.where(((self.points[sites] - points) ** 2).sum(axis=1) > SAME_PLACE**2, -1, sites)

    def anchors_near(self, points: Array, reach: float) -> Indices:
        """Return the nearest anchor to each point, or -1 if none is within `reach`."""
        anchors, tree = self._anchors
        return np.r_[anchors, -1][tree.query(points, distance_upper_bound=reach)[1]]

    def admit(self, batch: Batch) -> tuple[Self, Indices]:
        """Return these sites with any new ones that the readings need, and each reading's site."""
        sites = self.own_sites(batch.stations, batch.points)
        if sites.min(initial=0) >= 0:
            return self, sites
        founders = np.setdiff1d(batch.stations, np.r_[self.owners, UNNAMED])
        if len(founders):
            order = np.argsort(batch.stations, kind="stable")
            firsts = order[np.searchsorted(batch.stations[order], founders)]
            return self._with(batch.points[firsts], founders).admit(batch)
        reach = max(REACH * self.radius, FINEST_RADIUS)
        sites[sites < 0] = self.anchors_near(batch.points[sites < 0], reach)
        if not (lost := sites < 0).any():
            return self._following(sites, batch.points), sites
        cells = cells_of(batch.points[lost], reach)
        sites[lost] = len(self) + cells
        anchors = batch.points[lost][np.unique(cells, return_index=True)[1]]
        grown = self._with(anchors, np.full(len(anchors), UNNAMED))
        return grown._following(sites, batch.points), sites

    def nearest_to(self, points: Array) -> Indices:
        """Return the site nearest to each point, whose past a new site there borrows.

        Any site will do where positions are unknown.
        """
        nearest = np.zeros(len(points), int)
        known = np.isfinite(points[:, 0])
        if self.placed.any():
            found = KDTree(self.points[self.placed]).query(points[known])[1]
            nearest[known] = np.flatnonzero(self.placed)[found]
        return nearest

    def thinned(self, most: int, silence: Array) -> tuple[Self, Indices]:
        """Widen the radius until `most` will do, keeping the last heard of each cell.

        Return the new sites, and the old number of each.
        """
        anchors = self._anchors[0]
        anchors = anchors[np.argsort(silence[anchors], kind="stable")]
        radius, firsts = self.radius, np.arange(len(anchors))
        while len(firsts) > most:
            radius *= 1.2
            firsts = np.unique(cells_of(self.points[anchors], radius), return_index=True)[1]
        kept = np.sort(np.r_[np.flatnonzero(self.owners != UNNAMED), anchors[firsts]])
        fewer = replace(self, points=self.points[kept], owners=self.owners[kept], radius=radius)
        return fewer, kept

    @cached_property
    def anchor_count(self) -> int:
        return int(np.sum(self.owners == UNNAMED))

    @cached_property
    def placed(self) -> Mask:
        """Whether each site's position is known."""
        return np.isfinite(self.points[:, 0])

    @cached_property
    def spacing(self) -> float:
        """The usual chord from a site to the nearest other."""
        points = self.points[self.placed]
        chords = nearest_others(points, points, np.arange(len(points)), 1)[1]
        return max(float(np.median(chords[:, 0])), FINEST_RADIUS) if chords.size else SAME_PLACE

    def _following(self, sites: Indices, points: Array) -> Self:
        """Move each anchor to the middle of the readings that it takes, where its value holds."""
        is_roaming = self.owners[sites] == UNNAMED
        anchors, groups = np.unique(sites[is_roaming], return_inverse=True)
        middles = np.column_stack([np.bincount(groups, each) for each in points[is_roaming].T])
        middles = middles / np.linalg.norm(middles, axis=1, keepdims=True)
        has_moved = np.linalg.norm(middles - self.points[anchors], axis=1) > FINEST_RADIUS
        if not has_moved.any():
            return self
        moved = self.points.copy()
        moved[anchors[has_moved]] = middles[has_moved]
        return replace(self, points=moved)

    def _with(self, points: Array, owners: Indices) -> Self:
        return replace(self, points=np.r_[self.points, points], owners=np.r_[self.owners, owners])

    @cached_property
    def _site_of(self) -> Indices:
        """Each station number's site. The last entry, -1, serves the unnamed and the unknown."""
        table = np.full(self.owners.max(initial=UNNAMED) + 2, -1)
        table[self.owners] = np.arange(len(self))
        table[-1] = -1
        return table

    @cached_property
    def _anchors(self) -> tuple[Indices, KDTree]:
        anchors = np.flatnonzero(self.owners == UNNAMED)
        return anchors, KDTree(self.points[anchors])


def nearest_others(
    sources: Array, targets: Array, left_out: Indices | None, most: int
) -> tuple[Indices, Array]:
    """Return each target's nearest sources, other than its `left_out` one, and their chords.

    Both results are targets by up to `most` neighbours.
    """
    extra = 0 if left_out is None else 1
    count = min(most, len(sources) - extra)
    if count < 1:
        return np.zeros((len(targets), 0), int), np.zeros((len(targets), 0))
    chords, found = KDTree(sources).query(targets, [*range(1, count + extra + 1)])
    if left_out is None:
        return found, chords
    kept = np.argsort(found == left_out[:, None], axis=1, kind="stable")[:, :count]
    return np.take_along_axis(found, kept, 1), np.take_along_axis(chords, kept, 1)
