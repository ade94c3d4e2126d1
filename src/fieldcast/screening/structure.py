"""Whether a network's stations have anything in common."""

from collections.abc import Iterable

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.record import Record

MOST_STATIONS, MOST_STEPS, FEWEST_CHANGES = 200, 20_000, 200
LAGS = (1, 8)
"""Changes are taken over so many steps, as noise can hide what shows from step to step."""
CHANCE_VARIANCE = 1.5
"""The variance of a pair's z-score: successive changes of pure noise are not independent."""


def structure_notes(record: Record, names: Iterable[str]) -> list[str]:
    """Return a note for each variable whose stations move together no more than by chance."""
    notes = []
    for name in names if record.is_gridded else ():
        recent = record.values[name][:MOST_STATIONS, -MOST_STEPS:]
        if all(_is_chance(recent[:, lag:] - recent[:, :-lag]) for lag in LAGS):
            notes.append(
                f"{name}: no spatial structure was found, so stations say little about each other."
            )
    return notes


def _is_chance(changes: Array) -> bool:
    """Say whether the changes agree only by chance. With too few to tell, the answer is no."""
    signs = np.nan_to_num(np.sign(changes))
    pairs = np.triu_indices(len(signs), 1)
    agreement, counts = (signs @ signs.T)[pairs], (signs**2 @ (signs**2).T)[pairs]
    if counts.sum() < FEWEST_CHANGES:
        return False
    scores = agreement[counts > 0] / np.sqrt(CHANCE_VARIANCE * counts[counts > 0])
    # A little in all pairs, either way in many, or much in one.
    return bool(
        scores.sum() < 3 * np.sqrt(scores.size)
        and np.mean(scores**2) < 1 + 4 * np.sqrt(2 / scores.size)
        and np.abs(scores).max() < 5
    )
