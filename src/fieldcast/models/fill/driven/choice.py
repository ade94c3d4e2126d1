"""Find which drivers explain a variable, by cross-validation of their linear responses.

A subset of some drivers is a number, whose bit k is set if it has driver k.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from math import comb

import numpy as np
from scipy import fft

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.drivers import Driver
from fieldcast.data.gaps import interpolate
from fieldcast.models.fill.driven.regression import Folds, Sample, usual_penalty
from fieldcast.models.fill.driven.response import Form, Scaling

MOST_DRIVERS, MOST_SHORTLISTED = 5, 8
LEAST_GAIN, LEAST_NAMED_GAIN = 0.01, 0.001
"""A driver must take off this share of the variance that the others leave, in the gaps."""
LEAST_PRESENCE = 0.05
"""A driver that is read in a smaller share of the gaps is not tried, unless it is named."""
PENALTY = 10.0
LEAST_LOSS = 1e-4
"""Once a driver leaves no more than this, any further gain is rounding."""
LONGEST_DELAY = 500


@dataclass(frozen=True)
class Selection:
    """The drivers that were chosen, the strongest first."""

    drivers: list[Driver]
    form: Form
    worth: Array
    """The share of their whole gain that each subset gives."""

    def credits(self) -> Array:
        """Share the gain out by what each driver adds, averaged over all the orders of adding."""
        count, credits = len(self.drivers), np.zeros(len(self.drivers))
        for subset, at in np.ndindex(len(self.worth), count):
            if not subset >> at & 1:
                added = self.worth[subset | 1 << at] - self.worth[subset]
                credits[at] += added / (count * comb(count - 1, subset.bit_count()))
        return credits


def select_drivers(
    drivers: Iterable[Driver],
    samples: Mapping[int, Sample],
    gaps: Mask,
    waves: Array,
    memory: float,
) -> Selection | None:
    """Add drivers one at a time while they help, at the stations whose rows `samples` has."""
    seasons = {row: each.fast_part(waves[:, each.steps]) for row, each in samples.items()}
    ranked: list[tuple[float, _Candidate]] = []
    for driver in drivers:
        presence = float(np.isfinite(driver.values[gaps]).mean()) if gaps.any() else 1.0
        if driver.is_named or presence >= LEAST_PRESENCE:
            candidate = _Candidate(driver, max(presence, LEAST_PRESENCE), samples, memory)
            gain = _Losses([candidate], samples, seasons).gain(0, 0)
            ranked.append((gain, candidate))
            ranked.sort(key=lambda each: (each[1].driver.is_named, each[0]), reverse=True)
            del ranked[MOST_SHORTLISTED:]
    if not ranked:
        return None
    shortlist = [candidate for _, candidate in sorted(ranked, key=lambda each: -each[0])]
    losses, chosen = _Losses(shortlist, samples, seasons), list[int]()
    while len(chosen) < MOST_DRIVERS and (best := losses.best_addition(chosen)) is not None:
        chosen.append(best)
    if not chosen:
        return None
    subsets = [
        _subset(at for bit, at in enumerate(chosen) if own >> bit & 1)
        for own in range(1 << len(chosen))
    ]
    gains = losses.of(0) - np.array([losses.of(each) for each in subsets])
    kept = [shortlist[at] for at in chosen]
    are_amounts = tuple(each.driver.variable.kind == "amount" for each in kept)
    form = Form(are_amounts, tuple(each.delay for each in kept), memory)
    return Selection([each.driver for each in kept], form, (gains / gains[-1]).clip(0, 1))


def _subset(places: Iterable[int]) -> int:
    return sum(1 << at for at in places)


class _Candidate:
    """A driver with its features at each station that is tested."""

    def __init__(
        self, driver: Driver, presence: float, samples: Mapping[int, Sample], memory: float
    ) -> None:
        """`presence` is the share of the gaps in which it is read."""
        self.driver, self.presence = driver, presence
        self.series = {row: _standardised(driver.values[row]) for row in samples}
        self.delay = _delay(self.series, samples)
        self.form = form = Form((False,), (self.delay,), memory)
        self.features = {
            row: sample.features(form.linear_inputs(self.series[row]), form.linear_filters)[0]
            for row, sample in samples.items()
        }

    def gating(self, other: "_Candidate", row: int, sample: Sample) -> Array:
        """Return the features of another driver gated by this one, as frost holds back rain."""
        gated = other.series[row] * np.tanh(self.series[row])
        return sample.features((gated - gated.mean()).astype(np.float32), self.form.gated_filters)[
            0
        ]


class _Losses:
    """The cross-validated losses of subsets of some candidates, of which the first is strongest."""

    def __init__(
        self,
        candidates: Sequence[_Candidate],
        samples: Mapping[int, Sample],
        seasons: Mapping[int, Array],
    ) -> None:
        self._candidates, self._stations = candidates, []
        for row, sample in samples.items():
            # Each block of features counts in the subsets that hold all of the one that it needs.
            blocks = {0: seasons[row]} if len(seasons[row]) else {}
            for at, each in enumerate(candidates):
                blocks[1 << at] = each.features[row]
                if at:
                    blocks[1 << at | 1] = each.gating(candidates[0], row, sample)
            sizes = [len(block) for block in blocks.values()]
            penalties = PENALTY * np.repeat(list(map(usual_penalty, blocks.values())), sizes)
            folds = Folds.of(np.concatenate(list(blocks.values())), sample.target)
            self._stations.append((folds, penalties, np.repeat(list(blocks), sizes)))
        self.of = cache(self._loss)

    def gain(self, subset: int, added: int) -> float:
        """Return the share of a subset's loss that one more candidate takes off, in the gaps."""
        gain = 1 - self.of(subset | 1 << added) / self.of(subset)
        return gain * self._candidates[added].presence

    def best_addition(self, chosen: Sequence[int]) -> int | None:
        """Return the candidate that adds most to the chosen ones, if any adds enough."""
        useful = {}
        for at, each in enumerate(self._candidates):
            gain = self.gain(_subset(chosen), at)
            if gain > (LEAST_NAMED_GAIN if each.driver.is_named else LEAST_GAIN):
                useful[at] = gain
        return max(useful, key=useful.__getitem__, default=None)

    def _loss(self, subset: int) -> float:
        losses = []
        for folds, penalties, needs in self._stations:
            kept = np.flatnonzero(needs & subset == needs)
            losses.append(folds.only(kept).loss(penalties[kept]))
        return float(np.mean(losses)) + LEAST_LOSS


def _standardised(readings: Array) -> Array:
    """Return one series as a row, with straight lines across its gaps."""
    if np.isnan(readings).all():
        return np.zeros((1, len(readings)))
    return interpolate(Scaling.of(readings[None])(readings[None]))


def _delay(drivers: Mapping[int, Array], samples: Mapping[int, Sample]) -> int:
    """Return the lag at which the changes agree best, if they agree far less at the shortest."""
    agreements = []
    for row, sample in samples.items():
        (driver,) = drivers[row]
        longest = min(len(driver) // 8, LONGEST_DELAY)
        changes = np.diff(
            [np.interp(np.arange(len(driver)), sample.steps, sample.readings), driver]
        )
        length = fft.next_fast_len(len(driver) + longest, real=True)
        ours, theirs = fft.rfft(Scaling.of(changes)(changes), length)
        agreements.append(fft.irfft(ours * theirs.conj(), length)[:longest])
    sizes = np.abs(np.sum(agreements, axis=0))
    return int(sizes.argmax()) if sizes.max() > 2 * sizes[:3].max() else 0
