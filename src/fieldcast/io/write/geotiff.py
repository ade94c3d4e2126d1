"""A grid's estimates as a GeoTIFF in WGS 84: a band for each time, variable and column."""

from itertools import product
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import numpy as np
import tifffile

from fieldcast.data.atomic import replacing
from fieldcast.data.places import Estimates

MOST_BANDS = 65_535
PIXEL_SCALE, TIE_POINT, GEO_KEYS, GDAL_METADATA, GDAL_NODATA = 33550, 33922, 34735, 42112, 42113
WGS84_KEYS = (
    *(1, 1, 0, 3),  # the directory's version, and its number of keys
    *(1024, 0, 1, 2),  # a geographic model
    *(1025, 0, 1, 1),  # a pixel is an area
    *(2048, 0, 1, 4326),
)


def write_geotiff(estimates: Estimates, path: Path) -> None:
    grid = estimates.places.grid
    assert grid
    bands = np.array(list(estimates.values.values()), np.float32).transpose(2, 0, 1, 3)
    metadata = ElementTree.Element("GDALMetadata")
    for band, parts in enumerate(
        product(estimates.times, estimates.values, estimates.question.columns)
    ):
        item = ElementTree.SubElement(
            metadata, "Item", name="DESCRIPTION", sample=str(band), role="description"
        )
        # GDAL takes the escapes off twice.
        item.text = escape(" ".join(map(str, parts)))
    tall, wide = grid.cell_degrees
    corner = grid.longitudes[0] - wide / 2, grid.latitudes[0] + tall / 2
    with replacing(path) as file:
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
