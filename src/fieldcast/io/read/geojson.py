"""The lines and the polygons' rings of a GeoJSON file (RFC 7946), as outlines for a map."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.places import Places
from fieldcast.io.read.sources import as_input_errors

MOST_MEGABYTES = 100
MEMBERS = {"FeatureCollection": "features", "GeometryCollection": "geometries"}
DEPTHS = {"LineString": 0, "MultiLineString": 1, "Polygon": 1, "MultiPolygon": 2}
"""How many lists deep each geometry's coordinates hold their lines."""
WITHOUT_OUTLINE = ("Point", "MultiPoint")
HIGHEST_DEGREES = (360, 90.001)
"""Files of the Pacific run past 180°, and those of the world may pass a pole by a rounding."""


class _Invalid(Exception):
    """A fault in the document: the path to it, and what is wrong."""


def read_outlines(path: Path, places: Places) -> list[Array]:
    """Return each line as rows of longitude and latitude. They must come near the places."""
    with as_input_errors(str(path)), path.open("rb") as file:
        content = file.read(MOST_MEGABYTES * 10**6 + 1)
    if len(content) > MOST_MEGABYTES * 10**6:
        raise InputError(f"{path}: outlines may take up to {MOST_MEGABYTES} MB. Simplify them.")
    try:
        lines = list(_lines_of(json.loads(content), ""))
    except _Invalid as fault:
        where, problem = fault.args
        raise InputError(f"{path}: {where.lstrip('.') or 'the document'} {problem}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{path}: `outlines` takes GeoJSON, and this is not JSON: {error}"
        ) from None
    if not lines:
        raise InputError(f"{path}: there is no line or polygon to draw.")
    _check_near(np.concatenate(lines), places, path)
    return lines


def _lines_of(item: Any, where: str) -> Iterator[Array]:
    kind = item.get("type") if isinstance(item, dict) else None
    if not isinstance(kind, str):
        raise _Invalid(where, "is not a GeoJSON object, which has a 'type'.")
    if member := MEMBERS.get(kind):
        for at, each in enumerate(_as_list(item.get(member), f"{where}.{member}")):
            yield from _lines_of(each, f"{where}.{member}[{at}]")
    elif kind == "Feature":
        if item.get("geometry") is not None:
            yield from _lines_of(item["geometry"], f"{where}.geometry")
    elif kind in DEPTHS:
        is_ring = kind.endswith("Polygon")
        yield from _lines_in(item.get("coordinates"), DEPTHS[kind], is_ring, f"{where}.coordinates")
    elif kind not in WITHOUT_OUTLINE:
        raise _Invalid(where, f"has the type '{kind[:40]}', which GeoJSON does not have.")


def _lines_in(coordinates: Any, depth: int, is_ring: bool, where: str) -> Iterator[Array]:
    items = _as_list(coordinates, where)
    if depth:
        for at, each in enumerate(items):
            yield from _lines_in(each, depth - 1, is_ring, f"{where}[{at}]")
    elif items:
        line = np.array([_position(each, where, at) for at, each in enumerate(items)], float)
        if is_ring and (len(line) < 4 or (line[0] != line[-1]).any()):
            raise _Invalid(where, "is no ring: it needs four positions, and to end where it began.")
        if len(line) < 2:
            raise _Invalid(where, "is no line: it needs two positions.")
        yield line


def _position(position: Any, where: str, at: int) -> list[float]:
    """Return a position's longitude and latitude, without any altitude."""
    degrees = position[:2] if isinstance(position, list) else []
    if len(degrees) < 2 or not all(type(each) in (int, float) for each in degrees):
        raise _Invalid(f"{where}[{at}]", "is not a position like [11.5, 48.1].")
    if not (abs(degrees[0]) <= HIGHEST_DEGREES[0] and abs(degrees[1]) <= HIGHEST_DEGREES[1]):
        raise _Invalid(
            f"{where}[{at}]",
            f"is {degrees}, which is not a longitude and then a latitude in degrees. Export the "
            "file in WGS 84 (EPSG:4326).",
        )
    return degrees


def _as_list(value: Any, where: str) -> list[Any]:
    if not isinstance(value, list):
        raise _Invalid(where, "is missing, or is not a list.")
    return value


def _check_near(points: Array, places: Places, path: Path) -> None:
    """Refuse outlines that lie further from all the places than their own size and a degree."""
    low, high = points.min(axis=0), points.max(axis=0)
    apart = np.abs((places.positions[:, ::-1] - (low + high) / 2 + 180) % 360 - 180)
    if not (apart <= high - low + 1).all(axis=1).any():
        raise InputError(
            f"{path}: the outlines lie far from the map, at longitudes {low[0]:g} to {high[0]:g} "
            f"and latitudes {low[1]:g} to {high[1]:g}. GeoJSON puts the longitude first."
        )
