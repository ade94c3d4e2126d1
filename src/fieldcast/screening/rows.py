"""The direct tests for readings that lie on no grid, as those of moving sensors do."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.rejection import FLAGS
from fieldcast.data.variables import Variable
from fieldcast.screening.direct import KINDS, find_failures

LENGTH_RATIO = 8
"""Series are tested together if their lengths are within this ratio, which bounds the padding."""


def flag_rows(
    stations: Array,
    values: Array,
    variable: Variable,
    may_be_stuck: bool,
    kinds: Sequence[str] = KINDS,
) -> Array:
    """Return each reading's flag. The readings must be in the order of their times.

    Without `may_be_stuck`, a station is not judged frozen throughout, as these may be only a few
    of its readings.
    """
    flags, known = np.zeros(len(values), np.int8), np.flatnonzero(np.isfinite(values))
    sensors = pd.factorize(stations[known])[0]
    places, counts = pd.Series(sensors).groupby(sensors).cumcount().to_numpy(), np.bincount(sensors)
    classes = (np.log(counts.max(initial=1) / counts) // np.log(LENGTH_RATIO))[sensors]
    for each in np.unique(classes):
        chosen = classes == each
        cells = np.unique(sensors[chosen], return_inverse=True)[1], places[chosen]
        packed = np.full((cells[0].max() + 1, cells[1].max() + 1), np.nan)
        packed[cells] = values[known[chosen]]
        failures = find_failures(packed, variable, kinds)
        if "frozen" in kinds and not may_be_stuck:
            failures["frozen"][np.nanmin(packed, axis=1) == np.nanmax(packed, axis=1)] = False
        for kind, failed in failures.items():
            flags[known[chosen][failed[cells]]] = FLAGS.index(kind)
    return flags
