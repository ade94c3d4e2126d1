"""Positions on the sphere."""

import numpy as np
from scipy.spatial import distance

from fieldcast.data.arrays import Array, Mask

EARTH_RADIUS_KM = 6371.0


def distances_km(positions: Array) -> Array:
    """Great-circle distances between rows of latitude and longitude; NaN for an unknown place."""
    lat, lon = np.radians(positions).T
    points = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    chords = distance.cdist(points, points)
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
