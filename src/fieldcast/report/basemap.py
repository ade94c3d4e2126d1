"""What lies under and over a map's estimates, in a picture and on a page: sensors and outlines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import Estimates
from fieldcast.data.gaps import runs
from fieldcast.data.places import Places, Region
from fieldcast.screening.screen import ScreenedRecord


def with_basemap(
    estimates: Estimates, record: ScreenedRecord, outlines: Sequence[Array] = ()
) -> Estimates:
    """Return a map with the outlines, and with the sensors that each of its variables has."""
    rows, stations = record.mappable.rows, {}
    for name, column in rows.values.items():
        own = pd.DataFrame(rows.positions, rows.stations)[np.isfinite(column)].dropna()
        if record.moves:
            own = own.drop_duplicates()
            stations[name] = Places(("",) * len(own), own.to_numpy())
        else:
            own = own[~own.index.duplicated()]
            stations[name] = Places(tuple(own.index), own.to_numpy())
    return replace(estimates, stations=stations, outlines=outlines)


def sensors_behind(estimates: Estimates, name: str) -> Places:
    """Return a variable's sensors. Those whose names are unknown have empty ones."""
    return estimates.stations.get(name) or Places(("",) * len(estimates.sensors), estimates.sensors)


def middle_longitude(places: Places) -> float:
    """Return the places' mean longitude, even if they lie on both sides of the antimeridian."""
    if places.raster:
        return float(places.raster.longitudes.mean())
    return float(np.degrees(np.angle(np.nanmean(np.exp(1j * np.radians(places.positions[:, 1]))))))


def near_longitude(longitudes: Array, middle: float) -> Array:
    return middle + (longitudes - middle + 180) % 360 - 180


def lines_within(lines: Sequence[Array], region: Region, side: int) -> list[Array]:
    """Return the stretches of the lines that may show in a map of a region, `side` pixels across.

    A line is rows of longitude and latitude. It is also tried a turn to the east and to the west,
    as a region may reach past the antimeridian.
    """
    south, west, north, east = region
    low, high = np.array([west, south]), np.array([east, north])
    # With NaN between the lines, a file of many thousands is cut in one pass.
    points = np.concatenate([part for line in lines for part in (line, [[np.nan, np.nan]])])
    pixels = np.floor(points / (high - low) * side)
    points = points[np.r_[True, (pixels[1:] != pixels[:-1]).any(axis=1)]]
    kept = []
    for turn in (-360, 0, 360):
        moved = points + np.array([turn, 0])
        starts, ends = moved[:-1], moved[1:]
        crosses = (np.maximum(starts, ends) >= low) & (np.minimum(starts, ends) <= high)
        _, firsts, counts = runs(crosses.all(axis=1)[None])
        kept += [moved[at : at + count + 1] for at, count in zip(firsts, counts, strict=True)]
    return kept
