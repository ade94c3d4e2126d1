"""A picture of a fitted `MultiTaskGP`: each task's readings, with what the GP makes of them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request
from fieldcast.gp.exact.estimator import FittedGP
from fieldcast.gp.exact.points import Points
from fieldcast.report.style import FILL, READING, as_text, interval_name, label_dates, titled

LEVEL = 0.9
LINE_POINTS, MAP_SIDE, MOST_DOTS = 600, 60, 3_000


def draw_gp(gp: FittedGP, tasks: list[int]) -> Figure:
    """Draw some tasks over the range of all the readings: as curves, or as maps of a plane."""
    inputs = gp.points.inputs
    if (dimensions := inputs.shape[1]) > 2:
        raise InputError(
            f"Only inputs of 1 or 2 dimensions can be drawn, and these have {dimensions}."
        )
    axes = np.linspace(
        inputs.min(axis=0), inputs.max(axis=0), LINE_POINTS if dimensions == 1 else MAP_SIDE
    ).T
    places = np.stack(np.meshgrid(*axes), -1).reshape(-1, dimensions)
    figure = titled(
        f"{gp.process.kernel.name}: readings and predictions", 0.8 + (1 + dimensions) * len(tasks)
    )
    panels = figure.subplots(len(tasks), dimensions, sharex=True, squeeze=False)
    for row, task in zip(panels, tasks, strict=True):
        distribution = gp.distribution(Points(places, np.full(len(places), task)), noisy=True)
        found, own = (
            Request(LEVEL).answer(distribution, "y"),
            np.flatnonzero(gp.points.tasks == task),
        )
        own = own[:: len(own) // MOST_DOTS + 1]
        row[0].set_ylabel(as_text(str(gp.naming.tasks[task])))
        if dimensions == 1:
            _draw_curve(row[0], gp, axes[0], found, own)
            continue
        maps = {
            "median": found["value"],
            f"width of the {interval_name(LEVEL)}": found["upper"] - found["lower"],
        }
        for panel, (label, values), colours in zip(
            row, maps.items(), ("viridis", "Oranges"), strict=True
        ):
            mesh = panel.pcolormesh(*axes, values.reshape(MAP_SIDE, MAP_SIDE), cmap=colours)
            panel.plot(*inputs[own].T, ".", color=READING, markersize=1.5)
            figure.colorbar(mesh, ax=panel, label=label)
    if dimensions == 1:
        figure.legend(
            *panels[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3
        )
    return figure


def _draw_curve(
    panel: Axes, gp: FittedGP, line: Array, found: dict[str, Array], own: Array
) -> None:
    seen = gp.points.inputs[own, 0]
    if (origin := gp.naming.origin) is not None:
        line, seen = (
            (pd.Timestamp(origin, unit="us") + pd.to_timedelta(hours, "h")).to_numpy()
            for hours in (line, seen)
        )
        label_dates(panel)
    panel.fill_between(
        line,
        found["lower"],
        found["upper"],
        color=FILL,
        alpha=0.22,
        linewidth=0,
        label=interval_name(LEVEL),
    )
    panel.plot(line, found["value"], color=FILL, linewidth=1, label="median")
    panel.plot(seen, gp.values[own], ".", color=READING, markersize=2, label="reading")
