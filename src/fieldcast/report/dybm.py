"""What a functional DyBM remembers and how it weighs it, after the paper's Figure 1."""

import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure, SubFigure
from scipy.spatial import distance

from fieldcast.data.arrays import Array
from fieldcast.online.paper.learner import Running
from fieldcast.online.paper.settings import Wishes, on_the_earth
from fieldcast.report.style import FILL, READING, titled

TITLES = {"fdybm": "Functional DyBM", "far": "FAR", "gdybm": "G-DyBM", "var": "VAR"}
CELLS = 70
"""A picture has this many cells along each axis."""
MOST_LAGS, MOST_TRACES, COLUMNS = 8, 4, 4
NINETY_PERCENT = 1.645
"""A normal error lies within this many standard deviations nine times in ten."""


@dataclass(frozen=True)
class Canvas:
    """The line or the plane on which fields are drawn."""

    points: Array
    """Its cells' centres as the model sees them, row after row."""
    anchors: Array
    """The anchors' positions along its one or two axes."""
    extent: tuple[float, ...]
    labels: tuple[str, ...]
    caption: str = ""


def draw_dybm(running: Running, wishes: Wishes) -> Figure:
    """Draw the lags, the traces and the forecast that they make, above the weight functions."""
    machine, canvas = running.scaled.machine, _canvas(running, wishes)
    names = {lag: f"lag {lag + 1}" for lag in range(min(machine.lags, MOST_LAGS))}
    for number, decay in enumerate(machine.decays[:MOST_TRACES]):
        names[machine.lags + number] = f"trace, λ = {decay:g}"
    is_line = len(canvas.labels) == 1
    rows = (
        1 if is_line else math.ceil((len(names) + 1) / COLUMNS),
        math.ceil(len(names) / COLUMNS),
    )
    figure = titled(TITLES[wishes.model] + canvas.caption, 0.8 + 2.4 * sum(rows), 11)
    halves = figure.add_gridspec(2, height_ratios=np.add(rows, 0.2))
    above, below = (figure.add_subfigure(half) for half in (halves[0], halves[1]))
    if is_line:
        _draw_curves(above, running, canvas, names)
        _draw_weights_on_a_line(below, running, canvas, names)
    else:
        _draw_maps(above, running, canvas, names)
        _draw_weights_of_one_point(below, running, canvas, names)
    return figure


def _canvas(running: Running, wishes: Wishes) -> Canvas:
    """Span the anchors. Of more than two axes, take those along which the field varies most."""
    anchors = wishes.as_given(running.scaled.anchors)
    if wishes.sphere and np.ptp(anchors[:, 1] % 360) < np.ptp(anchors[:, 1]) - 90:
        anchors[:, 1] %= 360  # the network straddles the date line
    reach = np.ptp(running.scaled.machine.anchors, axis=0)
    shown = [1, 0] if wishes.sphere else sorted(np.argsort(-reach, kind="stable")[:2])
    low, high = anchors[:, shown].min(axis=0), anchors[:, shown].max(axis=0)
    margin = np.where(high > low, (high - low) / 30, 1)
    low, high = low - margin, high + margin
    if wishes.sphere:
        low[1], high[1] = max(low[1], -90), min(high[1], 90)
    ticks = low + (np.arange(CELLS)[:, None] + 0.5) / CELLS * (high - low)
    points = np.tile(anchors.mean(axis=0), (CELLS ** len(shown), 1))
    points[:, shown] = np.column_stack([each.ravel() for each in np.meshgrid(*ticks.T)])
    labels = tuple(f"x[{axis}]" if anchors.shape[1] > 1 else "x" for axis in shown)
    return Canvas(
        on_the_earth(points) if wishes.sphere else points,
        anchors[:, shown],
        tuple(np.column_stack([low, high]).ravel()),
        ("longitude", "latitude") if wishes.sphere else labels,
        ", in a slice through the anchors' middle" if anchors.shape[1] > 2 else "",
    )


def _draw_curves(part: SubFigure, running: Running, canvas: Canvas, names: dict[int, str]) -> None:
    x, lags = canvas.points[:, 0], running.scaled.machine.lags
    remembered = running.scaled.remembered(canvas.points)
    of_lags, of_traces, ahead = part.subplots(1, 3, sharey=True, subplot_kw={"xlabel": "x"})
    for at, name in names.items():
        (of_lags if at < lags else of_traces).plot(x, remembered[at], label=name)
    mean = running.means(canvas.points, 1)[0]
    reach = NINETY_PERCENT * np.sqrt(running.variances(canvas.points, 1)[0])
    ahead.plot(x, mean, color=FILL)
    ahead.fill_between(
        x, mean - reach, mean + reach, color=FILL, alpha=0.2, lw=0, label="90% interval"
    )
    bottom = np.full(len(canvas.anchors), 0.02)
    edge = ahead.get_xaxis_transform()
    ahead.plot(canvas.anchors[:, 0], bottom, "|", color=READING, transform=edge, label="anchors")
    for axes, title in ((of_lags, "lags"), (of_traces, "traces, as means"), (ahead, "next step")):
        axes.set_title(title, fontsize="medium")
        axes.set_ymargin(0.2)  # room for the legend
        axes.set_visible(bool(axes.lines))
        if axes.lines:
            axes.legend(
                fontsize="x-small", loc="upper center", ncols=4, columnspacing=0.8, frameon=False
            )


def _draw_weights_on_a_line(
    part: SubFigure, running: Running, canvas: Canvas, names: dict[int, str]
) -> None:
    weights = _weights(running, canvas.points, canvas.points)[list(names)]
    square = Canvas(canvas.points, canvas.anchors, canvas.extent * 2, ("source", "x"))
    part.suptitle("weight functions: how the past at a source bears on the forecast at x")
    _draw_panels(part, square, weights, list(names.values()), is_signed=True)


def _draw_maps(part: SubFigure, running: Running, canvas: Canvas, names: dict[int, str]) -> None:
    remembered = running.scaled.remembered(canvas.points)[list(names)]
    fields = np.vstack([remembered, running.means(canvas.points, 1)])
    part.suptitle("lags, traces as means, and the forecast")
    titles = [*names.values(), "next step, and anchors"]
    is_signed = min(-fields.min(), fields.max()) > 0.2 * np.ptp(fields)
    panels = _draw_panels(part, canvas, fields, titles, is_signed)
    x, y = canvas.anchors.T
    panels[-1].scatter(x, y, 5, "white", edgecolors="black", linewidths=0.4)


def _draw_weights_of_one_point(
    part: SubFigure, running: Running, canvas: Canvas, names: dict[int, str]
) -> None:
    scaled = running.scaled
    middle = distance.cdist(scaled.machine.anchors, scaled.machine.anchors).sum(axis=1).argmin()
    weights = _weights(running, scaled.anchors[[middle]], canvas.points)[list(names), 0]
    part.suptitle("weight functions: how the past at each place bears on the forecast at the cross")
    for axes in _draw_panels(part, canvas, weights, list(names.values()), is_signed=True):
        axes.plot(*canvas.anchors[middle], "+", color="black", markersize=9)


def _weights(running: Running, points: Array, sources: Array) -> Array:
    """Return the weight functions. A trace's is that of its mean, to compare with a lag's."""
    weights, machine = running.scaled.weight_functions(points, sources), running.scaled.machine
    weights[machine.lags :] /= 1 - machine.decays[:, None, None]
    return weights


def _draw_panels(
    part: SubFigure, canvas: Canvas, fields: Array, titles: list[str], is_signed: bool
) -> list[Axes]:
    """Draw each field as an image. They share their colours and their axes."""
    norm = Normalize(fields.min(), fields.max())
    if is_signed:
        norm = CenteredNorm(0, np.abs(fields).max() or 1)
    rows, panels = math.ceil(len(fields) / COLUMNS), []
    for at, (values, title) in enumerate(zip(fields, titles, strict=True)):
        axes = part.add_subplot(rows, COLUMNS, at + 1)
        image = axes.imshow(
            values.reshape(CELLS, CELLS),
            "RdBu_r" if is_signed else "viridis",
            norm,
            aspect="auto",
            origin="lower",
            extent=canvas.extent,  # type: ignore[arg-type]
        )
        axes.set_title(title, fontsize="medium")
        axes.tick_params(labelleft=at % COLUMNS == 0, labelsize="small")
        axes.locator_params(nbins=4)
        axes.set_xlabel(canvas.labels[0] if at + COLUMNS >= len(fields) else "")
        axes.set_ylabel(canvas.labels[1] if at % COLUMNS == 0 else "")
        panels.append(axes)
    part.colorbar(image, ax=panels, shrink=0.8, aspect=12 * rows, pad=0.02)
    return panels
