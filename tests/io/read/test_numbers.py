"""Columns with cells that are not numbers."""

import numpy as np
import pytest
from helpers import read

from fieldcast import InputError

nan = np.nan


def test_a_column_of_decorated_numbers_does_not_vanish(write):
    with pytest.raises(InputError, match="column 'b': '~2'"):
        read(write("time,a,b\n2024-01-01,1,~2\n2024-01-02,3,~4\n"))


def test_a_variable_that_is_not_chosen_may_be_faulty(write):
    path = write("time,station,a,b\n2024-01-01,s,1,oops\n2024-01-02,s,3,4\n")
    assert list(read(path, variables="A").values) == ["a"]
    with pytest.raises(InputError, match=r"'c' is not a variable.*a, b"):
        read(path, variables="c")


def column(cells, separator=",", name="x"):
    rows = [f"{day}.03.2024{separator}a{separator}{cell}" for day, cell in enumerate(cells, 13)]
    return "\n".join([separator.join(["time", "station", name]), *rows])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1", "oops", "3"], [1, nan, 3]),
        (["1", "unavailable", "unavailable", "unavailable"], [1, nan, nan, nan]),
        (["1", "2#", "3", "4#", "5"], [1, nan, 3, nan, 5]),
    ],
)
def test_a_rare_or_recurring_word_is_missing_and_named(write, cells, expected):
    record = read(write(column(cells)))
    np.testing.assert_equal(record.values["x"][0], expected)
    assert f"'{cells[1]}' in row 3" in record.notes[0]


def test_a_mark_that_the_preamble_explains_keeps_its_reading(write):
    record = read(write("Estimated data is marked with a *\n" + column(["1", "2.5*", "3"])))
    assert record.values["x"].tolist() == [[1, 2.5, 3]]


def test_a_trace_of_rain_is_zero_and_minus_one_is_no_cloud(write):
    assert read(write(column(["1", "T"], name="rain"))).values["rain"].tolist() == [[1, 0]]
    np.testing.assert_equal(read(write(column([0, -1], name="cloud"))).values["cloud"], [[0, nan]])
    assert read(write(column([0, -1], name="temp"))).values["temp"].tolist() == [[0, -1]]


def test_points_may_set_off_thousands(write):
    assert read(write(column(["945", "1.864"], ";"))).values["x"].tolist() == [[945, 1864]]
    assert read(write(column(["1.5", "1.864"], ";"))).values["x"].tolist() == [[1.5, 1.864]]
    path = write(column(["1.013", "1.020"], ";"))
    with pytest.raises(InputError, match="`decimal='point'` or `decimal='comma'`"):
        read(path)
    assert read(path, decimal="comma").values["x"].tolist() == [[1013, 1020]]
    assert read(path, decimal="point").values["x"].tolist() == [[1.013, 1.02]]


@pytest.mark.parametrize(
    ("name", "kept", "value"),
    [("T (0.1 C)", "T (C)", 3.6), ("Wind Dir (10s deg)", "Wind Dir (deg)", 360)],
)
def test_a_scale_in_the_header_is_applied_once(write, name, kept, value):
    np.testing.assert_equal(
        read(write(column([36, -9999], name=name))).values, {kept: [[value, nan]]}
    )
