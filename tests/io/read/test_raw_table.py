"""Headers and rows of data among titles, units and totals."""

import pandas as pd
import pytest
from helpers import read
from sample_tables import CSV, LONG, assert_record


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
