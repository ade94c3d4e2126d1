"""Run one of the paper's models as a forecaster, with tuned settings and calibrated intervals."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.online.calibration import FAR_OUTSIDE, OnlineCalibration, size_factor
from fieldcast.online.engine import EVERY_LEAD_UP_TO, Batch, Targets, at_leads
from fieldcast.online.paper.dybm import Dybm, PaperModel
from fieldcast.online.paper.gain import Rbf

ANCHORS = 25
RATES = 2.0 ** np.arange(-16, -2, 2)
"""The learning rates to try start from the slowest, which wins a tie."""
NOISES = (1.0, 0.25)
NARROWINGS = (1, 4, 16)
"""The gammas to try are these multiples of the one at which the kernel spans the network."""
MOST_TUNING_READINGS = 300
LONGEST_ROLLOUT = 1000
"""Later leads repeat the forecast at this one."""


@dataclass
class PaperEngine:
    """An `Engine` that wraps a `Dybm`."""

    machine: Dybm
    spread: float
    """The machine sees values divided by this."""
    bound: float
    """Patterns and forecasts are cut at this size, which grows with the accepted readings."""
    calibration: OnlineCalibration
    sensors: Array
    """The points of the last readings."""
    issued: list[Array] = field(default_factory=list)
    """The machine's outputs (leads by anchors) at each recent origin, from the newest."""

    @classmethod
    def start(cls, model: PaperModel, horizon: int, record: Sequence[Batch], seed: int) -> Self:
        """Start afresh with the kernel and rate that forecast the later half of `record` best."""
        record = [_placed(batch) for batch in record]
        points = np.unique(np.concatenate([batch.points for batch in record]), axis=0)
        if not len(points):
            points = np.eye(3)[:1]
        values = np.abs(np.concatenate([[1.0], *(batch.values for batch in record)]))
        spread = max(float(np.quantile(values, 0.7)), 1e-3)
        anchors = np.random.default_rng(seed).permutation(points)[:ANCHORS]
        spanning = 1 / max(2 * float(points.var(axis=0).sum()), 1e-9)
        kernels = [Rbf(spanning * n, noise) for n, noise in itertools.product(NARROWINGS, NOISES)]
        errors = np.array(
            [_tuning_errors(Dybm.start(model, anchors, k, RATES), record, spread) for k in kernels]
        )
        best_kernel, best_rate = np.unravel_index(errors.argmin(), errors.shape)
        leads = np.arange(min(horizon, EVERY_LEAD_UP_TO) + 1)
        calibration = OnlineCalibration.start(leads, np.zeros((len(leads), 1)))
        machine = Dybm.start(model, anchors, kernels[best_kernel], RATES[[best_rate]])
        return cls(machine, spread, FAR_OUTSIDE, calibration, points)

    def update(self, batch: Batch) -> tuple[Mask, Mask]:
        """Take the next step. Return masks of the readings far outside and of those unused."""
        placed = np.isfinite(batch.points[:, 0])
        points, values = batch.points[placed], batch.values[placed] / self.spread
        far = np.zeros(len(placed), bool)
        used = np.abs(values) <= self.bound
        if len(points) and self.issued:
            outputs = np.array([each[age] for age, each in enumerate(self.issued)])
            errors = (values - self.machine.field(outputs, points)) / self._remoteness(points)
            size = size_factor(self.calibration.weights[1], np.ones(1))
            far[placed] = np.abs(errors[0]) > self.calibration.far_outside() * size
            used = ~far[placed] | (far[placed].mean() > 0.5 and len(points) > 2)
            for lead, each in enumerate(errors, start=1):
                self.calibration.learn(lead, each, np.ones((1, len(each))), 1)
        points, values = points[used], values[used]
        self.machine.observe(points, values)
        self.machine.memory[:, 0] = self.machine.memory[:, 0].clip(-self.bound, self.bound)
        if len(points):
            self.sensors = points
            self.bound = max(self.bound, float(np.abs(values).max()))
        leads = len(self.calibration.leads) - 1
        self.issued = [self.machine.outputs_ahead(leads, self.bound)[:, 0], *self.issued][:leads]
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
        outputs = self.machine.outputs_ahead(int(ahead.max()), self.bound)[ahead - 1, 0]
        centre = self.machine.field(outputs, points)
        centre[leads == 0] = self.machine.interpolate(self.machine.memory[0, 0], points)
        # The paper has no way to judge the present field, so it gets the next step's interval.
        weights = at_leads(self.calibration.weights, self.calibration.leads, ahead)
        size = size_factor(weights, np.ones((1, 1))) * self._remoteness(points)
        errors = self.calibration.quantiles(ahead, probabilities)[..., None]
        result[..., placed] = self.spread * (centre.clip(-self.bound, self.bound) + errors * size)
        return result

    def _remoteness(self, points: Array) -> Array:
        """Return the process's standard deviation, given the nearest of the last readings."""
        kernel = self.machine.kernel
        chords = KDTree(self.sensors).query(points)[0]
        explained = np.exp(-2 * kernel.gamma * chords**2) / (1 + kernel.noise)
        return np.sqrt(1 + kernel.noise - explained)


def _placed(batch: Batch) -> Batch:
    """Keep the readings whose position is known."""
    return batch.only(np.isfinite(batch.points[:, 0]))


def _tuning_errors(machine: Dybm, record: Sequence[Batch], spread: float) -> Array:
    """Run the machine over `record`, and return each rate's summed error in the later half."""
    total = np.zeros(len(machine.rates))
    with np.errstate(over="ignore", invalid="ignore"):  # a rate that diverges simply loses
        for step, batch in enumerate(record):
            some = slice(None, None, len(batch.values) // MOST_TUNING_READINGS + 1)
            values = (batch.values[some] / spread).clip(-FAR_OUTSIDE, FAR_OUTSIDE)
            forecast = machine.observe(batch.points[some], values)
            if 2 * step >= len(record):
                total += np.linalg.norm(forecast - values, axis=1)
    return np.where(np.isfinite(total), total, np.inf)
