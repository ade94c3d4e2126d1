"""Pick the readings that a surface is fitted to, as grids of stations that stay in place."""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.places import unit_vectors
from fieldcast.data.record import MOST_STATIONS, Grid, Rows
from fieldcast.models.forecast.aggregation import Aggregation
from fieldcast.online.engine import Batch
from fieldcast.screening.screen import ScreenedRecord, screen

FEWEST_PLACES = 4
MOST_IN_ONE_TILE = 1_500
CORE_STATIONS, TILE_STATIONS = 250, 500
"""A larger network is cut into cores, each of which is mapped with the stations around it."""
MOST_CELLS = 10_000_000
SHORT_RECORD = 10
"""In a record of more steps than this, a station needs two readings."""
MARGIN_STEPS = 10_000
"""Readings further than this from every wanted step are not used."""
NEEDS = f"{FEWEST_PLACES} to {MOST_STATIONS:,} fixed places, in up to {MOST_CELLS:,} cells"


def fixed_tiles(record: ScreenedRecord, name: str, steps: Indices) -> list[tuple[Grid, Array]]:
    """Return a variable's trusted readings around the sorted steps, or nothing if they do not suit.

    Each tile is a grid, and the positions of its core. A grid starts and ends with a reading.
    """
    rows = record.rows.with_values({name: record.rows.values[name]})
    rows = rows[np.isin(rows.steps, _steps_around(rows, steps))]
    is_single = rows.steps[0] == rows.last_step
    # One step shows no anomalies to carry forward.
    if (is_single and steps[-1] > rows.last_step) or (not record.is_gridded and rows.moves()):
        return []
    stations = len(pd.unique(rows.stations))
    if stations > MOST_STATIONS or stations * (rows.last_step + 1 - rows.steps[0]) > MOST_CELLS:
        return []
    if record.clock.is_binned:
        rows = _gathered(rows, name, record.variables[name].kind == "amount")
    if not len(rows):
        return []
    grid = rows.to_grid()
    if not record.is_gridded:
        grid = screen(record.with_source(grid)).mappable.grid
    is_read = np.isfinite(grid.values[name]) & np.isfinite(grid.positions[:, :1])
    counts = is_read.sum(axis=1)
    usable = np.flatnonzero(counts >= (1 if len(grid.times) <= SHORT_RECORD else 2))
    # Readings that are mostly each at a new place are as good as those of moving sensors.
    if not len(usable) or (not is_single and counts[counts > 1].sum() < counts.sum() / 2):
        return []
    tiles = []
    for core, seen in _cut(unit_vectors(grid.positions[usable])):
        heard = np.flatnonzero(is_read[usable[seen]].any(axis=0))
        tile = grid.part(usable[seen], slice(heard[0], heard[-1] + 1))
        if len(np.unique(tile.positions, axis=0)) < FEWEST_PLACES:
            return []
        tiles.append((tile, grid.positions[usable[core]]))
    return tiles


def _cut(points: Array) -> list[tuple[Indices, Indices]]:
    """Return each tile's core, and all its stations. Cores are halved across their longest side."""
    cores = [np.arange(len(points))]
    if len(points) <= MOST_IN_ONE_TILE:
        return [(cores[0], cores[0])]
    while len(cores[0]) > CORE_STATIONS:
        ordered = (
            own[points[own, np.ptp(points[own], axis=0).argmax()].argsort()] for own in cores
        )
        cores = [half for own in ordered for half in np.array_split(own, 2)]
    nearness = (np.argsort(KDTree(points[own]).query(points)[0], kind="stable") for own in cores)
    return [(own, np.sort(near[:TILE_STATIONS])) for own, near in zip(cores, nearness, strict=True)]


def _steps_around(rows: Rows, steps: Indices) -> Indices:
    """Return the steps from the last reading before the wanted ones to the last, with margins."""
    start = rows.steps[max(np.searchsorted(rows.steps, steps[0], "right") - 1, 0)]
    end = int(np.clip(steps[-1], start, rows.last_step))
    room = MOST_CELLS // len(pd.unique(rows.stations)) - (end + 1 - start)
    margin = int(np.clip(room // 2, 0, MARGIN_STEPS))
    return np.arange(start - margin, end + margin + 1)


def _gathered(rows: Rows, name: str, is_amount: bool) -> Rows:
    """Return a row for each station and step, by the forecaster's rule: a mean, or a sum."""
    numbers, points = pd.factorize(rows.stations)[0], unit_vectors(rows.positions)
    steps, values = rows.steps, np.full(len(rows), np.nan)
    readings = Batch(numbers, points, rows.values[name])
    batch, firsts = Aggregation(is_amount).gathered(readings, steps, rows.clock.hours_in(steps))
    values[firsts] = batch.values
    return rows.with_values({name: values})
