"""A variable's periods, delays and couplings in brief, with or without a fitted kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.explain.fit import Explained, explained_stations
from fieldcast.analysis.explain.timing import describe_timing
from fieldcast.data.arrays import Array
from fieldcast.data.wording import duration
from fieldcast.screening.screen import ScreenedRecord

SLOW_STEPS, FEWEST_SPELLS = 24, 20


@dataclass(frozen=True)
class Sketch:
    summary: dict[str, Any]
    """`stations`, the keys of `describe_timing`, and a kernel's `variance_shares`."""
    couplings: dict[str, Array]
    """The stations' correlations, by time scale."""


def sketch_variable(record: ScreenedRecord, name: str, level: float) -> Sketch:
    """Sketch a variable from its readings alone, with no fit."""
    rows = explained_stations(record, name)
    values = record.trusted(name)[rows]
    stations = [record.stations[row] for row in np.flatnonzero(rows)]
    series, hours = pd.DataFrame(values.T), record.step.hours
    scales = {"the readings": series}
    if record.is_regular:
        scales[f"changes over {duration(hours)}"] = series.diff()
        if len(series) >= SLOW_STEPS * FEWEST_SPELLS:
            means = series.groupby(series.index // SLOW_STEPS).mean()
            scales[f"changes over {duration(hours * SLOW_STEPS)}"] = means.diff()
    return Sketch(
        {"stations": stations, **describe_timing(record.grid, values, stations, level)},
        {scale: each.corr(min_periods=10).to_numpy() for scale, each in scales.items()},
    )


def sketch_of(result: Explained) -> Sketch:
    couplings = {}
    for group, members in result.anatomy.groups.items():
        covariance = result.anatomy.kernel.only(members).covariance(np.zeros(1))[0]
        spreads = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        couplings[group] = covariance / spreads / spreads[:, None]
    return Sketch(result.summary, couplings)
