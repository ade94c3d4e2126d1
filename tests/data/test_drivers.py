import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.data.drivers import drivers_of
from fieldcast.data.errors import InputError
from fieldcast.io.read.record import read, read_movable
from fieldcast.options.verbs import FillOptions
from fieldcast.screening.screen import screen


def series(variable, values, step, station="well", start="2024-01-01", zone=None):
    times = pd.date_range(start, periods=len(values), freq=step, tz=zone)
    return pd.DataFrame({"time": times, "station": station, "variable": variable, "value": values})


def noise(count, seed=0):
    return np.random.default_rng(seed).uniform(1, 5, count).round(2)


def found(tables, name="level", ahead=0, reader=read, **options):
    record = screen(reader(pd.concat(tables), FillOptions(**options)))
    return record, {each.name: each for each in drivers_of(record, name, ahead)}


ALONE = {"variables": "level", "driver": ["rain", "temp"]}


@pytest.mark.parametrize("options", [{}, ALONE])
@pytest.mark.parametrize("stamps", ["start", "end"])
def test_a_slow_amount_is_shared_out_and_a_slow_level_held(options, stamps):
    rain, temp = noise(10), noise(10, 1)
    first_hour, first_day = ("01:00", "02") if stamps == "end" else ("00:00", "01")
    tables = [
        series("level", noise(240), "h", start=f"2024-01-01 {first_hour}"),
        series("rain", rain, "D", start=f"2024-01-{first_day}"),
        series("temp", temp, "D", start=f"2024-01-{first_day}"),
    ]
    _, drivers = found(tables, stamps=stamps, **options)
    np.testing.assert_allclose(drivers["rain"].values[0], np.repeat(rain / 24, 24))
    np.testing.assert_allclose(drivers["temp"].values[0], np.repeat(temp, 24))
    assert drivers["rain"].period == 24


@settings(max_examples=6, deadline=None, derandomize=True)
@given(st.sampled_from([2, 3, 8, 24]), st.integers(0, 99))
def test_a_fast_amount_is_summed_and_a_fast_level_averaged(parts, seed):
    rain, temp, step = noise(12 * parts, seed), noise(12 * parts, seed + 1), f"{24 // parts}h"
    rain[3 * parts : 4 * parts - parts // 2] = np.nan
    tables = [
        series("level", noise(12), "D"),
        series("rain", rain, step),
        series("temp", temp, step),
    ]
    record, drivers = found(tables, **ALONE)
    assert (list(record.variables), len(record.times)) == (["level"], 12)
    np.testing.assert_allclose(drivers["rain"].values[0], rain.reshape(12, -1).sum(axis=1))
    np.testing.assert_allclose(drivers["temp"].values[0], temp.reshape(12, -1).mean(axis=1))


@pytest.mark.parametrize("options", [{}, {"variables": "level", "driver": "rain"}])
def test_a_station_borrows_from_the_nearest_or_from_all(options):
    north, south = noise(30, 1), noise(30, 2)
    tables = [
        series("level", noise(30), "D"),
        series("rain", north, "D", "north"),
        series("rain", south, "D", "south"),
    ]
    record, drivers = found(tables, **options)
    assert record.stations[-1] == "well"
    assert len(record.stations) == (1 if options else 3)
    np.testing.assert_allclose(drivers["rain"].values[-1], (north + south) / 2)
    places = pd.DataFrame({"station": ["north", "south", "well"], "lat": [50, 45, 46], "lon": 7})
    _, drivers = found(tables, stations=places, **options)
    np.testing.assert_allclose(drivers["rain"].values[-1], south)


def test_a_driver_is_known_ahead_if_it_runs_on_or_is_named():
    rain = noise(33)
    tables = [series("level", noise(30), "D"), series("rain", rain, "D")]
    tables.append(series("temp", noise(30, 1), "D"))
    _, drivers = found(tables)
    assert (drivers["rain"].is_known_ahead, drivers["temp"].is_known_ahead) == (True, False)
    for step in (None, "1d"):
        _, drivers = found(tables, ahead=5, reader=read_movable, step=step, **ALONE)
        assert drivers["temp"].is_known_ahead
        np.testing.assert_allclose(drivers["rain"].values[0], [*rain, np.nan, np.nan])


def test_a_direction_drives_by_its_components():
    angles = np.arange(30) * 47.0 % 360
    _, drivers = found([series("level", noise(30), "D"), series("wind_dir", angles, "D")])
    np.testing.assert_allclose(drivers["wind_dir (east)"].values[0], np.sin(np.radians(angles)))


def test_holidays_follow_the_local_day_and_the_region():
    level = series("level", noise(72), "h", start="2024-11-04", zone="Australia/Melbourne")
    _, drivers = found([level], driver=["holidays:au-vic", "holidays:AU-NSW"])
    assert drivers["holidays:au-vic"].values[0].tolist() == [0] * 24 + [1] * 24 + [0] * 24
    assert not drivers["holidays:AU-NSW"].values.any()
    _, drivers = found([series("level", noise(12), "MS")], driver="holidays:DE")
    assert drivers["holidays:DE"].values[0, -1] == pytest.approx(2 / 31)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"driver": "rian"}, "'rian', which is neither.*There is: level, rain"),
        ({"driver": "rian", "variables": "level"}, "'rian', which is neither.*level, rain"),
        ({"driver": "rain", "variables": "levle"}, "'levle' is not a variable"),
        ({"driver": "holidays:Germany"}, "no known country"),
        ({"driver": "holidays:AU-XY"}, "Those of AU are: ACT"),
    ],
)
def test_a_misspelt_name_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        found([series("level", noise(9), "D"), series("rain", noise(9), "D")], **options)


def test_a_kind_may_be_given_to_a_driver_alone():
    tables = [series("level", noise(9), "D"), series("tips", noise(18), "12h")]
    _, drivers = found(tables, variables="level", driver="tips", kinds={"tips": "amount"})
    np.testing.assert_allclose(drivers["tips"].values[0], noise(18).reshape(9, 2).sum(axis=1))
