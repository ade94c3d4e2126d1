"""The colours, titles and labels that the figures share."""

import io

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

READING = "#33404d"
FILL = "#e2711d"
TRUTH = "#1d78c1"
"""These three are the colours of readings, of estimates, and of held-out truth."""
LONGEST_NAME = 28


class Picture(Figure):
    """A figure that shows itself in a notebook, as a plain one does only after pyplot is used."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def as_text(name: str) -> str:
    """Shorten a long name, and escape its dollar signs, which Matplotlib reads as a formula."""
    if len(name) > LONGEST_NAME:
        name = f"{name[: LONGEST_NAME - 9]}\N{HORIZONTAL ELLIPSIS}{name[-8:]}"
    return name.replace("$", r"\$")


def interval_name(level: float | None) -> str:
    """Return an interval's label. The level is unknown for a table that has lost its summary."""
    return f"{100 * level:g}% interval" if level and level > 0 else "interval"


def titled(title: str, height: float, width: float = 10) -> Figure:
    """Return an empty figure with a title. Its size is in inches."""
    figure = Picture(figsize=(width, height), dpi=110, layout="constrained")
    figure.suptitle(title, fontweight="bold")
    return figure


def label_dates(axes: Axes) -> None:
    """Label the horizontal axis with concise dates."""
    locator = dates.AutoDateLocator()
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
