"""Stations and readings that a model must not learn from."""

from typing import Any

import numpy as np
from scipy import ndimage

from fieldcast.data.arrays import Array, Mask

FEWEST_READINGS = 3
TOO_FEW = f"fewer than {FEWEST_READINGS} readings"
FEWEST_STUCK_READINGS = 10
SPIKE_RATIO = 10.0


def is_stuck(count: Any, least: Any, most: Any) -> Any:
    """Of one station's readings, or of arrays with an entry a station."""
    return (count >= FEWEST_STUCK_READINGS) & (least == most)


def unusable_stations(values: Array) -> dict[int, str]:
    """The rows that cannot be filled, each with the reason."""
    reasons = {}
    for row, series in enumerate(values):
        readings = series[np.isfinite(series)]
        if not readings.size:
            reasons[row] = "no readings"
        elif readings.size < FEWEST_READINGS:
            reasons[row] = TOO_FEW
        elif is_stuck(readings.size, readings.min(), readings.max()):
            reasons[row] = f"stuck at {readings[0]:g}"
    return reasons


def find_spikes(values: Array) -> Mask:
    """Readings that jump far more than their station ever does otherwise, and do so alone."""
    jumps = np.zeros(values.shape)
    for row, series in enumerate(values):
        known = np.isfinite(series)
        if known.sum() < 20:
            continue
        readings = series[known]
        sizes = np.abs(readings - ndimage.median_filter(readings, 5, mode="mirror"))
        large = np.sort(sizes)[-max(5, len(sizes) // 200)]
        # A smooth series equals its running median, so its spread sets a floor.
        large = max(large, 0.1 * np.ptp(np.quantile(readings, [0.05, 0.95])))
        if large > 0:
            jumps[row, known] = sizes / large
    witnesses = (jumps > 1).sum(axis=0) - 1
    return (jumps > SPIKE_RATIO) & (witnesses <= (len(values) - 1) // 4)
