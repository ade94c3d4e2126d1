"""A variable's periods, delays and couplings in brief, with or without a fitted kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.explain.fit import MOST_STATIONS, Explained, best_covered
from fieldcast.analysis.explain.timing import describe_timing
from fieldcast.data.arrays import Array, Mask
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.wording import duration
from fieldcast.screening.rules import find_spikes, unusable_stations

SLOW_STEPS, FEWEST_SPELLS = 24, 20


@dataclass(frozen=True)
class Sketch:
    summary: dict[str, Any]
    """`stations`, the keys of `describe_timing`, and a kernel's `variance_shares`."""
    couplings: dict[str, Array]
    """The stations' correlations, by time scale."""


def usable_rows(readings: Readings, name: str) -> Mask:
    """None, for a direction."""
    values = readings.values[name]
    rows = np.full(len(values), not judge_quantity(name, values).is_direction)
    rows[list(unusable_stations(values))] = False
    return rows


def sketch_variable(readings: Readings, name: str, level: float) -> Sketch:
    rows = best_covered(readings.values[name], usable_rows(readings, name), MOST_STATIONS)
    values = readings.values[name][rows].astype(float)
    values[find_spikes(values)] = np.nan
    stations = [readings.stations[row] for row in np.flatnonzero(rows)]
    series, hours = pd.DataFrame(values.T), readings.step.hours
    scales = {"the readings": series}
    if readings.is_regular:
        scales[f"changes over {duration(hours)}"] = series.diff()
        if len(series) >= SLOW_STEPS * FEWEST_SPELLS:
            means = series.groupby(series.index // SLOW_STEPS).mean()
            scales[f"changes over {duration(hours * SLOW_STEPS)}"] = means.diff()
    return Sketch(
        {"stations": stations, **describe_timing(readings, values, stations, level)},
        {scale: each.corr(min_periods=10).to_numpy() for scale, each in scales.items()},
    )


def sketch_of(result: Explained) -> Sketch:
    couplings = {}
    for group, members in result.anatomy.groups.items():
        covariance = result.anatomy.kernel.only(members).covariance(np.zeros(1))[0]
        spreads = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        couplings[group] = covariance / spreads / spreads[:, None]
    return Sketch(result.summary, couplings)
