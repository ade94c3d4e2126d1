"""Stored names are those of a schema, and not of the code."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

from fieldcast.store.archive import load_state, save_state
from fieldcast.store.schema import Schema, kind


@dataclass
class Before:
    weights: object


@dataclass
class After:
    coefficients: object


BEFORE = Schema(Before, [kind("fill_model", Before, "weights")])


def test_a_file_outlives_the_renaming_of_its_class_and_its_field(tmp_path):
    save_state(tmp_path / "state.npz", BEFORE, Before([1.5, (2, "a")]))
    assert b"Before" not in (tmp_path / "state.npz").read_bytes()
    after = Schema(After, [kind("fill_model", After, "weights", weights="coefficients")])
    assert load_state(tmp_path / "state.npz", after) == After([1.5, (2, "a")])


def test_a_class_that_has_left_its_schema_fails_at_once():
    with pytest.raises(TypeError, match=r"differ in \['coefficients', 'weights'\]"):
        kind("fill_model", After, "weights")


@pytest.mark.parametrize(
    "value",
    [
        *(np.arange(6).reshape(2, 3).astype(each) for each in (bool, "i1", "i4", "f4", complex)),
        pd.date_range("2024-03-30", periods=50, freq="h", tz="Europe/Paris"),
        pd.DatetimeIndex(["2024-01-01 00:00:00.000000001+05:30"]),
        pd.date_range("1700", periods=2, unit="s"),
    ],
)
def test_arrays_and_times_come_back_with_their_types(value, tmp_path):
    save_state(tmp_path / "state.npz", BEFORE, Before(value))
    loaded = load_state(tmp_path / "state.npz", BEFORE).weights
    assert loaded.dtype == value.dtype
    np.testing.assert_array_equal(loaded, value)
