"""Mix the GP with the simple fills, cell by cell, by the error that each is likely to have.

The GP's own standard deviations cannot know that it has drifted off, far from a station's
readings. A simple fill that disagrees with it there both moves the fill and widens its interval.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask

SHARPNESS = 5
"""A method's weight falls with this power of its likely error."""
USUAL_FACTORS = np.array([0.8, 1.0, 1.0])
PRIOR_GAPS = 2
OPEN_HANDICAPS = np.array([[1.4], [1.0], [1.0]])
CLOSED_HANDICAPS = np.array([[1.0], [1.1], [1.0]])
"""The errors count so many times, outside a station's span and between two of its readings."""
DOUBTS, FEWEST_GAPS_TO_DOUBT = (1.0, 1.2, 1.5, 3.0, 30.0), 100
WIDENING = 0.1
"""Further from a reading than was tested, an interval widens with this power of the distance."""
DAYS_TO_LEARN_SEASONS, UNSEEN_DAYS = 730, (7, 30)
"""In a shorter record, the GP loses its lead on the simple fills over these days from a reading."""


class Rivals(NamedTuple):
    """The GP, the straight line and the regression, at some cells."""

    departures: Array
    """Methods by cells: how far each lies above the GP."""
    errors: Array
    """Methods by cells: the GP's standard deviation, and the others' own likely errors."""
    is_open: Mask
    distances: Indices
    """The steps from each cell to its station's nearest reading."""
    unseen_season: Array
    """From 0 to 1: how far each cell lies in a season that the record cannot have taught."""


def unseen_season(distances: Indices, record_steps: float, step_days: float) -> Array:
    """Return `Rivals.unseen_season`, for cells at these distances from a reading."""
    is_short = record_steps * step_days < DAYS_TO_LEARN_SEASONS
    return np.interp(distances * step_days, UNSEEN_DAYS, (0, is_short))


@dataclass(frozen=True)
class Mixture:
    factors: Array
    """For each method, its true error on the hidden readings over the one that it claimed."""
    furthest: float
    """The greatest distance that was tested."""
    doubt: float = 1.0
    """The simple fills' errors count so many times more, in gaps like those that were tested."""

    @classmethod
    def fit(
        cls, rivals: Rivals, misses: Array, gaps: float, loss: Callable[[Array], float]
    ) -> Self:
        """`misses` are the methods' errors at the hidden readings, which lie in so many `gaps`.

        `loss` is the error in the variable's own unit, after a change to the GP's centre.
        """
        if not gaps:
            return cls(USUAL_FACTORS, np.inf)
        ratios = np.minimum(np.abs(misses) / rivals.errors, 20)
        counts = np.isfinite(rivals.errors).sum(axis=1)
        found = np.where(counts, ratios.sum(axis=1) / np.maximum(counts, 1), 1) + 1e-3
        logs = (gaps * np.log(found) + PRIOR_GAPS * np.log(USUAL_FACTORS)) / (gaps + PRIOR_GAPS)
        mixture = cls(np.exp(logs), float(rivals.distances.max()))
        if gaps < FEWEST_GAPS_TO_DOUBT:
            return mixture
        trials = [replace(mixture, doubt=each) for each in DOUBTS]
        return min(trials, key=lambda each: loss(each.mix(rivals)[0]))

    def mix(self, rivals: Rivals) -> tuple[Array, Array]:
        """Return what to add to the GP's centre, and the spread, in the GP's own measure."""
        errors = rivals.errors * self.factors[:, None]
        # A trend that the GP carries into a season that it has never seen is only a guess.
        simple = errors[1:].min(axis=0)
        behind = np.where(np.isfinite(simple), np.maximum(simple - errors[0], 0), 0)
        errors[0] += rivals.unseen_season * behind
        counted = errors * np.where(rivals.is_open, OPEN_HANDICAPS, CLOSED_HANDICAPS) + 1e-300
        counted[1:, ~rivals.is_open & (rivals.distances <= self.furthest)] *= self.doubt
        weights = (counted.min(axis=0) / counted) ** SHARPNESS
        weights /= weights.sum(axis=0)
        change = (weights * rivals.departures).sum(axis=0)
        squares = np.where(weights > 0, errors, 0) ** 2 + (rivals.departures - change) ** 2
        spread = np.sqrt((weights * squares).sum(axis=0)) / self.factors[0]
        widening = np.maximum(rivals.distances / self.furthest, 1) ** WIDENING
        # With no neighbour and no reading to come, the season may go beyond all that was seen.
        widening *= 1 + rivals.unseen_season * (rivals.is_open & np.isinf(errors[2]))
        return change, np.maximum(spread, 0.01 * rivals.errors[0]) * widening
