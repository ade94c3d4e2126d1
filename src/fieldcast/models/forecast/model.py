"""The forecaster of a whole network, which `forecast`, `stream` and `Forecaster` all drive.

It does no input or output: it is given steps of rows, and returns distributions.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.clock import Clock
from fieldcast.data.estimates import Block, Prediction
from fieldcast.data.places import unit_vectors
from fieldcast.data.progress import Progress
from fieldcast.data.record import Record, Rows
from fieldcast.data.regularities import ordered_pairs
from fieldcast.data.variables import Bounds, Conventions, Kind, Variable, is_amount, setting_for
from fieldcast.models.forecast.aggregation import Aggregation
from fieldcast.models.forecast.layout import Leads, Sensors, lay_out
from fieldcast.models.forecast.variable import (
    WARM_UP_READINGS,
    WARM_UP_STEPS,
    Settings,
    VariableForecaster,
)
from fieldcast.models.protocol import Choice, check_result_rows
from fieldcast.online.engine import UNNAMED, Batch, Targets
from fieldcast.screening.screen import ScreenedRecord

NAMELESS = 1 << 40
"""A station number for a sensor that has only a position, and so has no site of its own."""

ORDER_REVIEW_STEPS = 32
"""So often, the latest readings are searched for variables that keep under others."""


class Flag(NamedTuple):
    """A reading that was not taken as it came."""

    variable: str
    row: int
    value: float
    kind: str
    """`SET_ASIDE` or `BORNE_OUT` for one far outside its interval, or the test that it failed."""
    earlier: int = 0
    """How many earlier readings were taken back with it."""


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
    kinds: dict[str, str] = field(default_factory=dict)
    """The user's kinds of variable, under the names that the user gave."""
    ordered: list[tuple[str, str]] = field(default_factory=list)
    """The keys of the pairs of variables whose first has lately never been above its second."""
    steps_taken: int = 0

    @classmethod
    def start(
        cls,
        clock: Clock,
        choice: Choice,
        bounds: Mapping[str, Bounds],
        horizon: int = 1,
        learns_maps: bool = True,
        kinds: Mapping[str, str] | None = None,
    ) -> Self:
        """Make a model that has seen nothing. Without `learns_maps`, it serves only stations."""
        settings = Settings(choice.name, horizon, clock.step.hours, choice.seed, learns_maps)
        return cls(clock, settings, dict(bounds), kinds=dict(kinds or {}))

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
        model = cls.for_record(record, choice, horizon, learns_maps)
        model.update(record, progress)
        return model

    @classmethod
    def for_record(
        cls, record: Record, choice: Choice, horizon: int = 1, learns_maps: bool = True
    ) -> Self:
        """Make a model that has seen nothing, with a record's clock and what the user gave."""
        kinds = {name: each.kind for name, each in record.variables.items() if each.has_given_kind}
        model = cls.start(record.clock, choice, record.given_bounds, horizon, learns_maps, kinds)
        model.adopt(record.conventions)
        return model

    def update(
        self, record: ScreenedRecord, progress: Progress | None = None, *, monitors: bool = False
    ) -> None:
        """Learn from a record on this model's clock, but for the steps seen of each variable.

        A record too short to be screened on its own needs `monitors`.
        """
        record = record.forecastable
        if len(rows := self.unseen(record.rows)):
            self.adopt(record.conventions)
            for _ in self.run(rows, progress, monitors=monitors):
                pass

    def unseen(self, rows: Rows) -> Rows:
        """Return the readings that come after the last step of their variable."""
        if self.step is None:
            return rows
        return rows.with_values(
            {
                name: np.where(rows.steps > self.last_step_of(name), column, np.nan)
                for name, column in rows.values.items()
            }
        )

    def last_step_of(self, name: str) -> float:
        """Return the last step that was seen of a variable, or minus infinity."""
        variable = self.variables.get(name.casefold())
        return variable.step if variable and variable.age else -np.inf

    def run(
        self,
        rows: Rows,
        progress: Progress | None = None,
        stops: Sequence[int] = (),
        monitors: bool = False,
    ) -> Iterator[int]:
        """Learn from rows, and pause to yield each step that has rows or is one of `stops`.

        At a stop, forecasts start from that step, whether or not it had readings.
        """
        names, first, is_stop = ", ".join(rows.values), int(rows.steps[0]), set(stops)
        # The matrices are small, and threads would only get in each other's way.
        with threadpool_limits(1, "blas"):
            for step, own in rows.by_step(stops):
                self.observe(step, own, monitors=monitors)
                for variable in self.variables.values() if step in is_stop else ():
                    variable.pass_to(step)
                if progress:
                    progress(names, max(step - first + 1, 0) / (rows.last_step - first + 1))
                yield step

    def note_rejected(self, record: ScreenedRecord) -> None:
        """Learn of the stations whose last readings a record's screening kept from this model.

        As on a stream, they are forecast from their neighbours until they read something else.
        """
        kept = record.forecastable
        for name in (each for each in kept.variables if record.flags[each].any()):
            last, trusted = _last_rows(record.as_read.rows, name), _last_rows(kept.rows, name)
            ends = dict(zip(trusted.stations, trusted.steps, strict=True))
            last = last[last.steps > [ends.get(each, -1) for each in last.stations]]
            if len(last := last[last.stations != ""]):
                variable, stations = self._variable(name), self._register(last)[0]
                self.has_reported[name.casefold()][stations] = True
                variable.monitor.distrust(stations, last.values[name])
                variable.pass_to(last.last_step)
                self.step = max(self.step or 0, last.last_step)

    def adopt(self, conventions: Conventions) -> None:
        """Take on the units of new variables, and the meaning of a time if it had none."""
        units = self.conventions.units | conventions.units
        self.conventions = Conventions(units, self.conventions.stamps or conventions.stamps)

    def observe(
        self,
        step: int,
        rows: Rows,
        judge: bool = False,
        monitors: bool = False,
        rejected: Mask | None = None,
    ) -> list[Flag]:
        """Learn from one step's rows. It must be a later step for each variable that they have.

        The `rejected` rows count as gaps and, with `monitors`, so do those that fail a direct test.
        Readings far outside their interval are all flagged only with `judge`.
        """
        self.step = step if self.step is None else max(step, self.step)
        stations, positions = self._register(rows)
        points, sortable = unit_vectors(positions), np.where(np.isnan(positions), 0, positions)
        flags = []
        for name, column in rows.values.items():
            key, variable = name.casefold(), self._variable(name)
            chosen: Indices = np.flatnonzero(column == column)
            if not len(chosen):
                continue
            is_named = stations[chosen] != UNNAMED
            self.has_reported[key][stations[chosen[is_named]]] = True
            if not is_named.all():
                self.nameless[key] = np.unique(positions[chosen[~is_named]], axis=0)
            if rejected is not None:
                chosen = chosen[~rejected[chosen]]
            if not self.clock.is_binned:
                chosen = _distinct(chosen, stations, sortable, column)
            batch = Batch(stations[chosen], points[chosen], column[chosen])
            if self.clock.is_binned and len(chosen):
                batch, firsts = self._gathered(key, step, batch)
                variable, chosen = self.variables[key], chosen[firsts]
            tested_as = self.described(name) if monitors else None
            for at, kind, earlier in variable.observe(step, batch, judge, tested_as):
                flags.append(Flag(name, int(chosen[at]), float(batch.values[at]), kind, earlier))
        self.steps_taken += 1
        if len(self.variables) > 1 and self.steps_taken % ORDER_REVIEW_STEPS == 0:
            self._review_order()
        return flags

    def predict(self, target: Leads, progress: Progress | None = None) -> Prediction:
        """Forecast each variable, at the sensors in the order of their names, then the places."""
        wanted = self.variables if target.variables is None else target.variables
        chosen = {key: self.variables[key] for key in sorted(map(str.casefold, wanted))}
        sensors = {key: self._sensors(key) for key in chosen} if target.at_sensors else {}
        places, row_of, place_rows = lay_out(sensors.values(), target)
        origins = {key: each.step if each.age else self.step or 0 for key, each in chosen.items()}
        leads = np.arange(1, target.count + 1)
        steps = np.unique(np.add.outer(list(set(origins.values())), leads))
        check_result_rows(len(steps) * len(places.names) * len(chosen))

        def blocks() -> Iterator[Block]:
            for key, variable in chosen.items():
                rows, ahead = np.zeros(0, int), origins[key] + leads
                columns = slice(*np.searchsorted(steps, [ahead[0], ahead[-1] + 1]))
                if own := sensors.get(key):
                    empty = target.left_empty.get(variable.name, ())
                    kept = np.array([name not in empty for name in own.names], bool)
                    rows = np.array([row_of[name] for name in own.names], int)
                    targets = Targets(own.numbers[kept], unit_vectors(own.positions[kept]))
                    highest = self._known_limits(key, targets.stations, ahead)
                    yield from variable.blocks(targets, ahead, rows[kept], columns, highest)
                if target.places:
                    free = ~np.isin(place_rows, rows)
                    points = unit_vectors(target.places.positions[free])
                    targets = Targets(np.full(len(points), UNNAMED), points)
                    yield from variable.blocks(targets, ahead, place_rows[free], columns)

        names = {key: each.name for key, each in chosen.items()}
        times = self.clock.times(np.r_[list(origins.values()), steps])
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
            {name: Variable(name, self.conventions.units.get(name, "")) for name in names.values()},
            blocks,
            origins={name: times[at] for at, name in enumerate(names.values())},
            listed_cells=listed,
            rising=[each.name for each in chosen.values() if each.trend.is_counter],
            ordered=[(names[a], names[b]) for a, b in self.ordered if a in names and b in names],
        )

    def unconfirmed_notes(self) -> list[str]:
        """Name each last reading that was set aside, and that widens its station's forecast."""
        return [
            f"{variable.name}: the last reading at {self.names[station]}, {value:g}, is far "
            "outside its interval and unconfirmed, so that forecast is widened towards it."
            for variable in self.variables.values()
            for station, value in variable.unconfirmed().items()
        ]

    def described(self, name: str) -> Variable:
        """Return what the user, the name and the unit say of a variable."""
        unit = self.conventions.units.get(name, "")
        given, bounds = setting_for(name, self.kinds), setting_for(name, self.bounds)
        kind = cast(Kind, given or ("amount" if is_amount(name, unit) else "level"))
        return Variable(name, unit, kind, bounds or Bounds(), bool(bounds), bool(given))

    def transform_of(self, name: str) -> str | None:
        """Return the name of the transform that a variable is forecast under, once it has one."""
        scale = self.variables[name.casefold()].scale
        return scale.transform.name if scale else None

    def rewound(self) -> Self:
        """Return a model that is ready for the same record again, with the maps that it learned."""
        variables = {key: variable.rewound() for key, variable in self.variables.items()}
        return replace(self, variables=variables, step=None, steps_taken=0)

    @cached_property
    def numbers(self) -> dict[str, int]:
        """Each station's number, by its name."""
        return {"": UNNAMED} | {name: number for number, name in enumerate(self.names)}

    def _variable(self, name: str) -> VariableForecaster:
        """Return a variable's forecaster, which is made when the variable first appears."""
        if (key := name.casefold()) not in self.variables:
            facts = self.described(name)
            is_summed = facts.kind == "amount"
            aggregation = Aggregation(is_summed, is_summed and not facts.has_given_kind)
            bounds = setting_for(name, self.bounds)
            self.variables[key] = VariableForecaster(
                name, self.settings, bounds, aggregation=aggregation
            )
            self.has_reported[key] = np.zeros(len(self.names), bool)
            self.nameless[key] = np.zeros((0, 2))
        return self.variables[key]

    def _gathered(self, key: str, step: int, batch: Batch) -> tuple[Batch, Indices]:
        """Gather a step's readings. A running total that was summed by its name starts afresh."""
        variable, hours = self.variables[key], self.settings.step_hours
        if variable.aggregation.proves_a_total(batch):
            self.variables[key] = VariableForecaster(variable.name, self.settings, variable.bounds)
        if self.clock.is_local:
            start, end = self.clock.times(np.array([step, step + 1]))
            hours = (end - start).total_seconds() / 3600 or hours
        return variable.aggregation.gathered(batch, hours)

    def _review_order(self) -> None:
        steps = (self.step or 0) - np.arange(WARM_UP_STEPS)
        stations = min(len(self.names), WARM_UP_READINGS // WARM_UP_STEPS)
        latest = {key: each.readings_at(steps, stations) for key, each in self.variables.items()}
        # A pair need not come near again and again. It holds until a reading breaks it.
        unbroken = [(a, b) for a, b in self.ordered if not np.any(latest[a] > latest[b])]
        self.ordered = sorted({*unbroken, *ordered_pairs(latest)})

    def _known_limits(self, key: str, stations: Indices, steps: Indices) -> Array | None:
        """Return what the stations read at these steps of the variables that this keeps under."""
        overs = [self.variables[over] for under, over in self.ordered if under == key]
        count = len(self.names)
        known = [each.readings_at(steps, count + 1) for each in overs if each.step >= steps[0]]
        return np.fmin.reduce(known)[np.minimum(stations, count)] if known else None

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


def _last_rows(rows: Rows, name: str) -> Rows:
    """Return each station's last row that has a reading of a variable."""
    read = np.flatnonzero(np.isfinite(rows.values[name]))
    return rows[read[~pd.Index(rows.stations[read]).duplicated(keep="last")]]


def _distinct(rows: Indices, stations: Indices, positions: Array, values: Array) -> Indices:
    """Return these rows with each repeat once, in an order independent of theirs."""
    rows = rows[stations[rows].argsort(kind="stable")]
    if (stations[rows[1:]] > stations[rows[:-1]]).all():
        return rows
    keys = np.vstack([values, positions.T, stations])[:, rows]
    order = np.lexsort(keys)
    return rows[order[np.r_[True, np.diff(keys[:, order]).any(axis=0)]]]
