"""A plain table reads the same however it is saved, and a bad one is refused with its cause."""

import numpy as np
import pandas as pd
import pytest
from helpers import read
from sample_tables import CLEAN, CLEAN_ROWS, EXPECTED, HEADER, series

from fieldcast import InputError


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
    "per cent signs": CLEAN.replace("1.5", "1.5%"),
    "thousands": CLEAN.replace("1200", '"1,200"'),
    "spaces": CLEAN.replace(",", " , "),
    "other names": CLEAN.replace("time,station", "Date Time,Site_ID"),
    "title": "My network,,\nDate,2024-02-01,\n\n" + CLEAN,
    "empty rows and margins": CLEAN.replace("\n", ",,\n,,,,\n\n"),
    "reversed": HEADER + "".join(reversed(CLEAN_ROWS)),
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
    + "".join(CLEAN_ROWS).replace("\n", ",pm25\n"),
    "pandas index": ","
    + HEADER
    + "".join(f"{number},{row}" for number, row in enumerate(CLEAN_ROWS)),
    "flags": HEADER.replace("\n", ",flag,remark\n")
    + "".join(CLEAN_ROWS).replace("\n", ",1,fine\n"),
}


HOUR_STAMPS = pd.date_range("2024-01-01", periods=60, freq="h").astype(str).tolist()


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


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n\n", "the file is empty"),
        (HEADER, "no rows of data"),
        ("station,pm25\na,1\nb,2\n", "no time column"),
        (
            "Title\n\n" + CLEAN.replace("1200", "broken").replace("1.5", "inf"),
            "row 4, column 'pm25': 'inf' is not a number.*reads: 2024-01-12 23:00 . 007 . inf",
        ),
        ("time,a\n2024-01-01,3 ppb\n2024-01-02,4 ppm\n", "row 2, column 'a': '3 ppb'"),
        (CLEAN.replace("1200", "1,200"), "row 3: cell 4 has no name"),
        ('time,a\n2024-01-01,"1,200"\n2024-01-02,5\n', "decimals or thousands"),
        (CLEAN.replace("NA,1200", ",1200"), "row 3, column 'station'"),
        ("time,a,a\n2024-01-01,1,2\n", "two columns are named 'a'"),
        (series(["01/02/2024", "02/02/2024"]), "`date_order="),
        (dates("13/01/2024", "01/14/2024"), "is not a date"),
        (dates("2024-01-12", "2024-13-01"), "row 4, column 'time'"),
        (series([*HOUR_STAMPS, "2204-01-01 00:00"]), "row 62: 2204-01-01 00:00:00 is far from"),
        (series(["1970-01-01 00:00", *HOUR_STAMPS]), "row 2: 1970-01-01 00:00:00 is far from"),
        (series([*HOUR_STAMPS, "2024-01-01 07:30"]), "row 62: .* off the regular step of 1 hour"),
        (series([*HOUR_STAMPS, "2024-01-04 00:00Z"]), "no UTC offset"),
        (series(HOUR_STAMPS[:1]), "only one time"),
        (series(HOUR_STAMPS + HOUR_STAMPS), "several values for one station"),
        (series(["2020-01-01 00:00:00", "2020-01-01 00:00:01", "2024-01-01 00:00:00"]), "limit"),
        ("station,2024-01-01,2024-01-02\na,1,2\n", "times must run down a column"),
        ("time,station,x,lat,lon\n2024-01-01,a,1,95,0\n", "95 is outside -90 to 90"),
        ("time,variable,value,unit\n2024-01-01,o3,1,ppb\n2024-01-02,o3,1,m\n", "in (m|ppb) and in"),
    ],
)
def test_bad_input_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read(write(text))
