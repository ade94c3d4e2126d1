"""Numbers in workbooks."""

import pytest
from helpers import read
from sample_tables import TIMES, workbook

from fieldcast import InputError


def test_a_workbooks_own_numbers_are_never_read_with_a_decimal_comma(tmp_path):
    rows = [["time", "a"], *zip(TIMES, [1.234, "2,5", "3,5"], strict=True)]
    (tmp_path / "a.xlsx").write_bytes(workbook(Data=rows))
    with pytest.raises(InputError, match="row 2, column 'a'"):
        read(tmp_path / "a.xlsx")
