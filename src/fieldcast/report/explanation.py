"""The figures of an explained variable, partly after Figures 1 and 2 of the GCSM-CC paper."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from matplotlib.ticker import FuncFormatter

from fieldcast.analysis.explain.decomposition import Anatomy, cross_term
from fieldcast.analysis.explain.fit import Explained
from fieldcast.analysis.explain.timing import ranked_delays
from fieldcast.data.arrays import Array
from fieldcast.data.record import Record
from fieldcast.data.wording import duration, time_unit
from fieldcast.report.style import FILL, READING, TRUTH, as_text, label_dates, titled
from fieldcast.store.atomic import replacing


def draw_explanation(
    name: str, result: Explained, record: Record, level: float
) -> Iterator[tuple[str, Figure]]:
    """Yield the kind and the figure, for each kind of figure that has something to show."""
    hours = record.step.hours
    several = len(result.summary["stations"]) > 1
    ranked = ranked_delays(result.summary["delays"])
    has_cross_terms = bool(result.anatomy.strongest_pairs(1))
    kinds: dict[str, tuple[bool, Callable[[str, Explained], Figure]]] = {
        "delays": (bool(ranked), partial(draw_delays, level=level)),
        "spectra": (True, partial(draw_spectra, hours=hours)),
        "components": (True, partial(draw_components, times=record.times)),
        "fit": (True, partial(draw_fit, times=record.times, level=level)),
        "couplings": (several, draw_couplings),
        "cross terms": (has_cross_terms, partial(draw_cross_terms, hours=hours)),
        "structure": (several, draw_structure),
    }
    shown = [as_text(station) for station in result.summary["stations"]]
    delays = [
        {**each, **{role: as_text(each[role]) for role in ("leader", "follower")}}
        for each in ranked
    ]
    result = replace(result, summary=result.summary | {"stations": shown, "delays": delays})
    for kind, (wanted, draw) in kinds.items():
        if wanted:
            yield kind, draw(as_text(name), result)


def write_pdf(figures: Iterable[Figure], path: Path) -> None:
    """Write the figures to a PDF, one a page, with no date, so that reruns give the same file."""
    with replacing(path) as file, PdfPages(file, metadata={"CreationDate": None}) as pages:
        for figure in figures:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Glyph .* missing")
                pages.savefig(figure)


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


SHOWN_TERMS = 3
RING_COMPONENTS = 6


def draw_couplings(name: str, result: Explained) -> Figure:
    """Draw how the strongest components and cross terms couple the stations, as heat maps."""
    anatomy, stations = result.anatomy, result.summary["stations"]
    own = [(each, each) for each in _strongest_components(anatomy, SHOWN_TERMS)]
    rows = [pairs for pairs in (own, anatomy.strongest_pairs(SHOWN_TERMS)) if pairs]
    figure = titled(f"{name}: how the stations are coupled", 0.6 + 3.9 * len(rows), 12)
    for number, pairs in enumerate(rows):
        for column, (first, second) in enumerate(pairs):
            axes = figure.add_subplot(len(rows), len(own), number * len(own) + column + 1)
            image = axes.imshow(_correlations(anatomy, first, second), "RdBu_r", vmin=-1, vmax=1)
            labels = dict.fromkeys(_label(anatomy, each) for each in (first, second))
            axes.set_title("\nwith ".join(labels), fontsize=9)
            size = 8 if len(stations) <= 15 else 5
            axes.set_xticks(range(len(stations)), stations, rotation=90, fontsize=size)
            axes.set_yticks(range(len(stations)), stations, fontsize=size)
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="coupling, as a correlation")
    return figure


def draw_cross_terms(name: str, result: Explained, hours: float) -> Figure:
    """Draw the strongest cross terms between the first and last station, by lag and frequency.

    `hours` is the length of a step.
    """
    anatomy, stations = result.anatomy, result.summary["stations"]
    pairs = anatomy.strongest_pairs(SHOWN_TERMS)
    figure = titled(f"{name}: cross terms between {stations[0]} and {stations[-1]}", 6.2, 12)
    panels = figure.subplots(2, len(pairs), squeeze=False).T
    for (in_time, in_frequency), pair in zip(panels, pairs, strict=True):
        signed = cross_term(anatomy.kernel, *pair)
        parts = signed[0][1].components
        narrow = parts.variances[:, 0, 0].argmin()
        centre, width = abs(parts.means[narrow, 0, 0]), np.sqrt(parts.variances[narrow, 0, 0])
        reach = min(0.45 / width, 15 / (centre + 1e-12)) + np.ptp(parts.delays)
        lags = np.linspace(-reach, reach, 601)
        frequencies = np.linspace(max(centre - 5 * width, 0), centre + 5 * width, 300)
        covariance = sum(sign * kernel.covariance(lags)[:, 0, -1] for sign, kernel in signed)
        density = sum(sign * kernel.spectrum(frequencies)[:, 0, -1] for sign, kernel in signed)

        unit, size = time_unit(reach * hours)
        in_time.plot(lags * hours / size, covariance, TRUTH, linewidth=1)
        in_time.set_title("\nwith ".join(_label(anatomy, each) for each in pair), fontsize=9)
        in_time.set_xlabel(f"lag in {unit}")
        unit, size = time_unit(3 * hours / frequencies[-1])
        cycles = frequencies / hours * size
        in_frequency.plot(cycles, np.real(density), TRUTH, label="real part")
        in_frequency.plot(cycles, np.imag(density), FILL, linestyle="--", label="imaginary part")
        in_frequency.set_xlabel(f"cycles per {unit.removesuffix('s')}")
        for axes in (in_time, in_frequency):
            axes.axhline(0, color=READING, linewidth=0.5)
    panels[0, 0].set_ylabel("share of the correlation")
    panels[0, 1].set_ylabel("spectral density")
    panels[0, 1].legend(fontsize=8)
    return figure


def draw_structure(name: str, result: Explained) -> Figure:
    """Draw components on a ring, joined by their cross terms, each with its correlations inside."""
    anatomy, count = result.anatomy, len(result.summary["stations"])
    chosen = _strongest_components(anatomy, RING_COMPONENTS)
    figure = titled(f"{name}: the strongest components, and how they depend on each other", 8.5, 9)
    axes = figure.subplots()
    centres = dict(zip(chosen, _ring(len(chosen)), strict=True))
    for first, second in combinations(chosen, 2):
        sizes = anatomy.strengths[[first, first, second], [second, first, second]]
        if (dependence := sizes[0] / np.sqrt(sizes[1] * sizes[2])) > 0.05:
            line = np.transpose([centres[first], centres[second]])
            axes.plot(*line, color=FILL, linestyle="--", linewidth=4 * dependence, zorder=0)
    for component, centre in centres.items():
        axes.add_patch(Circle(centre, 0.3, facecolor="white", edgecolor=READING))
        dots, pairs = centre + 0.25 * _ring(count), np.triu_indices(count, 1)
        correlations = _correlations(anatomy, component, component)[pairs]
        links = LineCollection(
            list(dots[np.transpose(pairs)]), cmap="RdBu_r", linewidths=min(8 / count, 2)
        )
        links.set(array=correlations, clim=(-1, 1))
        axes.add_collection(links)
        axes.plot(*dots.T, "o", color=READING, markersize=min(60 / count + 1, 6))
        x, y = centre + np.array([0, 0.36 if centre[1] >= 0 else -0.37])
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        axes.text(x, y, _label(anatomy, component), ha="center", va="center", fontsize=9, bbox=box)
    axes.set(aspect="equal", xlim=(-1.45, 1.45), ylim=(-1.45, 1.45))
    axes.set_axis_off()
    figure.colorbar(links, ax=axes, shrink=0.5, label="correlation of two stations (dots)")
    if anatomy.kernel.form.cross_terms:
        figure.supxlabel("A dashed line is a cross term: the thicker, the stronger.", fontsize=10)
    return figure


def _strongest_components(anatomy: Anatomy, count: int) -> list[int]:
    """Return the numbers of the `count` strongest components, in rising order of number."""
    return sorted(np.argsort(-np.diag(anatomy.strengths))[:count].tolist())


def _label(anatomy: Anatomy, component: int) -> str:
    return f"{component}: {anatomy.labels[component]}"


def _correlations(anatomy: Anatomy, first: int, second: int) -> Array:
    """Return the coupling of two components, scaled as a correlation: stations by stations."""
    kernel = anatomy.kernel
    sizes = (np.sqrt(np.diag(kernel.coupling(each, each)).real) for each in (first, second))
    return kernel.coupling(first, second).real / np.outer(*sizes)


def _ring(count: int) -> Array:
    """Return `count` points evenly spread on the unit circle, or its centre if there is one."""
    if count == 1:
        return np.zeros((1, 2))
    angles = 2 * np.pi * np.arange(count) / count
    return np.column_stack([np.sin(angles), np.cos(angles)])
