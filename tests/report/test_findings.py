"""What a report's first screen and its tables say."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from helpers import long, simulated, with_blocks_hidden

import fieldcast
from fieldcast.report import contents


def section(path, name):
    return re.search(f'<section id="{name}">(.*?)</section>', path.read_text("utf-8"), re.S)[1]


def text(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def rows(path, name):
    """A table's cells, by station."""
    cells = [
        re.split("<td[^>]*>", row)[1:]
        for row in re.findall("<tr>(.*?)</tr>", section(path, name), re.S)
    ]
    return {text(row[0]): [text(cell) for cell in row[1:]] for row in cells if row}


def test_a_fills_report_counts_what_the_result_holds(tmp_path):
    values = simulated(5, 120)[1]
    values[0, :30] = values[1, 50:60] = values[4] = np.nan
    values[2, 70], values[3] = -500, 7
    filled = fieldcast.fill(long(values, "pm25"), above=20, report=(path := tmp_path / "r.html"))
    assert np.sum(~filled["observed"] & filled["value"].notna()) == 41
    found = text(section(path, "found"))
    assert "41 cells were filled: 11.4% of all the values. That includes 30 before" in found
    assert "1 station cannot be used (stuck at 7): s003." in found
    assert "1 station cannot be used (no readings): s004." in found
    assert "121 readings were rejected, and taken for gaps, at s003, s002." in found
    own = filled[filled["station"] == "s000"]
    read = own["value"][own["observed"]]
    expected = (
        own["mean"].mean(),
        read.mean(),
        round(own["probability_above"].sum()),
        sum(read > 20),
    )
    *numbers, share = rows(path, "means")["s000"]
    assert ([float(each) for each in numbers], share) == (
        pytest.approx(expected, abs=0.05),
        "25.0%",
    )
    assert list(odd := rows(path, "odd")) == ["s003", "s002"]
    assert odd["s002"][0].startswith(
        "Impossible, 1 reading rejected. On 3 Jan 2024, 22:00. It is out"
    )


def test_a_forecasts_report_has_each_stations_chance_and_says_why_a_test_is_missing(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(contents, "MOST_TESTED_READINGS", 60)
    monkeypatch.setattr(contents, "FEWEST_TESTED_STEPS", 10)
    values = simulated(3, 100)[1]
    table, limit = (
        long(values, "pm25").assign(direction=np.arange(300) * 7 % 360),
        round(values[:, -1].mean()),
    )
    ahead = fieldcast.forecast(table, horizon=2, above=limit, report=(path := tmp_path / "r.html"))
    chances = ahead.groupby("station")["probability_above"].max().sort_values(ascending=False)
    shown = pd.Series({station: row[0] for station, row in rows(path, "outlook").items()})
    assert list(shown.index) == list(chances.index)
    np.testing.assert_allclose(shown.str.extract(r"(\d+)")[0].astype(int), 100 * chances, atol=1)
    assert text(section(path, "found")).startswith("What was found The forecast is highest")
    assert "There is no backtest. It was not scored, as a direction" in text(section(path, "found"))
    for name in ("found", "backtest"):
        assert "from 3 Jan 2024, 12:00 on" in text(section(path, name))


def test_faults_in_the_parts_of_longer_steps_are_told(tmp_path):
    values = simulated(3, 120)[1]
    values[1, 70], values[2, 41] = -500, 777
    fieldcast.fill(long(values, "pm25"), step="4h", report=(path := tmp_path / "r.html"))
    assert "Note on pm25: 1 reading rejected before" in text(section(path, "found"))
    assert "On 2 Jan 2024, 17:00. It reads 777" in rows(path, "odd")["s002"][0]


def test_the_first_screen_says_what_each_driver_gained(tmp_path):
    rng = np.random.default_rng(0)
    rain, noise = rng.exponential(size=(2, 1, 400))
    flow = with_blocks_hidden(3 * np.roll(rain, 1) + 0.1 * rng.random(400), 0.1, 8)
    table = long(flow, "flow").assign(rain=rain[0], noise=noise[0])
    options = {"variables": "flow", "driver": ["rain", "noise"], "report": tmp_path / "r.html"}
    summary = fieldcast.fill(table, **options).attrs["summary"]
    gain = summary["variables"]["flow"]["model"]["driver_gains"]["rain"]
    said = f"unseen readings: rain by {gain:.0%}. Nothing was gained from noise."
    assert said in text(section(options["report"], "found"))


def test_points_with_no_time_are_neither_dated_nor_called_unusable(tmp_path):
    lat, lon, zinc = np.random.default_rng(0).random((3, 12))
    points = pd.DataFrame({"lat": 48 + lat, "lon": 11 + lon, "zinc": zinc})
    fieldcast.map(points, grid="30km", report=(path := tmp_path / "r.html"))
    found = text(section(path, "found"))
    assert "12 readings of zinc. There is no backtest. It needs readings of at least 3" in found
    assert "1970" not in found
    assert not rows(path, "odd")
