"""Name the fault behind a stretch of readings: the simplest change that explains its errors."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.screening.expectation import Expectation, Scale

LONGEST_SHIFT, MOST_JUDGED_READINGS = 48, 300
DRIFT_PENALTY = 1.1
"""A drift has one more number to fit, so it must explain this much more."""
LARGEST_ERROR = 50


@dataclass(frozen=True)
class Fault:
    """A change from the true readings to a sensor's."""

    kind: str
    size: float
    """A factor, an amount to add, or the steps by which a clock is late. A drift's is per step.

    An erratic sensor's is its mean error, and an unlike one's is its best correlation.
    """
    is_factor: bool = False
    onset: float = 0
    """The step at which a drift was nil."""

    def size_at(self, steps: Any) -> Any:
        if self.kind != "drift":
            return self.size
        return self.is_factor + self.size * np.maximum(steps - self.onset, 0)

    def applied(self, centre: Array, steps: Indices, scale: Scale) -> Array:
        """Return what the faulty sensor would read at these steps, on the scale of `centre`."""
        if self.kind == "clock":
            return centre.take(steps - int(self.size), mode="clip")
        change = np.multiply if self.is_factor else np.add
        return scale.forward(change(scale.inverse(centre[steps]), self.size_at(steps)))


def diagnose(
    latent: Array,
    expected: Expectation,
    steps: Indices,
    scale: Scale,
    kinds: Collection[str] = ("clock", "offset", "gain", "drift"),
) -> Fault:
    """Return the fault that best explains a station's readings at these steps."""
    reach = min(LONGEST_SHIFT, int(steps[-1] - steps[0]) // 3 + 1)
    count = min(len(steps), MOST_JUDGED_READINGS)
    steps = steps[np.linspace(0, len(steps) - 1, count).astype(int)]

    def misfit(guesses: Array) -> Array:
        errors = np.minimum(np.abs(latent[steps] - guesses) / expected.scale[steps], LARGEST_ERROR)
        counts = np.isfinite(errors).sum(axis=-1)
        return np.where(2 * counts > count, np.nansum(errors, -1) / np.maximum(counts, 1), np.inf)

    # The nearer shifts come first, as a day further on may fit as well.
    shifts = np.outer(np.arange(1, reach + 1), [1, -1]).ravel()
    misfits = misfit(expected.centre.take(steps - shifts[:, None], mode="clip"))
    trials = [(misfits.min(), Fault("clock", int(shifts[misfits.argmin()])))]
    readings, centre = scale.inverse(latent[steps]), scale.inverse(expected.centre[steps])
    for fault in _changes_of_level(readings, centre, steps):
        penalty = DRIFT_PENALTY if fault.kind == "drift" else 1
        trials.append((penalty * misfit(fault.applied(expected.centre, steps, scale)), fault))
    return min((each for each in trials if each[1].kind in kinds), key=lambda each: each[0])[1]


def _changes_of_level(readings: Array, centre: Array, steps: Indices) -> Iterator[Fault]:
    """Yield the offset and the gain that fit best, and a drift of each where it grows."""
    # A ratio means little near zero.
    clear = np.abs(centre) > 0.2 * np.abs(centre).mean()
    for is_factor, sizes, at in (
        (False, readings - centre, steps),
        (True, readings[clear] / centre[clear], steps[clear]),
    ):
        if not (third := len(sizes) // 3):
            continue
        yield Fault("gain" if is_factor else "offset", float(_median(sizes)), is_factor)
        early, late = _median(np.array([sizes[:third], sizes[-third:]]))
        first, last = at[third // 2], at[-1 - third // 2]
        if (late - early) * (late - is_factor) > 0:
            slope = float(late - early) / (last - first)
            yield Fault("drift", slope, is_factor, first - (early - is_factor) / slope)


def _median(values: Array) -> Array:
    return np.sort(values)[..., values.shape[-1] // 2]
