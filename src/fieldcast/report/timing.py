"""Figures of a network in time and frequency: its fit, components, delays and spectra."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter

from fieldcast.analysis.explain.fit import Explained
from fieldcast.data.arrays import Array
from fieldcast.data.wording import duration, time_unit
from fieldcast.report.style import FILL, READING, TRUTH, label_dates, titled

SHOWN_STEPS = 500
SHOWN_STATIONS = 3
SHOWN_PAIRS = 4


def draw_fit(name: str, result: Explained, times: pd.DatetimeIndex, level: float) -> Figure:
    """Draw readings and the model, for the stations and spell that best mix gaps and readings."""
    missing = np.isnan(result.values)
    rows, span = _mixed_spell(missing)
    figure = titled(f"{name}: readings, and the model between them", 1.2 + 2 * len(rows))
    clock = times.tz_localize(None)[span].to_numpy()
    for axes, row in zip(figure.subplots(len(rows), squeeze=False)[:, 0], rows, strict=True):
        centre, lower, upper = result.band[:, row, span]
        label = f"{level:.0%} interval of the model, not calibrated"
        axes.fill_between(clock, lower, upper, color=FILL, alpha=0.22, linewidth=0, label=label)
        axes.plot(clock, centre, FILL, linewidth=1, label="posterior mean")
        axes.plot(clock, result.values[row, span], ".", color=READING, ms=3, label="readings")
        axes.set_title(result.summary["stations"][row], loc="left")
        label_dates(axes)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside lower center", ncols=3, frameon=False)
    return figure


def draw_components(name: str, result: Explained, times: pd.DatetimeIndex) -> Figure:
    """Draw the parts of the series with most readings, with a close-up if the record is long."""
    observed = np.isfinite(result.values)
    row = int(observed.sum(axis=1).argmax())
    spans = [slice(None)]
    if len(times) > 2 * SHOWN_STEPS:
        spans.append(_busiest(observed[row]))
    series = {"readings": result.values, **result.series}
    station = result.summary["stations"][row]
    title = f"{name} at {station}: the readings' parts, and their shares of the variance"
    figure = titled(title, 0.8 + 0.95 * len(series), 11)
    panels = figure.subplots(len(series), len(spans), sharex="col", squeeze=False)
    clock, shares = times.tz_localize(None).to_numpy(), result.summary["variance_shares"]
    for columns, (label, values) in zip(panels, series.items(), strict=True):
        colour = READING if label == "readings" else FILL if "cross" in label else TRUTH
        for axes, span in zip(columns, spans, strict=True):
            # At irregular times a reading has no neighbour to draw a line to.
            style = "." if label == "readings" else "-"
            axes.plot(clock[span], values[row, span], style, color=colour, linewidth=0.7, ms=1.5)
            axes.tick_params(labelsize=8)
            label_dates(axes)
        share = f" ({shares[label]:z.0%})" if label in shares else ""
        columns[0].set_title(label + share, loc="left", fontsize=9, pad=2)
    if len(spans) > 1:
        panels[0, 1].set_title("close-up", loc="left", fontsize=9, pad=2)
    return figure


def draw_delays(name: str, result: Explained, level: float) -> Figure:
    """Draw how far each station lags the earliest of its group, with intervals at `level`."""
    delays = result.summary["delays"]
    ends = np.array(
        [[each[end]["hours"] for each in delays] for end in ("delay", "lower", "upper")]
    )
    unit, size = time_unit(np.abs(ends).max())
    centre, lower, upper = ends / size
    figure = titled(f"{name}: who leads whom", 1.6 + 0.22 * len(delays), 8)
    axes = figure.subplots()
    rows = np.arange(len(delays))
    axes.errorbar(
        centre, rows, xerr=[centre - lower, upper - centre], fmt="o", color=TRUTH, capsize=3
    )
    leaders = {each["leader"] for each in delays}
    if len(leaders) > 1:
        names = [f"{each['follower']} (behind {each['leader']})" for each in delays]
    else:
        names = [each["follower"] for each in delays]
    axes.set_yticks(rows, names, fontsize=9)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    earliest = leaders.pop() if len(leaders) == 1 else "the earliest of each group"
    axes.set_xlabel(f"{unit} behind {earliest}, with {level:.0%} intervals")
    axes.grid(alpha=0.3)
    return figure


def draw_spectra(name: str, result: Explained, hours: float) -> Figure:
    """Draw the stations' power by period and, if there are several, coherence and phase.

    `hours` is the length of a step.
    """
    stations, periods = result.summary["stations"], hours / result.frequencies
    power = np.einsum("fmm->fm", result.spectrum).real
    figure = titled(f"{name}: spectra and cross-spectra", 8.5 if len(stations) > 1 else 4)
    top, *lower = figure.subplots(3 if len(stations) > 1 else 1, sharex=True, squeeze=False)[:, 0]
    lines = top.loglog(
        periods, power, linewidth=0.9, color=None if len(stations) <= 10 else READING, alpha=0.7
    )
    if len(stations) <= 10:
        top.legend(lines, stations, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    top.set_ylabel("power of each station")
    marked: list[float] = []
    for period in result.summary["periods"][:6]:
        if np.any(np.abs(np.log(np.array(marked) / period["hours"])) < 0.2):
            continue  # its label would hide a stronger one's
        marked.append(period["hours"])
        top.axvline(period["hours"], color=FILL, linewidth=0.8, linestyle=":")
        place = {"xycoords": top.get_xaxis_transform(), "rotation": 90, "ha": "right", "va": "top"}
        top.annotate(
            duration(period["hours"]), (period["hours"], 0.98), fontsize=8, color=FILL, **place
        )
    if lower:
        _draw_cross_spectra(lower, result, periods, power)
    bottom = figure.axes[-1]
    bottom.xaxis.set_major_formatter(FuncFormatter(lambda hours, _: duration(float(hours), 3)))
    marks = np.array([1 / 3600, 1 / 60, 1 / 6, 1, 6, 24, 168, 720, 8766, 87660, 876600])
    if (shown := marks[(marks >= periods.min()) & (marks <= periods.max())]).size > 1:
        bottom.set_xticks(shown)
    bottom.tick_params(which="minor", bottom=False, labelbottom=False)
    bottom.set_xlabel("period")
    return figure


def _draw_cross_spectra(
    panels: list[Axes], result: Explained, periods: Array, power: Array
) -> None:
    """Draw the best-covered station's coherence and phase with others, most coherent first."""
    stations = result.summary["stations"]
    first = int(np.isfinite(result.values).sum(axis=1).argmax())
    cross = result.spectrum[:, first]
    coherence = np.abs(cross) ** 2 / power / power[:, [first]]
    others = [row for row in np.argsort(-coherence.mean(axis=0)) if row != first]
    picks = np.linspace(0, len(others) - 1, min(SHOWN_PAIRS, len(others))).round().astype(int)
    for other in np.array(others)[picks]:
        panels[0].plot(periods, coherence[:, other], linewidth=1.1)
        degrees = np.where(coherence[:, other] > 0.1, np.angle(cross[:, other], deg=True), np.nan)
        panels[1].plot(periods, degrees, ".", markersize=4)
    names = [stations[others[pick]] for pick in picks]
    panels[0].legend(panels[0].lines, names, fontsize=8, loc="center left", bbox_to_anchor=(1, 0.5))
    panels[0].set(ylabel=f"coherence with {stations[first]}", ylim=(0, 1.02))
    panels[1].set_ylabel(f"degrees behind {stations[first]}")
    panels[1].axhline(0, color=READING, linewidth=0.6)


def _busiest(cells: Array) -> slice:
    """Return the spell of `SHOWN_STEPS` with the most true cells."""
    totals = np.cumsum(np.r_[0, cells])
    width = min(SHOWN_STEPS, len(cells))
    start = int(np.argmax(totals[width:] - totals[:-width]))
    return slice(start, start + width)


def _mixed_spell(missing: Array) -> tuple[Array, slice]:
    """Return the stations and the spell where gaps and readings are most evenly mixed."""
    width = min(SHOWN_STEPS, missing.shape[1])
    totals = np.cumsum(np.pad(missing, ((0, 0), (1, 0))), axis=1)
    counts = totals[:, width:] - totals[:, :-width]
    mixture = np.minimum(counts, (width - counts) / 2)
    start = int(np.sort(mixture, axis=0)[-SHOWN_STATIONS:].sum(axis=0).argmax())
    rows = np.argsort(-mixture[:, start], kind="stable")[:SHOWN_STATIONS]
    return rows, slice(start, start + width)
