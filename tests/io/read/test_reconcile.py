"""Units, the meaning of a time, jitter and steps, across tables and in every command."""

import numpy as np
import pandas as pd
import pytest
from exports import FORMATS
from helpers import simulated
from hypothesis import given
from hypothesis import strategies as st

import fieldcast
from fieldcast import Forecaster, InputError
from fieldcast.data.conventions import variable_key
from fieldcast.data.units import conversion
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.record import read
from fieldcast.tasks.stream import Stream, StreamOptions

HOURS = pd.date_range("2024-03-01", periods=200, freq="h", tz="UTC")
OZONE = simulated(1, 200)[1][0]
PPB = 1 / 1.99534  # of ozone, in 1 µg/m³


def table(station="a", times=HOURS, values=OZONE, name="o3", **others):
    return pd.DataFrame({"time": times, "station": station, name: values, **others})


@pytest.mark.parametrize(
    ("species", "source", "value", "target", "expected"),
    [
        ("no2", "ppb", 1, "µg/m³", 1.9125),
        ("o3", "Parts per million", 0.001, "ugm-3", 1.9953),
        ("co", "mg/m3", 1.1644, "ppm", 1),
        ("so2", "ppb", 1, "ug m-3", 2.6633),
        ("", "°F", 212, "degree celsius", 100),
        ("", "Deg C", 0, "K", 273.15),
        ("", "knots", 1, "km/h", 1.852),
        ("", "miles/hour", 1, "ms-1", 0.44704),
        ("", "inHg", 29.9213, "mbar", 1013.25),
        ("", "cfs", 1, "m3/s", 0.0283168),
        ("", "in", 1, "mm", 25.4),
        ("", "counts", 3, "Counts", 3),
    ],
)
def test_conversions(species, source, value, target, expected):
    factor, offset = conversion("x", species, source, target)
    assert value * factor + offset == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("name", "unit"), [("pm25", "ppb"), ("o3", "furlongs"), ("o3", "degC")])
def test_units_with_no_rule_between_them_are_refused(name, unit):
    with pytest.raises(InputError, match=f"'{name}' comes in .*no rule"):
        read([table(name=name, unit="ug/m3"), table("b", name=name, unit=unit)])


def test_names_that_are_one_variable_and_names_that_are_not():
    assert {variable_key(name) for name in ("PM2.5", "pm25", "pm2_5 (µg/m³)")} == {"pm25"}
    assert len({variable_key(name) for name in ("PM1.0", "PM10", "PM10.0", "T (north)", "T")}) == 5
    both = table(name="T (C)", **{"T (F)": OZONE * 1.8 + 32})
    assert list(read(both).values) == ["T (C)", "T (F)"]
    assert list(read(both, variables="t (f)").values) == ["T (F)"]


def test_an_hour_ending_export_and_an_hour_starting_one_in_ppb_agree(write):
    ending = write(FORMATS["ukair"].text(OZONE, "2024-03-01 01:00"))
    with_code = np.r_[-999, OZONE[1:] * PPB]
    starting = table(values=with_code, unit="ppb", lat=51.6, lon=-1.4)
    for sources in ([ending, starting], [starting, ending]):
        readings = read(sources)
        assert readings.times.tolist() == HOURS.tolist()
        assert (readings.conventions.units, readings.conventions.stamps) == (
            {"Ozone": "ugm-3"},
            "start",
        )
        np.testing.assert_allclose(
            readings.values["Ozone"], [OZONE, np.r_[np.nan, OZONE[1:]]], rtol=1e-5
        )
    notes = " ".join(readings.notes)
    assert "199 readings converted from ppb to ugm-3 (times 1.9953)" in notes
    assert "moved by 1 hour to the start" in notes

    (lead,) = fieldcast.explain(sources, model="se-lmc").summary["variables"]["Ozone"]["leads"]
    assert lead["delay"]["hours"] < 0.05
    assert fieldcast.fill(sources)["value"][1] == pytest.approx(OZONE[0], rel=0.05)
    ahead = fieldcast.forecast(sources)
    place = fieldcast.map(sources, at=pd.DataFrame({"lat": [51.55], "lon": [-1.45]}), horizon=1)
    np.testing.assert_allclose(ahead["value"], place["value"].item(), rtol=0.05)
    assert {*ahead["unit"], *place["unit"]} == {"ugm-3"}


def test_plain_tables_end_their_periods_by_24_00_by_name_or_by_option(write):
    hours = "".join(f"2024-03-01,{hour},b,{hour}\n" for hour in range(1, 25))
    start = table(times=HOURS[:24].tz_localize(None), values=np.arange(1.0, 25))
    later = start.assign(station="b", time=start["time"] + pd.Timedelta(hours=1))
    for ending in (
        write("date,hour,station,o3\n" + hours),
        later.rename(columns={"time": "time (end)"}),
    ):
        assert np.ptp(read([start, ending]).values["o3"], axis=0).tolist() == [0] * 24
        assert read(ending).times[0].hour == 1
        assert read(ending, step="1d").values["o3"].tolist() == [[12.5]]
    assert read(later, step="1d", options=ReadOptions(stamps="end")).values["o3"].tolist() == [
        [12.5]
    ]


def test_a_forecaster_converts_later_readings_to_its_own_conventions(tmp_path, write):
    Forecaster().fit(
        table(times=HOURS[:150], values=OZONE[:150], unit="ug/m3"), stamps="start"
    ).save(tmp_path / "s")
    expected = Forecaster().fit(table(unit="ug/m3")).predict()
    later = table(
        times=HOURS[150:] + HOURS.freq, values=OZONE[150:] * PPB, name="Ozone", unit="ppb"
    )
    updated = Forecaster.load(tmp_path / "s").update(later, stamps="end").predict()
    pd.testing.assert_frame_equal(updated, expected, rtol=1e-3)

    rows, lines = [], later.to_csv(index=False).encode().splitlines()
    Stream(
        StreamOptions(tmp_path / "s", reading=ReadOptions(stamps="end")), rows.extend, len
    ).follow(lines)
    assert rows[-1][:3] == (str(expected["time"].item()), "a", "o3")
    assert rows[-1][3][0] == pytest.approx(expected["value"].item(), rel=1e-3)


def test_a_stream_takes_the_options_and_leaves_out_a_unit_that_it_cannot_convert():
    lines = [
        "Zeit;Ort;x;unit",
        "1.3.24 0h;a;1;m",
        "1.3.24 1h;a;150;cm",
        "1.3.24 1h;b;leer;m",
        "1.3.24 2h;a;2;K",
    ]
    reading = ReadOptions.of(
        date_format="%d.%m.%y %Hh", missing="leer", columns={"time": "Zeit", "station": "Ort"}
    )
    rows, messages = [], []
    Stream(StreamOptions(reading=reading), rows.extend, messages.append).follow(
        map(str.encode, lines)
    )
    assert rows[-1][:2] == ("2024-03-01 02:00:00", "a")
    assert 1 < rows[-1][3][0] < 2
    assert messages == [
        "line 5: 'x' comes in K and in m, and no rule converts between them; left out."
    ]


@given(
    st.sampled_from(["10s", "1min", "10min", "h", "D"]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([None, "Asia/Kolkata"]),
    st.integers(0, 999),
)
def test_jittered_clocks_are_put_back_on_their_step(freq, phase, zone, seed):
    rng, times = (
        np.random.default_rng(seed),
        pd.date_range("2024-01-01", periods=40, freq=freq, tz=zone),
    )
    step = times[1] - times[0]
    times = times + phase * step
    loggers = [
        table(name, times + (step * pd.Index(rng.uniform(-0.03, 0.03, 40))).round("ms"), OZONE[:40])
        for name in "ab"
    ]
    readings = read(pd.concat(loggers).drop(index=7))
    assert readings.times.tolist() == times.tolist()
    assert np.isnan(readings.values["o3"]).sum() == 2
    assert "moved onto the step" in readings.notes[0]


def test_loggers_that_are_each_a_few_seconds_off_share_one_step():
    loggers = [table(str(late), HOURS + pd.Timedelta(seconds=late)) for late in (-4, 3, 11)]
    assert read(loggers).times.tolist() == HOURS.tolist()


def test_one_later_row_is_moved_to_the_forecasters_convention_too():
    forecaster = Forecaster().fit(table()[:9], stamps="start")
    origin = forecaster.update(table()[10:11], stamps="end").predict()["origin"].item()
    assert origin == HOURS[9]


def test_bursts_and_days_across_a_clock_change_are_no_jitter():
    bursts = HOURS[:9].repeat(20) + pd.to_timedelta(np.tile(np.arange(20), 9), "s")
    days = pd.date_range("2024-03-20", periods=30, tz="UTC").tz_convert("Europe/Paris")
    for times in (bursts, days):
        readings = read(table(times=times, values=OZONE[: len(times)]))
        assert readings.times[np.isfinite(readings.values["o3"][0])].tolist() == times.tolist()


def test_mixed_rates_are_noted_and_a_step_averages_them():
    quarters = pd.date_range(HOURS[0], periods=8, freq="15min")
    fast = table("b", quarters, np.arange(8.0), wind_dir=[350, 10, 340, 20, 80, 100, 90, 90])
    sources = [table(times=HOURS[:2], values=[5, 6]), fast]
    assert "steps of 15 minutes" in read(sources).notes[0]
    hourly = read(sources, step="1h")
    assert hourly.values["o3"].tolist() == [[5, 6], [1.5, 5.5]]
    assert hourly.values["wind_dir"][1].tolist() == [0, 90]


def test_days_of_23_and_25_hours_are_averaged_whole():
    times = pd.date_range("2024-03-30", "2024-10-28 23:00", freq="h", tz="Europe/Paris")
    daily = fieldcast.fill(table(times=times, values=times.day_of_year * 1.0), step="1d")
    assert daily["value"].tolist() == daily["time"].dt.day_of_year.tolist()


def test_a_stuck_station_is_screened_out_with_a_step_too():
    found = fieldcast.forecast([table(), table("b", values=5.0)], step="2h")
    assert found.attrs["summary"]["variables"]["o3"]["unusable"] == {"b": "stuck at 5"}
    assert found["value"].isna().tolist() == [False, True]
