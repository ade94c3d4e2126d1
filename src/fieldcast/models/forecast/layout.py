"""What a forecast is asked for, and the order in which it lists its places."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.places import Places


@dataclass(frozen=True)
class Leads:
    """What to forecast: `count` steps from each variable's last, at sensors, places or both."""

    count: int
    places: Places | None = None
    at_sensors: bool = True
    """If so, a place that has a sensor's name stands in only for the variables that it lacks."""
    left_empty: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each variable, the stations to list without a forecast."""
    variables: Collection[str] | None = None
    """The variables to forecast, if not all."""


class Sensors(NamedTuple):
    """The sensors of one variable, with the numbers by which its forecaster knows them."""

    names: list[str]
    positions: Array
    numbers: Indices


def lay_out(sensors: Iterable[Sensors], target: Leads) -> tuple[Places, dict[str, int], Indices]:
    """Return the places of a forecast, each sensor's row among them, and each target place's."""
    if target.places and not target.at_sensors:
        return target.places, {}, np.arange(len(target.places.names))
    given = [name for own in target.left_empty.values() for name in own]
    parts = [np.full((len(given), 2), np.nan)]
    for own in sensors:
        given += own.names
        parts.append(own.positions)
    last = dict(zip(given, range(len(given)), strict=True))
    names = sorted(last)
    positions = np.concatenate(parts)[list(map(last.__getitem__, names))]
    row_of, place_rows = dict(zip(names, range(len(names)), strict=True)), np.zeros(0, int)
    if others := target.places:
        place_rows = np.array([row_of.get(name, -1) for name in others.names], int)
        is_new = place_rows < 0
        place_rows[is_new] = len(names) + np.arange(is_new.sum())
        names += compress(others.names, is_new)
        positions = np.r_[positions, others.positions[is_new]]
    return Places(tuple(names), positions, are_sensors=not target.places), row_of, place_rows
