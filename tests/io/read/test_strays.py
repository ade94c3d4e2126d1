"""Rows that must not set the step or the span."""

import numpy as np
import pandas as pd
import pytest
from helpers import read

HOURS = pd.date_range("2024-06-01", periods=12, freq="h")


def frame(times, values):
    return pd.DataFrame({"time": pd.DatetimeIndex(times), "temp": values})


def test_rows_from_a_reset_clock_are_left_out_and_named():
    reset = pd.date_range("2000-01-01 00:00:07", periods=3, freq="h")
    record = read(frame([*HOURS[:4], *reset, *HOURS[7:]], np.arange(12.0)))
    assert record.times.tolist() == HOURS.tolist()
    assert "rows 5 to 7" in record.notes[0]


@pytest.mark.parametrize("idle", ["2024-06-01 03:30", "2024-06-01 11:07:53", "1999-05-05"])
def test_a_row_with_no_reading_sets_neither_step_nor_span(idle):
    record = read(frame([*HOURS, pd.Timestamp(idle)], [*range(12), np.nan]))
    assert record.times.tolist() == HOURS.tolist()


def test_empty_rows_on_the_step_still_ask_for_estimates():
    assert len(read(frame(HOURS, [*range(9), *[np.nan] * 3])).times) == 12
