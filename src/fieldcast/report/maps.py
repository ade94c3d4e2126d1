"""A picture of a map: for each time and variable, the median, the width and any chance.

The layout is worked out in inches, so that names can be placed before anything is drawn.
"""

import warnings
from dataclasses import dataclass
from itertools import product
from typing import BinaryIO, NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import LineCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.places import KM_IN_DEGREE, Places, Region
from fieldcast.report.basemap import lines_within, middle_longitude, near_longitude, sensors_behind
from fieldcast.report.map_labels import HALO, add_names, add_scale_bar, in_degrees
from fieldcast.report.sentences import is_undated, label_of
from fieldcast.report.style import READING, Picture, interval_name

MOST_SENSORS_DRAWN = 5000
LONGER_SIDE, SHORTEST_SIDE = 5.0, 2.5
LEFT, RIGHT, TOP, BOTTOM = 0.7, 1.0, 0.45, 1.15
"""A map's size and margins, in inches."""
DOT_RADIUS, RING_RADIUS = 2.5, 8
"""The room that a sensor and a listed place take, in points."""
PRINT_DPI, MOST_PIXELS = 200, 30_000_000
LIMIT = "#e6194b"


class Panel(NamedTuple):
    values: Array
    """Places by times."""
    colours: str
    title: str
    unit: str
    scale: Normalize


@dataclass(frozen=True)
class Frame:
    """The region that every map of a picture shows, and its size in inches."""

    region: Region
    width: float
    height: float

    @classmethod
    def around(cls, estimates: Estimates) -> Self:
        places = estimates.places
        if grid := places.raster:
            lat, lon, margins = grid.latitudes, grid.longitudes, np.divide(grid.cell_degrees, 2)
        else:
            lat, lon = np.concatenate([places.positions, estimates.sensors]).T
            lon = near_longitude(lon, middle_longitude(places))
            margins = np.full(2, max(0.08 * np.ptp(lat), 0.08 * np.ptp(lon), 0.005))
        middle = np.array([lat.min() + lat.max(), lon.min() + lon.max()]) / 2
        degrees = np.array([np.ptp(lat), np.ptp(lon)]) + 2 * margins
        true_sides = degrees * [1, max(np.cos(np.radians(middle[0])), 0.1)]
        inches = LONGER_SIDE * true_sides / true_sides.max()
        # A thin strip gets blank space on both sides, to leave room for the titles.
        degrees *= np.maximum(SHORTEST_SIDE / inches, 1)
        height, width = np.maximum(inches, SHORTEST_SIDE)
        (south, west), (north, east) = middle - degrees / 2, middle + degrees / 2
        return cls((south, west, north, east), width, height)

    def points(self, places: Places) -> Array:
        """Return rows of longitude and latitude, on the map's side of the antimeridian."""
        lat, lon = places.positions.T
        return np.column_stack([near_longitude(lon, (self.region[1] + self.region[3]) / 2), lat])


def write_picture(estimates: Estimates, file: BinaryIO) -> None:
    figure = draw_maps(estimates)
    dpi = min(PRINT_DPI, int(np.sqrt(MOST_PIXELS / figure.get_size_inches().prod())))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format="png", dpi=dpi)


def draw_maps(estimates: Estimates) -> Figure:
    """Draw a row of maps for each variable and time. A variable keeps one colour scale."""
    frame, rows = (
        Frame.around(estimates),
        list(product(estimates.columns, range(len(estimates.times)))),
    )
    panels = {name: _panels(estimates, name) for name in estimates.columns}
    cell = np.array([LEFT + frame.width + RIGHT, BOTTOM + frame.height + TOP])
    size = cell * [max(map(len, panels.values())), len(rows)]
    figure = Picture(figsize=tuple(size), dpi=100)
    outlines = []
    if estimates.outlines:
        outlines = lines_within(estimates.outlines, frame.region, int(PRINT_DPI * LONGER_SIDE))

    def add_axes(corner: Array, width: float) -> Axes:
        return figure.add_axes((*corner / size, width / size[0], frame.height / size[1]))

    for row, (name, at) in enumerate(rows):
        for column, panel in enumerate(panels[name]):
            corner = cell * [column, len(rows) - 1 - row] + [LEFT, BOTTOM]
            axes = add_axes(corner, frame.width)
            bar = add_axes(corner + np.array([frame.width + 0.1, 0]), 0.14)
            _draw_panel(axes, frame, estimates, name, panel, at, outlines)
            figure.colorbar(ScalarMappable(panel.scale, panel.colours), bar)
            bar.set_ylabel(panel.unit, parse_math=False, fontsize=9)
            bar.tick_params(labelsize=8)
            bar.ticklabel_format(useOffset=False)
            is_dated = not column and not is_undated(estimates.times)
            title = f"{panel.title}, {_moment(estimates.times, at)}" if is_dated else panel.title
            axes.set_title(title, parse_math=False, fontsize=11, loc="left")
            if not column:
                _annotate(axes, frame, estimates, name, at)
                if bar.viewLim.containsy(limit := estimates.request.limit(name)):
                    bar.axhline(limit, color=LIMIT)
    return figure


def _panels(estimates: Estimates, name: str) -> list[Panel]:
    def spanning(values: Array) -> Normalize:
        known = values[np.isfinite(values)]
        return Normalize(*((known.min(), known.max()) if known.size else (0, 1)))

    columns, variable, request = (
        estimates.columns[name],
        estimates.variables[name],
        estimates.request,
    )
    values, widths, unit = columns["value"], columns["upper"] - columns["lower"], variable.unit
    panels = [
        Panel(values, "viridis", label_of(variable), "median", spanning(values)),
        Panel(
            widths,
            "magma_r",
            f"Width of the {interval_name(request.level)}",
            unit,
            spanning(widths),
        ),
    ]
    if np.isfinite(limit := request.limit(name)):
        title = f"Chance above {limit:g} {unit}".rstrip()
        panels.append(Panel(100 * columns[PROBABILITY], "Reds", title, "%", Normalize(0, 100)))
    return panels


def _moment(times: pd.DatetimeIndex, at: int) -> str:
    clock = "%H:%M:%S" if times.second.any() else "%H:%M"
    hour = "" if (times == times.normalize()).all() else f" {times[at]:{clock} %Z}".rstrip()
    return f"{times[at].day} {times[at]:%b %Y}{hour}"


def _draw_panel(
    axes: Axes,
    frame: Frame,
    estimates: Estimates,
    name: str,
    panel: Panel,
    at: int,
    outlines: list[Array],
) -> None:
    places, values = estimates.places, panel.values[:, at]
    if grid := places.raster:
        tall, wide = np.divide(grid.cell_degrees, 2)
        west, east = grid.longitudes[0] - wide, grid.longitudes[-1] + wide
        extent = west, east, grid.latitudes[-1] - tall, grid.latitudes[0] + tall
        image = values.reshape(len(grid.latitudes), -1)
        axes.imshow(
            image, panel.colours, panel.scale, aspect="auto", extent=extent, interpolation="nearest"
        )
    else:
        x, y = frame.points(places).T
        axes.scatter(
            x, y, 80, values, marker="s", cmap=panel.colours, norm=panel.scale, ec="k", zorder=3
        )
    for colour, width in (("white", 1.5), (READING, 0.6)) if outlines else ():
        axes.add_collection(LineCollection(outlines, colors=colour, linewidths=width, zorder=2))
    sensors = frame.points(sensors_behind(estimates, name))
    x, y = sensors[:: len(sensors) // MOST_SENSORS_DRAWN + 1].T
    size = np.clip(1500 / max(len(x), 1), 1, 16)
    axes.scatter(x, y, size, "white", edgecolors="black", lw=size / 25, zorder=4)
    south, west, north, east = frame.region
    axes.set(xlim=(west, east), ylim=(south, north))
    for axis, inches, letters in (
        (axes.xaxis, frame.width, "WE"),
        (axes.yaxis, frame.height, "SN"),
    ):
        axis.set_major_locator(MaxNLocator(int(inches) + 2, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(in_degrees(letters))
    axes.tick_params(labelsize=8)


def _annotate(axes: Axes, frame: Frame, estimates: Estimates, name: str, at: int) -> None:
    """Add the names, the limit, the scale bar and the key to a row's first map."""
    places, sensors = estimates.places, sensors_behind(estimates, name)
    named = [sensors] if places.raster else [places, sensors]
    points = np.concatenate([frame.points(each) for each in named])
    radii = [DOT_RADIUS if each is sensors else RING_RADIUS for each in named for _ in each.names]
    names = [label for each in named for label in each.names]
    unnamed = add_names(axes, names, points, np.array(radii))
    key: dict[str, Artist] = {}
    if sensors.names:
        dot = Line2D([], [], ls="", marker="o", markersize=4, mfc="white", mec="black", mew=0.6)
        key["sensor" + (f" ({unnamed:,} not named)" if unnamed else "")] = dot
    if np.isfinite(estimates.request.limit(name)):
        key |= _draw_limit(axes, frame, estimates, name, at)
    south, west, north, east = frame.region
    add_scale_bar(axes, (east - west) * KM_IN_DEGREE * np.cos(np.radians((south + north) / 2)))
    if key:
        place = (0, -0.62 / frame.height)
        style = {"frameon": False, "fontsize": 8, "borderaxespad": 0, "borderpad": 0}
        legend = axes.legend(key.values(), key, loc="upper left", bbox_to_anchor=place, **style)
        for text in legend.get_texts():
            text.set_parse_math(False)


def _draw_limit(
    axes: Axes, frame: Frame, estimates: Estimates, name: str, at: int
) -> dict[str, Artist]:
    """Mark where the median is above the limit, and return the entry of the key that says so."""
    values, limit = estimates.columns[name]["value"][:, at], estimates.request.limit(name)
    is_above, named = values > limit, f"{limit:g} {estimates.variables[name].unit}".rstrip()
    if not is_above.any() or is_above.all():
        where = "everywhere" if is_above.any() else "nowhere"
        return {f"the median is {where} above {named}": Line2D([], [], ls="")}
    grid = estimates.places.raster
    if grid and min(shape := (len(grid.latitudes), len(grid.longitudes))) > 1:
        surface = grid.longitudes, grid.latitudes, values.reshape(shape)
        contour = axes.contour(*surface, [limit], colors=LIMIT, linewidths=1.3, linestyles="solid")
        contour.set(path_effects=HALO, zorder=2.5)
        return {f"the median is {named}": Line2D([], [], color=LIMIT, linewidth=1.3)}
    x, y = frame.points(estimates.places)[is_above].T
    axes.scatter(x, y, (2 * RING_RADIUS) ** 2, "none", edgecolors=LIMIT, linewidths=1.3, zorder=3)
    ring = Line2D([], [], ls="", marker="o", mfc="none", mec=LIMIT)
    return {f"the median is above {named}": ring}
