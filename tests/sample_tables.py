"""Small tables that several tests of the reader share."""

import io

import numpy as np
import openpyxl
import pandas as pd
from helpers import simulated

CLEAN = """time,station,pm25
2024-01-12 23:00,007,1.5
2024-01-12 23:00,NA,1200
2024-01-13 00:00,007,
2024-01-13 00:00,NA,-0.25
2024-01-13 01:00,007,0
"""
EXPECTED = [[1.5, np.nan, 0], [1200, -0.25, np.nan]]
HEADER, *CLEAN_ROWS = CLEAN.splitlines(keepends=True)


def series(times):
    return "time,station,x\n" + "".join(f"{time},a,{number}\n" for number, time in enumerate(times))


TIMES = pd.date_range("2024-01-12 22:00", periods=3, freq="h", name="time")
VALUES = np.array([[1.234, np.nan, 0], [1200, -0.25, 7]])
STATIONS = ("007", "=b")
LONG = (
    pd.DataFrame(VALUES.T, TIMES, STATIONS)
    .melt(var_name="station", value_name="pm25", ignore_index=False)
    .reset_index()
)
CSV = LONG.to_csv(index=False)


def assert_record(readings):
    assert readings.stations == STATIONS
    assert readings.times.tz_localize(None).tolist() == TIMES.tolist()
    np.testing.assert_array_equal(readings.values["pm25"], VALUES)


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append([None if cell != cell else cell for cell in row])
            for cell in sheet[sheet.max_row]:
                cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(content)
    return content.getvalue()


HOURS = pd.date_range("2024-03-01", periods=200, freq="h", tz="UTC")
OZONE = simulated(1, 200)[1][0]
PPB = 1 / 1.99534  # of ozone, in 1 µg/m³


def table(station="a", times=HOURS, values=OZONE, name="o3", **others):
    return pd.DataFrame({"time": times, "station": station, name: values, **others})
