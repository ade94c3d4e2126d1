"""The numbers behind all of a report's charts, as plain lists."""

from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.explain.sketch import Sketch
from fieldcast.analysis.explain.timing import ranked_delays
from fieldcast.data.gaps import within_span
from fieldcast.report.contents import Contents
from fieldcast.report.page.embed import chart_data
from fieldcast.report.page.numbers import as_list, clock_times
from fieldcast.screening.screen import ScreenedRecord

GAP_COLUMNS, MOST_GAP_CELLS = 480, 100_000


def report_data(contents: Contents) -> dict[str, Any]:
    """Return the data of the series and the map, with that of the report's own charts."""
    stations = contents.stations
    data = chart_data(
        contents.whole,
        contents.forecast,
        map=contents.map,
        stations=stations,
        fills=contents.fills,
        request=contents.request,
        start=contents.start,
    )
    # No server can be asked for the other stations' series, so the menu leaves them out.
    rows = [data["stations"].index(station) for station in stations]
    variables = [each for each in data["variables"] if each["name"] in contents.whole.values]
    for variable in variables:
        name = variable["name"]
        variable["series"] = [variable["series"][row] for row in rows]
        variable["gaps"] = _gaps(contents.whole, name, stations)
        variable["sketch"] = _sketch(contents.sketches.get(name))
        variable["backtest"] = _backtest(contents, name)
    first = stations[_most_to_show(variables[0]["series"])]
    return data | {"stations": stations, "first": first, "variables": variables}


def _most_to_show(series: list[dict[str, Any]]) -> int:
    """Return the station with the highest forecast, or else with most gaps between readings."""
    peaks = [
        np.nanmax(np.array(each["forecast"]["value"], float), initial=-np.inf)
        if "forecast" in each
        else -np.inf
        for each in series
    ]
    return max(range(len(series)), key=lambda at: (peaks[at], len(series[at]["gaps"])))


def _gaps(record: ScreenedRecord, name: str, stations: tuple[str, ...]) -> dict[str, Any]:
    """Return the percentage missing over the whole record, or None where a station did not run."""
    missing = np.isnan(record.values[name][rows := record.grid.rows_of(stations)])
    columns = np.clip(MOST_GAP_CELLS // len(stations) // len(record.values), 20, GAP_COLUMNS)
    firsts = np.arange(0, missing.shape[1], -(-missing.shape[1] // columns))
    running = within_span(~missing | (record.flags[name][rows] > 0))
    gaps, cells = (np.add.reduceat(each, firsts, axis=1) for each in (missing & running, running))
    shares = gaps / np.where(cells, cells, np.nan)
    end = record.times[-1] + record.step.duration
    return {
        "edges": clock_times(pd.DatetimeIndex([*record.times[firsts], end])),
        "missing": as_list(np.ceil(100 * shares)),
    }


def _sketch(sketch: Sketch | None) -> dict[str, Any] | None:
    if not sketch:
        return None
    return {
        "stations": sketch.summary["stations"],
        "delays": ranked_delays(sketch.summary["delays"]),
        "couplings": [[scale, as_list(each.round(2))] for scale, each in sketch.couplings.items()],
    }


def _backtest(contents: Contents, name: str) -> list[dict[str, Any]] | None:
    if not contents.backtest or name not in contents.backtest.summary["variables"]:
        return None
    table = contents.backtest.table
    is_shown = (table["by"] != "station") | table["group"].isin(contents.stations)
    rows = table[(table["variable"] == name) & (table["by"] != "all") & is_shown]
    return [
        {"by": by, "method": method, "groups": list(own["group"]), "mae": list(own["mae"])}
        for (by, method), own in rows.groupby(["by", "method"], sort=False)
    ]
