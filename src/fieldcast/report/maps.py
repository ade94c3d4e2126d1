"""A picture of a map: for each time and variable, the estimate and its interval's width."""

import warnings
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from fieldcast.data.arrays import Array
from fieldcast.data.atomic import replacing
from fieldcast.data.places import Estimates, Places
from fieldcast.report.style import Picture, interval_name

MOST_MAPS = 24
MOST_SENSORS_DRAWN = 5000


def write_picture(estimates: Estimates, path: Path) -> None:
    with replacing(path) as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        draw_maps(estimates).savefig(file, format="png")


def draw_maps(estimates: Estimates) -> Figure:
    """One variable keeps one colour scale, so that its times can be compared."""
    maps = list(product(estimates.values.items(), enumerate(estimates.times)))
    question = estimates.question
    across = 2 + bool(question.limits)
    figure = Picture(figsize=(5.5 * across, 3.8 * len(maps)), dpi=100, layout="compressed")
    for row, ((name, (value, lower, upper, _, *more)), (at, time)) in zip(
        figure.subplots(len(maps), across, squeeze=False), maps, strict=True
    ):
        panels = (
            (value, "viridis", f"{name} at {time}"),
            (upper - lower, "magma_r", f"width of the {interval_name(question.level)}"),
            *((each, "Reds", f"probability above {question.limit(name):g}") for each in more),
        )
        for axes, (values, colours, title) in zip(row, panels, strict=True):
            known = values[np.isfinite(values)]
            scale = Normalize(*((known.min(), known.max()) if known.size else (0, 1)))
            _draw(axes, estimates.places, values[at], estimates.sensors, colours, scale)
            figure.colorbar(ScalarMappable(scale, colours), ax=axes)
            axes.set_title(title, parse_math=False, fontsize=11)
    return figure


def _draw(
    axes: Axes, places: Places, values: Array, sensors: Array, colours: str, scale: Normalize
) -> None:
    lat, lon = places.positions.T
    middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
    if grid := places.grid:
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
    axes.set(xlabel="longitude" + " (dots: sensors)" * bool(len(sensors)), ylabel="latitude")
    axes.ticklabel_format(useOffset=False)


def _near(longitudes: Array, middle: float) -> Array:
    return middle + (longitudes - middle + 180) % 360 - 180
