"""Cut a network into regions that can be worked on apart."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.data.places import KM_IN_DEGREE
from fieldcast.data.sphere import EARTH_RADIUS_KM, unit_vectors

UNPLACED = "no position"


@dataclass(frozen=True)
class Tile:
    """A region, with its stations as indices into the network's positions."""

    name: str
    own: Indices
    seen: Indices
    """Its own stations, and those within the margin of one."""


def kilometres(text: str, option: str) -> float:
    """Parse a distance such as `500km`. `option` names it in the message if it is not one."""
    if not (parts := re.fullmatch(r"(\d{1,6}(?:\.\d*)?) *km", str(text).strip().lower())):
        raise InputError(f"{option} '{text}' must be a distance like 500km.")
    return float(parts[1])


def cut_tiles(positions: Array, side_km: float, margin_km: float) -> list[Tile]:
    """Return the tiles that hold stations, each named for its south-west corner.

    Stations with no position make one more tile.
    """
    is_placed = np.isfinite(positions[:, 0])
    placed, unplaced = np.flatnonzero(is_placed), np.flatnonzero(~is_placed)
    lat, lon = positions[placed].T
    height = side_km / KM_IN_DEGREE
    south = np.floor(lat / height) * height
    width = height / np.maximum(np.cos(np.radians(south + height / 2)), 0.01)
    west = np.floor((lon + 180) / width) * width - 180
    points = unit_vectors(positions[placed])
    chord = 2 * np.sin(min(margin_km / EARTH_RADIUS_KM, np.pi) / 2)
    tiles = []
    corners = pd.DataFrame({"south": south, "west": west})
    for members in corners.groupby(["south", "west"]).indices.values():
        near = KDTree(points[members]).query(points)[0] <= chord
        name = f"{south[members[0]]:.3f},{west[members[0]]:.3f}"
        tiles.append(Tile(name, placed[members], placed[near]))
    if len(unplaced):
        tiles.append(Tile(UNPLACED, unplaced, unplaced))
    return tiles
