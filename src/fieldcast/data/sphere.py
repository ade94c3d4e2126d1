"""Positions on the sphere."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array, Indices, Mask

EARTH_RADIUS_KM = 6371.0
SAME_PLACE_KM = 0.1
"""A station whose position wanders less than this has not moved."""


def unit_vectors(positions: Array) -> Array:
    """Rows of latitude and longitude as points on the unit sphere; NaN for an unknown place."""
    lat, lon = np.radians(positions).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def cells_of(points: Array, side: float) -> Indices:
    """Numbers from 0 for the cubes that hold the points. `side` is at least a millionth."""
    corners = np.floor(points / side).astype(np.int64)
    return np.unique(corners @ [1 << 42, 1 << 21, 1], return_inverse=True)[1]


def distances_km(positions: Array, others: Array | None = None) -> Array:
    """Great-circle distances between rows of latitude and longitude; NaN for an unknown place."""
    chords = distance.cdist(
        *map(unit_vectors, (positions, positions if others is None else others))
    )
    # Rounded to a millimetre, so that one place in both longitude conventions is one place.
    return np.round(2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chords / 2, 1)), 6)


def strays_at_origin(positions: Array) -> Mask:
    """Stations at 0,0, which loggers write for "unknown", unless the network reaches that far."""
    at_origin: Mask = np.all(positions == 0, axis=1)
    others = np.isfinite(positions).all(axis=1) & ~at_origin
    if at_origin.any() and others.any():
        apart = distances_km(positions)
        if apart[at_origin][:, others].min() <= apart[others][:, others].max() / 2:
            return np.zeros(len(positions), bool)
    return at_origin


def known_positions(names: Iterable[str], positions: Array) -> dict[str, list[float]]:
    rows = zip(names, positions.tolist(), strict=True)
    return {name: position for name, position in rows if not np.isnan(position[0])}
