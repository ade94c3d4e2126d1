"""Fill the gaps within a doubted spell so that they agree with the readings around them.

The GP has not seen those readings, so it gives what a sound sensor would have read.
"""

from dataclasses import dataclass

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.models.fill.mixture import SHARPNESS
from fieldcast.models.fill.simple import SimpleFill, bridge, guided
from fieldcast.screening.screen import ScreenedRecord

OPTIMISM = 1.2
"""A fill errs this many times more than at the few readings that it was fitted to."""


@dataclass(frozen=True)
class DoubtedSpell:
    """Readings that are returned as they are, but steer no other station."""

    row: int
    steps: slice
    readings: Array

    def fill(self, latent: Array, expected: Array, times: Array, wanted: Indices) -> SimpleFill:
        """Mix a straight line with a regression on the `expected` series. All span its steps."""
        centres, errors = np.stack(
            [bridge(latent, times, wanted, fades=False), guided(latent, expected, times, wanted)], 1
        )
        weights = (errors + 1e-30) ** -SHARPNESS + 1e-300
        weights /= weights.sum(axis=0)
        return SimpleFill((weights * centres).sum(axis=0), OPTIMISM * errors.min(axis=0))


def doubted_spells(
    record: ScreenedRecord, name: str, rows: Indices | Mask, window: slice
) -> list[DoubtedSpell]:
    """Return a variable's spells at some stations, as far as they lie in a window of steps."""
    places = {row: at for at, row in enumerate(np.arange(len(record.stations))[rows].tolist())}
    first, end, _ = window.indices(len(record.times))
    spells = []
    for row, steps, readings in record.doubted(name):
        start, stop = max(steps.start, first), min(steps.stop, end)
        if row in places and start < stop:
            inside = readings[start - steps.start : stop - steps.start]
            spells.append(DoubtedSpell(places[row], slice(start - first, stop - first), inside))
    return spells
