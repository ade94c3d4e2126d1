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
from fieldcast.data.estimates import Prediction
from fieldcast.data.places import unit_vectors
from fieldcast.data.progress import Progress
from fieldcast.data.record import Record, Rows
from fieldcast.data.variables import Bounds, Conventions, Kind, Variable, is_amount, setting_for
from fieldcast.models.forecast.aggregation import Aggregation
from fieldcast.models.forecast.batching import (
    LONGEST_GAP_IN_SPAN,
    distinct,
    fixed_stations,
    last_rows,
    spans_of,
)
from fieldcast.models.forecast.drivers import Drivers, check_named, in_whole_steps, moments_at
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.order import Order
from fieldcast.models.forecast.prediction import assemble
from fieldcast.models.forecast.variable import (
    WARM_UP_STEPS,
    Settings,
    VariableForecaster,
)
from fieldcast.models.protocol import Choice
from fieldcast.online.engine import UNNAMED, Batch
from fieldcast.online.field.model import FieldModel
from fieldcast.screening.screen import ScreenedRecord, is_forecastable

YOUNG_REVIEW_STEPS, REVIEW_STEPS = 32, 256
"""So often, during the warm-up and after it, the latest readings are searched for variables that
keep under others, and drivers' old values are dropped."""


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
    drivers: Drivers = field(default_factory=Drivers)

    def __post_init__(self) -> None:
        for variable in self.variables.values():
            variable.read_drivers = self._drivers_at

    @classmethod
    def start(
        cls,
        clock: Clock,
        choice: Choice,
        bounds: Mapping[str, Bounds],
        horizon: int = 1,
        learns_maps: bool = True,
        kinds: Mapping[str, str] | None = None,
        drivers: Sequence[str] = (),
    ) -> Self:
        """Make a model that has seen nothing. Without `learns_maps`, it serves only stations."""
        settings = Settings(choice.name, horizon, clock.step.hours, choice.seed, learns_maps)
        check_named(drivers, choice.name)
        model = cls(clock, settings, dict(bounds), kinds=dict(kinds or {}))
        model.drivers.named = list(dict.fromkeys(drivers))
        for name in drivers:
            model.drivers.add(model.described(name))
        return model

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
        model.find_drivers(record)
        model.update(record, progress)
        return model

    @classmethod
    def for_record(
        cls, record: Record, choice: Choice, horizon: int = 1, learns_maps: bool = True
    ) -> Self:
        """Make a model that has seen nothing, with a record's clock and what the user gave."""
        kinds = {name: each.kind for name, each in record.variables.items() if each.has_given_kind}
        given = record.given_bounds, horizon, learns_maps, kinds, record.named_drivers
        model = cls.start(record.clock, choice, *given)
        model.adopt(record.conventions)
        return model

    def find_drivers(self, record: Record) -> None:
        """Take the variables that run on past another's last reading as its drivers."""
        if self.settings.model == "auto":
            for name in self.drivers.find_unnamed(record.rows, self.settings.horizon):
                self.drivers.add(self.described(name))

    def begin_maps(self) -> None:
        """Learn the maps from now on, as a model must once its sensors turn out to move."""
        self.settings = replace(self.settings, learns_maps=True)
        for variable in self.variables.values():
            variable.settings = self.settings
            if isinstance(variable.engine, FieldModel):
                variable.engine.learns_maps = True

    def expect(self, rows: Rows, times: pd.DatetimeIndex | None = None) -> None:
        """Keep the drivers' values among some rows, in place of any earlier ones for those times.

        They may be of any steps. Give the rows' own `times` if a step may have several values.
        """
        moments = 1.0 * rows.steps if times is None else moments_at(self.clock, times)
        for name in rows.values:
            self.drivers.put(self.described(name), rows, moments)

    def expect_from(self, record: Record) -> None:
        """Keep the drivers' values of a record on this model's clock."""
        if not self.drivers.values:
            return
        amounts = [name for name in record.variables if self.described(name).kind == "amount"]
        self.expect(in_whole_steps(record.rows, amounts) if self.clock.is_binned else record.rows)
        if beside := record.driver_record:
            self.adopt(replace(beside.conventions, stamps=None))
            self.expect(beside.rows, beside.times[beside.rows.steps])

    def update(
        self, record: ScreenedRecord, progress: Progress | None = None, *, monitors: bool = False
    ) -> None:
        """Learn from a record on this model's clock, but for the steps seen of each variable.

        A record too short to be screened on its own needs `monitors`.
        """
        self.adopt(record.conventions)
        self.expect_from(record)
        if len(rows := self.unseen(record.forecastable.rows)):
            for _ in self.run(rows, progress, monitors=monitors):
                pass

    def unseen(self, rows: Rows) -> Rows:
        """Return the readings that come after their variable's last step, less named drivers'."""
        if self.step is None and not self.drivers.named:
            return rows
        return rows.with_values(
            {
                name: np.where(rows.steps > self.last_step_of(name), column, np.nan)
                for name, column in rows.values.items()
                if not self.drivers.is_named(name)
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
        """Learn from rows, and pause to yield the last step taken: at each of `stops`, and often.

        At a stop, forecasts start from that step, whether or not it had readings.
        """
        names, first, is_stop = ", ".join(rows.values), int(rows.steps[0]), set(stops)
        steps = np.union1d(rows.steps, np.array(stops, int))
        must_end = np.isin(steps, stops) | (np.diff(steps, append=np.inf) > LONGEST_GAP_IN_SPAN)
        done = 0
        # The matrices are small, and threads would only get in each other's way.
        with threadpool_limits(1, "blas"):
            while done < len(steps):
                count = self._steps_to_review()
                count = min([count, *np.flatnonzero(must_end[done : done + count]) + 1])
                own, done = steps[done : done + count], done + count
                step = int(own[-1])
                part = rows[slice(*rows.steps.searchsorted([own[0], step + 1]))]
                if monitors or not self._observe_together(own, part):
                    for each, its_rows in part.by_step([step]):
                        self.observe(each, its_rows, monitors=monitors)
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
        for name in kept.variables:
            if self.drivers.is_named(name) or not record.flags[name].any():
                continue
            last, trusted = last_rows(record.as_read.rows, name), last_rows(kept.rows, name)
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
                chosen = distinct(chosen, stations, sortable, column)
            batch = Batch(stations[chosen], points[chosen], column[chosen])
            if self.clock.is_binned and len(chosen):
                batch, firsts = self._gathered(key, np.full(len(chosen), step), batch)
                variable, chosen = self.variables[key], chosen[firsts]
            tested_as = self.described(name) if monitors else None
            for at, kind, earlier in variable.observe(step, batch, judge, tested_as):
                flags.append(Flag(name, int(chosen[at]), float(batch.values[at]), kind, earlier))
        self._count_steps(1)
        return flags

    def predict(self, target: Leads, progress: Progress | None = None) -> Prediction:
        """Forecast each variable, at the sensors in the order of their names, then the places."""
        return assemble(self, target, self._order(), REVIEW_STEPS)

    def notes(self) -> list[str]:
        """Say what widens the forecasts: unconfirmed readings, and drivers that end early."""
        return [note for each in self.variables.values() for note in each.notes(self.names)]

    def driver_gains(self, name: str) -> dict[str, float]:
        """Return the share of a variable's error that each driver has cut, as it is known now."""
        return self.variables[name.casefold()].driver_gains()

    def described(self, name: str) -> Variable:
        """Return what the user, the name and the unit say of a variable."""
        unit = self.conventions.units.get(name, "")
        given, bounds = setting_for(name, self.kinds), setting_for(name, self.bounds)
        kind = cast(Kind, given or ("amount" if is_amount(name, unit) else "level"))
        kind = kind if given or is_forecastable(name) else "direction"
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
            self._begin(name, bounds, aggregation)
            self.has_reported[key] = np.zeros(len(self.names), bool)
            self.nameless[key] = np.zeros((0, 2))
        return self.variables[key]

    def _gathered(self, key: str, steps: Indices, batch: Batch) -> tuple[Batch, Indices]:
        """Gather readings by their sorted steps. A running total that was summed starts afresh."""
        variable = self.variables[key]
        if variable.aggregation.proves_a_total(batch):
            self._begin(variable.name, variable.bounds, Aggregation())
        return variable.aggregation.gathered(batch, steps, self.clock.hours_in(steps))

    def _begin(self, name: str, bounds: Bounds | None, aggregation: Aggregation) -> None:
        drivers = self.drivers.serving(name)
        variable = VariableForecaster(
            name, self.settings, bounds, aggregation=aggregation, drivers=drivers
        )
        variable.read_drivers, self.variables[name.casefold()] = self._drivers_at, variable

    def _drivers_at(self, keys: list[str], steps: range) -> Array:
        where = self.names, self.positions, self.conventions.stamps == "end"
        return np.dstack([self.drivers.values[key].at(self.clock, steps, *where) for key in keys])

    def _observe_together(self, steps: Indices, rows: Rows) -> bool:
        """Learn from several steps at once, with the same result as `observe` gives for each.

        Return False, and learn nothing, if a step may change how the next is taken: where sensors
        move, or an amount may yet prove to be a running total.
        """
        gathers = self.clock.is_binned
        in_doubt = any(self._variable(name).aggregation.may_be_total for name in rows.values)
        if (gathers and in_doubt) or not (found := fixed_stations(rows, may_repeat=gathers)):
            return False
        codes, firsts = found
        numbers, positions = np.zeros(len(firsts), int), np.zeros((len(firsts), 2))
        for step in np.unique(rows.steps[firsts]):  # stations are numbered as they appear
            new = rows.steps[firsts] == step
            numbers[new], positions[new] = self._register(rows[firsts[new]])
        order = np.argsort(rows.steps * len(self.names) + numbers[codes], kind="stable")
        for name, column in rows.values.items():
            variable, read = self._variable(name), order[np.isfinite(column[order])]
            points = unit_vectors(positions).take(codes[read], axis=0)
            batch = Batch(numbers[codes[read]], points, column[read])
            self.has_reported[name.casefold()][batch.stations] = True
            own = rows.steps[read]
            kept: Indices = np.arange(len(read))
            if gathers and len(read):
                batch, kept = self._gathered(name.casefold(), own, batch)
            for first_step, span in spans_of(batch, own[kept]):
                variable.take(first_step, span)
            variable.pass_to(int(own.max(initial=variable.step)))  # if its last step was a gap
        self.step = int(steps[-1]) if self.step is None else max(int(steps[-1]), self.step)
        self._count_steps(len(steps))
        return True

    def _steps_to_review(self) -> int:
        is_young = self.steps_taken < WARM_UP_STEPS and len(self.variables) != 1
        interval = YOUNG_REVIEW_STEPS if is_young else REVIEW_STEPS
        return interval - self.steps_taken % interval

    def _count_steps(self, steps: int) -> None:
        is_due = steps >= self._steps_to_review()
        self.steps_taken += steps
        if not is_due:
            return
        if len(self.variables) > 1:
            self.ordered = self._order().reviewed(self.ordered)
        origins = [each.step for each in self.variables.values()]
        windows = [(each - 2 * WARM_UP_STEPS, each + self.settings.horizon) for each in origins]
        for each in self.drivers.values.values():
            each.keep_only([*windows, ((self.step or 0) - 2 * WARM_UP_STEPS, np.inf)])

    def _order(self) -> Order:
        return Order(self.variables, self.step or 0, len(self.names))

    def _register(self, rows: Rows) -> tuple[Indices, Array]:
        """Return each row's station number and position, which by default is the last known."""
        numbers, names = self.numbers, rows.stations.tolist()
        if new := sorted(set(names) - numbers.keys()):
            numbers.update({name: len(self.names) + at for at, name in enumerate(new)})
            self.names += new
            self.positions = np.r_[self.positions, np.full((len(new), 2), np.nan)]
            for key, measured in self.has_reported.items():
                self.has_reported[key] = np.r_[measured, np.zeros(len(new), bool)]
        stations = np.fromiter(map(numbers.__getitem__, names), int, len(names))
        is_named, placed = stations != UNNAMED, np.isfinite(rows.positions[:, 0])
        self.positions[stations[is_named & placed]] = rows.positions[is_named & placed]
        positions = rows.positions.copy()
        positions[~placed] = self.positions[stations[~placed]]
        return stations, positions
