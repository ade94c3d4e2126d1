"""The series chart and the map, for any page to embed. They need no network.

A page includes `chart_style()` and `chart_script()`, and hands `chart_data(...)` to them::

    const charts = new NetworkCharts({ variable: select, series: div, map: otherDiv });
    await charts.update(data);

A later `update` keeps the reader's variable, station, zoom and map time.
"""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from bokeh.resources import Resources

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates, Request
from fieldcast.data.gaps import runs
from fieldcast.data.record import Record
from fieldcast.data.rejection import FLAGS
from fieldcast.report.page.map_data import map_data
from fieldcast.report.page.numbers import READING_DIGITS, clock_times, estimate_lists, rounded
from fieldcast.report.sentences import label_of
from fieldcast.screening.screen import ScreenedRecord

SHARED_SCRIPTS = ("canvas.js", "chart.js", "series.js", "map.js", "network.js")
MOST_SERIES = 200
MOST_FORECAST_NUMBERS = 200_000
DAY_MILLISECONDS = 86_400_000


def chart_style() -> str:
    """Return the CSS of the charts and their controls."""
    return _template("charts.css")


def chart_script(*more: str) -> str:
    """Return Bokeh and the charts as one script, which defines the global `NetworkCharts`.

    `more` names further scripts of the templates' folder, which may use the charts' helpers.
    """
    library = Resources("inline", components=["bokeh", "bokeh-api"], log_level="warn").js_raw
    own = [_template(name) for name in (*SHARED_SCRIPTS, *more)]
    export = "globalThis.NetworkCharts = NetworkCharts;"
    return "\n".join([*library, ';(() => {\n"use strict";', *own, export, "})();"])


def chart_data(
    record: Record,
    forecast: Estimates | None = None,
    *,
    map: Estimates | None = None,
    stations: Sequence[str] | None = None,
    fills: Mapping[str, Mapping[str, Array]] | None = None,
    request: Request | None = None,
    start: int = 0,
) -> dict[str, Any]:
    """Return what `NetworkCharts.update` takes, in the plain types of JSON.

    The menu lists every station of the record and the forecast, and the series of `stations` are
    included: by default, the first `MOST_SERIES`. The map shows the forecast at the stations, over
    any `map`. `fills` has each variable's columns, laid out as the record's grid is. The series
    begin at the step `start`. The level and the limits are those of `request`, or the forecast's.
    """
    request = request or (forecast.request if forecast else Request())
    menu = list(dict.fromkeys([*record.stations, *(forecast.places.names if forecast else ())]))
    known = set(menu)
    sent = menu[:MOST_SERIES] if stations is None else [each for each in stations if each in known]
    variables, times = [], clock_times(record.times[start:])
    described = {**(forecast.variables if forecast else {}), **record.variables}
    for name, variable in described.items():
        series = _series(record, name, sent, (fills or {}).get(name), start)
        ahead = _add_forecast(series, forecast, name) if forecast else None
        limit = request.limit(name)
        variables.append(
            {
                "name": name,
                "label": label_of(variable),
                "unit": variable.unit,
                "limit": limit if np.isfinite(limit) else None,
                "series": [series.get(station) for station in menu],
                "forecast": ahead,
                "map": map_data(name, map, forecast),
            }
        )
    later = clock_times(forecast.times) if forecast else []
    return {
        "level": request.level,
        "stations": menu,
        "first": sent[0] if sent else None,
        "times": times,
        "hasHours": any(time % DAY_MILLISECONDS for time in [*times, *later]),
        "variables": variables,
    }


def _series(
    record: Record,
    name: str,
    stations: Sequence[str],
    fills: Mapping[str, Array] | None,
    start: int,
) -> dict[str, dict[str, Any]]:
    """Return each station's readings, its runs of gaps and of flags, and the fills of its gaps."""
    found = {}
    flags = record.flags if isinstance(record, ScreenedRecord) and record.is_gridded else {}
    for station, row in zip(stations, record.grid.rows_of(stations), strict=True):
        is_known = row >= 0 and name in record.values
        values = np.full(len(record.times) - start, np.nan)
        if is_known:
            values = record.values[name][row, start:].astype(float)
        missing = np.isnan(values)
        series: dict[str, Any] = {
            "gaps": np.column_stack(runs(missing[None])[1:]).tolist(),
            "readings": rounded(values[~missing], READING_DIGITS, values),
            "flags": [],
        }
        if is_known and flags:
            series["flags"] = _flag_runs(flags[name][row, start:])
        if is_known and fills:
            columns = [each for each in ("value", "lower", "upper", PROBABILITY) if each in fills]
            series |= estimate_lists({each: fills[each][row, start:][missing] for each in columns})
        found[station] = series
    return found


def _flag_runs(flags: Array) -> list[list[Any]]:
    """Return the first step, the length and the kind of each run of one flag."""
    return [
        [int(start), int(length), FLAGS[kind]]
        for kind in np.unique(flags[flags > 0])
        for start, length in zip(*runs(flags[None] == kind)[1:], strict=True)
    ]


def _add_forecast(
    series: dict[str, dict[str, Any]], forecast: Estimates, name: str
) -> dict[str, Any] | None:
    """Give each series its `forecast`, and return the times that those share."""
    if name not in forecast.columns:
        return None
    columns, numbers = forecast.columns[name], 4 * max(len(series), 1) * len(forecast.columns)
    is_estimated = np.isfinite(columns["value"])
    leads = np.flatnonzero(is_estimated.any(axis=0))[: max(MOST_FORECAST_NUMBERS // numbers, 1)]
    rows = pd.Index(forecast.places.names).get_indexer(pd.Index(list(series)))
    for own, row in zip(series.values(), rows, strict=True):
        if row >= 0 and is_estimated[row].any():
            own["forecast"] = estimate_lists({c: each[row, leads] for c, each in columns.items()})
    return {"times": clock_times(forecast.times[leads])} if len(leads) else None


def _template(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
