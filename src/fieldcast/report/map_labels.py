"""The lettering of a map's picture: the stations' names, the scale bar and the degrees."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.patheffects import AbstractPathEffect, withStroke
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter
from matplotlib.transforms import offset_copy

from fieldcast.data.arrays import Array
from fieldcast.report.style import as_text

HALO: list[AbstractPathEffect] = [withStroke(linewidth=2.2, foreground="white")]
NAME_SIZE, NAME_GAP = 6.5, 2.5
"""These are in points."""
SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
"""Where a name may stand beside its dot, with the best place first."""
MOST_NAMED = 300
MOST_EVEN_DEGREES = 10
"""Over more degrees of latitude, a degree of longitude changes too much for one scale to hold."""


def add_names(axes: Axes, names: Sequence[str], points: Array, radii: Array) -> int:
    """Write each name where it hides no other name or dot, and return how many are left out.

    `radii` are the sizes of the dots, in points.
    A name that the font has no letters for is left out too, as it would show as a row of boxes.
    """
    font, to_points = FontProperties(size=NAME_SIZE), 72 / axes.figure.dpi
    letters = get_font(findfont(font)).get_charmap()
    low, high = axes.bbox.get_points() * to_points
    dots = axes.transData.transform(points) * to_points
    shown = np.flatnonzero(((dots >= low) & (dots <= high)).all(axis=1))
    # Each row is the centre and the half sizes of a box that is in use.
    taken = np.column_stack([dots[shown], radii[shown], radii[shown]])
    wanted = [at for at in shown.tolist() if names[at]]
    left_out = len(wanted)
    for at in wanted if len(wanted) <= MOST_NAMED else ():
        text = as_text(" ".join(names[at].split()))
        if not all(ord(letter) in letters for letter in text):
            continue
        half = (
            np.array([text_to_path.get_text_width_height_descent(text, font, False)[0], NAME_SIZE])
            / 2
        )
        for side in SIDES:
            centre = dots[at] + side * (half + (radii[at] + NAME_GAP) / np.hypot(*side))
            overlaps = (np.abs(taken[:, :2] - centre) < taken[:, 2:] + half + 0.5).all(axis=1)
            if not overlaps.any() and (centre - half > low).all() and (centre + half < high).all():
                offset = tuple(centre - dots[at])
                label = axes.annotate(text, points[at], offset, textcoords="offset points")
                label.set(ha="center", va="center", path_effects=HALO, font=font, zorder=5)
                taken, left_out = np.vstack([taken, [*centre, *half]]), left_out - 1
                break
    return left_out


def add_scale_bar(axes: Axes, width_km: float) -> None:
    """Draw a round length under a map that is so wide at its middle latitude."""
    power = 10 ** np.floor(np.log10(width_km / 3))
    length = max(each * power for each in (1, 2, 5) if each * power <= width_km / 3)
    label = f"{length:,g} km" if length >= 1 else f"{1000 * length:g} m"
    south, north = axes.get_ylim()
    if north - south > MOST_EVEN_DEGREES:
        label += f" at {in_degrees('SN')(round((south + north) / 2))}"
    under = offset_copy(axes.transAxes, axes.get_figure(root=True), y=-0.45)
    end = length / width_km
    axes.plot([0, end], [0, 0], "k|-", linewidth=1.2, transform=under, clip_on=False)
    axes.text(end + 0.02, 0, label, transform=under, va="center", fontsize=8)


def in_degrees(letters: str) -> FuncFormatter:
    """Return a formatter that writes 3.5°W for -3.5, given the letters of the two directions."""

    def label(value: float, _position: int | None) -> str:
        degrees = round((value + 180) % 360 - 180, 7)
        return f"{abs(degrees):.9g}°" + (letters[int(degrees > 0)] if degrees % 180 else "")

    return FuncFormatter(label)
