import numpy as np
import pandas as pd
import pytest

from fieldcast import InputError
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.record import read

CLEAN = """time,station,pm25
2024-01-12 23:00,007,1.5
2024-01-12 23:00,NA,1200
2024-01-13 00:00,007,
2024-01-13 00:00,NA,-0.25
2024-01-13 01:00,007,0
"""
EXPECTED = [[1.5, np.nan, 0], [1200, -0.25, np.nan]]
HEADER, *ROWS = CLEAN.splitlines(keepends=True)


def dates(first, second):
    return CLEAN.replace("2024-01-12", first).replace("2024-01-13", second)


SPELLINGS = {
    "clean": CLEAN,
    "byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";")
    .replace(".", ",")
    .replace("1200", "1.200,0"),
    "accountants' minus": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "full-width digits": CLEAN.replace("1200", "\uff11\uff12\uff10\uff10"),
    "a spreadsheet's error": CLEAN.replace("007,\n", "007,#DIV/0!\n"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "spaces": CLEAN.replace(",", " , "),
    "other names": CLEAN.replace("time,station", "Date Time,Site_ID"),
    "title": "My network,,\nDate,2024-02-01,\n\n" + CLEAN,
    "empty rows and margins": CLEAN.replace("\n", ",,\n,,,,\n\n"),
    "reversed": HEADER + "".join(reversed(ROWS)),
    "joined to itself": CLEAN + CLEAN,
    "missing word": CLEAN.replace("007,\n", "007,N/A\n"),
    "missing code": CLEAN.replace("007,\n", "007,-999\n"),
    "detection limit": CLEAN.replace("1.5", "<3"),
    "conflict": CLEAN.replace("1.5", "1") + "2024-01-12 23:00,007,2\n",
    "day first": dates("12/01/2024", "13/01/2024"),
    "month first": dates("1/12/24", "1/13/24"),
    "dotted": dates("12.01.2024", "13.01.2024"),
    "year first": dates("2024/1/12", "2024/1/13"),
    "month names": dates("12 Jan 2024", "13-Jan-2024"),
    "twelve-hour clock": CLEAN.replace("23:00", "11:00 PM").replace("00:00", "12:00 AM"),
    "24:00": CLEAN.replace("2024-01-13 00:00", "2024-01-12 24:00"),
    "date and time apart": CLEAN.replace(" ", ",").replace("time", "date,time"),
    "in another language": CLEAN.replace(" ", ",").replace("time", "Datum,Zeit"),
    "parts": CLEAN.replace("2024-01-", "2024,1,")
    .replace(" ", ",")
    .replace(":00", "")
    .replace("time", "year,month,day,hour"),
    "variable and value": HEADER.replace("pm25", "value,variable")
    + "".join(ROWS).replace("\n", ",pm25\n"),
    "pandas index": "," + HEADER + "".join(f"{number},{row}" for number, row in enumerate(ROWS)),
    "flags": HEADER.replace("\n", ",flag,remark\n") + "".join(ROWS).replace("\n", ",1,fine\n"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_table_reads_the_same_however_it_is_saved(write, spelling):
    readings = read(write(SPELLINGS[spelling]))
    assert readings.stations == ("007", "NA")
    assert list(readings.times) == list(pd.date_range("2024-01-12 23:00", periods=3, freq="h"))
    assert list(readings.values) == ["pm25"]
    np.testing.assert_array_equal(readings.values["pm25"], EXPECTED)


@pytest.mark.parametrize(
    ("spelling", "note"),
    [
        ("missing code", "1 cell holding -999"),
        ("detection limit", "1 reading like '<0.5'"),
        ("conflict", "1 cell with several values"),
        ("joined to itself", "4 repeated readings"),
        ("flags", "'flag', 'remark'"),
    ],
)
def test_whatever_is_dropped_or_merged_is_noted(write, spelling, note):
    assert note in " ".join(read(write(SPELLINGS[spelling])).notes)


def series(times):
    return "time,station,x\n" + "".join(f"{time},a,{number}\n" for number, time in enumerate(times))


HOURS = pd.date_range("2024-01-01", periods=60, freq="h").astype(str).tolist()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n\n", "the file is empty"),
        (HEADER, "no rows of data"),
        ("station,pm25\na,1\nb,2\n", "no time column"),
        (CLEAN.replace("1200", "broken"), "row 3, column 'pm25': 'broken' is not a number"),
        ("Title\n\n" + CLEAN.replace("1200", "inf"), "row 5, column 'pm25': 'inf'"),
        ("time,a\n2024-01-01,3 ppb\n2024-01-02,4 ppb\n", "row 2, column 'a': '3 ppb'"),
        (CLEAN.replace("1200", "1,200"), "row 3: cell 4 has no name"),
        ('time,a\n2024-01-01,"1,200"\n2024-01-02,5\n', "decimals or thousands"),
        (CLEAN.replace("NA,1200", ",1200"), "row 3, column 'station'"),
        ("time,a,a\n2024-01-01,1,2\n", "two columns are named 'a'"),
        (dates("01/02/2024", "02/02/2024"), "`date_order`"),
        (dates("13/01/2024", "01/14/2024"), "is not a date"),
        (dates("2024-01-12", "2024-13-01"), "row 4, column 'time'"),
        (series([*HOURS, "2204-01-01 00:00"]), "row 62: 2204-01-01 00:00:00 is far from"),
        (series(["1970-01-01 00:00", *HOURS]), "row 2: 1970-01-01 00:00:00 is far from"),
        (series([*HOURS, "2024-01-01 07:30"]), "row 62: .* off the regular step of 1 hour"),
        (series([*HOURS, "2024-01-04 00:00Z"]), "no UTC offset"),
        (series(HOURS[:1]), "only one time"),
        (series(HOURS + HOURS), "several values for one station"),
        (series(["2020-01-01 00:00:00", "2020-01-01 00:00:01", "2024-01-01 00:00:00"]), "limit"),
        ("station,2024-01-01,2024-01-02\na,1,2\n", "times must run down a column"),
        ("time,station,x,lat,lon\n2024-01-01,a,1,95,0\n", "95 is outside -90 to 90"),
        ("time,variable,value,unit\n2024-01-01,o3,1,ppb\n2024-01-02,o3,1,m\n", "in (m|ppb) and in"),
    ],
)
def test_bad_input_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(text))


@pytest.mark.parametrize(
    ("freq", "step"),
    [
        ("10s", "10 seconds"),
        ("15min", "15 minutes"),
        ("3h", "3 hours"),
        ("D", "1 day"),
        ("W", "7 days"),
        ("MS", "1 month"),
        ("ME", "1 month"),
        ("QS", "3 months"),
        ("YS", "1 year"),
    ],
)
@pytest.mark.parametrize("zone", [None, "Europe/Paris", "Asia/Kolkata"])
def test_any_regular_step_is_restored(freq, step, zone):
    times = pd.date_range("2000-02-01", periods=100, freq=freq, tz=zone)
    readings = read(pd.DataFrame({"a": np.arange(100.0)}, times).drop(times[[3, 4, 50]]))
    assert str(readings.step) == step
    assert readings.times.tolist() == times.tolist()
    assert str(readings.times.tz) == str(times.tz)
    assert np.flatnonzero(np.isnan(readings.values["value"])).tolist() == [3, 4, 50]


@pytest.mark.parametrize(
    ("times", "second"),
    [
        (["2001", "2002", "2003"], "2002-01-01 00:00:00"),
        (["2001-01", "2001-02", "2001-03"], "2001-02-01 00:00:00"),
        (["20010101", "20010102", "20010103"], "2001-01-02 00:00:00"),
        (["Jan 2001", "Feb 2001", "Mar 2001"], "2001-02-01 00:00:00"),
        (["1700000000", "1700000060"], "2023-11-14 22:14:20+00:00"),
        (["1700000000000", "1700000060000"], "2023-11-14 22:14:20+00:00"),
        (["2024-01-01T00:00+05:30", "2024-01-01T01:00+0530"], "2024-01-01 01:00:00+05:30"),
        (["2024-01-01 00:00:00-05", "2024-01-01 01:00:00-05"], "2024-01-01 01:00:00-05:00"),
        (["2024-03-31 01:00+01:00", "2024-03-31 03:00+02:00"], "2024-03-31 01:00:00+00:00"),
        (["2024-03-31 00:00+01:00", "2024-04-01 00:00+02:00"], "2024-04-01 00:00:00"),
    ],
)
def test_other_stamps(write, times, second):
    readings = read(write(series(times)))
    assert (len(readings.times), str(readings.times[1])) == (len(times), second)


def test_date_order_settles_an_ambiguous_file(write):
    path = write(series(["01/02/2024", "02/02/2024", "03/02/2024"]))
    assert str(read(path, options=ReadOptions(date_order="day-first")).step) == "1 day"
    assert str(read(path, options=ReadOptions(date_order="month-first")).step) == "1 month"


@pytest.mark.parametrize("direction", [1, -1])
def test_local_stamps_over_both_clock_changes(direction):
    times = pd.date_range("2024-03-30", "2024-10-29", freq="h", tz="Europe/Paris")
    frame = pd.DataFrame({"time": times.tz_localize(None), "a": np.arange(len(times))})[::direction]
    with pytest.raises(InputError, match=r"2024-10-27 02:00:00 comes twice.*`timezone`"):
        read(frame)
    readings = read(frame, options=ReadOptions("Europe/Paris"))
    assert readings.times.tolist() == times.tolist()
    assert readings.values["value"][0].tolist() == list(range(len(times)))
    with pytest.raises(InputError, match="not in time order"):
        read(frame.sample(frac=1, random_state=0), options=ReadOptions("Europe/Paris"))


def test_days_in_a_zone_that_skips_midnight():
    days = pd.date_range("2018-11-01", periods=9)
    readings = read(
        pd.DataFrame({"a": np.arange(9)}, days), options=ReadOptions("America/Sao_Paulo")
    )
    assert readings.times.date.tolist() == days.date.tolist()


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


def test_hard_spaces_and_split_accents_make_no_second_station(write):
    text = "time,station,x\n2024-01-01,Süd Tor,1\n2024-01-02,Su\u0308d\xa0Tor,2\n"
    assert read(write(text)).stations == ("Süd Tor",)


def test_a_column_of_decorated_numbers_does_not_vanish(write):
    with pytest.raises(InputError, match="column 'b': '~2'"):
        read(write("time,a,b\n2024-01-01,1,~2\n2024-01-02,3,~4\n"))


def test_a_variable_that_is_not_chosen_may_be_faulty(write):
    path = write("time,station,a,b\n2024-01-01,s,1,oops\n2024-01-02,s,3,4\n")
    assert list(read(path, variables="A").values) == ["a"]
    with pytest.raises(InputError, match=r"'c' is not a variable.*a, b"):
        read(path, variables="c")


def test_several_files_are_joined(write):
    parts = [write(HEADER + "".join(ROWS[:2]), "a.csv"), write(HEADER + "".join(ROWS[2:]), "b.csv")]
    np.testing.assert_array_equal(read(parts).values["pm25"], EXPECTED)


def test_positions_are_matched_by_name(write):
    stations = write(
        "Station;Latitude;Longitude;height\nna;0;0;1\n7;48,5;350;2\nextra;1;1;3\n", "s.csv"
    )
    readings = read(write(CLEAN), stations=stations)
    np.testing.assert_array_equal(readings.positions, [[48.5, -10], [np.nan, np.nan]])
    assert "0,0, for: NA" in readings.notes[0]
    assert "not in the readings: extra" in readings.notes[1]
    with pytest.raises(InputError, match="no station here"):
        read(write(CLEAN), stations=write("station,lat,lon\nx,1,1\n", "s.csv"))
