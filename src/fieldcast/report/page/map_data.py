"""The numbers behind a page's map. A fine grid, or a long list of places or times, is thinned."""

from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.estimates import Estimates
from fieldcast.data.places import Places
from fieldcast.report.basemap import lines_within, middle_longitude, near_longitude, sensors_behind
from fieldcast.report.page.numbers import clock_times, estimate_lists

MOST_MAP_NUMBERS = 400_000
MOST_MAP_PLACES, MOST_MAP_SENSORS = 3_600, 1_000
OUTLINE_SIDE = 600
"""Outlines keep the detail that a map of so many pixels a side can show."""
MOST_OUTLINE_POINTS = 40_000


def map_data(name: str, map: Estimates | None, forecast: Estimates | None) -> dict[str, Any] | None:
    """Return a variable's grid as `cells`, and its listed places or its forecast as `points`."""
    map, forecast = (each if _can_map(each, name) else None for each in (map, forecast))
    if not (main := map or forecast):
        return None
    is_grid = bool(main.places.raster)
    layers = {"cells": main, "points": forecast} if is_grid else {"cells": None, "points": main}
    chosen = {layer: _thinned(each, name) for layer, each in layers.items() if each}
    numbers = 4 * sum(len(rows) for rows in chosen.values()) * len(main.columns)
    own = np.flatnonzero(np.isfinite(main.columns[name]["value"]).any(axis=0))
    count = min(max(MOST_MAP_NUMBERS // numbers, 1), len(own))
    times = main.times[own[np.linspace(len(own) - 1, 0, count).round().astype(int)[::-1]]]
    middle = middle_longitude(main.places)

    def located(places: Places, rows: Indices) -> dict[str, Any]:
        lat, lon = places.positions[rows].T
        names = None if places.raster else [places.names[row] for row in rows]
        return {
            "names": names,
            "y": lat.tolist(),
            "x": near_longitude(lon, middle).round(6).tolist(),
        }

    data: dict[str, Any] = {"times": clock_times(times), "cells": None, "points": None}
    for layer, estimates in layers.items():
        if estimates:
            rows = chosen[layer]
            data[layer] = located(estimates.places, rows) | _at(estimates, name, rows, times)
    if grid := main.places.raster:
        data["cells"]["size"] = [_stride(main.places) * side for side in grid.cell_degrees]
    # Stations that show their own forecasts need no second dot.
    sensors = (
        Places((), np.zeros((0, 2))) if data["points"] and forecast else sensors_behind(main, name)
    )
    every = np.arange(len(sensors.names))
    data["sensors"] = located(sensors, every[:: len(every) // MOST_MAP_SENSORS + 1])
    return data | {"outlines": _outlines(main, data)}


def _can_map(estimates: Estimates | None, name: str) -> bool:
    return bool(estimates and name in estimates.columns and len(_mappable(estimates, name)))


def _mappable(estimates: Estimates, name: str) -> Indices:
    """Return the places that have a position and an estimate."""
    is_estimated = np.isfinite(estimates.columns[name]["value"]).any(axis=1)
    return np.flatnonzero(is_estimated & np.isfinite(estimates.places.positions).all(axis=1))


def _stride(places: Places) -> int:
    return int(np.ceil(np.sqrt(len(places.names) / MOST_MAP_PLACES)))


def _thinned(estimates: Estimates, name: str) -> Indices:
    if grid := (places := estimates.places).raster:
        cells, stride = (
            np.arange(len(places.names)).reshape(len(grid.latitudes), -1),
            _stride(places),
        )
        return cells[::stride, ::stride].ravel()
    rows = _mappable(estimates, name)
    return rows[:: -(-len(rows) // MOST_MAP_PLACES)]


def _at(estimates: Estimates, name: str, rows: Indices, times: pd.DatetimeIndex) -> dict[str, Any]:
    """Return the columns as times by places, with None at a time that the estimates lack."""
    columns = estimates.times.get_indexer(times)
    return estimate_lists(
        {
            column: np.where(columns >= 0, each[np.ix_(rows, columns)], np.nan).T
            for column, each in estimates.columns[name].items()
        }
    )


def _outlines(estimates: Estimates, data: dict[str, Any]) -> dict[str, list[Any]]:
    lines: list[Array] = []
    if estimates.outlines:
        layers = [data[layer] for layer in ("cells", "points", "sensors") if data[layer]]
        x, y = (np.concatenate([layer[axis] for layer in layers]) for axis in "xy")
        margin = 0.1 * max(np.ptp(x), np.ptp(y), 0.01)
        region = y.min() - margin, x.min() - margin, y.max() + margin, x.max() + margin
        side = OUTLINE_SIDE
        lines = lines_within(estimates.outlines, region, side)
        while sum(map(len, lines)) * len(estimates.columns) > MOST_OUTLINE_POINTS and side > 1:
            lines = lines_within(estimates.outlines, region, side := side // 2)
    return {
        f"{axis}s": [line[:, at].round(5).tolist() for line in lines]
        for at, axis in enumerate("xy")
    }
