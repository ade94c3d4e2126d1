"""Places to estimate at: sensors, the rows of a table, or the cells of a raster."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.sphere import EARTH_RADIUS_KM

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
