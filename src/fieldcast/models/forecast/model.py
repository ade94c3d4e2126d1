"""The forecaster of a whole network, which `forecast`, `stream` and `Forecaster` all drive.

It does no input or output: it is given steps of rows, and returns distributions.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.clock import Clock
from fieldcast.data.estimates import Block, Prediction
from fieldcast.data.places import Places, unit_vectors
from fieldcast.data.progress import Progress
from fieldcast.data.record import Rows
from fieldcast.data.variables import Bounds, Conventions, Variable, setting_for
from fieldcast.models.forecast.variable import Settings, VariableForecaster
from fieldcast.models.protocol import Choice, check_result_rows
from fieldcast.online.engine import UNNAMED, Batch
from fieldcast.screening.screen import ScreenedRecord

NAMELESS = 1 << 40
"""A station number for a sensor that has only a position, and so has no site of its own."""

Flags = dict[str, tuple[Indices, Mask]]
"""For each variable: the rows far outside their interval, and whether each was set aside."""


@dataclass(frozen=True)
class Leads:
    """What to forecast: the next `count` steps, at the sensors, at other places, or at both."""

    count: int
    places: Places | None = None
    at_sensors: bool = True
    """If so, a place that has a sensor's name stands in only for the variables that it lacks."""
    left_empty: Mapping[str, Collection[str]] = field(default_factory=dict)
    """For each variable, the stations to list without a forecast."""


class Sensors(NamedTuple):
    """The sensors of one variable, with the numbers by which its forecaster knows them."""

    names: list[str]
    positions: Array
    numbers: Indices


@dataclass
class ForecastModel:
    """An `OnlineModel`: a clock, the stations, and a forecaster for each variable."""

    clock: Clock
    settings: Settings
    bounds: dict[str, Bounds]
    """The user's bounds, under the names that the user gave."""
    names: list[str] = field(default_factory=list)
    """The stations' names, in the order of their numbers."""
    positions: Array = field(default_factory=lambda: np.zeros((0, 2)))
    """Where each station last was."""
    variables: dict[str, VariableForecaster] = field(default_factory=dict)
    """Each variable's forecaster. This and the next two are keyed by case-folded name."""
    has_reported: dict[str, Mask] = field(default_factory=dict)
    """The stations that have had a reading of each variable."""
    nameless: dict[str, Array] = field(default_factory=dict)
    """Where the last readings with no station were."""
    step: int | None = None
    """The last step that was seen."""
    conventions: Conventions = field(default_factory=Conventions)

    @classmethod
    def start(
        cls,
        clock: Clock,
        choice: Choice,
        bounds: Mapping[str, Bounds],
        horizon: int = 1,
        learns_maps: bool = True,
    ) -> Self:
        """Make a model that has seen nothing. Without `learns_maps`, it serves only stations."""
        settings = Settings(choice.name, horizon, clock.step.hours, choice.seed, learns_maps)
        return cls(clock, settings, dict(bounds))

    @classmethod
    def fit(
        cls,
        record: ScreenedRecord,
        choice: Choice,
        progress: Progress | None = None,
        *,
        horizon: int = 1,
        learns_maps: bool = True,
    ) -> Self:
        model = cls.start(record.clock, choice, record.given_bounds, horizon, learns_maps)
        model.update(record, progress)
        return model

    def update(self, record: ScreenedRecord, progress: Progress | None = None) -> None:
        """Learn from a record on this model's clock. Steps already seen are left out."""
        record = record.forecastable
        rows = record.rows if self.step is None else record.rows.since(self.step + 1)
        if len(rows):
            self.adopt(record.conventions)
            for _ in self.run(rows, progress):
                pass

    def run(
        self, rows: Rows, progress: Progress | None = None, stops: Sequence[int] = ()
    ) -> Iterator[int]:
        """Learn from rows, and pause to yield each step that has rows or is one of `stops`."""
        names, first = ", ".join(rows.values), int(rows.steps[0])
        # The matrices are small, and threads would only get in each other's way.
        with threadpool_limits(1, "blas"):
            for step, own in rows.by_step(stops):
                self.observe(step, own)
                if progress:
                    progress(names, max(step - first + 1, 0) / (rows.last_step - first + 1))
                yield step

    def adopt(self, conventions: Conventions) -> None:
        """Take on the units of new variables, and the meaning of a time if it had none."""
        units = self.conventions.units | conventions.units
        self.conventions = Conventions(units, self.conventions.stamps or conventions.stamps)

    def observe(self, step: int, rows: Rows, judge: bool = False) -> Flags:
        """Learn from a later step's rows, in any order. Flags are complete only with `judge`."""
        if self.step is not None and step > self.step + 1:
            for variable in self.variables.values():
                variable.skip(step - self.step - 1)
        self.step = step
        stations, positions = self._register(rows)
        points, sortable = unit_vectors(positions), np.where(np.isnan(positions), 0, positions)
        columns = {name.casefold(): (name, column) for name, column in rows.values.items()}
        for key, (name, _) in columns.items():
            if key not in self.variables:
                bounds = setting_for(name, self.bounds)
                self.variables[key] = VariableForecaster(name, self.settings, bounds)
                self.has_reported[key] = np.zeros(len(self.names), bool)
                self.nameless[key] = np.zeros((0, 2))

        flags = {}
        for key, variable in self.variables.items():
            name, column = columns.get(key) or (variable.name, np.full(len(stations), np.nan))
            chosen = _distinct(stations, sortable, column)
            batch = Batch(stations[chosen], points[chosen], column[chosen])
            far, aside = variable.observe(batch, judge)
            is_named = batch.stations != UNNAMED
            self.has_reported[key][batch.stations[is_named]] = True
            if not is_named.all():
                self.nameless[key] = np.unique(positions[chosen[~is_named]], axis=0)
            if far.any():
                flags[name] = chosen[far], aside[far]
        return flags

    def predict(self, target: Leads, progress: Progress | None = None) -> Prediction:
        """Forecast every variable, at the sensors in the order of their names, then the places."""
        keys = sorted(self.variables)
        sensors = {key: self._sensors(key) for key in keys} if target.at_sensors else {}
        places, row_of, place_rows = _lay_out(sensors.values(), target)
        check_result_rows(target.count * len(places.names) * len(keys))
        leads = np.arange(1, target.count + 1)

        def blocks() -> Iterator[Block]:
            for key in keys:
                variable, rows = self.variables[key], np.zeros(0, int)
                if own := sensors.get(key):
                    empty = target.left_empty.get(variable.name, ())
                    kept = np.array([name not in empty for name in own.names], bool)
                    rows = np.array([row_of[name] for name in own.names], int)
                    points = unit_vectors(own.positions[kept])
                    yield from variable.blocks(own.numbers[kept], points, leads, rows[kept])
                if target.places:
                    free = ~np.isin(place_rows, rows)
                    points = unit_vectors(target.places.positions[free])
                    numbers = np.full(len(points), UNNAMED)
                    yield from variable.blocks(numbers, points, leads, place_rows[free])

        times = self.clock.times((self.step or 0) + np.arange(target.count + 1))
        names = [self.variables[key].name for key in keys]
        variables = {name: Variable(name, self.conventions.units.get(name, "")) for name in names}
        return Prediction(times[1:], places, variables, blocks, origin=times[0])

    def transform_of(self, name: str) -> str | None:
        """Return the name of the transform that a variable is forecast under, once it has one."""
        scale = self.variables[name.casefold()].scale
        return scale.transform.name if scale else None

    def rewound(self) -> Self:
        """Return a model that is ready for the same record again, with the maps that it learned."""
        variables = {key: variable.rewound() for key, variable in self.variables.items()}
        return replace(self, variables=variables, step=None)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each station's number, by its name."""
        return {"": UNNAMED} | {name: number for number, name in enumerate(self.names)}

    def _sensors(self, key: str) -> Sensors:
        """List a variable's stations, then its nameless sensors, which are named by position."""
        reported = sorted(np.flatnonzero(self.has_reported[key]), key=self.names.__getitem__)
        numbers, nameless = np.array(reported, int), self.nameless[key]
        names = [self.names[number] for number in reported]
        names += [f"at {lat:.8g} {lon:.8g}" for lat, lon in nameless]
        return Sensors(
            names,
            np.concatenate([self.positions[numbers], nameless]),
            np.concatenate([numbers, np.full(len(nameless), NAMELESS)]),
        )

    def _register(self, rows: Rows) -> tuple[Indices, Array]:
        """Return each row's station number and position, which by default is the last known."""
        numbers, names = self.numbers, rows.stations.tolist()
        if new := sorted(set(names) - numbers.keys()):
            numbers.update({name: len(self.names) + at for at, name in enumerate(new)})
            self.names += new
            self.positions = np.r_[self.positions, np.full((len(new), 2), np.nan)]
            for key, measured in self.has_reported.items():
                self.has_reported[key] = np.r_[measured, np.zeros(len(new), bool)]
        stations = np.array([numbers[name] for name in names], int)
        is_named, placed = stations != UNNAMED, np.isfinite(rows.positions[:, 0])
        self.positions[stations[is_named & placed]] = rows.positions[is_named & placed]
        positions = rows.positions.copy()
        positions[~placed] = self.positions[stations[~placed]]
        return stations, positions


def _distinct(stations: Indices, positions: Array, values: Array) -> Indices:
    """Return the rows with a reading, each repeat once, in an order independent of theirs."""
    rows = np.flatnonzero(values == values)
    rows = rows[stations[rows].argsort(kind="stable")]
    if (stations[rows[1:]] > stations[rows[:-1]]).all():
        return rows
    keys = np.vstack([values, positions.T, stations])[:, rows]
    order = np.lexsort(keys)
    return rows[order[np.r_[True, np.diff(keys[:, order]).any(axis=0)]]]


def _lay_out(sensors: Iterable[Sensors], target: Leads) -> tuple[Places, dict[str, int], Indices]:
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
