"""What a forecast is asked for, and the order in which it lists its places."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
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
    unknown = np.full(2, np.nan)
    where = {name: unknown for own in target.left_empty.values() for name in own}
    for own in sensors:
        where.update(zip(own.names, own.positions, strict=True))
    names = sorted(where)
    positions, row_of = [where[name] for name in names], {name: at for at, name in enumerate(names)}
    place_rows = []
    if target.places:
        for name, position in zip(target.places.names, target.places.positions, strict=True):
            place_rows.append(row_of.get(name, len(names)))
            if name not in row_of:
                names.append(name)
                positions.append(position)
    places = Places(tuple(names), np.reshape(positions, (-1, 2)), are_sensors=not target.places)
    return places, row_of, np.array(place_rows, int)
