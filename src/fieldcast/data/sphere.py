"""Positions on the sphere."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array, Indices, Mask

EARTH_RADIUS_KM = 6371.0
SAME_PLACE_KM = 0.1
"""A station whose position wanders less than this has not moved."""


def unit_vectors(positions: Array) -> Array:
    """Return rows of latitude and longitude as points on the unit sphere, or NaN if unknown."""
    lat, lon = np.radians(positions).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def cells_of(points: Array, side: float) -> Indices:
    """Number, from 0, the cubes of a lattice that hold the points, and return each point's.

    The cubes' `side` must be at least a millionth.
    """
    corners = np.floor(points / side).astype(np.int64)
    return np.unique(corners @ [1 << 42, 1 << 21, 1], return_inverse=True)[1]


def distances_km(positions: Array, others: Array | None = None) -> Array:
    """Return the great-circle distances from each position to each of `others`, or to each other.

    Positions are rows of latitude and longitude. An unknown place gives NaN.
    """
    others = positions if others is None else others
    chords = distance.cdist(unit_vectors(positions), unit_vectors(others))
    # Rounded to a millimetre, so that one place in both longitude conventions is one place.
    return np.round(2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1)), 6)


def strays_at_origin(positions: Array) -> Mask:
    """Mark stations at 0,0, which loggers write for "unknown", unless the network reaches there."""
    at_origin: Mask = np.all(positions == 0, axis=1)
    others = np.isfinite(positions).all(axis=1) & ~at_origin
    if at_origin.any() and others.any():
        apart = distances_km(positions)
        if apart[at_origin][:, others].min() <= apart[others][:, others].max() / 2:
            return np.zeros(len(positions), bool)
    return at_origin


def known_positions(names: Iterable[str], positions: Array) -> dict[str, list[float]]:
    """Return the latitude and longitude of each station that has them, by name."""
    rows = zip(names, positions.tolist(), strict=True)
    return {name: position for name, position in rows if not np.isnan(position[0])}
