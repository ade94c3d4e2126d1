"""Choose the stations that are fitted together, where one model cannot serve them all."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.gaps import linear_in_time
from fieldcast.data.places import distances_km
from fieldcast.screening.screen import ScreenedRecord

NEIGHBOURS = 8
"""A station that the model has not seen is fitted together with this many that it has."""
MOST_IRREGULAR_STATIONS, GROUP_STATIONS, GROUP_HELPERS = 40, 16, 8
"""A kernel's cost grows with the square of its stations, so more are fitted in smaller groups."""


def with_neighbours(record: ScreenedRecord, name: str, stations: Mask) -> Mask:
    """Add each station's nearest usable others."""
    others, chosen = np.flatnonzero(record.usable(name) & ~stations), stations.copy()
    if len(others):
        remoteness = _remoteness(record, name, np.flatnonzero(stations), others)
        chosen[others[np.argsort(remoteness, kind="stable")[:, :NEIGHBOURS]]] = True
    return chosen


def groups(record: ScreenedRecord, name: str, stations: Mask) -> Iterator[tuple[Mask, Mask]]:
    """Yield the stations that each model fills, and those together with the ones that help it."""
    rows = np.flatnonzero(stations)
    if record.is_regular or len(rows) <= MOST_IRREGULAR_STATIONS:
        yield stations, stations
        return
    remoteness, is_left = _remoteness(record, name, rows, rows), np.ones(len(rows), bool)
    np.fill_diagonal(remoteness, -np.inf)
    while is_left.any():
        nearest = np.argsort(remoteness[is_left.argmax()], kind="stable")
        own = nearest[is_left[nearest]][:GROUP_STATIONS]
        # The group's own come first, as each is nearest to itself.
        seen = np.argsort(np.fmin.reduce(remoteness[own]), kind="stable")[
            : len(own) + GROUP_HELPERS
        ]
        is_left[own] = False
        yield (
            np.isin(np.arange(len(stations)), rows[own]),
            np.isin(np.arange(len(stations)), rows[seen]),
        )


def _remoteness(record: ScreenedRecord, name: str, rows: Indices, others: Indices) -> Array:
    """Return the distances between stations or, with no position, minus the correlations."""
    remoteness = distances_km(record.positions[rows], record.positions[others])
    if (
        is_unplaced := np.isnan(record.positions[rows, 0]) | np.isnan(remoteness).all(axis=1)
    ).any():
        values = record.trusted(name)
        if not record.is_regular:  # then no two stations need share a time
            values = linear_in_time(values, times=record.grid.offsets())
        correlations = pd.DataFrame(values[:, :: values.shape[1] // 5_000 + 1].T).corr().to_numpy()
        remoteness[is_unplaced] = -np.abs(correlations[np.ix_(rows[is_unplaced], others)])
    return remoteness
