"""The steady rise or fall of a variable, which is taken out before an engine sees its readings.

An engine expects a series to come back to its level. A counter never does, and nor does a record
that has gone one way from its start. Each station is then a random walk with its own drift.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import special

from fieldcast.data.arrays import Array
from fieldcast.data.variables import FEWEST_RISES
from fieldcast.models.forecast.stations import with_rows
from fieldcast.online.engine import Span

BLOCKS = 32
LONGEST_BLOCK = 512
"""The record is kept as the means of up to `BLOCKS` blocks, which double to this many steps."""
FEWEST_RATES = 12
SHORTEST_HOURS = 14 * 24
"""In a shorter record, a spell of weather passes for a trend."""
SCORE_TO_START, SCORE_TO_GO_ON = 4.0, 2.0
"""The least t-statistic of the typical station's drift."""
COUNTER_DOUBT, TREND_DOUBT = 0.2, 0.4
"""A drift is expected to change by this share, or by as much as between the record's halves."""
DEGREES_OF_FREEDOM = 4
LEAP = 15
"""A rate this many median deviations from the usual one is a leap."""


@dataclass
class Trend:
    """Each station's drift, in the variable's own unit. Arrays have a row for each station."""

    sums: Array = field(default_factory=lambda: np.zeros((0, BLOCKS, 3)))
    """For each block, the number of readings, and the sums of their steps and of their values."""
    block_steps: int = 1
    steps: int = 0
    """How many steps the blocks span."""
    rises: int = 0
    falls: int = 0
    is_followed: bool = False
    slopes: Array = field(default_factory=lambda: np.zeros(0))
    variances: Array = field(default_factory=lambda: np.zeros(0))
    """The variance that a step adds to the walk."""
    doubts: Array = field(default_factory=lambda: np.zeros(0))
    """How much each drift is expected to change, over the length of the record."""
    risen: Array = field(default_factory=lambda: np.zeros(0))
    """The height of the line that is taken out, at the last step."""

    @property
    def is_counter(self) -> bool:
        return self.rises >= FEWEST_RISES and not self.falls

    @property
    def steps_to_review(self) -> int:
        return self.block_steps - self.steps % self.block_steps

    def add(self, span: Span, changes: Array) -> None:
        """Take up to `steps_to_review` steps of named stations, with each reading's change."""
        batch = span.readings
        if (count := int(batch.stations.max(initial=-1)) + 1) > len(self.sums):
            tables = self.sums, self.slopes, self.variances, self.doubts, self.risen
            self.sums, self.slopes, self.variances, self.doubts, self.risen = (
                with_rows(each, count, 0) for each in tables
            )
        block = self.sums[:, self.steps // self.block_steps]
        for column, each in enumerate(
            np.broadcast_arrays(1.0, self.steps + 1.0 * span.steps, batch.values)
        ):
            np.add.at(block[:, column], batch.stations, each)
        self.steps += len(span)
        self.risen += len(span) * self.slopes
        if not self.falls:
            self.rises += int(np.count_nonzero(changes > 0))
            self.falls += int(np.count_nonzero(changes < 0))

    def skip(self, steps: int) -> None:
        """Move the clock over steps of a long silence."""
        self.risen += steps * self.slopes
        self.steps += steps
        while self.steps >= BLOCKS * self.block_steps:
            self._make_room()

    def review(self, age: int, step_hours: float) -> bool:
        """Estimate afresh at the end of a block. Say whether the trend has begun or ended.

        `age` is the number of steps in the record, which an older state did not keep blocks of.
        """
        was_followed = self.is_followed
        if self.steps % self.block_steps == 0:
            is_long = self.steps * step_hours >= SHORTEST_HOURS and (
                2 * self.steps >= age or self.block_steps == LONGEST_BLOCK
            )
            if self.is_counter or is_long or was_followed:
                self._estimate(is_long)
            if self.steps == BLOCKS * self.block_steps:
                self._make_room()
        return self.is_followed != was_followed

    def taken_out(self, span: Span, steps_ago: int = 0) -> Span:
        """Return the readings less the line. The last of these steps was so many steps ago."""
        if not self.is_followed:
            return span
        stations = np.minimum(span.readings.stations, len(self.risen))
        risen, slopes = (np.append(each, 0)[stations] for each in (self.risen, self.slopes))
        ages = steps_ago + len(span) - 1 - span.steps
        return span.with_values(span.readings.values - (risen - ages * slopes))

    def ahead(self, leads: Array) -> tuple[Array, Array]:
        """Return the line's height and the error's standard deviation, as stations by leads."""
        share = leads / self.steps
        walk = self.variances[:, None] * leads * (1 + share)
        bend = (self.doubts[:, None] * leads) ** 2 * share
        return self.risen[:, None] + self.slopes[:, None] * leads, np.sqrt(walk + bend)

    def _estimate(self, is_long: bool) -> None:
        counts, steps, values = self.sums.transpose(2, 0, 1)
        read = counts > 0
        earlier = np.maximum.accumulate(np.where(read, np.arange(BLOCKS), 0), axis=1)
        spans, changes = (
            np.diff(np.take_along_axis(each / np.maximum(counts, 1), earlier, 1), axis=1)
            for each in (steps, values)
        )
        is_pair = read[:, 1:] & np.logical_or.accumulate(read, axis=1)[:, :-1]
        spans, changes, pairs = spans * is_pair, changes * is_pair, is_pair.sum(axis=1)
        if not self.is_counter:
            changes = _without_leaps(changes, spans)
        lengths = np.maximum(spans.sum(axis=1), 1)
        slopes = changes.sum(axis=1) / lengths
        squares = (changes - slopes[:, None] * spans) ** 2 / np.maximum(spans, 1)
        # The means of a walk's blocks differ with two thirds of the variance of their ends.
        variances = 1.5 * squares.sum(axis=1) / np.maximum(pairs - 1, 1)
        scores = np.abs(slopes) * np.sqrt(lengths / (variances + 1e-12 * slopes**2 + 1e-300))

        judged = scores[pairs >= FEWEST_RATES]
        least = SCORE_TO_GO_ON if self.is_followed else SCORE_TO_START
        is_steady = is_long and len(judged) > 0 and bool(np.median(judged) > least)
        self.is_followed = self.is_counter or is_steady
        if not self.is_counter:
            slopes *= (pairs >= FEWEST_RATES) * (1 - 1 / np.maximum(scores, 1) ** 2)
        self.slopes, self.variances = slopes * self.is_followed, variances
        is_late = np.cumsum(spans, axis=1) > lengths[:, None] / 2
        early, late = (
            np.sum(changes * half, axis=1) / np.maximum(np.sum(spans * half, axis=1), 1)
            for half in (~is_late, is_late)
        )
        least_doubt = COUNTER_DOUBT if self.is_counter else TREND_DOUBT
        self.doubts = np.maximum(least_doubt * np.abs(slopes), np.abs(late - early))
        self.risen = self.risen * self.is_followed

    def _make_room(self) -> None:
        """Join the blocks in pairs or, once they are as long as they get, drop the older half."""
        half = BLOCKS // 2
        if self.block_steps < LONGEST_BLOCK:
            kept = self.sums[:, ::2] + self.sums[:, 1::2]
            self.block_steps *= 2
        else:
            kept = self.sums[:, half:].copy()
            kept[..., 1] -= kept[..., 0] * half * LONGEST_BLOCK
            self.steps -= half * LONGEST_BLOCK
        self.sums = np.concatenate([kept, np.zeros(kept.shape)], axis=1)


def widened(quantiles: Array, median: Array, probabilities: Array, deviations: Array) -> Array:
    """Return quantiles that lie at least as far from the median as these errors would put them."""
    least = np.multiply.outer(special.stdtrit(DEGREES_OF_FREEDOM, probabilities), deviations)
    return np.where(np.abs(quantiles - median) < np.abs(least), median + least, quantiles)


def _without_leaps(changes: Array, spans: Array) -> Array:
    """Replace a lone leap, which spoils two changes, so that a reset hides no trend."""
    rates = np.where(spans > 0, changes / np.maximum(spans, 1), np.inf)
    middle = np.maximum(np.sum(spans > 0, axis=1, keepdims=True) - 1, 0) // 2
    usual = np.nan_to_num(np.take_along_axis(np.sort(rates), middle, 1), posinf=0)
    distances = np.abs(rates - usual)
    scatter = np.take_along_axis(np.sort(distances), middle, 1)
    is_leap = (spans > 0) & (distances > LEAP * scatter)
    is_leap &= is_leap.sum(axis=1, keepdims=True) <= 2
    return np.where(is_leap, usual * spans, changes)
