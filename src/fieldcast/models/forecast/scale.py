"""The scale that a variable is forecast on, chosen from its first steps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from fieldcast.data.arrays import Array
from fieldcast.data.transforms import Power, Transform, candidate_transforms
from fieldcast.data.variables import Bounds, family_of, judge_bounds
from fieldcast.online.engine import UNNAMED, Batch, Span

FEWEST_CHANGES = 20
LEAST_GAIN = 0.03
"""The log-likelihood a reading that a curved scale must gain, unless the name speaks for one."""
WILD = 30
"""Readings this many typical deviations from the median have no say in the choice."""


@dataclass(frozen=True)
class Scale:
    """The way from a variable's readings to numbers near 0 that change by about 1 a step."""

    transform: Transform
    bounds: Bounds
    centre: float
    unit: float
    """A typical step's change, after the transform."""
    usual_range: tuple[float, float]
    """The range of nearly all the readings, on this scale."""
    is_informed: bool
    """Whether the readings varied enough to choose by."""

    def applied(self, span: Span) -> Span:
        latent = (self.transform.forward(span.readings.values) - self.centre) / self.unit
        return span.with_values(latent)

    def inverse(self, latent: Array) -> Array:
        return self.transform.inverse(latent * self.unit + self.centre)


def choose_scale(name: str, steps: Sequence[Batch], bounds: Bounds | None) -> Scale:
    """Choose the transform under which the changes from step to step are most alike in size."""
    values = np.concatenate([batch.values for batch in steps])
    pairs = _successive([batch for batch in steps if len(batch.values)])
    median = np.median(values)
    deviations = np.abs(values - median)
    if deviations.any():
        moving = deviations[deviations > 0]
        reach = WILD * np.quantile(moving, 0.9 if len(moving) > 50 else 0.5, method="lower")
        values, pairs = values[deviations <= reach], pairs[:, (abs(pairs - median) <= reach).all(0)]
    bounds = bounds or judge_bounds(name, values)
    pairs = pairs[:, pairs[0] != pairs[1]]

    transform, *curved = (
        # The record so far is short, so the curve goes on well past its highest reading.
        replace(each, top=4 * each.top) if isinstance(each, Power) else each
        for each in candidate_transforms(values, bounds)
    )
    is_informed = pairs.shape[1] >= FEWEST_CHANGES
    if is_informed and curved:
        best = max(curved, key=lambda each: _likelihood(each, pairs))
        gain = _likelihood(best, pairs) - _likelihood(transform, pairs)
        if gain > (0 if family_of(name) == "non-negative" else LEAST_GAIN):
            transform = best

    latent = transform.forward(values)
    centre = float(np.median(latent))
    changes = np.abs(np.diff(transform.forward(pairs), axis=0))
    unit = float(changes.mean() if changes.size else latent.std() or 0.2 * abs(centre) or 1)
    low, high = (np.quantile(latent, [0.02, 0.98]) - centre) / unit
    usual_range = min(float(low), -3.0), max(float(high), 3.0)
    return Scale(transform, bounds, centre, unit, usual_range, is_informed)


def _successive(steps: Sequence[Batch]) -> Array:
    """Pair each reading with its station's last one, or else with the last step's nearest.

    The earlier readings make the first row, and the later ones the second.
    """
    pairs = [np.zeros((2, 0))]
    last = np.full(max(batch.stations.max() for batch in steps) + 2, np.nan)
    for earlier, later in pairwise(steps):
        last[earlier.stations], last[UNNAMED] = earlier.values, np.nan
        before = last[later.stations]
        unnamed, placed = later.stations == UNNAMED, np.isfinite(earlier.points[:, 0])
        if unnamed.any() and placed.any():
            nearest = KDTree(earlier.points[placed]).query(later.points[unnamed])[1]
            before[unnamed] = earlier.values[placed][nearest]
        pairs.append(np.array([before, later.values])[:, np.isfinite(before)])
    return np.hstack(pairs)


def _likelihood(transform: Transform, pairs: Array) -> float:
    """Return the mean log-likelihood of Laplace changes on that scale, in the readings' unit."""
    before, after = transform.forward(pairs)
    slopes = (after - before) / (pairs[1] - pairs[0])
    return float(np.log(np.maximum(slopes, 1e-300)).mean() - np.log(np.abs(after - before).mean()))
