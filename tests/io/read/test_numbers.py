"""Columns with cells that are not numbers."""

import pytest
from helpers import read

from fieldcast import InputError


def test_a_column_of_decorated_numbers_does_not_vanish(write):
    with pytest.raises(InputError, match="column 'b': '~2'"):
        read(write("time,a,b\n2024-01-01,1,~2\n2024-01-02,3,~4\n"))


def test_a_variable_that_is_not_chosen_may_be_faulty(write):
    path = write("time,station,a,b\n2024-01-01,s,1,oops\n2024-01-02,s,3,4\n")
    assert list(read(path, variables="A").values) == ["a"]
    with pytest.raises(InputError, match=r"'c' is not a variable.*a, b"):
        read(path, variables="c")
