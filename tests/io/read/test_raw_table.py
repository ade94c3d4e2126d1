"""Headers and rows of data among titles, units and totals."""

import pandas as pd
import pytest
from helpers import read
from sample_tables import CSV, LONG, assert_record

from fieldcast import InputError


@pytest.mark.parametrize(
    "text",
    [
        CSV.replace("pm25\n", "pm25\n,,µg/m³\n"),
        CSV + "Mean,,241.6\nSource: our own network\n",
        LONG.assign(time=(LONG["time"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1)).to_csv(
            index=False
        ),
        CSV.replace("time,", "date,time,")
        .replace(" ", ",")
        .replace(":00:00", "00")
        .replace(",0000,", ",0,"),
    ],
    ids=["a row of units", "a footer", "a spreadsheet's day numbers", "military time"],
)
def test_what_spreadsheets_add(write, text):
    assert_record(read(write(text)))


@pytest.mark.parametrize(
    "text",
    [
        "station,from,to\n007,2020-01-01,2024-01-01\n\n" + CSV,
        "".join(f"Setting {number}:,{number}\n" for number in range(60)) + CSV,
        CSV.replace("\n", "\r").replace("time", ",time").replace("2024", ",2024"),
        CSV.replace("1.234", "1.234,,12"),
        CSV.replace("1.234", "1.234,checked by Jo"),
        CSV.replace("1.234\n", "1.234\n# cleaned, then reset\nsensor swapped\n"),
        CSV + "x: in ug/m3\n(c) The city, 2001-2024\n",
        CSV.replace(":00:00", ":00").replace(" ", "T").replace(",\n", ",NA\n").replace(",", "   "),
        "time,station,pm25\n"
        + "".join(f"{at},{row}\n" for at, row in enumerate(CSV.splitlines()[1:], 1)),
    ],
    ids=[
        "a block of metadata",
        "a long preamble",
        "CR line ends",
        "a stray number",
        "a stray remark",
        "remarks among the rows",
        "footnotes",
        "spaces",
        "R's row names",
    ],
)
def test_the_table_is_found_among_other_lines(write, text):
    assert_record(read(write(text)))


def test_a_lacking_cell_among_spaces_is_refused(write):
    with pytest.raises(InputError, match=r"row 3: a cell is lacking.*2024-01-02 \| 4"):
        read(write("date a b\n2024-01-01 1 2\n2024-01-02   4\n"))


def test_the_preamble_describes_a_lone_station(write):
    facts = "Station Name:\tMill\nLatitude:\t52.5\nLongitude:\t5.5\nVbl\tta\nUnits\tC\n"
    record = read(write(facts + "Year\tMonth\tDay\tValue\n1901\t1\tNA\t3\n1901\t2\tNA\t4\n"))
    assert (record.stations, record.conventions.units) == (("Mill",), {"ta": "C"})
    assert (record.positions.tolist(), str(record.step)) == ([[52.5, 5.5]], "1 month")


def test_a_table_with_no_header_takes_its_columns_by_number(write):
    path = write("0;2024-01-01 00:00;7.5\n1;2024-01-01 01:00;8.5\n")
    with pytest.raises(InputError, match=r"row 1: there are dates.*by their numbers"):
        read(path)
    assert read(path, columns={"time": "2", "value": "3"}).values["3"].tolist() == [[7.5, 8.5]]


def test_a_header_may_change_part_way(write):
    first = "time,temp,ph\n2024-01-01,5,7\n2024-01-02,6,7\n2024-01-03,7,7\n"
    record = read(write(first + "\ntime,depth,temp\n2024-01-04,90,8\n"))
    assert record.values["temp"].tolist() == [[5, 6, 7, 8]]
    assert record.values["depth"][0, -1] == 90


def test_a_rare_phrase_in_place_of_a_date_is_a_remark(write):
    rows = [f"{time},{at}" for at, time in enumerate(pd.date_range("2024", periods=60))]
    record = read(write("\n".join(["time,temp", *rows[:9], "clock not set,500", *rows[9:]])))
    assert record.values["temp"].tolist() == [list(range(60))]
    assert any("1 row of comments" in note for note in record.notes)


def test_a_preamble_may_scale_a_column_that_stands_among_codes(write):
    preamble = "RR : rain in 0.1 mm\n\nSTAID,SRCID,DATE,RR,Q_RR\n"
    record = read(write(preamble + "4,7001,20240101,15,0\n4,7002,20240102,3,1\n"))
    assert (record.stations, record.conventions.units) == (("4",), {"RR": "mm"})
    assert record.values["RR"].tolist() == [[1.5, 0.3]]


def test_numbered_columns_may_be_a_year_and_a_month(write):
    path = write("# readings\n1990 11 3.5\n1990 12 4.5\n1991 1 5.5\n")
    assert str(read(path, columns={"time": ["1", "2"], "value": "3"}).step) == "1 month"
