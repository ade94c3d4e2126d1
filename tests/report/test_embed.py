"""The series and the map in another page, which refreshes their data."""

import json

import numpy as np
from charts import Chart, wait_until
from playwright.sync_api import expect

from fieldcast.data.estimates import PROBABILITY, Estimates, Request
from fieldcast.data.places import Places
from fieldcast.data.simulate import simulate_network
from fieldcast.report.page.embed import chart_data, chart_script, chart_style


def data_at(step, value, **options):
    """The last 60 steps, and a flat forecast that also has a station with no readings."""
    whole = simulate_network(3, 100)[1]
    record = whole.with_source(whole.grid.part(np.arange(3), slice(step - 60, step + 4)))
    record.values["pm25"][:, -4:] = np.nan  # as if another variable had gone on
    places = Places((*whole.stations, "new"), np.r_[whole.positions, [[np.nan, np.nan]]])
    numbers = {"value": value, "lower": value - 2, "upper": value + 3, PROBABILITY: 0.25}
    columns = {"pm25": {name: np.full((4, 6), float(each)) for name, each in numbers.items()}}
    request = Request(0.8, {"pm25": 30})
    forecast = Estimates(whole.times[step : step + 6], places, whole.variables, request, columns)
    return json.loads(json.dumps(chart_data(record, forecast, **options), allow_nan=False))


def test_new_data_keeps_the_readers_choices(visit, tmp_path):
    (path := tmp_path / "live.html").write_text(
        f"""<!doctype html><meta charset=utf-8><meta name=viewport content="width=device-width">
        <link rel=icon href="data:,"><style>{chart_style()}</style><body data-ready>
        <select id=variable></select><div id=series></div><div id=map></div>
        <script>{chart_script()}</script><script>
        const asked = [], onChange = ({{ station }}) => asked.push(station);
        const charts = new NetworkCharts({{ variable, series, map }}, {{ onChange }});</script>""",
        encoding="utf-8",
    )
    page, first = visit(path, 390), data_at(60, 20, stations=["sim1"])
    assert [each is None for each in first["variables"][0]["series"]] == [False, True, True, True]
    page.evaluate("(data) => charts.update(data)", first)
    page.select_option("select[name=station]", "new")
    wait_until(page, "asked[0] === 'new'")
    page.evaluate("(data) => charts.update(data)", data_at(60, 20))
    series, places = Chart(page, "#series .chart"), Chart(page, ".map-percent")
    series.drag((0.6, 0.5), (0.98, 0.5))
    series.pick(first["variables"][0]["forecast"]["times"][3], 20)
    expect(series.readout).to_have_text(
        "2024-01-03 15:00: forecast 20 (80% interval: 18 to 23), 25% chance above 30"
    )
    page.locator("#map input").fill("4")
    places.pick(*places.ask("[plot.x_range.start, plot.y_range.start]"))
    span, documents = series.span(), page.evaluate("Bokeh.documents.length")

    later = data_at(62, 25)
    later["variables"][0]["map"]["points"]["x"][0] += 0.01  # so that the maps are built again
    page.evaluate("(data) => charts.update(data)", later)
    expect(series.readout).to_contain_text("2024-01-03 15:00: forecast 25 ")
    expect(places.readout).to_contain_text(": 25 (80% interval: 23 to 28)")
    expect(page.locator("#map output")).to_have_text("2024-01-03 16:00, forecast")
    assert (series.span(), page.evaluate("charts.station")) == (span, "new")
    assert page.evaluate("Bokeh.documents.length") == documents
