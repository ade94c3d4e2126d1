"""Each format that is written is read back."""

import numpy as np
import pandas as pd
from helpers import read
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from fieldcast.io.write.files import write_table

NAMES = st.from_regex(r'[=+@-]?[0é北][0-9 ,;"é]{0,4}[1Z]', fullmatch=True)


@settings(max_examples=40)
@given(
    values=arrays(
        float, (3, 6), elements=st.decimals(-90, 1900, places=3).map(float) | st.just(np.nan)
    ),
    names=st.lists(NAMES, min_size=3, max_size=3, unique=True).map(sorted),
    suffix=st.sampled_from([".csv", ".tsv", ".parquet", ".xlsx"]),
    zone=st.sampled_from([None, "UTC", "Asia/Kolkata"]),
    is_wide=st.booleans(),
)
def test_any_written_table_reads_back_equal(tmp_path_factory, values, names, suffix, zone, is_wide):
    values[:, 0] = 1.5
    times = pd.date_range("2024-01-01", periods=6, freq="10min", name="time", tz=zone)
    frame = pd.DataFrame(values.T, times, names).reset_index()
    path = tmp_path_factory.mktemp("tables") / f"table{suffix}"
    write_table(frame if is_wide else frame.melt("time", var_name="station"), path)
    readings = read(path)
    assert (readings.stations, readings.times.tolist()) == (tuple(names), times.tolist())
    np.testing.assert_array_equal(readings.values["value"], values)
