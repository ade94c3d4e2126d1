"""The scale that a variable is forecast on, chosen from its first steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array
from fieldcast.data.quantities import Quantity, judge_quantity, kind_of
from fieldcast.data.transforms import Power, Transform, candidate_transforms
from fieldcast.online.engine import UNNAMED, Batch

FEWEST_CHANGES = 20
LEAST_GAIN = 0.03
"""In log-likelihood a reading, for a curved scale, unless the name says that it is an amount."""
WILD = 30
"""Readings this many typical deviations from the median have no say in the choice."""


@dataclass(frozen=True)
class Scale:
    transform: Transform
    quantity: Quantity
    centre: float
    unit: float
    """A typical step's change, after the transform."""
    usual_range: tuple[float, float]
    """On this scale."""
    is_informed: bool
    """Whether the readings varied enough to choose by."""

    def applied(self, batch: Batch) -> Batch:
        latent = (self.transform.forward(batch.values) - self.centre) / self.unit
        return Batch(batch.stations, batch.points, latent)

    def inverse(self, latent: Array) -> Array:
        values = self.transform.inverse(latent * self.unit + self.centre)
        return values.clip(self.quantity.lowest, self.quantity.highest)


def choose_scale(name: str, record: Sequence[Batch], bounds: Quantity | None) -> Scale:
    """The transform under which the changes from step to step are most alike in size."""
    values = np.concatenate([batch.values for batch in record])
    pairs = _successive([batch for batch in record if len(batch.values)])
    median = np.median(values)
    deviations = np.abs(values - median)
    if deviations.any():
        moving = deviations[deviations > 0]
        reach = WILD * np.quantile(moving, 0.9 if len(moving) > 50 else 0.5, method="lower")
        values, pairs = values[deviations <= reach], pairs[:, (abs(pairs - median) <= reach).all(0)]
    judged = bounds or judge_quantity(name, values[:, None])
    quantity = Quantity(judged.lowest, judged.highest)
    pairs = pairs[:, pairs[0] != pairs[1]]

    transform, *curved = (
        # The record so far is short, so the curve goes on well past its highest reading.
        replace(each, top=4 * each.top) if isinstance(each, Power) else each
        for each in candidate_transforms(values, quantity)
    )
    is_informed = pairs.shape[1] >= FEWEST_CHANGES
    if is_informed and curved:
        best = max(curved, key=lambda each: _likelihood(each, pairs))
        gain = _likelihood(best, pairs) - _likelihood(transform, pairs)
        if gain > (0 if kind_of(name) == "amount" else LEAST_GAIN):
            transform = best

    latent = transform.forward(values)
    centre = float(np.median(latent))
    changes = np.abs(np.diff(transform.forward(pairs), axis=0))
    unit = float(changes.mean() if changes.size else latent.std() or 0.2 * abs(centre) or 1)
    low, high = (np.quantile(latent, [0.02, 0.98]) - centre) / unit
    usual_range = min(float(low), -3.0), max(float(high), 3.0)
    return Scale(transform, quantity, centre, unit, usual_range, is_informed)


def _successive(record: Sequence[Batch]) -> Array:
    """Two rows: each reading below its station's last one, or else the nearest of the last step."""
    pairs = [np.zeros((2, 0))]
    last = np.full(max(batch.stations.max() for batch in record) + 2, np.nan)
    for earlier, later in pairwise(record):
        last[earlier.stations], last[UNNAMED] = earlier.values, np.nan
        before = last[later.stations]
        unnamed, placed = later.stations == UNNAMED, np.isfinite(earlier.points[:, 0])
        if unnamed.any() and placed.any():
            nearest = KDTree(earlier.points[placed]).query(later.points[unnamed])[1]
            before[unnamed] = earlier.values[placed][nearest]
        pairs.append(np.array([before, later.values])[:, np.isfinite(before)])
    return np.hstack(pairs)


def _likelihood(transform: Transform, pairs: Array) -> float:
    """Of Laplace changes on that scale, per reading, in the variable's own unit."""
    before, after = transform.forward(pairs)
    slopes = (after - before) / (pairs[1] - pairs[0])
    return float(np.log(np.maximum(slopes, 1e-300)).mean() - np.log(np.abs(after - before).mean()))
