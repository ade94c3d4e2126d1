"""Whether a network's stations have anything in common."""

import numpy as np

from fieldcast.data.arrays import Array

MOST_STATIONS, MOST_STEPS, FEWEST_CHANGES = 200, 20_000, 200
LAGS = (1, 8)
"""In steps. Noise can hide what stations share from one step to the next."""
CHANCE_VARIANCE = 1.5
"""Of a pair's z-score: successive changes of pure noise are not independent."""


def structure_notes(name: str, values: Array) -> list[str]:
    """A note if stations rise and fall together no more often than by chance."""
    recent = values[:MOST_STATIONS, -MOST_STEPS:]
    if all(_is_chance(recent[:, lag:] - recent[:, :-lag]) for lag in LAGS):
        return [f"{name}: no spatial structure was found, so stations say little about each other."]
    return []


def _is_chance(changes: Array) -> bool:
    """False too where the stations share too few steps to tell."""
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
