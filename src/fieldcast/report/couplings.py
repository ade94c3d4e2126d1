"""Figures of a kernel's parts, after Figures 1 and 2 of the GCSM-CC paper."""

from itertools import combinations

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle

from fieldcast.analysis.explain.decomposition import Anatomy, cross_term
from fieldcast.analysis.explain.fit import Explained
from fieldcast.data.arrays import Array
from fieldcast.data.wording import time_unit
from fieldcast.report.style import FILL, READING, TRUTH, titled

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
