"""A grid's estimates as a GeoTIFF in WGS 84: a band for each time, variable and column."""

from itertools import product
from typing import BinaryIO

import numpy as np
import rasterio
from rasterio.transform import Affine

from fieldcast.data.estimates import Estimates


def write_geotiff(estimates: Estimates, file: BinaryIO) -> None:
    grid = estimates.places.raster
    assert grid
    by_variable = [list(columns.values()) for columns in estimates.columns.values()]
    bands = np.array(by_variable, np.float32).transpose(3, 0, 1, 2)
    column_names = [column.name for column in estimates.request.columns]
    labels = list(product(estimates.times, estimates.variables, column_names))
    (tall, wide), shape = grid.cell_degrees, (len(grid.latitudes), len(grid.longitudes))
    west, north = grid.longitudes[0] - wide / 2, grid.latitudes[0] + tall / 2
    with rasterio.open(
        file,
        "w",
        driver="GTiff",
        count=len(labels),
        height=shape[0],
        width=shape[1],
        dtype="float32",
        crs="EPSG:4326",
        transform=Affine(wide, 0, west, 0, -tall, north),
        nodata=np.nan,
        compress="deflate",
        interleave="band",
    ) as raster:
        raster.write(bands.reshape(-1, *shape))
        raster.descriptions = [" ".join(map(str, parts)) for parts in labels]
