"""Run one of the paper's models as a forecaster, with tuned settings and calibrated intervals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import FAR_OUTSIDE, OnlineCalibration, size_factor
from fieldcast.online.engine import EVERY_LEAD_UP_TO, Batch, Span, Targets, at_leads
from fieldcast.online.paper.dybm import PaperModel
from fieldcast.online.paper.scaled import ScaledDybm
from fieldcast.online.paper.settings import Wishes
from fieldcast.online.paper.tuning import choose

TUNING_STEPS = 128
LONGEST_ROLLOUT = 1000
"""Later leads repeat the forecast at this one."""


@dataclass
class PaperEngine:
    """An `Engine` that runs the machine of a `FunctionalDyBM`, with the same choice of settings."""

    scaled: ScaledDybm
    spread: float
    """The machine sees values divided by this."""
    calibration: OnlineCalibration
    sensors: Array
    """The points of the last readings."""
    issued: list[Array] = field(default_factory=list)
    """The machine's outputs (leads by anchors) at each recent origin, from the newest."""

    @classmethod
    def start(cls, model: PaperModel, horizon: int, record: Sequence[Batch], seed: int) -> Self:
        """Start afresh, with the settings that forecast the last steps of `record` best."""
        record = [_placed(batch) for batch in record[-TUNING_STEPS:]]
        values = np.abs(np.concatenate([[1.0], *(batch.values for batch in record)]))
        spread = max(float(np.quantile(values, 0.7)), 1e-3)
        steps = [
            (batch.points, (batch.values / spread).clip(-FAR_OUTSIDE, FAR_OUTSIDE))
            for batch in record
        ]
        if len(values) == 1:
            steps = [(np.eye(3)[:1], np.zeros(1))]
        wishes = Wishes(model, sphere=True, standardize=False, seed=seed)
        _, scaled = choose(wishes, steps, may_be_large=False)
        leads = np.arange(min(horizon, EVERY_LEAD_UP_TO) + 1)
        calibration = OnlineCalibration.start(leads, np.zeros((len(leads), 1)))
        sensors = np.unique(np.concatenate([points for points, _ in steps]), axis=0)
        return cls(scaled, spread, calibration, sensors)

    def update(self, span: Span) -> tuple[Mask, Mask]:
        """Take the next steps. Return masks of the readings far outside and of those unused."""
        far, aside = zip(*map(self._step, span.batches()), strict=True)
        return np.concatenate(far), np.concatenate(aside)

    def _step(self, batch: Batch) -> tuple[Mask, Mask]:
        placed = np.isfinite(batch.points[:, 0])
        points, values = batch.points[placed], batch.values[placed] / self.spread
        far = np.zeros(len(placed), bool)
        used = np.abs(values) <= max(self.scaled.bound, FAR_OUTSIDE)
        if len(points) and self.issued:
            outputs = np.array([each[age] for age, each in enumerate(self.issued)])
            errors = (values - self.scaled.forecast(outputs, points)) / self._remoteness(points)
            size = size_factor(self.calibration.weights[1], np.ones(1))
            far[placed] = np.abs(errors[0]) > self.calibration.far_outside() * size
            used = ~far[placed] | (far[placed].mean() > 0.5 and len(points) > 2)
            for lead, each in enumerate(errors, start=1):
                self.calibration.learn(lead, each, np.ones((1, len(each))), 1)
        points, values = points[used], values[used]
        self.scaled.observe(points, values)
        if len(points):
            self.sensors = points
        leads = len(self.calibration.leads) - 1
        self.issued = [self.scaled.outputs_ahead(leads), *self.issued][:leads]
        aside = np.zeros(len(placed), bool)
        aside[placed] = ~used
        return far, aside

    def skip(self, steps: int) -> None:
        """Pass over a long silence, after which no issued forecast can be verified."""
        self.issued.clear()

    def quantiles(self, targets: Targets, leads: Indices, probabilities: Array) -> Array:
        """Return probabilities by leads by targets, with NaN where a position is unknown."""
        points = targets.points
        result = np.full((len(probabilities), len(leads), len(points)), np.nan)
        placed = np.isfinite(points[:, 0])
        points, ahead = points[placed], leads.clip(1, LONGEST_ROLLOUT)
        outputs = self.scaled.outputs_ahead(int(ahead.max()))[ahead - 1]
        centre = self.scaled.forecast(outputs, points)
        centre[leads == 0] = self.scaled.remembered(points)[0]
        # The paper has no way to judge the present field, so it gets the next step's interval.
        weights = at_leads(self.calibration.weights, self.calibration.leads, ahead)
        size = size_factor(weights, np.ones((1, 1))) * self._remoteness(points)
        errors = self.calibration.quantiles(ahead, probabilities)[..., None]
        result[..., placed] = self.spread * (centre + errors * size)
        return result

    def _remoteness(self, points: Array) -> Array:
        """Return the process's standard deviation, given the nearest of the last readings."""
        kernel = self.scaled.machine.kernel
        nearest = self.sensors[KDTree(self.sensors).query(points)[1]]
        offsets = (points - nearest) / self.scaled.units.lengths
        explained = kernel(offsets, np.zeros((1, 3)))[:, 0] ** 2 / (1 + kernel.noise)
        return np.sqrt(1 + kernel.noise - explained)


def _placed(batch: Batch) -> Batch:
    """Keep the readings whose position is known."""
    return batch.only(np.isfinite(batch.points[:, 0]))
