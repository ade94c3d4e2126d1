"""Pick the readings that a surface is fitted to, as a grid of stations that stay in place."""

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.places import unit_vectors
from fieldcast.data.record import Grid, Rows
from fieldcast.models.forecast.aggregation import Aggregation
from fieldcast.online.engine import Batch
from fieldcast.screening.screen import ScreenedRecord, screen

FEWEST_PLACES = 4
MOST_STATIONS = 1_500
MOST_CELLS = 10_000_000
MARGIN_STEPS = 10_000
"""Readings further than this from every wanted step are not used."""
NEEDS = f"{FEWEST_PLACES} to {MOST_STATIONS:,} fixed places, in up to {MOST_CELLS:,} cells"


def fixed_network(record: ScreenedRecord, name: str, steps: Indices) -> Grid | None:
    """Return a variable's trusted readings around the sorted steps, or None if they do not suit.

    The grid starts and ends with a reading. Each of its stations has two, unless it has one step.
    """
    rows = record.rows.with_values({name: record.rows.values[name]})
    rows = rows[np.isin(rows.steps, _steps_around(rows, steps))]
    is_single = rows.steps[0] == rows.last_step
    if not record.is_gridded and rows.moves():
        return None
    stations = len(pd.unique(rows.stations))
    if stations > MOST_STATIONS or stations * (rows.last_step + 1 - rows.steps[0]) > MOST_CELLS:
        return None
    if record.clock.is_binned:
        rows = _gathered(rows, name, record.variables[name].kind == "amount")
    grid = rows.to_grid()
    if not record.is_gridded:
        grid = screen(record.with_source(grid)).mappable.grid
    is_read = np.isfinite(grid.values[name]) & np.isfinite(grid.positions[:, :1])
    usable = np.flatnonzero(is_read.sum(axis=1) >= (1 if is_single else 2))
    if len(np.unique(grid.positions[usable], axis=0)) < FEWEST_PLACES:
        return None
    heard = np.flatnonzero(is_read[usable].any(axis=0))
    if is_single and steps[-1] > rows.last_step:
        return None  # one step shows no anomalies to carry forward
    return grid.part(usable, slice(heard[0], heard[-1] + 1))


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
    aggregation, values = Aggregation(is_amount), np.full(len(rows), np.nan)
    steps, starts = np.unique(rows.steps, return_index=True)
    hours = (rows.clock.times(steps + 1) - rows.clock.times(steps)) / pd.Timedelta(hours=1)
    for own, length in zip(np.split(np.arange(len(rows)), starts[1:]), hours, strict=True):
        batch = Batch(numbers[own], points[own], rows.values[name][own])
        batch, firsts = aggregation.gathered(batch, length or rows.clock.step.hours)
        values[own[firsts]] = batch.values
    return rows.with_values({name: values})
