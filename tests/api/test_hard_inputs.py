"""Inputs that break other tools, through every command that they touch."""

import io
import json
import os

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, long, read, simulated, wide

import fieldcast
from fieldcast.analysis.explain.timing import describe_timing

COMMANDS = ["inspect", "fill", "forecast", "map", "explain", "stream"]
FILE_COMMANDS = COMMANDS[:-1]
PLACES = pd.DataFrame(
    {
        "station": [f"s{n:03}" for n in range(4)],
        "lat": [48, 48.1, 48.2, 48.0],
        "lon": [11, 11.2, 11.0, 11.3],
    }
)
SITES = PLACES.set_index("station")


def record(steps=30, start="2024-01-12 01:00", freq="h", zone=None):
    values = simulated(4, steps)[1]
    times = pd.date_range(start, periods=steps, freq=freq, tz=zone)
    table = pd.DataFrame(
        {"time": times.repeat(4), "station": list(SITES.index) * steps, "pm25": values.T.ravel()}
    )
    return table.drop(index=[41, 45])


@pytest.fixture
def outcome(run, write, tmp_path, monkeypatch):
    """A command's exit code, result and messages, for a table as a frame or as text."""

    def run_on(command, table, *options, places=PLACES):
        path = write(table if isinstance(table, str) else table.to_csv(index=False))
        stations, output = write(places.to_csv(index=False), "stations.csv"), tmp_path / "out.csv"
        arguments = {
            "inspect": [path, "--json"],
            "map": [path, "-o", output, "--at", stations, "--horizon", 1],
            "explain": [path, "-o", output, "--model", "se-lmc"],
            "stream": [],
        }.get(command, [path, "-o", output])
        with path.open() as file:
            monkeypatch.setattr("sys.stdin", file)
            code, out, error = run(command, *arguments, "--stations", stations, *options)
        if code:
            return code, None, error
        if command == "inspect":
            found = json.loads(out)
            return (
                code,
                {key: found[key] for key in found.keys() - {"notes", "files", "stamps"}},
                " ".join(found["notes"]),
            )
        return (
            code,
            out if command == "stream" else output.read_text(),
            out * (command != "stream") + error,
        )

    return run_on


def same_readings():
    clean = record()
    text, first = clean.to_csv(index=False), f"{clean['pm25'][0]:.1f}"
    every_other = clean.assign(
        pm25=clean["pm25"].mask((clean["station"] == "s001") & (clean["time"].dt.hour % 2 == 0))
    )
    hole = clean.assign(pm25=clean["pm25"].mask(clean.index == 50))
    split = (
        pd.concat(
            [
                clean[:60],
                clean[59:60].assign(pm25=lambda row: row["pm25"] - 0.5),
                clean[59:60].assign(pm25=lambda row: row["pm25"] + 0.5),
                clean[60:],
            ]
        )
        .reset_index(drop=True)
        .drop(index=59)
    )
    return {
        "absent rows or empty cells": (every_other, every_other.dropna(), ""),
        "nanoseconds": (
            clean.assign(time=clean["time"].astype(str) + "Z"),
            clean.assign(time=clean["time"].dt.as_unit("ns").astype("int64")),
            "",
        ),
        "a code among zeros and negatives": (
            hole.replace({clean["pm25"][8]: -0.25, clean["pm25"][9]: 0}),
            hole.replace({clean["pm25"][8]: -0.25, clean["pm25"][9]: 0}).fillna(-999),
            "1 cell holding -999",
        ),
        "a missing word": (hole, hole.astype(object).fillna("n/a"), ""),
        "a detection limit": (
            text.replace(first, "0.25", 1),
            text.replace(first, "<0.5", 1),
            "like '<0.5'",
        ),
        "day first": (
            text.replace("-12 ", "-14 ").replace("-13 ", "-15 "),
            text.replace("2024-01-12", "14/01/2024").replace("2024-01-13", "15/01/2024"),
            "",
        ),
        "24:00": (text, text.replace("2024-01-13 00:00:00", "2024-01-12 24:00"), ""),
        "a repeated row": (clean, pd.concat([clean[:9], clean[8:]]), "counted once"),
        "two values": (clean, split, "their mean"),
    }


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("case", same_readings())
def test_the_same_readings_give_the_same_result(outcome, command, case):
    clean, odd, note = same_readings()[case]
    (_, expected, _), (code, found, messages) = outcome(command, clean), outcome(command, odd)
    assert (code, found) == (0, expected)
    assert note in messages or command == "stream"


def faults():
    clean = record(60)
    text = clean.to_csv(index=False)
    autumn = record(start="2024-10-26 12:00", zone="Europe/Paris")
    days = record(12, "2017-02-01", "D")
    return {
        "a word": (
            clean.astype(object).mask(
                clean["pm25"].eq(clean["pm25"][50]).to_numpy()[:, None] & (clean.columns == "pm25"),
                "fault",
            ),
            "'fault' ",
        ),
        "either order": (days.assign(time=days["time"].dt.strftime("%d/%m/%Y")), "--date-order"),
        "a repeated hour": (autumn.assign(time=autumn["time"].dt.tz_localize(None)), "--timezone"),
        "2204": (text.replace("2024-01-13 05:00:00,s001", "2204-01-13 05:00:00,s001"), " 113"),
        "1970": (text.replace("2024-01-13 05:00:00,s001", "1970-01-13 05:00:00,s001"), " 113"),
        "latitude 95": (clean.assign(lat=np.where(clean.index == 0, 95, 48), lon=11), "95"),
    }


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("case", faults())
def test_a_fault_is_named(outcome, command, case):
    table, words = faults()[case]
    code, _, messages = outcome(command, table)
    assert words in messages
    # A stream reports a bad line and goes on, unless every line is in doubt. A word is missing.
    is_refused = case != "a word" and (command != "stream" or case == "either order")
    assert code == (2 if is_refused else 0)


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    ("start", "freq", "zone"),
    [
        ("2024-10-26 12:00", "h", "Europe/Paris"),
        ("2024-03-30 12:00", "h", "Europe/Paris"),
        ("2018-11-03 12:00", "h", "America/Sao_Paulo"),
        ("2024-01-01", "h", "+05:30"),
    ],
)
def test_local_stamps_with_their_zone_equal_stamps_with_offsets(
    outcome, command, start, freq, zone
):
    table = record(start=start, freq=freq, zone=zone)
    local = table.assign(time=table["time"].dt.tz_localize(None))
    code, found, _ = outcome(command, local, "--timezone", zone)
    assert (code, found) == outcome(command, table, "--timezone", zone)[:2]
    assert code == 0


@pytest.mark.parametrize("command", FILE_COMMANDS)
def test_both_longitude_conventions_agree_and_a_station_at_0_0_is_named(outcome, command):
    across = PLACES.assign(lon=[179.75, -179.75, 179.5, 0], lat=[10, 10.1, 10.2, 0])
    code, found, messages = outcome(command, record(), places=across)
    assert (code, found) == (
        0,
        outcome(command, record(), places=across.assign(lon=across["lon"] % 360))[1],
    )
    assert "0,0, for: s003" in messages


@pytest.mark.parametrize("command", FILE_COMMANDS)
def test_empty_lone_and_stuck_stations_are_named(outcome, command):
    table = record().reset_index(drop=True)
    table.loc[table["station"] == "s000", "pm25"] = 5.0
    table.loc[(table["station"] == "s001") & (table.index > 1), "pm25"] = np.nan
    code, found, messages = outcome(
        command, pd.concat([table, table[:1].assign(station="none", pm25=np.nan)])
    )
    report = json.dumps(found) if command == "inspect" else messages
    assert code == 0
    assert all(words in report for words in ("stuck at 5", "s000", "no readings", "none"))
    assert command == "map" or "fewer than 3 readings" in report


@pytest.mark.parametrize("command", ["fill", "forecast", "map"])
def test_rain_is_never_negative_and_has_no_spatial_structure(outcome, command):
    rng = np.random.default_rng(0)
    rain = (rng.random((4, 400)) < 0.25) * rng.exponential(2, (4, 400)).round(1)
    rain[rng.random(rain.shape) < 0.05] = np.nan
    _, found, messages = outcome(command, long(rain, "rain"))
    assert pd.read_csv(io.StringIO(found))[["value", "lower", "mean"]].min(axis=None) >= 0
    assert "no spatial structure was found" in messages
    assert "spatial structure" not in outcome(command, record(200))[2]


@pytest.mark.parametrize("command", ["fill", "forecast", "map", "explain"])
def test_no_output_replaces_an_input_or_survives_a_full_disk(run, write, command, monkeypatch):
    path, earlier = (
        write(record().join(SITES, on="station").to_csv(index=False)),
        write("earlier", "out.csv"),
    )
    options = ["--grid", "9km"] * (command == "map") + ["--model", "se-lmc"] * (
        command == "explain"
    )
    before = path.read_bytes()
    assert run(command, path, "-o", path, *options)[0] == 2
    for failure, code in ((OSError(28, "No space left on device"), 2), (KeyboardInterrupt(), 130)):

        def fail(_, failure=failure):
            raise failure

        monkeypatch.setattr(os, "fsync", fail)
        assert run(command, path, "-o", earlier, *options)[0] == code
    assert (path.read_bytes(), earlier.read_text()) == (before, "earlier")
    assert len(list(path.parent.iterdir())) == 2


def test_identical_noise_free_sines_mostly_missing_are_forecast_and_explained():
    sine = np.sin(2 * np.pi * np.arange(1201) / 24)
    frame = wide(np.where(np.random.default_rng(0).random((2, 1200)) < 0.8, np.nan, sine[:-1]))
    ahead = fieldcast.forecast(frame)
    hours = (ahead["time"] - frame.index[0]) / pd.Timedelta(hours=1)
    np.testing.assert_allclose(ahead["value"], np.sin(2 * np.pi * hours / 24), atol=0.15)
    result = fieldcast.explain(frame).summary["variables"]["value"]
    assert result["periods"][0]["hours"] == pytest.approx(24, rel=0.005)


@pytest.mark.parametrize("lat", [[48] * 4, [48, 48, 48.1, 48.2]])
def test_stations_on_one_latitude_or_one_spot_are_mapped_on_themselves(lat):
    places = PLACES.assign(lat=lat, lon=[11, 11, 11.1, 11.2])
    found = fieldcast.map(record(), stations=places, at=places, horizon=1)
    assert (np.diff(found[["lower", "value", "upper"]]) > 0).all()
    assert found["value"][0] == found["value"][1]
    assert np.isfinite(fieldcast.forecast(record(), stations=places)["value"]).all()


def test_a_spike_makes_nothing_negative_and_harms_no_forecast_or_map():
    values = 1 + 0.2 * np.random.default_rng(0).standard_normal((4, 200))
    values[0, 190], values[0, 191:195] = 300, np.nan
    table = long(values, "pm25")
    for found in (
        fieldcast.forecast(table, horizon=3),
        fieldcast.map(table, stations=PLACES, at=PLACES, horizon=3),
    ):
        assert found["lower"].min() >= 0
        assert found["value"].between(0.6, 1.5).all()
    assert fieldcast.inspect(table)["variables"]["pm25"]["spikes"] == [
        {"station": "s000", "time": "2024-01-08 22:00:00"}
    ]


def test_a_small_record_is_filled_alike_in_any_unit():
    seen, truth = (each[:3] - 20 for each in simulated(3, 120))

    def error(factor, shift):
        filled = column_as_grid(fieldcast.fill(long(seen * factor + shift, "temp")), "value")
        return np.abs((filled - shift) / factor - truth).mean()

    assert error(1000, 0) == pytest.approx(error(1, 0), rel=1e-3)
    assert error(1, 273.15) == pytest.approx(error(1, 0), rel=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_explain_finds_both_tides_in_any_row_order(seed):
    rng, hours = np.random.default_rng(seed), np.arange(60 * 24)
    tide = np.sin(2 * np.pi * hours / 12.42) + 0.3 * np.sin(2 * np.pi * hours / 12 + seed)
    table = long(tide + rng.normal(0, 0.1, (1, len(hours))), "height").sample(
        frac=1, random_state=seed
    )
    readings = read(table)
    periods = describe_timing(readings.grid, readings.values["height"], readings.stations, 0.9)[
        "periods"
    ]
    assert [each["hours"] for each in periods] == pytest.approx([12.42, 12], abs=0.02)


def test_many_stations_at_three_times_are_explained_without_false_findings():
    result = fieldcast.explain(wide(np.random.default_rng(0).random((144, 3))), model="se-lmc")
    assert [result.summary["variables"]["value"][key] for key in ("periods", "leads")] == [[], []]
