"""The fast reader of large text files agrees with the plain one."""

import numpy as np
import pandas as pd
import pytest
from helpers import read
from hypothesis import given
from hypothesis import strategies as st

from fieldcast import InputError
from fieldcast.io.read import delimited


@given(
    st.lists(
        st.sampled_from(["1.5", "0.1234567890123456", "-3", "", "NA", "-999", "2e3"]),
        min_size=4,
        max_size=4,
    ),
    st.sampled_from(
        [
            "",
            "\n",
            "# note\n",
            "time,id,x\n",
            ",,\n",
            "{},1.10,<1\n",
            "{},1.10,oops\n",
            "{},1.10\n",
            '{},1.10,"1,5"\n',
            "{},1.10,1,1\n",
        ]
    ),
    st.sampled_from(["\n", "\r\n"]),
)
def test_large_files_read_as_small_ones_do(tmp_path_factory, cells, oddity, ending):
    times = pd.date_range("2024-01-01", periods=241, freq="h")
    rows = [
        f"{time},{('1.10', '2.0')[at % 2]},{cells[at % 4]}\n" for at, time in enumerate(times[1:])
    ]
    path = tmp_path_factory.mktemp("large") / "a.csv"
    path.write_text(
        "".join(["Title\n", "time,id,x\n", *rows[:220], oddity.format(times[0]), *rows[220:]]),
        newline=ending,
    )

    def outcome():
        try:
            readings = read(path)
        except InputError as error:
            return str(error)
        return readings.stations, readings.times.tolist(), readings.values, readings.notes

    small = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "LARGE_BYTES", 0)
        np.testing.assert_equal(outcome(), small)
