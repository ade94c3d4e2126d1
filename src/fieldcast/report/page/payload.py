"""The numbers behind a page's charts, as plain lists."""

from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.explain.sketch import Sketch
from fieldcast.data.arrays import Array
from fieldcast.data.gaps import runs
from fieldcast.data.places import Estimates
from fieldcast.data.question import PROBABILITY
from fieldcast.data.readings import Readings
from fieldcast.report.contents import MOST_MAP_NUMBERS, Survey

GAP_COLUMNS, MOST_GAP_CELLS = 480, 100_000
MOST_MAP_PLACES, MOST_MAP_SENSORS = 3_600, 1_000
MOST_FORECAST_NUMBERS = 200_000
READING_DIGITS, ESTIMATE_DIGITS = 5, 3


def chart_data(survey: Survey) -> dict[str, Any]:
    shown = survey.shown
    return {
        "level": survey.question.level,
        "stations": shown.stations,
        "times": _clock_times(shown.times),
        "variables": [
            {
                "name": name,
                "unit": shown.conventions.units.get(name, ""),
                "gaps": _gaps(survey.readings, name, shown.stations),
                "series": _series(survey, name),
                "forecast": _forecast(survey.forecast, name, shown.stations),
                "map": _map(survey.map, name),
                "sketch": _sketch(survey.sketches.get(name)),
                "backtest": _backtest(survey, name),
            }
            for name in shown.values
        ],
    }


def _gaps(readings: Readings, name: str, stations: tuple[str, ...]) -> dict[str, Any]:
    """The percentage missing, over the whole record."""
    missing = np.isnan(
        readings.values[name][pd.Index(readings.stations).get_indexer(pd.Index(stations))]
    )
    columns = np.clip(MOST_GAP_CELLS // len(stations) // len(readings.values), 20, GAP_COLUMNS)
    firsts = np.arange(0, missing.shape[1], -(-missing.shape[1] // columns))
    shares = np.add.reduceat(missing, firsts, axis=1) / np.diff(firsts, append=missing.shape[1])
    end = readings.times[-1] + readings.step.duration
    return {
        "edges": _clock_times(pd.DatetimeIndex([*readings.times[firsts], end])),
        "missing": np.ceil(100 * shares).astype(int).tolist(),
    }


def _series(survey: Survey, name: str) -> list[dict[str, Any]]:
    """For each station: its readings, and an estimate's three numbers for each cell of its gaps."""
    stations = []
    for row, values in enumerate(survey.shown.values[name].astype(float)):
        missing, series = np.isnan(values), {}
        _, starts, lengths = runs(missing[None])
        series["gaps"] = np.column_stack([starts, lengths]).tolist()
        series["readings"] = _numbers(values[~missing], READING_DIGITS, values)
        for column in ("value", "lower", "upper") if name in survey.fills else ():
            estimates = survey.fills[name][column][row, missing]
            series[column] = _numbers(estimates, ESTIMATE_DIGITS, values)
        stations.append(series)
    return stations


def _forecast(
    forecast: Estimates | None, name: str, stations: tuple[str, ...]
) -> dict[str, Any] | None:
    if not forecast or name not in forecast.values:
        return None
    numbers = 4 * len(stations) * len(forecast.values)
    leads = slice(max(MOST_FORECAST_NUMBERS // numbers, 1))
    values = forecast.values[name][:, leads]
    return {
        "times": _clock_times(forecast.times[leads]),
        "stations": [
            None if at < 0 else _columns(forecast, name, values[..., at])
            for at in pd.Index(forecast.places.names).get_indexer(pd.Index(stations))
        ],
    }


def _map(estimates: Estimates | None, name: str) -> dict[str, Any] | None:
    """A fine grid, or a long list of places or times, is thinned."""
    if not estimates or np.isnan(estimates.values.get(name, np.nan)).all():
        return None
    places, values = estimates.places, estimates.values[name]
    if grid := places.grid:
        stride = int(np.ceil(np.sqrt(len(places.names) / MOST_MAP_PLACES)))
        numbers = np.arange(len(places.names)).reshape(len(grid.latitudes), -1)
        chosen = numbers[::stride, ::stride].ravel()
        lat, lon = grid.latitudes[::stride], grid.longitudes[::stride]
        middle = lon.mean()
    else:
        chosen = np.arange(len(places.names))[:: -(-len(places.names) // MOST_MAP_PLACES)]
        lat, lon = places.positions[chosen].T
        middle = np.degrees(np.angle(np.exp(1j * np.radians(lon)).mean()))
    room = max(MOST_MAP_NUMBERS // (3 * len(chosen) * len(estimates.values)), 1)
    times = np.unique(np.linspace(len(estimates.times) - 1, 0, room).round().astype(int))
    sensors = estimates.sensors[:: len(estimates.sensors) // MOST_MAP_SENSORS + 1]

    def near_middle(longitudes: Array) -> list[float]:
        return (middle + (longitudes - middle + 180) % 360 - 180).round(6).tolist()

    columns = _columns(estimates, name, values[:, times][..., chosen], with_width=True)
    return columns | {
        "times": _clock_times(estimates.times[times]),
        "names": None if grid else [places.names[at] for at in chosen],
        "cell": grid and [stride * side for side in grid.cell_degrees],
        "lat": lat.tolist(),
        "lon": lon.tolist() if grid else near_middle(lon),
        "sensors": {"y": sensors[:, 0].tolist(), "x": near_middle(sensors[:, 1])},
    }


def _columns(
    estimates: Estimates, name: str, values: Array, with_width: bool = False
) -> dict[str, Any]:
    value, lower, upper = values[:3]
    parts = {"width": upper - lower} if with_width else {"lower": lower, "upper": upper}
    columns: dict[str, Any] = {
        column: _numbers(each, ESTIMATE_DIGITS, values[:3])
        for column, each in {"value": value, **parts}.items()
    }
    if np.isfinite(limit := estimates.question.limit(name)):
        chances = values[estimates.question.columns.index(PROBABILITY)]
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


def _backtest(survey: Survey, name: str) -> list[dict[str, Any]] | None:
    if not survey.backtest or name not in survey.backtest.summary["variables"]:
        return None
    table = survey.backtest.table
    is_shown = (table["by"] != "station") | table["group"].isin(survey.shown.stations)
    rows = table[(table["variable"] == name) & (table["by"] != "all") & is_shown]
    return [
        {"by": by, "method": method, "groups": list(own["group"]), "mae": list(own["mae"])}
        for (by, method), own in rows.groupby(["by", "method"], sort=False)
    ]


def _numbers(values: Array, digits: int, like: Array) -> list[Any]:
    """To so many digits of the spread of `like`."""
    known = like[np.isfinite(like)]
    size = (known.std() or abs(known[0]) or 1) if known.size else 1
    return _listed(values.astype(float).round(digits - 1 - int(np.floor(np.log10(size)))))


def _listed(values: Array) -> list[Any]:
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return cells.tolist()


def _clock_times(times: pd.DatetimeIndex) -> list[int]:
    """In milliseconds on the record's own clock, whatever the reader's zone."""
    return times.tz_localize(None).as_unit("ms").astype(np.int64).tolist()
