"""A picture of a fill: where the gaps are, and the longest ones close up."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import Estimates
from fieldcast.report.style import FILL, READING, TRUTH, interval_name, label_dates, titled

CLOSE_UPS = 3


def draw_fill(estimates: Estimates, truth: Array, title: str) -> Figure:
    """Draw an overview of one variable's gaps, and close-ups of the longest beside the `truth`."""
    (grids,), level = estimates.columns.values(), estimates.request.level
    stations, times = list(estimates.places.names), dates.date2num(estimates.times)

    figure = titled(title, 8.5)
    overview, *close_ups = figure.subplots(1 + CLOSE_UPS, height_ratios=[1.2] + [1] * CLOSE_UPS)
    overview.pcolormesh(
        times, np.arange(len(stations)), grids["observed"], cmap=ListedColormap([FILL, "#e8ecef"])
    )
    overview.set_yticks(range(len(stations)), stations, fontsize=8)
    overview.invert_yaxis()
    overview.set_title("Gaps (orange)", loc="left")

    longest = grids["gap_steps"].max(axis=1)
    for axes, row in zip(close_ups, np.argsort(-longest, kind="stable"), strict=False):
        start = grids["gap_steps"][row].argmax()
        span = slice(max(start - longest[row], 0), start + 2 * longest[row])
        draw_series(
            axes, times[span], {name: grid[row, span] for name, grid in grids.items()}, level
        )
        hidden = np.where(grids["observed"][row], np.nan, truth[row])[span]
        axes.plot(times[span], hidden, ".", color=TRUTH, ms=4, label="truth, unseen by the model")
        axes.set_title(f"{stations[row]}: a gap of {longest[row]} steps", loc="left")
    for axes in figure.axes:
        label_dates(axes)
    figure.legend(
        *close_ups[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        frameon=False,
    )
    return figure


def draw_series(axes: Axes, times: Array, series: dict[str, Array], level: float | None) -> None:
    """Draw one station's readings, fills and interval.

    `series` holds `value`, `lower`, `upper` and `observed`, each with an entry for every time.
    """
    observed = series["observed"].astype(bool)
    # Fills reach to the readings on either side, so that the line is unbroken.
    around_gaps = np.convolve(~observed, [1, 1, 1])[1:-1] > 0
    axes.plot(
        times, np.where(observed, series["value"], np.nan), READING, linewidth=1.2, label="readings"
    )
    axes.plot(
        times, np.where(around_gaps, series["value"], np.nan), FILL, linewidth=1.5, label="filled"
    )
    alone = observed & (np.convolve(observed, [1, 0, 1])[1:-1] == 0)
    axes.plot(times[alone], series["value"][alone], ".", color=READING, markersize=4)
    axes.fill_between(
        times,
        series["lower"],
        series["upper"],
        around_gaps.tolist(),
        color=FILL,
        alpha=0.22,
        linewidth=0,
        label=interval_name(level),
    )
    axes.margins(x=0)
    axes.spines[["top", "right"]].set_visible(False)
