"""Which column plays which part."""

import pandas as pd
import pytest
from helpers import read, simulated, wide
from sample_tables import CLEAN

from fieldcast import InputError
from fieldcast.io.live.readings import ReadingsReader
from fieldcast.options.reading import ReadOptions


def test_columns_named_as_quantities_are_one_stations_variables(write):
    readings = read(write("time,PM2.5,temp\n2024-01-01,1,-2\n2024-01-02,3,4\n"))
    assert (readings.stations, list(readings.values)) == (("station",), ["PM2.5", "temp"])


@pytest.mark.parametrize(
    "names",
    ["001,002", "1.10,2", "True,false", "CH0001,NO0042", "temp_a,temp_b", "WS1,WS2", "CO-1,CO-2"],
)
def test_station_codes_in_a_header_stay_as_written(write, names):
    readings = read(write(f"time,{names}\n2024-01-01,1,2\n2024-01-02,3,4\n"))
    assert readings.stations == tuple(names.split(","))


def test_a_column_of_words_names_the_stations_where_times_repeat(write):
    text = CLEAN.replace("station", "Ort").replace("007", "Bonn").replace("NA", "Ulm")
    assert read(write(text)).stations == ("Bonn", "Ulm")


def test_named_value_columns_are_one_stations_variables(write):
    path = write("y,m,d,a,b,c\n2024,1,1,1,2,3\n2024,1,2,4,5,6\n")
    readings = read(path, columns={"time": ["y", "m", "d"], "value": ["a", "c"]})
    assert {name: values.tolist() for name, values in readings.values.items()} == {
        "a": [[1, 4]],
        "c": [[3, 6]],
    }


def test_counters_identifiers_codes_and_events_are_no_readings(write):
    header = "#,Product code,time,well,head,temp,QC_head,State of value,Logger ID,Stopped\n"
    rows = [f"{day},X1,2024-01-0{day},W1,1.5,9,0,40,77," for day in (1, 2)]
    record = read(write(header.replace("Logger ID", "RowID") + "\n".join(rows)))
    assert (record.stations, list(record.values)) == (("W1",), ["head", "temp"])


def test_a_constant_word_before_the_readings_names_the_station(write):
    record = read(write("date,put,head,method\n2024-01-01,P7,1,tape\n2024-01-02,P7,2,tape\n"))
    assert record.stations == ("P7",)


@pytest.mark.parametrize(
    "text",
    [
        "date,time,min,HR\n2024-01-01,00:00,3,45\n2024-01-02,00:00,4,71\n",
        "year,month,day,min,HR\n2024,1,1,3,45\n2024,1,2,4,71\n",
    ],
)
def test_a_minimum_is_no_minute_and_a_humidity_no_hour(write, text):
    record = read(write(text), layout="variables")
    assert (list(record.values), str(record.step)) == (["HR", "min"], "1 day")


def test_a_station_may_be_named_like_a_flag():
    frame = wide(simulated(2, 60)[1].round()).set_axis(["Boise ID", "Laval QC"], axis=1)
    assert read(frame).stations == ("Boise ID", "Laval QC")


def test_an_id_that_leaves_rows_alike_names_no_station(write):
    keys = [f"2024-01-0{day},{depth}" for day in (1, 2, 3) for depth in (1, 2, 3)]
    rows = [f"{key},{number}" for number, key in enumerate([*keys, keys[0]])]
    assert read(write("\n".join(["date,probe_id,temp", *rows[:-1]]))).stations == ("1", "2", "3")
    with pytest.raises(InputError, match="several values"):
        read(write("\n".join(["date,depth_id,temp", *rows])))


def test_settings_elapsed_time_and_codes_in_brackets_are_no_readings():
    frame = pd.DataFrame({"time": pd.date_range("2024", periods=100), "base": 60, "ph": 7})
    frame = frame.assign(day_of_season=range(100), temp_fqc=0, method=2)
    frame = frame.assign(seconds=range(100), temp=5.5, F_temp=["<0>", "<1> [A]"] * 50)
    assert list(read(frame).values) == ["ph", "temp"]


def test_compact_stamps_may_follow_the_station_under_any_name(write):
    rows = "".join(f"7,2024010{day}000000,{day}\n" for day in range(1, 6))
    assert str(read(write("station,termin,temp\n" + rows)).times[-1]) == "2024-01-05 00:00:00"


@pytest.mark.parametrize(
    ("names", "stations", "variables"),
    [(["hall_temp", "hall_humidity"], 1, 2), (["hall_temp", "loft_temp"], 2, 1)],
)
def test_a_log_whose_times_never_repeat_is_not_pooled(names, stations, variables):
    times = pd.date_range("2024", periods=120, freq="min")
    record = read(pd.DataFrame({"entity_id": names * 60, "state": 1.5, "changed": times}))
    assert (len(record.stations), len(record.values)) == (stations, variables)


def test_a_column_of_sensors_may_name_quantities():
    times = pd.date_range("2024", periods=4).repeat(2)
    record = read(pd.DataFrame({"time": times, "sensor": ["temp", "humidity"] * 4, "value": 1.5}))
    assert (len(record.stations), list(record.values)) == (1, ["humidity", "temp"])


def test_stations_that_need_two_columns_are_refused_until_both_are_named(write):
    rows = [
        f"2024-01-0{day},{farm},A,{day}.{len(farm)}" for day in (1, 2) for farm in ("Up", "Low")
    ]
    path = write("\n".join(["time,farm,plot,temp", *rows]))
    with pytest.raises(InputError, match=r"row 3: one plot has several rows.*'farm' tells apart"):
        read(path)
    assert read(path, columns={"station": ["plot", "farm"]}).stations == ("A Low", "A Up")


def test_a_stream_joins_the_same_two_columns():
    options = ReadOptions(columns={"station": ["plot", "farm"]})
    cells = {"time": "2024-01-01", "Farm": "Up", "Plot": "A", "temp": "1"}
    reader = ReadingsReader(None, [], options, {}, print)
    reader.read((tuple(cells), list(cells.values())), 2)
    found = reader.take()
    assert (*found.stations, *found.variables) == ("A Up", "temp")


def test_parts_of_the_time_in_any_language_are_no_readings(write):
    rows = "2024-01-01 01:00,2024,1,1.04,20\n2024-01-01 02:00,2024,2,1.08,21\n"
    assert list(read(write("fecha,ano,hora,DOY_UTC,temp\n" + rows)).values) == ["temp"]


@pytest.mark.parametrize("clock", ["{:02}00 UTC", "{}00", "{} AM"])
def test_a_clock_in_words_or_hundreds_names_no_station(write, clock):
    rows = [f"2024/01/01,{clock.format(hour)},{hour}" for hour in (1, 2, 3)]
    assert read(write("\n".join(["data,hora,temp", *rows]))).times.hour.tolist() == [1, 2, 3]


def test_a_month_may_come_before_its_year_and_a_unit_after_its_number(write):
    record = read(write("date,temp\n11/2023,4.5 °C\n12/2023,-1 °C\n01/2024,\n"))
    assert (str(record.step), record.conventions.units) == ("1 month", {"temp": "°C"})
    assert record.values["temp"][0, :2].tolist() == [4.5, -1]
