"""The live page: its files, and the numbers behind its charts, which are the report's."""

from collections.abc import Callable
from functools import cache, partial
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.record import Grid, Record
from fieldcast.io.live.clocks import steps_of
from fieldcast.screening.screen import screen
from fieldcast.service.alerts import EXCEEDANCE, exceedance_message, tick_of
from fieldcast.service.learner import View
from fieldcast.service.parts import Parts

FEWEST_STEPS, MOST_STEPS = 24, 336
MOST_SCANNED = 500_000
"""A station's readings lie among all the others', so a large network shows fewer steps."""
MOST_READINGS = 50_000
MOST_ALERTS = 100


def routes(parts: Parts) -> list[Route]:
    def state(_: Request) -> Response:
        health, alerts, view = parts.health(), parts.learner.alerts, parts.learner.view
        has_database = "database" not in health["problems"]
        listed = {
            each: alerts.listed(each, MOST_ALERTS) if has_database else []
            for each in ("open", "cleared")
        }
        if view:
            for alert in listed["open"]:
                alert["message"] = _up_to_date(alert, view.forecast)
        return JSONResponse(health | listed | {"edition": view and view.last_id})

    def charts(request: Request) -> Response:
        view = parts.learner.view
        return JSONResponse(view and _chart_data(parts, view, request.query_params.get("station")))

    def file(content: Callable[[], str], kind: str) -> Callable[[Request], Response]:
        kept = cache(content)
        return lambda _: Response(kept(), media_type=f"text/{kind}")

    return [
        Route("/", file(partial(_own_file, "index.html"), "html")),
        Route("/page/live.js", file(partial(_own_file, "live.js"), "javascript")),
        Route("/page/charts.js", file(lambda: _embed().chart_script(), "javascript")),
        Route(
            "/page/live.css", file(lambda: _embed().chart_style() + _own_file("live.css"), "css")
        ),
        Route("/page/state", state),
        Route("/page/charts", charts),
    ]


def _up_to_date(alert: dict[str, Any], forecast: Estimates) -> str:
    """Return an open alert's message. An exceedance may outlast the forecast that raised it."""
    name, station, names = alert["variable"], alert["station"], forecast.places.names
    has_chance = PROBABILITY in forecast.columns.get(name, ()) and station in names
    if alert["kind"] == EXCEEDANCE and has_chance:
        return exceedance_message(forecast, name, names.index(station))
    return alert["message"]


def _embed() -> Any:
    """Import the charts only when the page is opened, as Bokeh is slow to import."""
    from fieldcast.report.page import embed

    return embed


def _own_file(name: str) -> str:
    return files(__package__).joinpath("page", name).read_text(encoding="utf-8")


def _chart_data(parts: Parts, view: View, station: str | None) -> dict[str, Any]:
    """Return one station's latest readings, and the whole network's forecast."""
    places, clock = view.forecast.places, view.clock
    if station is None or station not in places.names:
        station = places.names[0]
    series = len(places.names) * len(view.variables)
    count = int(np.clip(MOST_SCANNED // series, FEWEST_STEPS, MOST_STEPS))
    first = max(view.step + 1 - count, min(view.step - 1, 0))
    edges = clock.times(np.arange(first, view.step + 2))
    readings = parts.database.readings_at(
        station, tick_of(edges[0]), tick_of(edges[-1]), MOST_READINGS
    )
    steps, fits = steps_of(clock, readings)
    values = {}
    for name, variable in view.variables.items():
        own = fits & (readings.variables == name)
        by_step = pd.Series(readings.values[own]).groupby(steps[own] - first)
        gathered = (
            by_step.sum() if variable.kind == "amount" and clock.is_binned else by_step.mean()
        )
        values[name] = gathered.reindex(range(len(edges) - 1)).to_numpy(float)[None]
    position = places.positions[[places.names.index(station)]]
    grid = Grid(edges[:-1], clock.step, (station,), values, position)
    # A code would flatten the chart, so it is shown as a flag.
    record = screen(Record(grid, view.variables, rejection=view.rejection), is_continuation=True)
    data = _embed().chart_data(record, view.forecast, stations=[station])
    # The menu lists the record's station first, and must not change as the reader picks another.
    order = sorted(range(len(data["stations"])), key=data["stations"].__getitem__)
    for owner, key in [(data, "stations"), *((each, "series") for each in data["variables"])]:
        owner[key] = [owner[key][at] for at in order]
    return data
