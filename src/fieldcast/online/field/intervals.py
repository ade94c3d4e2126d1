"""The spread of the sites' forecasts, calibrated apart for sites that move and that stand still."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import OnlineCalibration, size_factor
from fieldcast.online.engine import at_leads
from fieldcast.online.field.inputs import RISK_WEIGHTS
from fieldcast.online.field.journal import IS_STILL
from fieldcast.online.field.samples import Samples


@dataclass
class Intervals:
    """Errors here are in units of their first guess of size, and risks have a row for each site."""

    moving: OnlineCalibration
    still: OnlineCalibration
    """This serves still sites, whose mostly zero errors would distort the others' shape."""

    @classmethod
    def start(cls, leads: Indices) -> Self:
        weights = np.array(RISK_WEIGHTS) / leads[:, None] ** 0.3
        return cls(*(OnlineCalibration.start(leads, weights.copy()) for _ in range(2)))

    def learn(self, samples: Samples, errors: Array) -> None:
        """Learn from the `errors` of some samples, which are in the variable's unit."""
        relative, are_still = errors / samples.guess, samples.states[:, IS_STILL] > 0
        for row, own, steps in samples.by_lead:
            is_still = are_still[own]
            for calibration, chosen in ((self.moving, ~is_still), (self.still, is_still)):
                if count := np.count_nonzero(chosen):
                    # A rare regime must neither forget nor steer by whole steps on a few readings.
                    share = steps * count / len(chosen)
                    risks = samples.risks[own].compress(chosen, axis=0)
                    calibration.learn(row, relative[own][chosen], risks.T, share)

    def quantiles(
        self, leads: Indices, probabilities: Array, risks: Array, is_still: Mask
    ) -> Array:
        """Return the errors' quantiles, as probabilities by leads by sites."""
        found = np.empty((len(probabilities), len(leads), len(risks)))
        for calibration, chosen in ((self.moving, ~is_still), (self.still, is_still)):
            if chosen.any():
                sizes = _size_factors(calibration, leads, risks[chosen])
                found[..., chosen] = calibration.quantiles(leads, probabilities)[..., None] * sizes
        return found

    def size_factors(self, leads: Indices, risks: Array) -> Array:
        """Return the errors' mean size for moving sites, as leads by sites."""
        return _size_factors(self.moving, leads, risks)


def _size_factors(calibration: OnlineCalibration, leads: Indices, risks: Array) -> Array:
    return size_factor(at_leads(calibration.weights, calibration.leads, leads), risks.T)
