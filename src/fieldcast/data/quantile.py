"""One quantile of one series, for code that asks for it at each of thousands of stations."""

import math

import numpy as np

from fieldcast.data.arrays import Array


def quantile(series: Array, share: float) -> float:
    """Return `np.quantile` of a series with no NaN, without its overhead."""
    ordered, place = np.sort(series), share * (len(series) - 1)
    below, above = float(ordered[int(place)]), float(ordered[math.ceil(place)])
    return below + (above - below) * (place % 1)
