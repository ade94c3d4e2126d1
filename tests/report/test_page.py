"""The report, as a reader's browser shows it."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from charts import Chart, wait_until
from helpers import network, roaming, wide
from playwright.sync_api import expect

import fieldcast
from fieldcast.data.estimates import Request
from fieldcast.data.record import Record
from fieldcast.data.simulate import simulate_network
from fieldcast.options.verbs import BacktestOptions
from fieldcast.report.contents import Contents
from fieldcast.report.page.write import write_page
from fieldcast.report.sentences import of_backtest
from fieldcast.screening.screen import screen
from fieldcast.screening.spells import odd_sensors

NAMES = {
    "sim1": "</script><script>alert(1)</script>",
    "sim2": "<img src=x onerror=alert(2)>",
    "sim3": "$$\\alpha$$ @text {{ 7 }}",
    "sim4": "007",
}
VARIABLE, PM = "<b>temp", "pm25 (µg/m³)"
HOUR = 3_600_000


@pytest.fixture(scope="module")
def filled_report(tmp_path_factory):
    table, stations = (each.replace({"station": NAMES}) for each in network(5, 130))
    table = table.assign(**{VARIABLE: table["pm25"] / 3 - 5}).rename(columns={"pm25": PM})
    table.loc[table.index[table["station"] == "sim5"][9], PM] = -500
    folder = tmp_path_factory.mktemp("owner")
    table.to_csv(data := folder / "readings.csv", index=False)
    path = folder / "report.html"
    filled = fieldcast.fill(data, stations=stations, above={"pm25": 20}, report=path)
    assert folder.name not in path.read_text()
    return path, filled[(filled["station"] == "007") & (filled["variable"] == PM)]


def milliseconds(time):
    return time.value // 10**6


@pytest.mark.parametrize("width", [1200, 390])
def test_the_controls_work_and_names_stay_text_on_a_desk_and_a_phone(visit, filled_report, width):
    path, own = filled_report
    page = visit(path, width)
    found = page.locator("#found")
    series, gaps = Chart(page, "#series-chart .chart"), Chart(page, "#gaps-chart")
    station = page.locator("select[name=station]")
    assert set(NAMES.values()) < set(station.locator("option").all_text_contents())
    expect(found).to_contain_text(f"readings of {VARIABLE}.", use_inner_text=True)
    assert page.locator("main img, main b, main script").count() == 0
    page.select_option("#variable", PM)
    expect(found).not_to_contain_text(VARIABLE, use_inner_text=True)
    page.wait_for_selector("body[data-ready]")
    expect(page.locator("#settings")).to_contain_text(fieldcast.__version__)
    assert series.ask("plot.yaxes[0].axis_label.text") == PM

    # A gap that is picked is shown, and read out with its unit and interval.
    gap = own[~own["observed"]]
    first = gap[gap["gap_steps"] == gap["gap_steps"].max()].iloc[0]
    gaps.pick(
        milliseconds(first["time"]) + HOUR / 2,
        station.locator("option").all_text_contents().index("007"),
    )
    expect(station).to_have_value("007")
    expect(series.readout).to_contain_text("filled")
    start, end = series.span()
    assert start < milliseconds(first["time"]) < end < start + 100 * HOUR
    wait_until(page, "Math.abs(series.getBoundingClientRect().top - 56) < 2")
    series.pick(milliseconds(first["time"]), first["value"])
    expect(series.readout).to_contain_text(f"{first['time']:%Y-%m-%d %H:%M}: filled")
    said = re.search(
        r"filled (.+) µg/m³ .90% interval: (.+) to (.+)\), ", series.readout.inner_text()
    )
    np.testing.assert_allclose(
        np.array(said.groups(), float), first[["value", "lower", "upper"]].astype(float), atol=0.06
    )
    expect(series.readout).to_be_in_viewport(ratio=1)

    for _ in range(3):
        series.drag((0.5, 0.5), (0.6, 0.5))
    zoomed = series.span()
    assert zoomed[1] - zoomed[0] == pytest.approx(6 * HOUR)
    if width == 390:
        top = page.evaluate("scrollY")
        series.drag((0.5, 0.8), (0.52, 0.2))
        wait_until(page, f"scrollY > {top + 100}")
        assert series.span() == zoomed
        page.wait_for_timeout(500)  # a tap would only stop the fling

    places = Chart(page, ".map-width")
    places.pick(
        *places.ask("[plot.x_range, plot.y_range].map(({start, end}) => (start + end) / 2)")
    )
    expect(places.readout).to_contain_text("chance above 20")
    before = places.readout.inner_text()
    page.locator("#map input").fill("0")
    expect(page.locator("#map output")).to_have_text("2024-01-01 00:00")
    expect(places.readout).not_to_have_text(before)
    page.select_option("#grouping", "station")
    page.select_option("#scale", index=1)

    across = places.ask("plot.frame_width")
    page.set_viewport_size({"width": 800 if width == 390 else 600, "height": 800})
    wait_until(page, f"document.querySelector('.map-width').chart.plot.frame_width != {across}")
    page.wait_for_selector("body[data-ready]")
    assert (series.span(), page.input_value("#grouping")) == (zoomed, "station")
    assert page.input_value("#scale") == "changes over 1 hour"
    expect(station).to_have_value("007")
    expect(page.locator("#map output")).to_have_text("2024-01-01 00:00")
    page.get_by_role("button", name="Whole record").click()
    assert np.ptp(series.span()) > 129 * HOUR
    page.locator("#odd").get_by_role("button", name="sim5").first.click()
    expect(series.readout).to_contain_text("a reading was rejected (impossible)")


def test_every_command_writes_a_page_that_opens(visit, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, stations = network(4, 60)
    table.to_csv("data.csv", index=False)
    stations.to_csv("places.csv", index=False)
    roaming(6, 40).to_csv("moving.csv", index=False)
    road = {"type": "LineString", "coordinates": stations[["lon", "lat"]].to_numpy().tolist()}
    (tmp_path / "road.json").write_text(json.dumps(road))
    for command, sentence in {
        "inspect data.csv --report": "fits no model",
        "explain data.csv --model csm -o": "Share of the variance",
        "summarize data.csv --period day --above 20 --draws 20 --report": "The highest mean was",
        "backtest data.csv --task forecast --folds 9 --report": "the forecasts were off by",
        "forecast data.csv --stations places.csv --above 20 -o o.csv --report": "10:00, forecast",
        "map data.csv --stations places.csv --at places.csv --outlines road.json -o o.csv "
        "--report": "map is highest",
        "map moving.csv --grid 20km --horizon 2 -o o.csv --report": "stay in place",
    }.items():
        assert run(*command.split(), "page.html")[0] == 0
        page = visit(tmp_path / "page.html")
        expect(page.locator("main")).to_contain_text(sentence)
        if "road" in command:
            drawn = "plot.renderers.flatMap((each) => each.data_source.data.xs ?? [])[0]"
            assert Chart(page, ".map-value").ask(drawn) == pytest.approx(stations["lon"], abs=1e-4)
        page.close()


def test_a_stream_reports_on_its_last_steps(tmp_path, monkeypatch, capfd):
    from fieldcast.cli.main import main

    network(3, 50)[0].to_csv(tmp_path / "data.csv", index=False)
    monkeypatch.setattr("sys.argv", ["fieldcast", "stream", "--report", str(tmp_path / "r.html")])
    with (tmp_path / "data.csv").open() as sys_stdin:
        monkeypatch.setattr("sys.stdin", sys_stdin)
        with pytest.raises(SystemExit, match="0"):
            main()
    assert "The forecast is highest at sim" in (tmp_path / "r.html").read_text()
    assert capfd.readouterr().out.startswith("time,station")


@pytest.mark.parametrize(("stations", "variables"), [(36, 1), (36, 8), (600, 1)])
@pytest.mark.slow
def test_a_page_stays_under_10_mb_with_the_least_compressible_readings(
    tmp_path, stations, variables
):
    rng, readings = np.random.default_rng(0), simulate_network(stations, 10)[0]
    times = pd.date_range("2024", periods=8760, freq="h")
    values = rng.normal(0, 9, (stations, 8760))
    values[rng.random(values.shape) < 0.05] = np.nan
    grid = replace(readings.grid, times=times, values={f"v{n}": values for n in range(variables)})
    fills = dict.fromkeys(("value", "lower", "upper", "mean"), rng.normal(0, 9, values.shape))
    record = screen(Record.of(grid))
    contents = Contents(record, Request(), BacktestOptions(), dict.fromkeys(grid.values, fills))
    write_page(contents, {"command": "fill", "data": "noise", "version": ""}, tmp_path / "r.html")
    assert (tmp_path / "r.html").stat().st_size < 8.5e6  # the rest is the map's
    assert ("To keep this page small" in (tmp_path / "r.html").read_text()) == (
        stations * variables > 36
    )


def test_a_report_that_cannot_be_written_is_refused_before_the_work(run, tmp_path):
    for name, message in (("r.pdf", "end in .html"), ("none/r.html", "does not exist")):
        code, _, error = run(
            "fill", "absent.csv", "-o", tmp_path / "o.csv", "--report", tmp_path / name
        )
        assert (code, message in error) == (2, True)


@pytest.mark.parametrize(
    ("interval", "verdict"),
    [((0.5, 1.5), "50% less than"), ((-1, 2), "not clearly different"), ((-2, -1), "is more than")],
)
def test_a_loss_is_told_as_plainly_as_a_win(interval, verdict):
    theirs = {"mae": 2, "mae_difference_lower": interval[0], "mae_difference_upper": interval[1]}
    scores = {"fieldcast": {"mae": 1, "coverage": 0.7}, "worse": {"mae": 9}, "persistence": theirs}
    summary = {
        "task": "map",
        "level": 0.9,
        "variables": {"a": {"scores": scores, "unit": "m", "cases": 9000}},
    }
    (own := summary["variables"]["a"]).update(readings=3000, tied_share=0.9)
    error, coverage = of_backtest(summary, "a")
    assert verdict in error
    assert "persistence (2 m)" in error
    assert "70% of them, so they were too narrow" in coverage
    assert "3,000 hidden readings (9,000 maps in all)" in error
    own["readings"] = 14
    assert "say little" in list(of_backtest(summary, "a"))[1]
    scores["fieldcast"]["coverage"] = 0.99
    assert "usual where 90% of the readings are one value" in list(of_backtest(summary, "a"))[1]


def test_a_reading_that_is_tried_many_times_counts_once():
    def counts(**options):
        table = wide(np.random.default_rng(0).normal(size=(2, 100)))
        (result,) = fieldcast.backtest(table, **options).attrs["summary"]["variables"].values()
        return result["readings"], result["cases"]

    # The origins are the steps 59 to 98, and the last five reach past the end.
    assert counts(task="forecast", horizon=6) == (2 * 40, 2 * (40 * 6 - 15))
    assert len(set(counts(folds=1))) == 1


def test_odd_sensors_are_named_and_sound_ones_are_not():
    readings = simulate_network(9, 600)[1]
    assert odd_sensors(screen(readings), "pm25") == []
    values = readings.values["pm25"]
    values[0], values[1, 300], values[2, 100:140] = 5, 9999, values[2, 100]
    values[3] = np.random.default_rng(0).permutation(values[3])
    values[4], values[5, 200:260] = np.nan, 0
    assert [(each["station"], each["kind"]) for each in odd_sensors(screen(readings), "pm25")] == [
        ("sim1", "unusable"),
        ("sim2", "code"),
        ("sim3", "frozen"),
        ("sim4", "unlike the others"),
        ("sim6", "frozen"),
    ]
