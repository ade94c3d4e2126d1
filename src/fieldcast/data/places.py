"""Positions on the sphere, the places that estimates are made at, and regions of a network."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.spatial import KDTree, distance

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError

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


MOST_PLACES = 1_000_000
KM_IN_DEGREE = np.radians(EARTH_RADIUS_KM)
MARGIN = 0.05
REGION_FORM = "The region must be SOUTH,WEST,NORTH,EAST in degrees, like 48,11,49,12."

Region = tuple[float, float, float, float]
"""South, west, north and east, in degrees."""


@dataclass(frozen=True)
class Raster:
    """The centres of a grid's cells. Latitudes fall, and longitudes rise, past 180 if need be."""

    latitudes: Array
    longitudes: Array
    cell_degrees: tuple[float, float]


@dataclass(frozen=True)
class Places:
    """Named positions, in the order in which a result lists them."""

    names: tuple[str, ...]
    positions: Array
    """Each place's latitude and longitude; NaN for a sensor whose position is unknown."""
    raster: Raster | None = None
    """If there is a raster, the places are its cells, row by row."""
    covariates: Mapping[str, Array] = field(default_factory=dict)
    """Numbers such as elevation, with one for each place, under case-folded names."""
    are_sensors: bool = False
    """Whether these are the record's own sensors, whose positions a table need not repeat."""


def grid_places(size: str, sensors: Array, region: Region | None = None) -> Places:
    """Return cells of a size like `1km` or `0.5deg`, over the region or around the sensors."""
    parts = re.fullmatch(r"(\d+\.?\d*|\.\d+) *(km|m|deg|°)", str(size).strip().lower())
    if not parts or not 0 < float(parts[1]) < 1e9:
        raise InputError(f"'{size}' is not a cell size. Write it like 1km, 500m or 0.5deg.")
    if region is not None and len(region) != 4:
        raise InputError(REGION_FORM)
    south, west, north, east = region or _around(sensors)
    if not (-90 <= south <= north <= 90 and -360 <= west <= 360 and -360 <= east <= 720):
        raise InputError(REGION_FORM)
    east += 360 * (east < west)
    tall = wide = float(parts[1])
    if parts[2] in ("km", "m"):
        tall /= KM_IN_DEGREE * (1000 if parts[2] == "m" else 1)
        wide = tall / max(np.cos(np.radians((south + north) / 2)), 0.01)
    rows, columns = (
        max(min(np.ceil(span / cell - 1e-9), np.floor(whole / cell + 1e-9)), 1)
        for span, cell, whole in ((north - south, tall, 180), (east - west, wide, 360))
    )
    if rows * columns > MOST_PLACES:
        raise InputError(
            f"A grid of {size} has {rows * columns:,.0f} cells here; the limit is "
            f"{MOST_PLACES:,}. Use larger cells, or a `region`."
        )
    middle = np.clip((south + north) / 2, *np.multiply([-1, 1], max(90 - rows * tall / 2, 0)))
    latitudes = np.round(middle - tall * (np.arange(rows) - (rows - 1) / 2), 9)
    longitudes = np.round((west + east) / 2 + wide * (np.arange(columns) - (columns - 1) / 2), 9)
    lat, lon = (axis.ravel() for axis in np.meshgrid(latitudes, longitudes, indexing="ij"))
    names = tuple(f"r{row}c{column}" for row, column in np.ndindex(int(rows), int(columns)))
    positions = np.column_stack([lat, (lon + 180) % 360 - 180]).round(6)
    return Places(names, positions, Raster(latitudes, longitudes, (tall, wide)))


def overview_grid(sensors: Array, cells: int) -> Places:
    """Return square cells around the sensors, with so many along the longer side."""
    south, west, north, east = _around(sensors)
    side = max(north - south, (east - west) * np.cos(np.radians((south + north) / 2)))
    return grid_places(f"{side * KM_IN_DEGREE / cells:.6f}km", sensors)


def _around(sensors: Array) -> Region:
    """Return the sensors' box and a margin, leaving out the widest empty stretch of longitude."""
    longitudes = np.unique(sensors[:, 1])
    stretches = np.diff(longitudes, prepend=longitudes[-1] - 360)
    west, width = longitudes[stretches.argmax()], 360 - stretches.max()
    south, north = sensors[:, 0].min(), sensors[:, 0].max()
    margin = max(MARGIN * max(north - south, width), 0.01)
    west, east = (
        (-180, 180) if width + 2 * margin >= 360 else (west - margin, west + width + margin)
    )
    return max(south - margin, -90), west, min(north + margin, 90), east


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
