"""Pictures of one variable of a result."""

import numpy as np
import pandas as pd
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from fieldcast.analysis.backtest.scores import DEFAULT
from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates, Request
from fieldcast.data.places import Places, Raster
from fieldcast.data.units import split_unit
from fieldcast.data.variables import Variable
from fieldcast.report.maps import draw_maps
from fieldcast.report.style import FILL, READING, TRUTH, as_text, interval_name, label_dates, titled

SHOWN_STATIONS, MOST_STATIONS, MOST_TICKS = 4, 24, 40


def draw_result(table: pd.DataFrame, level: float | None, is_chosen: bool) -> Figure:
    """Draw the picture that suits the table. `is_chosen` says that the user picked the stations."""
    if "mae" in table:
        return _draw_backtest(table)
    if "lat" in table and not is_chosen:
        return draw_maps(_last_map(table, level))
    stations = table.dropna(subset="value").groupby("station", sort=False)
    order = (
        stations["observed"].mean().sort_values(kind="stable")
        if "observed" in table
        else stations.size()
    )
    names = list(order.index[: MOST_STATIONS if is_chosen else SHOWN_STATIONS])
    statistics = list(table["statistic"].unique()) if "statistic" in table else [""]
    rest = f" ({len(names)} of {len(order)} stations)" if len(names) < len(order) else ""
    figure = titled(_title(table) + rest, 1.1 + 1.8 * len(names))
    rows = figure.subplots(len(names), len(statistics), sharex=True, squeeze=False)
    for name, row in zip(names, rows, strict=True):
        for statistic, axes in zip(statistics, row, strict=True):
            own = table[table["station"] == name]
            if statistic:
                _draw_statistic(axes, own[own["statistic"] == statistic], level)
            elif "observed" in own:
                draw_series(
                    axes, own["time"].to_numpy(), {c: own[c].to_numpy() for c in own}, level
                )
            else:
                _draw_estimate(axes, own, level)
            heading = f"{as_text(name)}: {statistic.replace('_', ' ')}".removesuffix(": ")
            axes.set_title(heading, loc="left")
            axes.spines[["top", "right"]].set_visible(False)
            label_dates(axes)
    _legend(figure)
    return figure


def _title(table: pd.DataFrame) -> str:
    unit = table["unit"].iloc[0] if "unit" in table else ""
    name = split_unit(table["variable"].iloc[0])[0] if unit else table["variable"].iloc[0]
    return as_text(name) + (f", in {as_text(unit)}" if unit else "")


def _legend(figure: Figure) -> None:
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=5, frameon=False)


def _draw_estimate(axes: Axes, rows: pd.DataFrame, level: float | None) -> None:
    axes.plot(
        rows["time"], rows["value"], TRUTH, marker="." if len(rows) < 50 else "", label="median"
    )
    band = rows["time"], rows["lower"], rows["upper"]
    if len(rows) == 1:
        axes.vlines(*band, color=TRUTH, label=interval_name(level))
    else:
        axes.fill_between(*band, color=TRUTH, alpha=0.22, lw=0, label=interval_name(level))


def _draw_statistic(axes: Axes, rows: pd.DataFrame, level: float | None) -> None:
    axes.vlines(rows["time"], rows["lower"], rows["upper"], FILL, label=interval_name(level))
    axes.plot(rows["time"], rows["value"], "o", color=FILL, ms=4, label="with the gaps filled")
    axes.plot(rows["time"], rows["observed_only"], "x", color=READING, ms=5, label="readings only")


def _draw_backtest(table: pd.DataFrame) -> Figure:
    groupings = [by for by in table["by"].unique() if by != "all"] or ["all"]
    figure = titled(
        f"{_title(table)}: mean absolute error on hidden readings", 0.8 + 2.9 * len(groupings)
    )
    for by, (axes,) in zip(groupings, figure.subplots(len(groupings), squeeze=False), strict=True):
        rows = table[table["by"] == by]
        groups = pd.Index(rows["group"].unique())
        axes.set_prop_cycle(color=[TRUTH, READING, "#9aa5b1", "#2f9e6b", "#8e5bbf", "#c9a400"])
        for method, own in rows.groupby("method", sort=False):
            axes.plot(
                groups.get_indexer(pd.Index(own["group"])),
                own["mae"],
                "o" if by == "station" else "o-",
                markersize=4,
                label=method,
                **({"color": FILL, "zorder": 3} if method == DEFAULT else {}),
            )
        ticks = range(0, len(groups), -(-len(groups) // MOST_TICKS))
        axes.set_xticks(
            ticks, [as_text(groups[at]) for at in ticks], rotation=90 if len(groups) > 6 else 0
        )
        axes.set_title(f"by {by}", loc="left")
        axes.set_ylim(bottom=0)
        axes.spines[["top", "right"]].set_visible(False)
    _legend(figure)
    return figure


def _last_map(table: pd.DataFrame, level: float | None) -> Estimates:
    rows = table[table["time"] == table["time"].max()]
    name, positions, grid = rows["variable"].iloc[0], rows[["lat", "lon"]].to_numpy(), None
    latitudes, longitudes = (pd.unique(each) for each in positions.T)
    cells = np.stack(np.meshgrid(latitudes, longitudes, indexing="ij"), axis=-1).reshape(-1, 2)
    if min(len(latitudes), len(longitudes)) > 2 and np.array_equal(cells, positions):
        longitudes = np.unwrap(longitudes, period=360)
        grid = Raster(latitudes, longitudes, (-np.diff(latitudes)[0], np.diff(longitudes)[0]))
    has_limit = PROBABILITY in rows and "limit" in rows and rows["limit"].notna().any()
    request = Request(level or np.nan, {name: rows["limit"].iloc[0]} if has_limit else {})
    columns = {column.name: rows[[column.name]].to_numpy() for column in request.columns}
    times, places = (
        pd.DatetimeIndex(rows["time"][:1]),
        Places(tuple(rows["station"]), positions, grid),
    )
    variable = Variable(name, rows["unit"].iloc[0] if "unit" in rows else "")
    return Estimates(times, places, {name: variable}, request, {name: columns})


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
