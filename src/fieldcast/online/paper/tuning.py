"""Choose the settings that a user left out, by how well they would have forecast the record.

The search changes one setting at a time, and keeps a change that lowers the error by enough.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from fieldcast.online.paper.dybm import DECAYS, WITH_TRACES
from fieldcast.online.paper.kernel import KernelFunction
from fieldcast.online.paper.scaled import ScaledDybm
from fieldcast.online.paper.settings import GIVEN_KERNEL, Settings, Wishes
from fieldcast.online.paper.trials import Step, Trials

FEWEST_STEPS = 8
"""A shorter record cannot tell settings apart, and gets the first guess."""
LEAST_GAIN = 0.003
"""A change must lower the error by this share."""
LEAST_GAIN_OF_SIZE = 0.01
"""A change that makes the machine larger, and so slower, must lower it by this share."""
LONGEST_WALK = 5
LEAST_GAIN_OF_LAST_RESORT = 0.03
FIRST_ANCHORS, USUAL_ANCHORS, MOST_ANCHORS = 32, 128, 500
"""Anchors are doubled up to the second number. The third is a last resort for a large network."""
MOST_INPUTS = 1000
"""The search never makes a machine whose anchors times patterns exceed this."""
LAG_CHOICES = (1, 2, 4, 8)
DECAY_CHOICES = ((0.8,), (0.97,), (0.5, 0.95), DECAYS)
KERNEL_CHOICES = ("rbf", "matern32", "matern12")
NOISES = (1e-3, 10.0)
RATES = (1e-6, 1e3)
"""These are the least and the most to try."""

Change = Callable[[Settings, float], Settings]
"""It multiplies one of the settings by a factor."""


def choose(
    wishes: Wishes,
    record: Sequence[Step],
    function: KernelFunction | None = None,
    may_be_large: bool = True,
) -> tuple[Settings, ScaledDybm]:
    """Return the best settings that were found, and a machine with them that has seen nothing.

    The record must have a reading. `function` is the kernel, if the user gave one. Unless
    it `may_be_large`, the machine has no more than `USUAL_ANCHORS`.
    """
    trials = Trials(wishes, record, function)
    settings = _first_guess(wishes, trials)
    if len(record) >= FEWEST_STEPS:
        search = _Search(wishes, trials, settings)
        search.run()
        if may_be_large and wishes.anchors is None:
            search.try_many_anchors()
        settings = search.best
    return settings, trials.machine_for(settings)


def _first_guess(wishes: Wishes, trials: Trials) -> Settings:
    """Return the wishes, and a modest guess for each setting that they leave out."""
    if wishes.anchors is None:
        is_few = trials.has_stations and len(trials.places) <= 2 * FIRST_ANCHORS
        anchors = len(trials.places) if is_few else min(len(trials.places), FIRST_ANCHORS)
    elif isinstance(wishes.anchors, int):
        anchors = min(wishes.anchors, len(trials.places))
    else:
        anchors = len(wishes.anchors)
    if wishes.length_scale is None:
        # This is about one and a half times the spacing of anchors that fill the space evenly.
        dimensions = min(len(trials.extents), 2) if wishes.sphere else len(trials.extents)
        lengths = 5 * trials.extents / max(anchors, 4) ** (1 / dimensions)
    else:
        lengths = np.broadcast_to(wishes.length_scale, trials.extents.shape)
    decays = DECAY_CHOICES[0] if wishes.decays is None else wishes.decays
    return Settings(
        wishes.kernel or KERNEL_CHOICES[0],
        tuple(lengths.tolist()),
        anchors,
        wishes.lags or 2,
        decays if wishes.model in WITH_TRACES else (),
        wishes.noise or 0.1,
        wishes.rate or (0.01 if wishes.optimizer == "rls" else 2.0**-12),
    )


class _Search:
    """The best settings so far, and the changes to try on them."""

    def __init__(self, wishes: Wishes, trials: Trials, first: Settings) -> None:
        self.wishes, self.trials = wishes, trials
        self.best, self.error = first, np.inf
        self.tried: set[Settings] = set()

    def run(self) -> None:
        """Try the cheap changes first, then a larger machine, and then the cheap ones again."""
        wishes = self.wishes
        self._try(self.best)
        self._refine()
        if wishes.kernel is None:
            self._try_each(replace(self.best, kernel=name) for name in KERNEL_CHOICES)
        if self._may_scale() and not wishes.sphere:
            axes = len(self.best.length_scale)
            for axis in range(axes if axes > 1 else 0):
                self._walk(_stretching(np.arange(axes) == axis), 2.0)
        if wishes.lags is None:
            self._try_each(replace(self.best, lags=lags) for lags in LAG_CHOICES)
        if wishes.decays is None and wishes.model in WITH_TRACES:
            self._try_each(replace(self.best, decays=decays) for decays in DECAY_CHOICES)
        if wishes.anchors is None:
            self._add_anchors()
        self._refine()

    def try_many_anchors(self) -> None:
        """If the usual anchors seem too few, try far more of them with a short memory."""
        wishes, places = self.wishes, len(self.trials.places)
        if places <= USUAL_ANCHORS or not (
            self.trials.has_stations or self.best.anchors == USUAL_ANCHORS
        ):
            return
        lags = wishes.lags or 1
        decays = self.best.decays[-1:] if wishes.decays is None else wishes.decays
        anchors = min(places, MOST_ANCHORS, MOST_INPUTS // (lags + len(decays)))
        # A rough kernel makes use of close anchors, whatever its length scale.
        kernel = wishes.kernel or "matern32"
        many = replace(self.best, kernel=kernel, anchors=anchors, lags=lags, decays=decays)
        if anchors > USUAL_ANCHORS and self._try(many, LEAST_GAIN_OF_LAST_RESORT):
            self._try(replace(many, kernel=wishes.kernel or "matern12"))

    def _refine(self) -> None:
        """Adjust the rate, the length scale and the noise."""
        if self.wishes.rate is None and self.wishes.optimizer == "rls":
            self._walk(_with_rate_times, 8.0)
        if self._may_scale():
            self._walk(_stretching(True), 1.5)
        if self.wishes.noise is None:
            self._walk(_with_noise_times, 4.0)

    def _add_anchors(self) -> None:
        """Double the anchors while that helps, with a kernel as wide as before or narrower."""
        most = min(len(self.trials.places), USUAL_ANCHORS)
        while self.best.anchors < most:
            more = replace(self.best, anchors=min(2 * self.best.anchors, most))
            narrower = [_stretching(True)(more, 1 / 1.5)] if self._may_scale() else []
            if not self._try_each([more, *narrower]):
                return

    def _may_scale(self) -> bool:
        return self.wishes.length_scale is None and self.wishes.kernel != GIVEN_KERNEL

    def _walk(self, change: Change, factor: float) -> None:
        """Multiply a setting by `factor` while that helps, or else divide it while that does."""
        for by in (factor, 1 / factor):
            taken = 0
            while taken < LONGEST_WALK and self._try(change(self.best, by)):
                taken += 1
            if taken:
                return

    def _try_each(self, candidates: Iterable[Settings]) -> bool:
        """Try every candidate, and return whether any became the best."""
        return sum(self._try(each) for each in candidates) > 0

    def _try(self, candidate: Settings, least_gain: float = LEAST_GAIN) -> bool:
        """Return whether the candidate has become the best."""
        is_larger = _inputs(candidate) > _inputs(self.best)
        if candidate in self.tried or (is_larger and _inputs(candidate) > MOST_INPUTS):
            return False
        error, rate = self.trials.error_of(candidate)
        self.tried |= {candidate, replace(candidate, rate=rate)}
        if not error < self.error * (1 - max(least_gain, LEAST_GAIN_OF_SIZE * is_larger)):
            return False
        self.best, self.error = replace(candidate, rate=rate), error
        return True


def _inputs(settings: Settings) -> int:
    return settings.anchors * (settings.lags + len(settings.decays))


def _stretching(axes: np.ndarray | bool) -> Change:
    """Return the change that multiplies the length scales of the marked axes."""

    def stretch(old: Settings, by: float) -> Settings:
        lengths = np.multiply(old.length_scale, np.where(axes, by, 1))
        return replace(old, length_scale=tuple(lengths.tolist()))

    return stretch


def _with_noise_times(old: Settings, by: float) -> Settings:
    return replace(old, noise=float(np.clip(old.noise * by, *NOISES)))


def _with_rate_times(old: Settings, by: float) -> Settings:
    return replace(old, rate=float(np.clip(old.rate * by, *RATES)))
