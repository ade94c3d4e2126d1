"""The spread of the sites' forecasts, calibrated apart for sites that move and that stand still."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import OnlineCalibration, size_factor
from fieldcast.online.engine import at_leads
from fieldcast.online.field.inputs import RISK_WEIGHTS
from fieldcast.online.field.journal import IS_STILL
from fieldcast.online.field.lead_risks import LEAD_RISKS
from fieldcast.online.field.samples import Samples


@dataclass
class Intervals:
    """Errors here are in units of their first guess of size."""

    moving: OnlineCalibration
    still: OnlineCalibration
    """This serves still sites, whose mostly zero errors would distort the others' shape."""

    @classmethod
    def start(cls, leads: Indices) -> Self:
        weights = np.r_[RISK_WEIGHTS, np.zeros(LEAD_RISKS)] / leads[:, None] ** 0.3
        return cls(*(OnlineCalibration.start(leads, weights.copy()) for _ in range(2)))

    def learn(self, samples: Samples, errors: Array, risks: Array) -> None:
        """Learn from the `errors` of some samples, which are in the variable's unit."""
        relative, are_still = errors / samples.guess, samples.states[:, IS_STILL] > 0
        for row, own, steps in samples.by_lead:
            is_still = are_still[own]
            for calibration, chosen in ((self.moving, ~is_still), (self.still, is_still)):
                if count := np.count_nonzero(chosen):
                    # A rare regime must neither forget nor steer by whole steps on a few readings.
                    share = steps * count / len(chosen)
                    own_risks = risks[own].compress(chosen, axis=0)
                    calibration.learn(row, relative[own][chosen], own_risks.T, share)

    def quantiles(
        self, leads: Indices, probabilities: Array, risks: Array, is_still: Mask
    ) -> Array:
        """Return the errors' quantiles, as probabilities by leads by sites.

        `risks` is leads by sites by risks.
        """
        found = np.empty((len(probabilities), *risks.shape[:2]))
        for calibration, chosen in ((self.moving, ~is_still), (self.still, is_still)):
            if chosen.any():
                weights = at_leads(calibration.weights, calibration.leads, leads)
                sizes = size_factor(weights[:, None], risks[:, chosen].swapaxes(1, 2))[:, 0]
                found[..., chosen] = calibration.quantiles(leads, probabilities)[..., None] * sizes
        return found

    def origin_weights(self) -> Array:
        """Return the weights (by lead) that best give a moving site's size without lead risks."""
        weights, products, split = self.moving.weights, self.moving.curvature, len(RISK_WEIGHTS)
        ridge = np.eye(split) * (1 + 1e-3 * products[:, :1, :1])
        lent = products[:, :split, split:] @ weights[:, split:, None]
        return (
            weights[:, :split] + np.linalg.solve(products[:, :split, :split] + ridge, lent)[..., 0]
        )
