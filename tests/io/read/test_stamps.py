"""Spellings of times, the order of dates, and changes of the clock."""

import numpy as np
import pandas as pd
import pytest
from helpers import read
from hypothesis import given, settings
from hypothesis import strategies as st
from sample_tables import series

from fieldcast import InputError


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
    assert str(read(path, date_order="day-first").step) == "1 day"
    assert str(read(path, date_order="month-first").step) == "1 month"


@pytest.mark.parametrize("direction", [1, -1])
def test_local_stamps_over_both_clock_changes(direction):
    times = pd.date_range("2024-03-30", "2024-10-29", freq="h", tz="Europe/Paris")
    frame = pd.DataFrame({"time": times.tz_localize(None), "a": np.arange(len(times))})[::direction]
    with pytest.raises(InputError, match=r"2024-10-27 02:00:00 comes twice.*`timezone`"):
        read(frame)
    readings = read(frame, timezone="Europe/Paris")
    assert readings.times.tolist() == times.tolist()
    assert readings.values["value"][0].tolist() == list(range(len(times)))
    with pytest.raises(InputError, match="not in time order"):
        read(frame.sample(frac=1, random_state=0), timezone="Europe/Paris")


def test_days_in_a_zone_that_skips_midnight():
    days = pd.date_range("2018-11-01", periods=9)
    readings = read(pd.DataFrame({"a": np.arange(9)}, days), timezone="America/Sao_Paulo")
    assert readings.times.date.tolist() == days.date.tolist()


@pytest.mark.parametrize(
    ("header", "spelling"),
    [
        ("stamp", "%Y%m%d%H%M"),
        ("MESS_DATUM", "%Y%m%d%H%M%S"),
        ("time", "%Y%m%d:%H%M"),
        ("period", "%Y-%m-%dT%H:%M/2030-01-01T00:00"),
        ("Year,DoY,Hour", "%Y,%j,{hours}"),
        ("Year,DOY,MST", "%Y,%j,%H%M"),
        ("yyyy,mm,dd,hh,mn", "%Y.0,%m.0,%d.0,%H.0,%M.0"),
        ("Year,Month,Day,Time", "%Y,%b,%d,%H:%M"),
        ("wanneer,klok", "%d-%m-%Y,%H:%M:%S"),
        ("date,hour,minute", "%Y%m%d,%H,%M"),
        ("date,time", "%Y-%m-%d,%H.%M"),
        ("time", "%y.%m.%d %H:%M"),
        ("time", "%d/%m/%Y %H:%M"),
        ("time", "%m/%d/%y %I:%M %p"),
    ],
)
def test_times_in_any_columns_and_the_only_unbroken_order(write, header, spelling):
    times = pd.date_range("2022-07-03 22:00", periods=8, freq="30min")
    rows = [time.strftime(spelling).format(hours=time.hour + time.minute / 60) for time in times]
    record = read(write(f"{header},x\n" + "".join(f"{row},1\n" for row in rows)))
    assert (record.times.tolist(), record.stamps) == (times.tolist(), None)


@given(first=st.integers(1930, 2000), years=st.integers(2, 25), month=st.sampled_from(["%m", "%b"]))
@settings(max_examples=10)
def test_short_years_keep_the_record_unbroken_and_in_the_past(first, years, month):
    times = pd.date_range(f"{first}-01-31", periods=12 * years, freq="ME")
    frame = pd.DataFrame({"date": times.strftime(f"%d/{month}/%y"), "x": 1.0})
    assert read(frame).times.tolist() == times.tolist()


@pytest.mark.parametrize(
    ("header", "offset"),
    [
        ('"Time, GMT+2"', "+02:00"),
        ("time (UTC)", "+00:00"),
        ("Time zone: UTC-0330\ntime", "-03:30"),
    ],
)
def test_a_zone_in_the_header(write, header, offset):
    record = read(write(f"{header},x\n2024-01-01 01:00,1\n2024-01-01 02:00,2\n"))
    assert str(record.times[0]) == f"2024-01-01 01:00:00{offset}"


def test_a_zone_in_the_header_may_be_in_decimal_hours(write):
    record = read(write("time (UTC+9.5),temp\n2024-01-01 01:00,1\n2024-01-01 02:00,2\n"))
    assert str(record.times[0]) == "2024-01-01 01:00:00+09:30"


@pytest.mark.parametrize("columns", [{}, {"time": ["year", "week"]}])
def test_numbered_weeks_are_refused_and_never_taken_for_months(write, columns):
    with pytest.raises(InputError, match="column 'week': weeks are numbered"):
        read(write("year,week,temp\n2024,1,5\n2024,2,6\n"), columns=columns)
