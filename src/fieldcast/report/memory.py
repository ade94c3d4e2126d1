"""What a functional DyBM remembers, as maps: the paper's Figure 1."""

import numpy as np
from matplotlib.figure import Figure

from fieldcast.data.places import unit_vectors
from fieldcast.online.paper.dybm import LAGS, Dybm


def draw_memory(machine: Dybm, label: str) -> Figure:
    """Draw the lags, the traces, and the forecast that they make, as maps of the globe."""
    lat, lon = np.meshgrid(np.arange(-88, 90, 4), np.arange(-178, 180, 4), indexing="ij")
    points = unit_vectors(np.column_stack([lat.ravel(), lon.ravel()]))
    # A trace sums 1 / (1 - decay) patterns; as a mean it shares the lags' colours.
    means = machine.memory[0] * np.r_[np.ones(LAGS), 1 - machine.decays][:, None]
    fields = [
        *machine.interpolate(means, points),
        machine.field(machine.output(machine.memory)[0], points),
    ]
    titles = [
        *(f"pattern at t \N{MINUS SIGN} {lag + 1}" for lag in range(LAGS)),
        *(f"trace as a mean, λ = {decay:g}" for decay in machine.decays),
        "forecast for t (dots: anchors)",
    ]
    rows = len(fields) // LAGS + 1
    figure = Figure(figsize=(11, 2.1 * rows), layout="constrained")
    limit = np.abs(fields).max()
    for number, (values, title) in enumerate(zip(fields, titles, strict=True), start=1):
        cell = number + 1 if number == len(fields) else number  # centres the forecast in its row
        axes = figure.add_subplot(
            rows, LAGS, cell, title=title, xticks=[-180, 0, 180], yticks=[-90, 0, 90]
        )
        image = axes.imshow(
            values.reshape(lat.shape),
            "RdBu_r",
            vmin=-limit,
            vmax=limit,
            origin="lower",
            extent=(-180, 180, -90, 90),
        )
    x, y, z = machine.anchors.T
    axes.scatter(np.degrees(np.arctan2(y, x)), np.degrees(np.arcsin(z)), 3, "black")
    figure.colorbar(image, ax=figure.axes, label=label, shrink=0.7)
    return figure
