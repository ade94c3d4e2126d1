"""The report, as a reader's browser shows it."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import network, roaming
from playwright.sync_api import expect, sync_playwright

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
VARIABLE = "<b>temp"


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        pytest.skip("needs chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )


@pytest.fixture
def visit(browser):
    """Opens a page, and afterwards fails on any error, dialog or request that it caused."""
    faults, context = [], browser.new_context(offline=True, timezone_id="America/Denver")

    def open_page(path, width=1200):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on(
            "console", lambda said: said.type in ("error", "warning") and faults.append(said.text)
        )
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request",
            lambda sent: (
                sent.url == path.as_uri() or sent.url.startswith("data:") or faults.append(sent.url)
            ),
        )
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        return page

    yield open_page
    context.close()
    assert faults == []


def plotted(page, chart, expression):
    return page.evaluate(f"(({{ plot }}) => {expression})(document.getElementById('{chart}'))")


def hover_texts(page, chart):
    return plotted(
        page, chart, "plot.renderers.flatMap((each) => each.data_source.data.text ?? [])"
    )


def test_the_controls_work_and_names_stay_text_on_a_desk_and_a_phone(visit, tmp_path):
    table, stations = (each.replace({"station": NAMES}) for each in network(5, 130))
    table = table.assign(**{VARIABLE: table["pm25"] / 3 - 5})
    (folder := tmp_path / "owner").mkdir()
    table.to_csv(data := folder / "readings.csv", index=False)
    path = tmp_path / "report.html"
    filled = fieldcast.fill(data, stations=stations, report=path)
    assert "owner" + os.sep not in path.read_text()
    own = filled[(filled["station"] == "007") & (filled["variable"] == "pm25")]

    for width in (1200, 375):
        page = visit(path, width)
        assert set(NAMES.values()) < set(page.locator("#station option").all_text_contents())
        expect(page.locator("#found")).to_contain_text(
            f"readings of {VARIABLE}.", use_inner_text=True
        )
        assert page.locator("main img, main b, main script").count() == 0
        page.select_option("#variable", "pm25")
        page.wait_for_selector("body[data-ready]")
        expect(page.locator("#found")).not_to_contain_text(VARIABLE, use_inner_text=True)
        expect(page.locator("#settings")).to_contain_text(fieldcast.__version__)

        page.select_option("#station", "007")
        texts = hover_texts(page, "series-chart")
        assert texts[0].startswith("2024-01-01 00:00: ")
        shown = np.array([float(text.split()[2]) for text in texts])
        np.testing.assert_allclose(shown[1:-40], own["value"][1:-40], atol=0.06)
        span = "plot.x_range.end - plot.x_range.start"
        whole = plotted(page, "series-chart", span)
        page.click("#longest-gap")
        assert plotted(page, "series-chart", span) <= whole
        page.click("#whole-record")
        page.wait_for_timeout(300)
        page.locator("#series-chart").scroll_into_view_if_needed()
        box = page.locator("#series-chart").bounding_box()
        page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 120, steps=5)
        page.mouse.up()
        assert plotted(page, "series-chart", span) < 0.4 * whole

        before = hover_texts(page, "map-value"), hover_texts(page, "map-width")
        page.locator("#map-time").fill("0")
        expect(page.locator("#map-moment")).to_have_text("2024-01-01 00:00")
        assert hover_texts(page, "map-value") != before[0]
        assert hover_texts(page, "map-width") != before[1]

        page.select_option("#grouping", "station")
        assert any("fieldcast, 007: " in text for text in hover_texts(page, "backtest-chart"))
        before = hover_texts(page, "couplings-chart")
        page.select_option("#scale", index=1)
        assert hover_texts(page, "couplings-chart") != before
        page.locator("#gaps-chart").click(position={"x": width * 0.7, "y": 12})
        expect(page.locator("#station")).to_have_value(min(NAMES.values()))


def test_every_command_writes_a_page_that_opens(visit, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table, stations = network(4, 60)
    table.to_csv("data.csv", index=False)
    stations.to_csv("places.csv", index=False)
    roaming(6, 40).to_csv("moving.csv", index=False)
    for command, sentence in {
        "inspect data.csv --report": "fits no model",
        "explain data.csv --model csm -o": "Share of the variance",
        "summarize data.csv --period day --above 20 --draws 20 --report": "The highest mean was",
        "backtest data.csv --task forecast --folds 9 --report": "the forecasts were off by",
        "forecast data.csv --above 20 -o o.csv --report": "The chance of a reading over 20",
        "map data.csv --stations places.csv --at places.csv -o o.csv --report": "map is highest",
        "map moving.csv --grid 20km --horizon 2 -o o.csv --report": "stay in place",
    }.items():
        assert run(*command.split(), "page.html")[0] == 0
        page = visit(tmp_path / "page.html")
        expect(page.locator("main")).to_contain_text(sentence)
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
    fills = dict.fromkeys(("value", "lower", "upper"), rng.normal(0, 9, values.shape))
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
    error, coverage = of_backtest(summary, "a")
    assert verdict in error
    assert "persistence (2 m)" in error
    assert "70% of them, so they were too narrow" in coverage
    summary["variables"]["a"]["cases"] = 14
    assert "say little" in list(of_backtest(summary, "a"))[1]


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
