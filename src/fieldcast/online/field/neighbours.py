"""Each site's neighbours, as the tables that the compiled step reads."""

from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.field.sites import FINEST_RADIUS, Sites, nearest_others

SMOOTHED = 12
"""This many neighbours make the smoothed field."""
SLOPED = 32
"""This many neighbours make the field's slope, and may be witnesses for a station."""
ROAMING_WITNESSES = 12
"""Where sensors move, most sites are silent, and this many of those just read are witnesses."""


class Neighbours(NamedTuple):
    """The weights of each site's nearest others. All are 0 for a site that has no position."""

    sites: Indices
    """The neighbours, as sites by neighbours."""
    weights: Array
    """Sites by 3 by neighbours: for the local mean, and for the slopes east and north."""


class Witnesses(NamedTuple):
    """The sites whose readings may speak for each site, as sites by witnesses."""

    sites: Indices
    weights: Array
    """These are 1 / (1 + distance²), with distances in units of the sites' usual spacing."""


def neighbours_of(sites: Sites) -> Neighbours:
    placed = np.flatnonzero(sites.placed)
    found, chords = _nearest(sites, placed, SLOPED)
    neighbours = np.zeros((len(sites), found.shape[1]), int)
    weights = np.zeros((len(sites), 3, found.shape[1]))
    if found.size:
        neighbours[placed], points = found, sites.points[placed]
        closeness = 1 / np.maximum(chords[:, :SMOOTHED], sites.spacing)
        weights[placed, 0, :SMOOTHED] = closeness / closeness.sum(axis=1, keepdims=True)
        east = np.cross([0, 0, 1], points)
        east /= np.linalg.norm(east, axis=1, keepdims=True) + 1e-12
        for row, direction in enumerate((east, np.cross(points, east)), start=1):
            cosines = np.matvec(sites.points[found], direction) / (chords + FINEST_RADIUS)
            weights[placed, row] = (cosines - cosines.mean(axis=1)[:, None]) * 2 / found.shape[1]
    return Neighbours(neighbours, weights)


def witnesses_of(sites: Sites, among: Mask, most: int = SLOPED) -> Witnesses:
    """Return the nearest others of each site, from `among` some sites."""
    sources, placed = np.flatnonzero(among & sites.placed), np.flatnonzero(sites.placed)
    found, chords = nearest_others(sites.points[sources], sites.points[placed], None, most + 1)
    witnesses = np.zeros((len(sites), found.shape[1]), int)
    witnesses[placed], weights = sources[found], np.zeros(witnesses.shape)
    weights[placed] = (sources[found] != placed[:, None]) / (1 + (chords / sites.spacing) ** 2)
    return Witnesses(witnesses, weights)


def _nearest(sites: Sites, placed: Indices, most: int) -> tuple[Indices, Array]:
    points = sites.points[placed]
    found, chords = nearest_others(points, points, np.arange(len(points)), most)
    return placed[found], chords
