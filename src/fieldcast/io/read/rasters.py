"""Read a GeoTIFF, such as an elevation model, at some positions."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.errors import InputError
from fieldcast.io.read.projection import WGS84

WINDOW = 1024
"""At most this many pixels square are in memory at a time."""
VOIDS = (-9999, -32767, -32768)
LARGEST = 1e30
"""Those codes, and numbers larger than this, mean no data even where the file does not say so."""


def sample_raster(path: Path, positions: Array, crs: str | None = None) -> Array:
    """Return the pixel under each latitude and longitude, or NaN if there is none or it is empty.

    `crs` serves a file that states none.
    """
    if not path.is_file():
        raise InputError(f"{path}: there is no such file.")
    try:
        with (
            warnings.catch_warnings(action="error", category=NotGeoreferencedWarning),
            # Other formats can point at other files, and at servers.
            rasterio.open(path.resolve(), driver="GTiff") as raster,
        ):
            if raster.count != 1:
                raise InputError(f"{path}: it has {raster.count} bands. Save one band alone.")
            if not (system := raster.crs or crs):
                raise InputError(f"{path}: it states no system of positions. Name one with `crs`.")
            return _read_pixels(raster, *_pixels_at(raster, CRS(system), positions))
    except NotGeoreferencedWarning:
        raise InputError(f"{path}: this image does not say where it lies.") from None
    except (RasterioError, ProjError) as error:
        raise InputError(f"{path}: this is not a readable GeoTIFF ({error})") from None


def _pixels_at(
    raster: rasterio.DatasetReader, system: CRS, positions: Array
) -> tuple[Indices, Indices]:
    """Return each position's row and column, which are -1 outside the raster."""
    transformer = Transformer.from_crs(WGS84, system, always_xy=True)
    x, y = transformer.transform(positions[:, 1], positions[:, 0])
    with np.errstate(invalid="ignore"):  # a position that cannot be projected is infinite
        if system.is_geographic:  # its longitudes may run from 0, or across the date line
            west = min(raster.bounds.left, raster.bounds.right)
            x = west + (x - west) % 360
        # GDAL gives the pixels' corners, also where the file gives their centres.
        inverse = np.reshape(~raster.transform, (3, 3))
        columns, rows, _ = np.floor(inverse @ [x, y, np.ones(len(x))])
    is_inside = (rows >= 0) & (rows < raster.height) & (columns >= 0) & (columns < raster.width)
    return np.where(is_inside, rows, -1).astype(int), np.where(is_inside, columns, -1).astype(int)


def _read_pixels(raster: rasterio.DatasetReader, rows: Indices, columns: Indices) -> Array:
    values = np.full(len(rows), np.nan)
    tiles = pd.DataFrame({"row": rows // WINDOW, "column": columns // WINDOW})
    for own in tiles.groupby(["row", "column"]).indices.values():
        if (top := rows[own].min()) < 0:
            continue
        left = columns[own].min()
        window = Window(left, top, np.ptp(columns[own]) + 1, np.ptp(rows[own]) + 1)
        pixels = raster.read(1, window=window, masked=True)[rows[own] - top, columns[own] - left]
        values[own] = pixels.astype(float).filled(np.nan)
    values[np.isin(values, VOIDS) | (np.abs(values) > LARGEST)] = np.nan
    return values * raster.scales[0] + raster.offsets[0]
