"""Readings gathered into longer steps: levels are averaged, and amounts are summed.

Arrays are stations by steps, with NaN where there is no reading.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import ndimage

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.timegrid import DAY, Step
from fieldcast.data.variables import Kind

NEARBY = 20
"""A station's rhythm is judged on this many steps or days to each side, as it may be changed."""
AT_ENDS = 3
"""So near an end of a station's record, the steps on the other side are enough."""


@dataclass(frozen=True)
class Gathering:
    """The longer steps that a record's own steps are the parts of."""

    step: Step
    part: Step
    times: pd.DatetimeIndex
    firsts: Indices
    """The first part of each step."""

    def highest(self, parts: Array) -> Array:
        return np.maximum.reduceat(parts, self.firsts, axis=1)

    def in_parts(self, steps: Array, parts: int) -> Array:
        """Give each of so many parts the entry of its step."""
        return np.repeat(steps, np.diff(self.firsts, append=parts), axis=1)

    def gather(self, values: Array, due: Mask, kind: Kind) -> Array:
        """Return each step's value from the parts that are due, or NaN if it lacks any of them."""

        def mean(parts: Array) -> Array:
            sums = np.add.reduceat(np.where(due, parts, 0), self.firsts, axis=1, dtype=float)
            return sums / np.where(counts, 1 if kind == "amount" else counts, np.nan)

        counts = np.add.reduceat(due, self.firsts, axis=1)
        if kind != "direction":
            return mean(values)
        angles = np.radians(values)
        return np.degrees(np.arctan2(mean(np.sin(angles)), mean(np.cos(angles)))).round(4) % 360

    def due(self, observed: Mask) -> Mask:
        """Mark the parts in which each station should have a reading.

        One that reports every third hour lacks nothing in the hours between. So a part is due only
        if the same part of other steps, or of other days, was read both before it and after it.
        """
        slots = max(min(self.step.duration, DAY) // self.part.duration, 1)
        padded = np.pad(observed, ((0, 0), (0, -observed.shape[1] % slots)))
        due = np.ones(padded.shape, bool)
        for row in np.flatnonzero(observed.any(axis=1)):
            cycles = padded[row].reshape(-1, slots)
            heard = np.flatnonzero(cycles.any(axis=1))
            around = np.pad(cycles[heard], ((NEARBY, NEARBY), (0, 0)))
            recent = ndimage.maximum_filter1d(around, NEARBY + 1, axis=0)
            before, after = (recent[at:][: len(heard)] for at in (NEARBY // 2, 3 * NEARBY // 2))
            before, after = before.copy(), after.copy()
            before[:AT_ENDS] = after[-AT_ENDS:] = True
            nearest = np.searchsorted(heard, np.arange(len(cycles))).clip(max=len(heard) - 1)
            due[row] = (before & after & cycles.any(axis=0))[nearest].ravel()
        return due[:, : observed.shape[1]]


def usual_counts(counts: Indices, lengths: Array) -> Array:
    """Return how many readings each step would hold at its station's usual rate around it."""
    rates = counts / lengths
    for row in rates:
        row[row > 0] = ndimage.percentile_filter(row[row > 0], 60, 2 * NEARBY + 1)
    return (rates * lengths).round()
