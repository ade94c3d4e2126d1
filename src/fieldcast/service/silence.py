"""When each sensor was last heard, and whether that is too long ago for its own pace."""

from dataclasses import dataclass, field

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.models.forecast.stations import with_rows

MISSED_REPORTS = 3
UNKNOWN_GAP = 10
"""A sensor that has been heard only once is taken to report every so many steps."""
LEARNING_RATE = 0.2


@dataclass
class Pace:
    """One variable's sensors, by their stations' numbers. Both arrays have NaN for unknown."""

    heard: Array = field(default_factory=lambda: np.zeros(0))
    """The step of each last reading."""
    gaps: Array = field(default_factory=lambda: np.zeros(0))
    """The usual number of steps from one reading to the next."""

    def take(self, step: int, stations: Indices) -> None:
        count = int(stations.max(initial=-1)) + 1
        self.heard, self.gaps = with_rows(self.heard, count), with_rows(self.gaps, count)
        gaps, usual = step - self.heard[stations], self.gaps[stations]
        # One outage must not make a sensor seem slow.
        learned = usual + LEARNING_RATE * (np.minimum(gaps, MISSED_REPORTS * usual) - usual)
        self.heard[stations], self.gaps[stations] = step, np.where(np.isnan(usual), gaps, learned)

    def silent_at(self, step: float) -> Mask:
        return step - self.heard >= MISSED_REPORTS * np.nan_to_num(self.gaps, nan=UNKNOWN_GAP)
