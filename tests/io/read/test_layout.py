"""Whether the columns of a table are stations, or one station's variables."""

import numpy as np
import pandas as pd
import pytest
from helpers import read, simulated, wide

import fieldcast

RNG = np.random.default_rng(0)
LOGGER = RNG.normal([[10], [400], [8]], [[2], [30], [0.05]], (3, 60))
NETWORK = simulated(3, 60)[1]


def named(values, names):
    return wide(values).set_axis(names.split(","), axis=1)


@pytest.mark.parametrize(
    ("values", "names", "why"),
    [
        (NETWORK, "temp,cond,do", "named for quantities"),
        (NETWORK, "temp_min,temp_max,temp_mean", "named for quantities"),
        (NETWORK, "Peak (cfs),Annual Mean (cfs),Low (cfs)", "different statistics"),
        (NETWORK, "Mill (top cfs),Mill (by area),Quay", "only some have a unit"),
        (NETWORK, "G_60:ft3/s,G_65:ft,G_66:ft", "units differ"),
        (NETWORK, "height:m,height_sigma:m,height_inferred", "only some have a unit"),
        (NETWORK, "north (mg/l),south (degC),east", "units differ"),
        (LOGGER, "alfa,bravo,charlie", "differ in scale"),
        (LOGGER, "field1,field2,field3", "differ in scale"),
    ],
)
def test_evidence_of_variables(values, names, why):
    record = read(named(values, names))
    assert (len(record.stations), sorted(record.values)) == (1, sorted(names.split(",")))
    assert why in record.notes[-1]


@pytest.mark.parametrize(
    ("values", "names"),
    [
        (NETWORK, "alfa,bravo,charlie"),
        (NETWORK, "Pier (A),Pier (B),Pier (C)"),
        (NETWORK, "Snow Creek,Mill,Quay"),
        (NETWORK, "Place (North),Place (South),Quay"),
        (NETWORK * [[1], [30], [900]], "brook,river,estuary"),
        (LOGGER, "T0129,T0147,B2440"),
    ],
)
def test_evidence_of_stations(values, names):
    record = read(named(values, names))
    assert record.stations == tuple(sorted(names.split(",")))
    assert "`layout='variables'`" in record.notes[-1]


def test_the_option_and_the_stations_table_overrule_the_rest():
    frame = named(LOGGER, "temp,cond,do")
    stations = pd.DataFrame({"station": frame.columns, "lat": [1, 2, 3], "lon": 5})
    assert len(read(frame, stations=stations).stations) == 3
    assert len(read(frame, layout="stations").stations) == 3
    assert len(read(wide(NETWORK), layout="variables").values) == 3


def test_a_short_later_table_is_read_as_the_first():
    frame = named(LOGGER, "alfa,bravo,charlie")
    assert read([frame[:-2], frame[-2:]]).values["bravo"].tolist() == [LOGGER[1].tolist()]
    later = fieldcast.Forecaster().fit(frame[:-1]).update(frame[-1:]).predict()
    assert set(later["variable"]) == set(frame)


def test_files_of_unnamed_stations_that_differ_are_stations(write):
    days = "time,temp\n2024-01-01,{}\n2024-01-02,{}\n"
    mill, quay = write(days.format(1, 2), "mill_2024.csv"), write(days.format(3, 4), "quay.csv")
    assert read([mill, quay]).stations == ("mill", "quay")
    assert read([mill, write(days.format(1, 2), "again.csv")]).stations == ("station",)


@pytest.mark.parametrize("keys", [{"lat": 50.5, "lon": 4.5}, {"county": "Riley"}])
def test_rows_that_are_of_one_place_hold_its_variables(keys):
    frame = named(NETWORK, "alfa,bravo,charlie").assign(**keys)
    assert len(read(frame[[*keys, "alfa", "bravo", "charlie"]]).values) == 3


def test_many_names_of_places_are_stations_however_unalike():
    names = [f"{letter}orf" for letter in "BCDFGHJKLMNW"]
    values = np.random.default_rng(0).normal(size=(30, 12)) * 3.0 ** np.arange(12)
    frame = pd.DataFrame(values, pd.date_range("2024", periods=30), names)
    assert read(frame).stations == tuple(names)


def test_a_unit_may_follow_a_dot(write):
    record = read(write("date,a.mmHg,b.degC\n2024-01-01,1,2\n2024-01-02,1,2\n"))
    assert (len(record.stations), len(record.values)) == (1, 2)
