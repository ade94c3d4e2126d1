"""A whole network's forecaster: its clock, its stations, and a forecaster for each variable."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.clock import Clock
from fieldcast.data.conventions import Conventions
from fieldcast.data.observations import Rows
from fieldcast.data.places import Places
from fieldcast.data.quantities import Quantity
from fieldcast.data.question import Question
from fieldcast.data.sphere import unit_vectors
from fieldcast.models.forecast.variable import Settings, VariableForecaster
from fieldcast.online.engine import UNNAMED, Batch

NAMELESS = 1 << 40
"""A station number for a sensor that has only a position: it has no site of its own."""

Flags = dict[str, tuple[Indices, Mask]]
"""For each variable: the rows far outside their interval, and whether each was set aside."""


@dataclass
class Network:
    clock: Clock
    settings: Settings
    bounds: dict[str, Quantity]
    names: list[str] = field(default_factory=list)
    positions: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """Where each station last was."""
    variables: dict[str, VariableForecaster] = field(default_factory=dict)
    """By case-folded name, as are the next two."""
    measures: dict[str, Mask] = field(default_factory=dict)
    """The stations that have reported each variable."""
    nameless: dict[str, Array] = field(default_factory=dict)
    """Where the last readings with no station were."""
    step: int | None = None
    """The last that was seen."""
    conventions: Conventions = field(default_factory=Conventions)
    """Later readings are converted to these. A state of format 1 has none."""

    def adopt(self, conventions: Conventions) -> None:
        """Take on those of readings that were read `like` its own."""
        units = self.conventions.units | conventions.units
        self.conventions = Conventions(units, self.conventions.stamps or conventions.stamps)

    def observe(self, step: int, rows: Rows, judge: bool = False) -> Flags:
        """Take a later step's rows, in any order. Flags are complete only with `judge`."""
        if self.step is not None and step > self.step + 1:
            for variable in self.variables.values():
                variable.skip(step - self.step - 1)
        self.step = step
        stations, positions = self._register(rows)
        points, sortable = unit_vectors(positions), np.where(positions == positions, positions, 0)
        columns = {name.casefold(): (name, column) for name, column in rows.values.items()}
        for key, (name, _) in columns.items():
            if key not in self.variables:
                self.variables[key] = VariableForecaster(name, self.settings, self.bounds.get(key))
                self.measures[key] = np.zeros(len(self.names), bool)
                self.nameless[key] = np.zeros((0, 2))

        flags = {}
        for key, variable in self.variables.items():
            name, column = columns.get(key) or (variable.name, np.full(len(stations), np.nan))
            chosen = _distinct(stations, sortable, column)
            batch = Batch(stations[chosen], points[chosen], column[chosen])
            far, aside = variable.observe(batch, judge)
            is_named = batch.stations != UNNAMED
            self.measures[key][batch.stations[is_named]] = True
            if not is_named.all():
                self.nameless[key] = np.unique(positions[chosen[~is_named]], axis=0)
            if far.any():
                flags[name] = chosen[far], aside[far]
        return flags

    def at_sensors(self, key: str, leads: Indices, question: Question) -> tuple[Places, Array]:
        """The variable's stations by name, then its nameless sensors, named for their positions."""
        numbers = np.array(
            sorted(np.flatnonzero(self.measures[key]), key=self.names.__getitem__), int
        )
        nameless = self.nameless[key]
        names = [*(self.names[n] for n in numbers), *(f"at {a:.8g} {b:.8g}" for a, b in nameless)]
        positions = np.concatenate([self.positions[numbers], nameless])
        stations = np.r_[numbers, np.full(len(nameless), NAMELESS)]
        estimates = self.variables[key].forecast(stations, unit_vectors(positions), leads, question)
        return Places(tuple(names), positions), estimates

    def at_places(self, key: str, points: Array, leads: Indices, question: Question) -> Array:
        return self.variables[key].forecast(np.full(len(points), UNNAMED), points, leads, question)

    def rewound(self) -> Self:
        """Ready to take the same record again. See `VariableForecaster.rewound`."""
        variables = {key: variable.rewound() for key, variable in self.variables.items()}
        return replace(self, variables=variables, step=None)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {"": UNNAMED} | {name: number for number, name in enumerate(self.names)}

    def _register(self, rows: Rows) -> tuple[Indices, Array]:
        """Each row's station number and position. A row with none is where its station last was."""
        numbers, names = self.numbers, rows.stations.tolist()
        if new := sorted(set(names) - numbers.keys()):
            numbers.update({name: len(self.names) + at for at, name in enumerate(new)})
            self.names += new
            self.positions = np.r_[self.positions, np.full((len(new), 2), np.nan)]
            for key, measured in self.measures.items():
                self.measures[key] = np.r_[measured, np.zeros(len(new), bool)]
        stations = np.array([numbers[name] for name in names], int)
        is_named, placed = stations != UNNAMED, np.isfinite(rows.positions[:, 0])
        self.positions[stations[is_named & placed]] = rows.positions[is_named & placed]
        positions = rows.positions.copy()
        positions[~placed] = self.positions[stations[~placed]]
        return stations, positions


def _distinct(stations: Indices, positions: Array, values: Array) -> Indices:
    """The rows with a reading, each repeat once, in an order that does not depend on theirs."""
    rows = np.flatnonzero(values == values)
    rows = rows[stations[rows].argsort(kind="stable")]
    if (stations[rows[1:]] > stations[rows[:-1]]).all():
        return rows
    keys = np.vstack([values, positions.T, stations])[:, rows]
    order = np.lexsort(keys)
    return rows[order[np.r_[True, np.diff(keys[:, order]).any(axis=0)]]]
