"""A network's record, which every verb starts from, and its two views: a grid, and rows."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.gathering import Gathering
from fieldcast.data.places import SAME_PLACE_KM
from fieldcast.data.rejection import Rejection
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import Bounds, Conventions, Stamps, Variable, by_variable, with_kinds

MOST_STATIONS = 5_000
MOST_STEPS = 20_000_000
MOST_CELLS = 50_000_000

NAMELESS_SERIES = "unnamed sensors"
STILL_DEGREES = SAME_PLACE_KM / 111

Covariates = Mapping[str, Mapping[str, float]]
"""Numbers that describe a station, such as its elevation: by case-folded name, then by station."""


@dataclass(frozen=True)
class Grid:
    """Every station at every step, with NaN where there is no reading."""

    times: pd.DatetimeIndex
    step: Step
    stations: tuple[str, ...]
    values: Mapping[str, Array]
    """Each variable's readings as stations by steps, in the precision that the input had."""
    positions: Array
    """Each station's latitude and longitude in degrees, or NaN where they are unknown."""
    is_regular: bool = True
    """If not, `times` are the input's own, and `step` is only a unit near their mean spacing."""

    def __post_init__(self) -> None:
        shape = (len(self.stations), len(self.times))
        check_size(*shape, len(self.values))
        if not (self.times.is_monotonic_increasing and self.times.is_unique):
            raise InputError("Times must rise from step to step.")
        if len(set(self.stations)) < len(self.stations):
            raise InputError("Each station must have its own name.")
        if self.positions.shape != (len(self.stations), 2):
            raise InputError("Positions must have a latitude and a longitude for each station.")
        for name, values in self.values.items():
            if values.shape != shape or values.dtype.kind != "f" or np.isinf(values).any():
                raise InputError(f"'{name}' must be finite numbers or NaN, stations by steps.")

    @cached_property
    def clock(self) -> Clock:
        return Clock.through(self.times, self.step)

    def offsets(self) -> Array:
        """Return each time as a number of steps from the first."""
        if self.is_regular:
            return np.arange(len(self.times), dtype=float)
        return np.asarray((self.times - self.times[0]) / self.step.duration)

    def rows_of(self, stations: Sequence[str]) -> Indices:
        """Return each station's row, or -1 for a station that is not here."""
        return pd.Index(self.stations).get_indexer(pd.Index(stations))

    def part(self, rows: Indices, steps: slice) -> "Grid":
        return replace(
            self,
            times=self.times[steps],
            stations=tuple(self.stations[row] for row in rows),
            values={name: each[rows, steps] for name, each in self.values.items()},
            positions=self.positions[rows],
        )

    def to_rows(self) -> "Rows":
        """Return a row for each station and step that has a reading of any variable."""
        has_reading = np.zeros((len(self.stations), len(self.times)), bool)
        for values in self.values.values():
            has_reading |= np.isfinite(values)
        steps, stations = np.nonzero(has_reading.T)
        return Rows(
            self.clock,
            steps,
            np.array(self.stations, object)[stations],
            self.positions[stations],
            {name: each[stations, steps].astype(float) for name, each in self.values.items()},
        )


@dataclass(frozen=True)
class Rows:
    """Readings one row at a time, in the order of their steps. Sensors may move or lack names."""

    clock: Clock
    steps: Indices
    stations: Array
    """Each row's station name as an object, which is empty for a sensor that has none."""
    positions: Array
    """Each row's latitude and longitude, or NaN where they are unknown."""
    values: Mapping[str, Array]
    """Each variable's column, with NaN where a row has no reading of it."""

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, chosen: slice | Array) -> "Rows":
        values = {name: column[chosen] for name, column in self.values.items()}
        return Rows(
            self.clock, self.steps[chosen], self.stations[chosen], self.positions[chosen], values
        )

    @classmethod
    def joined(cls, parts: Sequence["Rows"]) -> "Rows":
        """Put rows of successive steps together. They need not have the same variables."""
        table = pd.concat([pd.DataFrame(dict(part.values), range(len(part))) for part in parts])
        return cls(
            parts[0].clock,
            np.concatenate([part.steps for part in parts]),
            np.concatenate([part.stations for part in parts]),
            np.concatenate([part.positions for part in parts]),
            {str(name): column.to_numpy(float) for name, column in table.items()},
        )

    @property
    def last_step(self) -> int:
        return int(self.steps[-1])

    def by_step(self, stops: Sequence[int] = ()) -> Iterator[tuple[int, "Rows"]]:
        """Yield each step that has rows, and each of `stops`, with its rows."""
        steps = np.union1d(self.steps, np.array(stops, int))
        starts, ends = np.searchsorted(self.steps, [steps, steps + 1])
        for step, start, end in zip(steps.tolist(), starts, ends, strict=True):
            yield step, self[start:end]

    def since(self, step: int) -> "Rows":
        return self[self.steps >= step]

    def with_values(self, values: Mapping[str, Array]) -> "Rows":
        """Return the rows with these columns, less the rows that then have no reading."""
        has_reading = np.zeros(len(self), bool)
        for column in values.values():
            has_reading |= np.isfinite(column)
        return replace(self, values=values)[has_reading]

    def sensor_positions(self) -> Array:
        """Return each distinct position at which there is a reading."""
        return pd.DataFrame(self.positions).drop_duplicates().dropna().to_numpy()

    def moves(self) -> bool:
        """Say whether any reading is from a sensor that has no name, or more than one position."""
        places = pd.DataFrame(self.positions).groupby(self.stations)
        wanders = (places.max() - places.min() > STILL_DEGREES).any(axis=None)
        return "" in places.groups or bool(wanders)

    def to_grid(self) -> Grid:
        """Return a series for each name, of its mean at each step, over the last steps that fit.

        A sensor that moves has no position in the grid.
        """
        labels = np.where(self.stations == "", NAMELESS_SERIES, self.stations)
        codes, names = pd.factorize(labels, sort=True)
        kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_STATIONS])
        most_steps = min(MOST_CELLS // (len(kept) * len(self.values)), MOST_STEPS)
        start = max(int(self.steps[0]), self.last_step + 1 - most_steps)
        shape = len(kept), self.last_step + 1 - start
        cells = np.searchsorted(kept, codes) * shape[1] + self.steps - start
        values = {}
        for name, column in self.values.items():
            own = np.isfinite(column) & np.isin(codes, kept) & (self.steps >= start)
            counts = np.bincount(cells[own], minlength=shape[0] * shape[1])
            sums = np.bincount(cells[own], column[own], len(counts))
            values[name] = (sums / np.where(counts, counts, np.nan)).reshape(shape)
        places = pd.DataFrame(self.positions).groupby(codes)
        is_still = places.max() - places.min() <= STILL_DEGREES
        positions = places.first().where(is_still).to_numpy(copy=True)[kept]
        positions[np.isnan(positions).any(axis=1)] = np.nan
        times = self.clock.times(start + np.arange(shape[1]))
        return Grid(times, self.clock.step, tuple(names[kept]), values, positions)


@dataclass(frozen=True)
class Record:
    """All the readings of a network, and what is known about them.

    A record is read as a grid where its stations are fixed, and otherwise as rows. The other view
    is made when it is first asked for. `times`, `stations`, `values` and `positions` are the
    grid's.
    """

    source: Grid | Rows
    variables: Mapping[str, Variable]
    stamps: Stamps | None = None
    notes: tuple[str, ...] = ()
    """What was dropped, merged or assumed on the way in."""
    covariates: Covariates = field(default_factory=dict)
    provisional: Mapping[str, Mask] = field(default_factory=dict)
    """The cells whose readings the agency may still revise, for variables with such a flag."""
    files: tuple[tuple[str, str, int], ...] = ()
    """Each table's source, format and number of rows."""
    empty_steps_at_end: int = 0
    """How far the input's rows go on, with empty cells, after the last row of `source`."""
    gathering: Gathering | None = None
    """The longer steps that results are to be given in, if the grid's steps are only parts."""
    rejection: Rejection = field(default_factory=Rejection)
    """Which readings the user wants screening to reject."""
    named_drivers: tuple[str, ...] = ()
    """The variables and calendars that the option `driver` names."""
    driver_record: "Record | None" = None
    """The variables that were read only as drivers, at their own stations and steps."""

    @classmethod
    def of(cls, source: Grid | Rows, conventions: Conventions | None = None, **facts: Any) -> Self:
        """Make a record whose variables are those of `source`. `facts` are the other fields."""
        known = conventions or Conventions()
        variables = {name: Variable(name, known.units.get(name, "")) for name in source.values}
        return cls(source, variables, known.stamps, **facts)

    @cached_property
    def grid(self) -> Grid:
        return self.source if isinstance(self.source, Grid) else self.source.to_grid()

    @cached_property
    def rows(self) -> Rows:
        return self.source if isinstance(self.source, Rows) else self.source.to_rows()

    @property
    def is_gridded(self) -> bool:
        """Whether the record was read as a grid, so that every station is named and fixed."""
        return isinstance(self.source, Grid)

    @cached_property
    def moves(self) -> bool:
        return not self.is_gridded and self.rows.moves()

    @property
    def clock(self) -> Clock:
        return self.source.clock

    @property
    def step(self) -> Step:
        return self.source.step if isinstance(self.source, Grid) else self.clock.step

    @property
    def step_count(self) -> int:
        """How many steps the input lists, from step 0, with or without readings."""
        if isinstance(self.source, Grid):
            return len(self.source.times)
        return self.source.last_step + 1 + self.empty_steps_at_end

    @property
    def is_regular(self) -> bool:
        return not isinstance(self.source, Grid) or self.source.is_regular

    @property
    def times(self) -> pd.DatetimeIndex:
        return self.grid.times

    @property
    def stations(self) -> tuple[str, ...]:
        return self.grid.stations

    @property
    def values(self) -> Mapping[str, Array]:
        return self.grid.values

    @property
    def positions(self) -> Array:
        return self.grid.positions

    @property
    def conventions(self) -> Conventions:
        return Conventions({name: each.unit for name, each in self.variables.items()}, self.stamps)

    @property
    def given_bounds(self) -> dict[str, Bounds]:
        return {name: each.bounds for name, each in self.variables.items() if each.has_given_bounds}

    @property
    def given_kinds(self) -> dict[str, str]:
        return {name: each.kind for name, each in self.variables.items() if each.has_given_kind}

    @cached_property
    def whole_steps(self) -> "Record":
        """The record in the steps of its results, with a value only where no part is missing."""
        if not (gathering := self.gathering):
            return self
        values = {
            name: gathering.gather(each, self.due[name], self.variables[name].kind).astype(
                each.dtype
            )
            for name, each in self.values.items()
        }
        grid = replace(self.grid, times=gathering.times, step=gathering.step, values=values)
        return self.with_source(grid)

    @cached_property
    def due(self) -> dict[str, Mask]:
        """For each variable, the parts that its gathered steps are made of."""
        assert self.gathering
        return {name: self.gathering.due(np.isfinite(each)) for name, each in self.values.items()}

    def steps_with(self, cells: Array) -> Array:
        """Carry marks or flags from the grid's cells to the steps of the results that hold them."""
        return self.gathering.highest(cells) if self.gathering else cells

    def cells_of(self, steps: Mask) -> Mask:
        """Mark the cells of the grid that lie in these steps of the results."""
        return self.gathering.in_parts(steps, len(self.times)) if self.gathering else steps

    def with_bounds(self, bounds: Mapping[str, Bounds]) -> "Record":
        """Return the record with the user's bounds, which may spell the variables in any way."""
        variables = dict(self.variables)
        for name, own in by_variable(bounds, self.variables, "bounds").items():
            variables[name] = replace(variables[name], bounds=own, has_given_bounds=True)
        return replace(self, variables=variables)

    def with_kinds(self, kinds: Mapping[str, str]) -> "Record":
        """Return the record with the kinds that the user gave."""
        return replace(self, variables=with_kinds(self.variables, kinds))

    def with_source(self, source: Grid | Rows) -> "Record":
        """Return a record of other readings of these variables. It has not been screened."""
        variables = {name: self.variables.get(name, Variable(name)) for name in source.values}
        return Record(
            source,
            variables,
            self.stamps,
            self.notes,
            self.covariates,
            rejection=self.rejection,
            named_drivers=self.named_drivers,
            driver_record=self.driver_record,
        )

    def with_values(self, values: Mapping[str, Array]) -> "Record":
        """Return a record of other readings at the same stations and steps."""
        return self.with_source(replace(self.grid, values=values))


def check_size(stations: int, steps: int, variables: int) -> None:
    """Refuse a grid before its memory is taken."""
    if stations > MOST_STATIONS:
        raise InputError(
            f"There are {stations:,} stations; the limit is {MOST_STATIONS:,}. "
            "Split the network into regions."
        )
    if steps > MOST_STEPS:
        raise InputError(
            f"There are {steps:,} steps; the limit is {MOST_STEPS:,}. Check the first and the "
            "last time, or give a longer `step`."
        )
    if stations * steps * variables > MOST_CELLS:
        raise InputError(
            f"{stations:,} stations, {steps:,} steps and {variables} variable(s) make more than "
            f"the limit of {MOST_CELLS:,} cells. Choose one with `variables`, or "
            "split the record."
        )
