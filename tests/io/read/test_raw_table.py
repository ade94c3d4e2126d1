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
