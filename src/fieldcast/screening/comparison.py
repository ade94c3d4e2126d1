"""One station beside what its neighbours expect of it, and the spells in which it departs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import uniform_filter1d as running_mean

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import runs
from fieldcast.screening.diagnosis import Fault, diagnose
from fieldcast.screening.expectation import Expectation, Scale

SHORT_WINDOW, LONG_WINDOW = 25, 75
LARGEST_SCORE = 8
BRIEF_LEAD, LASTING_LEAD, BIASED_LEAD = 3.0, 1.6, 1.4
"""The mean scores that are worth a look: briefly, for long, and for long on one side."""
MARGIN = 0.5
"""A reading is evidence of a fault by how much the fault lowers its score, less this."""
CLOCK_WEIGHT, NATURAL_DELAY, CLOCK_SHARE = 2, 2, 0.45
"""Nature often raises a station's level, and seldom delays it by more than a step or two.

So a longer delay weighs more, if it explains this share of the errors.
"""
ERRATIC_SCORE = 3.5
MATERIAL_SHARE, MATERIAL_SCORE = 0.2, 5
"""A fault matters if its errors are this share of the station's range, or have this score."""
UNSEEN_DRIFT = 2
"""A drift is traced back by up to this many times the length that shows."""
LONG_DRIFT_SHARE = 0.5
"""A drift through the record must come to this share of the station's range."""
REFITS, REACH, MEMORY_STEPS = 3, 400, 5


@dataclass(frozen=True)
class Departure:
    """A spell of steps, from `start` up to `stop`, that a fault explains."""

    start: int
    stop: int
    fault: Fault
    evidence: float = np.inf
    is_steady: bool = False
    """Whether it lasts for the whole record, so that it misleads no model."""


@dataclass(frozen=True)
class Comparison:
    """A station's errors. Its spans count only the `steps` that have an error.

    `unrest` is how many times the usual score the network's sound stations often reach.
    """

    latent: Array
    expected: Expectation
    scale: Scale

    @cached_property
    def steps(self) -> Indices:
        return np.flatnonzero(np.isfinite(self.latent + self.expected.centre))

    @cached_property
    def scores(self) -> Array:
        """Each error as a multiple of the usual one, limited so that brief events weigh little."""
        return self._scores(self.steps, self.expected.centre[self.steps])

    def running_size(self) -> Array:
        return running_mean(np.abs(self.scores), SHORT_WINDOW)

    def memory(self) -> float:
        """Return the scores' correlation with those a few readings earlier."""
        scores = self.scores - self.scores.mean()
        return float(scores[MEMORY_STEPS:] @ scores[:-MEMORY_STEPS] / (scores @ scores + 1e-9))

    def leads(self, unrest: float) -> list[slice]:
        """Return the spans whose scores stay high, the weightiest first."""
        sizes = np.abs(self.scores)
        is_high = (
            (self.running_size() > BRIEF_LEAD * unrest)
            | (running_mean(sizes, LONG_WINDOW) > LASTING_LEAD * unrest)
            | (np.abs(running_mean(self.scores, LONG_WINDOW)) > BIASED_LEAD * unrest)
        )
        _, starts, lengths = runs(is_high[None])
        is_long = 2 * lengths > SHORT_WINDOW
        spans = map(slice, starts[is_long], (starts + lengths)[is_long])
        return sorted(spans, key=lambda span: -sizes[span].sum())

    def departures(self, unrest: float, least_evidence: float) -> Iterator[Departure]:
        """Follow each lead, and yield the spells that have enough evidence and that matter."""
        is_taken = np.zeros(len(self.steps), bool)
        for lead in self.leads(unrest):
            if is_taken[lead].mean() > 0.5:
                continue
            span, fault, evidence = self._explain(lead, is_taken, unrest, least_evidence)
            excess = np.abs(self.scores[lead]) / unrest - ERRATIC_SCORE
            wild, wildness = best_span(lead, np.where(is_taken[lead], -np.inf, excess), lead)
            if wildness > evidence:
                span, fault, evidence = wild, self._erratic(self.steps[wild]), wildness
            if evidence < least_evidence or not self._matters(span, fault, unrest):
                continue
            start = span.start
            if fault.kind == "drift":  # it starts well before it can be seen
                free_from = np.flatnonzero(np.r_[True, is_taken[:start]])[-1]
                earliest = max(start - UNSEEN_DRIFT * (span.stop - start), free_from)
                start = np.clip(self.steps.searchsorted(fault.onset), earliest, start)
            is_taken[start : span.stop] = True
            first, last = self.steps[[start, span.stop - 1]].tolist()
            yield Departure(first, last + 1, fault, evidence)

    def long_drift(self, rivals: Sequence[Departure]) -> Departure | None:
        """Return one drift up to the record's end, if it explains the errors better than `rivals`.

        A long drift takes the expectation with it, so that is moved to fit the record's start.
        """
        steps, centre = self.steps, self.expected.centre
        sixth = len(steps) // 6
        errors = (self.latent - centre)[np.r_[steps[: 2 * sixth], steps[-sixth:]]]
        first, second, last = np.median(errors.reshape(3, -1), axis=1)
        if abs(last - first) < LONG_DRIFT_SHARE * self.expected.width:
            return None
        explained = centre.copy()
        for each in rivals:
            if each.fault.kind != "erratic":
                own = np.arange(each.start, each.stop)
                explained[own] = each.fault.applied(centre, own, self.scale)
        best, least = (
            None,
            min(1.05 * self._misfit(explained[steps]), 0.8 * self._misfit(centre[steps])),
        )
        for shift in first, first + (first - second) / 2:
            moved = replace(self.expected, centre=centre + shift)
            for fitted in steps, steps[3 * sixth :]:
                fault = diagnose(self.latent, moved, fitted, self.scale)
                misfit = self._misfit(fault.applied(moved.centre, steps, self.scale))
                if fault.kind == "drift" and misfit < least:
                    start = steps[np.clip(steps.searchsorted(fault.onset), sixth, len(steps) - 1)]
                    best, least = Departure(int(start), int(steps[-1]) + 1, fault), misfit
        return best

    def _misfit(self, guess: Array) -> float:
        return float(np.nanmean(np.abs(self._scores(self.steps, guess))))

    def _scores(self, steps: Indices, guess: Array) -> Array:
        errors = (self.latent[steps] - guess) / self.expected.scale[steps]
        return errors.clip(-LARGEST_SCORE, LARGEST_SCORE)

    def _explain(
        self, span: slice, is_taken: Mask, unrest: float, least_evidence: float
    ) -> tuple[slice, Fault, float]:
        """Fit a fault to a span, and the span to the fault, in turn."""
        for _ in range(REFITS):
            fault = diagnose(self.latent, self.expected, self.steps[span], self.scale)
            reach = max(REACH, 4 * (span.stop - span.start))
            around = slice(max(span.start - reach, 0), span.stop + reach)
            steps = self.steps[around]
            left = self._scores(steps, fault.applied(self.expected.centre, steps, self.scale))
            gains = np.nan_to_num(np.abs(self.scores[around]) - np.abs(left)) / unrest
            inside = gains[span.start - around.start : span.stop - around.start] * unrest
            is_delayed = fault.kind == "clock" and abs(fault.size) > NATURAL_DELAY
            is_delayed &= inside.mean() > CLOCK_SHARE * np.abs(self.scores[span]).mean()
            gains = gains * (CLOCK_WEIGHT if is_delayed else 1) - MARGIN
            earlier = span
            span, evidence = best_span(around, np.where(is_taken[around], -np.inf, gains), span)
            if evidence < least_evidence / 3 or span == earlier:
                break
        return span, fault, evidence

    def _erratic(self, steps: Indices) -> Fault:
        readings, centre = map(
            self.scale.inverse, (self.latent[steps], self.expected.centre[steps])
        )
        return Fault("erratic", float(np.abs(readings - centre).mean()))

    def _matters(self, span: slice, fault: Fault, unrest: float) -> bool:
        if fault.kind == "drift":
            span = slice((span.start + span.stop) // 2, span.stop)
        steps = self.steps[span]
        error = np.abs(self.latent[steps] - self.expected.centre[steps]).mean()
        return bool(
            error >= MATERIAL_SHARE * self.expected.width / (2 if fault.kind == "clock" else 1)
            or np.abs(self.scores[span]).mean() >= MATERIAL_SCORE * unrest
        )


def best_span(around: slice, gains: Array, lead: slice) -> tuple[slice, float]:
    """Return the span that overlaps the lead and has the highest sum of gains, and that sum.

    `gains` are those of the span `around`. A gain of minus infinity is a barrier.
    """
    totals = np.r_[0, np.cumsum(np.where(np.isinf(gains), -1 - gains.clip(0).sum(), gains))]
    first, last = lead.start - around.start, lead.stop - around.start
    lowest = np.minimum.accumulate(np.where(np.arange(len(totals)) < last, totals, np.inf))
    stop = first + 1 + int(np.argmax((totals[1:] - lowest[:-1])[first:]))
    start = int(np.argmin(totals[: min(stop, last)]))
    return slice(around.start + start, around.start + stop), float(totals[stop] - totals[start])
