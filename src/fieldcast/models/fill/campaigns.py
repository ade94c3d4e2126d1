"""Find the separate campaigns of a record: stretches of readings, with long silences between.

A model of the whole would be mostly silence, and nothing tells what happened in it.
"""

import numpy as np

from fieldcast.data.arrays import Mask
from fieldcast.data.gaps import gap_lengths, runs
from fieldcast.data.record import Grid

SHORTEST_SILENCE = 500


def between_campaigns(grid: Grid) -> Mask:
    """Mark the steps of each silence of all sensors that is longer than all the other steps."""
    is_silent = np.ones(len(grid.times), bool)
    for values in grid.values.values():
        is_silent &= np.isnan(values).all(axis=0)
    lengths = gap_lengths(is_silent[None])[0]
    # The short gaps of a sparse record belong to its campaigns.
    return lengths > max(np.sum(lengths < SHORTEST_SILENCE), SHORTEST_SILENCE)


def campaigns(grid: Grid) -> list[slice]:
    _, starts, lengths = runs(~between_campaigns(grid)[None])
    return [slice(start, start + length) for start, length in zip(starts, lengths, strict=True)]
