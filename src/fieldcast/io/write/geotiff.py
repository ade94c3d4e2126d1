"""A grid's estimates as a GeoTIFF in WGS 84: a band for each time, variable and column."""

from itertools import product
from typing import BinaryIO
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import tifffile

from fieldcast.data.estimates import Estimates

PIXEL_SCALE, TIE_POINT, GEO_KEYS, GDAL_METADATA, GDAL_NODATA = 33550, 33922, 34735, 42112, 42113
WGS84_KEYS = (
    *(1, 1, 0, 3),  # the directory's version, and its number of keys
    *(1024, 0, 1, 2),  # a geographic model
    *(1025, 0, 1, 1),  # a pixel is an area
    *(2048, 0, 1, 4326),
)


def write_geotiff(estimates: Estimates, file: BinaryIO) -> None:
    grid = estimates.places.raster
    assert grid
    by_variable = [list(columns.values()) for columns in estimates.columns.values()]
    bands = np.array(by_variable, np.float32).transpose(3, 0, 1, 2)
    column_names = [column.name for column in estimates.request.columns]
    metadata = ElementTree.Element("GDALMetadata")
    for band, parts in enumerate(product(estimates.times, estimates.variables, column_names)):
        item = ElementTree.SubElement(
            metadata, "Item", name="DESCRIPTION", sample=str(band), role="description"
        )
        # GDAL takes the escapes off twice.
        item.text = escape(" ".join(map(str, parts)))
    tall, wide = grid.cell_degrees
    corner = grid.longitudes[0] - wide / 2, grid.latitudes[0] + tall / 2
    tifffile.imwrite(
        file,
        bands.reshape(-1, len(grid.latitudes), len(grid.longitudes)),
        photometric="minisblack",
        planarconfig="separate",
        compression="zlib",
        metadata=None,
        software="fieldcast",
        extratags=[
            (PIXEL_SCALE, "d", 3, (wide, tall, 0.0), True),
            (TIE_POINT, "d", 6, (0.0, 0.0, 0.0, *corner, 0.0), True),
            (GEO_KEYS, "H", len(WGS84_KEYS), WGS84_KEYS, True),
            (GDAL_METADATA, "s", 0, ElementTree.tostring(metadata).decode(), True),
            (GDAL_NODATA, "s", 0, "nan", True),
        ],
    )
