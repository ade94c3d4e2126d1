"""The numbers behind a page's charts, as plain lists."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.explain.sketch import Sketch
from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.gaps import runs
from fieldcast.data.record import Record
from fieldcast.report.contents import MOST_MAP_NUMBERS, Contents

GAP_COLUMNS, MOST_GAP_CELLS = 480, 100_000
MOST_MAP_PLACES, MOST_MAP_SENSORS = 3_600, 1_000
MOST_FORECAST_NUMBERS = 200_000
READING_DIGITS, ESTIMATE_DIGITS = 5, 3


def chart_data(contents: Contents) -> dict[str, Any]:
    shown = contents.shown
    return {
        "level": contents.request.level,
        "stations": shown.stations,
        "times": _clock_times(shown.times),
        "variables": [
            {
                "name": name,
                "unit": shown.variables[name].unit,
                "gaps": _gaps(contents.whole, name, shown.stations),
                "series": _series(contents, name),
                "forecast": _forecast(contents.forecast, name, shown.stations),
                "map": _map(contents.map, name),
                "sketch": _sketch(contents.sketches.get(name)),
                "backtest": _backtest(contents, name),
            }
            for name in shown.values
        ],
    }


def _gaps(record: Record, name: str, stations: tuple[str, ...]) -> dict[str, Any]:
    """Return the percentage missing, over the whole record."""
    missing = np.isnan(record.values[name][record.grid.rows_of(stations)])
    columns = np.clip(MOST_GAP_CELLS // len(stations) // len(record.values), 20, GAP_COLUMNS)
    firsts = np.arange(0, missing.shape[1], -(-missing.shape[1] // columns))
    shares = np.add.reduceat(missing, firsts, axis=1) / np.diff(firsts, append=missing.shape[1])
    end = record.times[-1] + record.step.duration
    return {
        "edges": _clock_times(pd.DatetimeIndex([*record.times[firsts], end])),
        "missing": np.ceil(100 * shares).astype(int).tolist(),
    }


def _series(contents: Contents, name: str) -> list[dict[str, Any]]:
    """Return each station's readings, and an estimate's three numbers for each cell of its gaps."""
    stations = []
    for row, values in enumerate(contents.shown.values[name].astype(float)):
        missing, series = np.isnan(values), {}
        _, starts, lengths = runs(missing[None])
        series["gaps"] = np.column_stack([starts, lengths]).tolist()
        series["readings"] = _numbers(values[~missing], READING_DIGITS, values)
        for column in ("value", "lower", "upper") if name in contents.fills else ():
            estimates = contents.fills[name][column][row, missing]
            series[column] = _numbers(estimates, ESTIMATE_DIGITS, values)
        stations.append(series)
    return stations


def _forecast(
    forecast: Estimates | None, name: str, stations: tuple[str, ...]
) -> dict[str, Any] | None:
    if not forecast or name not in forecast.columns:
        return None
    numbers = 4 * len(stations) * len(forecast.columns)
    is_own = np.isfinite(forecast.columns[name]["value"]).any(axis=0)
    leads = np.flatnonzero(is_own)[: max(MOST_FORECAST_NUMBERS // numbers, 1)]
    if not len(leads):
        return None
    values = {column: each[:, leads] for column, each in forecast.columns[name].items()}
    return {
        "times": _clock_times(forecast.times[leads]),
        "stations": [
            None
            if at < 0
            else _columns(forecast, name, {column: each[at] for column, each in values.items()})
            for at in pd.Index(forecast.places.names).get_indexer(pd.Index(stations))
        ],
    }


def _map(estimates: Estimates | None, name: str) -> dict[str, Any] | None:
    """A fine grid, or a long list of places or times, is thinned."""
    if (
        not estimates
        or name not in estimates.columns
        or np.isnan(estimates.columns[name]["value"]).all()
    ):
        return None
    places, values = estimates.places, estimates.columns[name]
    if grid := places.raster:
        stride = int(np.ceil(np.sqrt(len(places.names) / MOST_MAP_PLACES)))
        numbers = np.arange(len(places.names)).reshape(len(grid.latitudes), -1)
        chosen = numbers[::stride, ::stride].ravel()
        lat, lon = grid.latitudes[::stride], grid.longitudes[::stride]
        middle = lon.mean()
    else:
        chosen = np.arange(len(places.names))[:: -(-len(places.names) // MOST_MAP_PLACES)]
        lat, lon = places.positions[chosen].T
        middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
    room = max(MOST_MAP_NUMBERS // (3 * len(chosen) * len(estimates.columns)), 1)
    times = np.unique(np.linspace(len(estimates.times) - 1, 0, room).round().astype(int))
    sensors = estimates.sensors[:: len(estimates.sensors) // MOST_MAP_SENSORS + 1]

    def near_middle(longitudes: Array) -> list[float]:
        return (middle + (longitudes - middle + 180) % 360 - 180).round(6).tolist()

    thinned = {column: each[np.ix_(chosen, times)].T for column, each in values.items()}
    columns = _columns(estimates, name, thinned, with_width=True)
    return columns | {
        "times": _clock_times(estimates.times[times]),
        "names": None if grid else [places.names[at] for at in chosen],
        "cell": grid and [stride * side for side in grid.cell_degrees],
        "lat": lat.tolist(),
        "lon": lon.tolist() if grid else near_middle(lon),
        "sensors": {"y": sensors[:, 0].tolist(), "x": near_middle(sensors[:, 1])},
    }


def _columns(
    estimates: Estimates, name: str, values: Mapping[str, Array], with_width: bool = False
) -> dict[str, Any]:
    band = np.array([values["value"], values["lower"], values["upper"]])
    value, lower, upper = band
    parts = {"width": upper - lower} if with_width else {"lower": lower, "upper": upper}
    columns: dict[str, Any] = {
        column: _numbers(each, ESTIMATE_DIGITS, band)
        for column, each in {"value": value, **parts}.items()
    }
    if np.isfinite(limit := estimates.request.limit(name)):
        chances = values[PROBABILITY]
        columns |= {"limit": limit, "percent": _listed(np.round(100 * chances))}
    return columns


def _sketch(sketch: Sketch | None) -> dict[str, Any] | None:
    if not sketch:
        return None
    return {
        "stations": sketch.summary["stations"],
        "delays": sketch.summary["delays"],
        "couplings": [[scale, _listed(each.round(2))] for scale, each in sketch.couplings.items()],
    }


def _backtest(contents: Contents, name: str) -> list[dict[str, Any]] | None:
    if not contents.backtest or name not in contents.backtest.summary["variables"]:
        return None
    table = contents.backtest.table
    is_shown = (table["by"] != "station") | table["group"].isin(contents.shown.stations)
    rows = table[(table["variable"] == name) & (table["by"] != "all") & is_shown]
    return [
        {"by": by, "method": method, "groups": list(own["group"]), "mae": list(own["mae"])}
        for (by, method), own in rows.groupby(["by", "method"], sort=False)
    ]


def _numbers(values: Array, digits: int, like: Array) -> list[Any]:
    """Round to so many digits of the spread of `like`."""
    known = like[np.isfinite(like)]
    size = (known.std() or abs(known[0]) or 1) if known.size else 1
    return _listed(values.astype(float).round(digits - 1 - int(np.floor(np.log10(size)))))


def _listed(values: Array) -> list[Any]:
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return cells.tolist()


def _clock_times(times: pd.DatetimeIndex) -> list[int]:
    """Return milliseconds on the record's own clock, whatever the reader's zone."""
    return times.tz_localize(None).as_unit("ms").astype(np.int64).tolist()
