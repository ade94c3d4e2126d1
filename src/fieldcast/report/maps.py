"""A picture of a map: for each time and variable, the estimate and its interval's width."""

import warnings
from itertools import product
from typing import BinaryIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.places import Places
from fieldcast.report.style import Picture, interval_name

MOST_SENSORS_DRAWN = 5000


def write_picture(estimates: Estimates, file: BinaryIO) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw_maps(estimates).savefig(file, format="png")


def draw_maps(estimates: Estimates) -> Figure:
    """Draw a row of maps for each variable and time. A variable keeps one colour scale."""
    maps = list(product(estimates.columns.items(), enumerate(estimates.times)))
    request = estimates.request
    across = 3 if request.limits else 2
    figure = Picture(figsize=(5.5 * across, 3.8 * len(maps)), dpi=100, layout="compressed")
    for row, ((name, columns), (at, time)) in zip(
        figure.subplots(len(maps), across, squeeze=False), maps, strict=True
    ):
        widths = columns["upper"] - columns["lower"]
        panels = [
            (columns["value"], "viridis", f"{name} at {time}"),
            (widths, "magma_r", f"width of the {interval_name(request.level)}"),
        ]
        if request.limits:
            title = f"probability above {request.limit(name):g}"
            panels.append((columns[PROBABILITY], "Reds", title))
        for axes, (values, colours, title) in zip(row, panels, strict=True):
            known = values[np.isfinite(values)]
            scale = Normalize(*((known.min(), known.max()) if known.size else (0, 1)))
            _draw(axes, estimates.places, values[:, at], estimates.sensors, colours, scale)
            figure.colorbar(ScalarMappable(scale, colours), ax=axes)
            axes.set_title(title, parse_math=False, fontsize=11)
    return figure


def _draw(
    axes: Axes, places: Places, values: Array, sensors: Array, colours: str, scale: Normalize
) -> None:
    lat, lon = places.positions.T
    middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
    if grid := places.raster:
        middle = grid.longitudes.mean()
        tall, wide = np.divide(grid.cell_degrees, 2)
        west, east = grid.longitudes[0] - wide, grid.longitudes[-1] + wide
        extent = west, east, grid.latitudes[-1] - tall, grid.latitudes[0] + tall
        image = values.reshape(len(grid.latitudes), -1)
        axes.imshow(image, colours, scale, extent=extent, interpolation="nearest")
        axes.autoscale(False)
    else:
        axes.scatter(
            _near(lon, middle), lat, 90, values, marker="s", cmap=colours, norm=scale, ec="black"
        )
    sensors = sensors[:: len(sensors) // MOST_SENSORS_DRAWN + 1]
    size = np.clip(1500 / max(len(sensors), 1), 1, 18)
    axes.scatter(
        _near(sensors[:, 1], middle), sensors[:, 0], size, "white", edgecolors="black", lw=size / 25
    )
    axes.set_aspect(1 / max(np.cos(np.radians(lat.mean())), 0.1))
    axes.set(xlabel="longitude (dots: sensors)" if len(sensors) else "longitude", ylabel="latitude")
    axes.ticklabel_format(useOffset=False)


def _near(longitudes: Array, middle: float) -> Array:
    return middle + (longitudes - middle + 180) % 360 - 180
