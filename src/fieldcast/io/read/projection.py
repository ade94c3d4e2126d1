"""Turn a table's positions on a stated CRS, such as a national grid, into degrees of WGS 84."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.errors import InputError
from fieldcast.io.read.columns import LATITUDE, LONGITUDE
from fieldcast.io.read.numbers import read_numbers
from fieldcast.io.read.table import Table

if TYPE_CHECKING:
    from pyproj import CRS

WGS84 = "EPSG:4326"
NAME_THE_CRS = "Name their system with `crs`, like `crs='EPSG:27700'`."
PROJECTED = (
    ("easting", "northing"),
    ("eastings", "northings"),
    ("east", "north"),
    ("utmx", "utmy"),
    ("utme", "utmn"),
    ("utmeasting", "utmnorthing"),
    ("xcoord", "ycoord"),
    ("xcoordinate", "ycoordinate"),
    ("rechtswert", "hochwert"),
    ("x", "y"),
)
LEEWAY_DEGREES = 20
"""A system is often used well past its own area, as one UTM zone is for all of Norway."""


def projected_columns(table: Table) -> tuple[str, str] | None:
    """Return the columns of easting and northing, if the table has both."""
    for east, north in PROJECTED:
        if (easts := table.named((east, f"{east}m"))) and (
            norths := table.named((north, f"{north}m"))
        ):
            return easts[0], norths[0]
    return None


def in_degrees(table: Table, crs: str | None, roles: Mapping[str, Sequence[str]]) -> Table:
    """Return the table with latitude and longitude in place of any positions on the `crs`.

    `roles` are the columns that the user has named. Beside a projected `crs`, a latitude and
    a longitude that can be degrees are taken as they are.
    """
    if crs is None or table.hints.roles or table.hints.is_in_degrees:
        return table
    from pyproj import Transformer

    system, projected = _system(crs), projected_columns(table)
    lats, lons = (
        [table.column(name) for name in roles[role]] if role in roles else table.named(names)
        for role, names in (("lat", LATITUDE), ("lon", LONGITUDE))
    )
    if not (columns := (lons[0], lats[0]) if lats and lons else projected):
        return table
    numbers = read_numbers(table, columns, are_words_refused=True).columns
    if lacking := [name for name in columns if name not in numbers]:
        raise table.error("positions must be numbers.", 0, lacking[0])
    east, north = (numbers[name].astype(float) for name in columns)
    table = replace(table, frame=table.frame.drop(columns=list({*(projected or ())} - {*columns})))
    if columns != projected and system.is_projected and not np.any(np.abs(north) > 90):
        return table
    is_known = np.isfinite(east + north) & ((east != 0) | (north != 0))  # 0,0 means "unknown"
    transformer = Transformer.from_crs(system, WGS84, always_xy=True)
    lon, lat = np.where(is_known, transformer.transform(east, north), np.nan)
    if (is_wrong := is_known & ~_is_plausible(lat, lon, system)).any():
        raise table.error(
            f"this position is outside the area of {crs}. Check `crs`, the unit, and that "
            f"'{columns[0]}' runs east and '{columns[1]}' north.",
            int(is_wrong.argmax()),
        )
    names = (lons[0], lats[0]) if lats and lons else ("lon", "lat")
    degrees = dict(zip(names, np.round([lon, lat], 8), strict=True))
    frame = table.frame.drop(columns=list(columns)).assign(**degrees)
    return replace(table, frame=frame).hinted(is_in_degrees=True)


def _system(crs: str) -> "CRS":
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    with suppress(CRSError):
        if (system := CRS.from_user_input(crs)).is_projected or system.is_geographic:
            return system
    raise InputError(f"`crs` '{crs}' is not a known system of positions, like EPSG:27700.")


def _is_plausible(lat: Array, lon: Array, system: "CRS") -> Mask:
    """Mark the positions that are on the globe, and not far from the area of their system."""
    area = system.area_of_use
    west, south, east, north = area.bounds if area else (-180, -90, 180, 90)
    width = east - west + 360 * (east < west) + 2 * LEEWAY_DEGREES
    with np.errstate(invalid="ignore"):  # a position that has no inverse is infinite
        is_within = (lon - west + LEEWAY_DEGREES) % 360 <= width
    return (
        is_within
        & (max(south - LEEWAY_DEGREES, -90) <= lat)
        & (lat <= min(north + LEEWAY_DEGREES, 90))
    )
