"""Readings row by row, for sensors that may move and need no name."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.clock import Clock
from fieldcast.data.conventions import Conventions
from fieldcast.data.readings import MOST_CELLS, MOST_STATIONS, MOST_STEPS, Covariates, Readings
from fieldcast.data.sphere import SAME_PLACE_KM

NAMELESS = "unnamed sensors"
STILL_DEGREES = SAME_PLACE_KM / 111


@dataclass(frozen=True)
class Rows:
    stations: Array
    """Names, as objects; empty for a sensor that has none."""
    positions: Array
    """Latitude and longitude; NaN where unknown."""
    values: Mapping[str, Array]
    """For each variable; NaN where a row has no reading of it."""

    def __getitem__(self, chosen: slice | Array) -> Self:
        values = {name: column[chosen] for name, column in self.values.items()}
        return type(self)(self.stations[chosen], self.positions[chosen], values)


@dataclass(frozen=True)
class Observations:
    clock: Clock
    steps: Indices
    """Of each row, in order."""
    rows: Rows
    end: int
    """The record's last step, which may have no readings."""
    notes: tuple[str, ...] = ()
    unusable: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each variable, the stations that get no forecast, and why."""
    is_fixed: bool = False
    """Whether every reading is from a named station that never moves."""
    conventions: Conventions = field(default_factory=Conventions)
    covariates: Covariates = field(default_factory=dict)

    @classmethod
    def of_grid(cls, readings: Readings) -> Self:
        heard = np.any([np.isfinite(values) for values in readings.values.values()], axis=0)
        steps, stations = np.nonzero(heard.T)
        rows = Rows(
            np.array(readings.stations, object)[stations],
            readings.positions[stations],
            {name: grid[stations, steps].astype(float) for name, grid in readings.values.items()},
        )
        clock = Clock.through(readings.times, readings.step)
        return cls(
            clock,
            steps,
            rows,
            len(readings.times) - 1,
            readings.notes,
            {},
            True,
            readings.conventions,
            readings.covariates,
        )

    @classmethod
    def of_steps(
        cls, clock: Clock, steps: Iterable[tuple[int, Rows]], conventions: Conventions
    ) -> Self:
        numbers, parts = zip(*steps, strict=True)
        values = pd.concat(
            [pd.DataFrame(dict(part.values), range(len(part.stations))) for part in parts]
        )
        rows = Rows(
            np.concatenate([part.stations for part in parts]),
            np.concatenate([part.positions for part in parts]),
            {str(name): column.to_numpy(float) for name, column in values.items()},
        )
        at = np.repeat(numbers, [len(part.stations) for part in parts])
        return cls(clock, at, rows, numbers[-1], conventions=conventions)

    def to_grid(self) -> Readings:
        """A series for each name, of its mean at each step; as many of the last steps as fit.

        A sensor that moves has no position there.
        """
        rows = self.rows
        codes, names = pd.factorize(
            np.where(rows.stations == "", NAMELESS, rows.stations), sort=True
        )
        kept = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_STATIONS])
        most = min(MOST_CELLS // (len(kept) * len(rows.values)), MOST_STEPS)
        start = max(int(self.steps[0]), self.last_step + 1 - most)
        shape = len(kept), self.last_step + 1 - start
        cells = np.searchsorted(kept, codes) * shape[1] + self.steps - start
        values = {}
        for name, column in rows.values.items():
            own = np.isfinite(column) & np.isin(codes, kept) & (self.steps >= start)
            counts, sums = (
                np.bincount(cells[own], each, shape[0] * shape[1]) for each in (None, column[own])
            )
            values[name] = (sums / np.where(counts, counts, np.nan)).reshape(shape)
        places = pd.DataFrame(rows.positions).groupby(codes)
        positions = (
            places.first()
            .where(places.max() - places.min() <= STILL_DEGREES)
            .to_numpy(copy=True)[kept]
        )
        positions[np.isnan(positions).any(axis=1)] = np.nan
        stamps = "start" if self.clock.is_binned else self.conventions.stamps
        return Readings(
            self.clock.times(start + np.arange(shape[1])),
            self.clock.step,
            tuple(names[kept]),
            values,
            positions,
            self.notes,
            conventions=replace(self.conventions, stamps=stamps),
            covariates=self.covariates,
        )

    def moves(self) -> bool:
        """Whether a reading is from a sensor that has no name, or more than one position."""
        if self.is_fixed:
            return False
        places = pd.DataFrame(self.rows.positions).groupby(self.rows.stations)
        return "" in places.groups or bool(
            (places.max() - places.min() > STILL_DEGREES).any(axis=None)
        )

    @property
    def last_step(self) -> int:
        """The last with a reading: trailing rows of empty cells count as absent rows do."""
        return int(self.steps[-1])

    def by_step(self, stops: Sequence[int] = ()) -> Iterator[tuple[int, Rows]]:
        """Each step that has rows, and each of `stops`."""
        steps = np.union1d(self.steps, np.array(stops, int))
        for step, start, end in zip(
            steps.tolist(), *np.searchsorted(self.steps, [steps, steps + 1]), strict=True
        ):
            yield step, self.rows[start:end]

    def since(self, step: int) -> Self:
        later = self.steps >= step
        return replace(self, steps=self.steps[later], rows=self.rows[later])

    def of_variable(self, name: str, first: int, last: int) -> Self:
        """Its readings, from one step to another."""
        column = self.rows.values[name]
        kept = np.isfinite(column) & (self.steps >= first) & (self.steps <= last)
        return replace(
            self, steps=self.steps[kept], rows=replace(self.rows, values={name: column})[kept]
        )

    def without(self, variable: str, reason: str) -> Self:
        values = {name: column for name, column in self.rows.values.items() if name != variable}
        notes = (*self.notes, f"{variable}: left out, as {reason}.")
        return replace(self, rows=replace(self.rows, values=values), notes=notes)
