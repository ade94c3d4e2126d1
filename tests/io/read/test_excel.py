"""Numbers in workbooks."""

import io

import numpy as np
import openpyxl
import pytest
from helpers import read
from sample_tables import LONG, TIMES, assert_record, workbook


def test_a_workbooks_own_numbers_are_never_read_with_a_decimal_comma(tmp_path):
    rows = [["time", "a"], *zip(TIMES, [1.234, "2,5", "3,5"], strict=True)]
    (tmp_path / "a.xlsx").write_bytes(workbook(Data=rows))
    record = read(tmp_path / "a.xlsx")
    assert np.nanmax(record.values["value"]) == 3.5
    assert "'1.2340' in row 2" in record.notes[0]


@pytest.mark.parametrize("far", ["Z1048576", "XFD2"])
def test_a_far_stray_cell_costs_nothing(tmp_path, far):
    book = openpyxl.load_workbook(
        io.BytesIO(workbook(Data=[list(LONG), *LONG.to_numpy().tolist()]))
    )
    book["Data"][far] = 1
    book.save(tmp_path / "a.xlsx")
    assert_record(record := read(tmp_path / "a.xlsx"))
    assert "stray cells far from the table" in record.notes[0]
