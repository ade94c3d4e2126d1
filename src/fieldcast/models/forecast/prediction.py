"""Put the variables' forecasts together as one prediction."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from fieldcast.data.estimates import Block, Prediction
from fieldcast.data.places import unit_vectors
from fieldcast.data.variables import Variable
from fieldcast.models.forecast.layout import Leads, Sensors, lay_out
from fieldcast.models.forecast.order import Order
from fieldcast.models.protocol import check_result_rows
from fieldcast.online.engine import UNNAMED, Targets

if TYPE_CHECKING:
    from fieldcast.models.forecast.model import ForecastModel

NAMELESS = 1 << 40
"""A station number for a sensor that has only a position, and so has no site of its own."""


def assemble(model: "ForecastModel", target: Leads, order: Order, unreviewed: int) -> Prediction:
    """Forecast the target. Any of the last `unreviewed` steps may have broken an ordered pair."""
    wanted = model.variables if target.variables is None else target.variables
    chosen = {key: model.variables[key] for key in sorted(map(str.casefold, wanted))}
    sensors = {key: _sensors(model, key) for key in chosen} if target.at_sensors else {}
    places, row_of, place_rows = lay_out(sensors.values(), target)
    origins = {key: each.step if each.age else model.step or 0 for key, each in chosen.items()}
    leads = np.arange(1, target.count + 1)
    steps = np.unique(np.add.outer(list(set(origins.values())), leads))
    check_result_rows(len(steps) * len(places.names) * len(chosen))
    ordered = order.unbroken(model.ordered, unreviewed)

    def blocks() -> Iterator[Block]:
        for key, variable in chosen.items():
            rows, ahead = np.zeros(0, int), origins[key] + leads
            columns = slice(*np.searchsorted(steps, [ahead[0], ahead[-1] + 1]))
            if own := sensors.get(key):
                empty = target.left_empty.get(variable.name, ())
                rows = np.fromiter(map(row_of.__getitem__, own.names), int)
                kept = ~np.isin(rows, [row_of[name] for name in empty]) if empty else slice(None)
                targets = Targets(own.numbers[kept], unit_vectors(own.positions[kept]))
                highest = order.known_limits(key, ordered, targets.stations, ahead)
                yield from variable.blocks(targets, ahead, rows[kept], columns, highest)
            if target.places:
                free = ~np.isin(place_rows, rows)
                points = unit_vectors(target.places.positions[free])
                targets = Targets(np.full(len(points), UNNAMED), points)
                yield from variable.blocks(targets, ahead, place_rows[free], columns)

    names = {key: each.name for key, each in chosen.items()}
    times = model.clock.times(np.r_[list(origins.values()), steps])
    shape = len(places.names), len(steps)
    listed = None
    if len(steps) > target.count:
        listed = {
            names[key]: np.broadcast_to(np.isin(steps, origin + leads), shape)
            for key, origin in origins.items()
        }
    return Prediction(
        times[len(chosen) :],
        places,
        {name: Variable(name, model.conventions.units.get(name, "")) for name in names.values()},
        blocks,
        origins={name: times[at] for at, name in enumerate(names.values())},
        listed_cells=listed,
        rising=[each.name for each in chosen.values() if each.trend.is_counter],
        ordered=[(names[a], names[b]) for a, b in ordered if a in names and b in names],
    )


def _sensors(model: "ForecastModel", key: str) -> Sensors:
    """List a variable's stations, then its nameless sensors, which are named by position."""
    reported = sorted(np.flatnonzero(model.has_reported[key]).tolist(), key=model.names.__getitem__)
    numbers, nameless = np.array(reported, int), model.nameless[key]
    names = list(map(model.names.__getitem__, reported))
    names += [f"at {lat:.8g} {lon:.8g}" for lat, lon in nameless]
    return Sensors(
        names,
        np.concatenate([model.positions[numbers], nameless]),
        np.concatenate([numbers, np.full(len(nameless), NAMELESS)]),
    )
