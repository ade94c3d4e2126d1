"""Arrays as the short lists that a page's JSON holds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY

READING_DIGITS, ESTIMATE_DIGITS = 5, 3


def estimate_lists(columns: Mapping[str, Array]) -> dict[str, list[Any]]:
    """Return `value`, `lower` and `upper`, and `percent` if there are chances."""
    band = {name: columns[name] for name in ("value", "lower", "upper")}
    lists = {name: rounded(each, ESTIMATE_DIGITS, [*band.values()]) for name, each in band.items()}
    if PROBABILITY in columns and np.isfinite(columns[PROBABILITY]).any():
        lists["percent"] = as_list(np.round(100 * columns[PROBABILITY]))
    return lists


def rounded(values: Array, digits: int, like: Array | list[Array]) -> list[Any]:
    """Round to so many digits of the spread of `like`."""
    known = np.asarray(like, float)[np.isfinite(like)]
    size = (known.std() or abs(known[0]) or 1) if known.size else 1
    return as_list(values.astype(float).round(digits - 1 - int(np.floor(np.log10(size)))))


def as_list(values: Array) -> list[Any]:
    """Return nested lists, with None for NaN."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    return cells.tolist()


def clock_times(times: pd.DatetimeIndex) -> list[int]:
    """Return milliseconds on the record's own clock, whatever the reader's zone."""
    return times.tz_localize(None).as_unit("ms").astype(np.int64).tolist()
