"""The one screening of a record: which stations and readings the models may learn from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.record import Grid, Record, Rows
from fieldcast.data.rejection import FLAGS, flagged_as
from fieldcast.data.variables import Variable, family_of
from fieldcast.screening.direct import FEWEST_STUCK_READINGS, find_failures
from fieldcast.screening.exclusions import excluded_cells, unmatched_notes
from fieldcast.screening.neighbours import NeighbourTest, compare_with_neighbours
from fieldcast.screening.rows import flag_rows
from fieldcast.screening.spikes import find_spikes

FEWEST_READINGS = 3
WILD_KINDS = ("code", "impossible", "frozen", "spike")
"""A reading with such a flag says nothing of the true value."""

EMPTY = "no readings"
TOO_FEW = f"fewer than {FEWEST_READINGS} readings"
ALL_FLAGGED = "its readings are flagged"
IS_DIRECTION = "a direction cannot be forecast or mapped"


@dataclass(frozen=True, kw_only=True)
class ScreenedRecord(Record):
    """A record in which rejected readings are gaps, and each variable's kind and bounds are set."""

    as_read: Record
    """The record with all of its readings."""
    flags: Mapping[str, Array]
    """Each reading's place in `FLAGS`, laid out as the readings of `source` are."""
    unusable: Mapping[str, Mapping[str, str]]
    """For each variable, the stations that get no estimates, each with the reason."""
    neighbour_tests: Mapping[str, NeighbourTest] = field(default_factory=dict)
    """They are made on a grid only, as is the test for spikes."""
    among: "ScreenedRecord | None" = None
    """The larger record that it was screened `within`, if any."""

    def usable(self, name: str) -> Mask:
        """Mark the stations whose readings of a variable can be modelled."""
        unusable = self.unusable[name]
        return np.array([station not in unusable for station in self.stations], bool)

    def trusted(self, name: str) -> Array:
        """Return what models may learn from: a grid in double precision, less flagged readings."""
        values = self.values[name].astype(float)
        values[~self.usable(name)] = np.nan
        values[self._distrusted[name]] = np.nan
        return values

    def doubted(self, name: str) -> Iterator[tuple[int, slice, Array]]:
        """Yield the row, steps and readings of each spell that is kept but steers no model."""
        for row, steps in self._passing_departures(name):
            is_wild = flagged_as(self.flags[name][row, steps], *WILD_KINDS)
            yield row, steps, np.where(is_wild, np.nan, self.values[name][row, steps]).astype(float)

    def _passing_departures(self, name: str) -> Iterator[tuple[int, slice]]:
        for row, own in self.neighbour_tests[name].departures.items():
            yield from ((row, slice(each.start, each.stop)) for each in own if not each.is_steady)

    @cached_property
    def _distrusted(self) -> dict[str, Mask]:
        masks = {}
        for name, flags in self.flags.items():
            masks[name] = flagged_as(flags, *WILD_KINDS)
            for row, steps in self._passing_departures(name):
                masks[name][row, steps] = True
        return masks

    @cached_property
    def forecastable(self) -> "ScreenedRecord":
        """The record without what would mislead an online model: directions and stuck stations.

        A station with few readings stays, as even one reading helps a map.
        """
        source, values, notes = self.source, {}, list(self.notes)
        stations = pd.Index(source.stations)
        for name, variable in self.variables.items():
            if variable.is_direction:
                notes.append(f"{name}: left out, as {IS_DIRECTION}.")
                continue
            reasons = self.unusable[name].items()
            stuck = [station for station, why in reasons if why not in (EMPTY, TOO_FEW)]
            values[name] = source.values[name]
            if stuck:
                values[name] = values[name].copy()
                values[name][stations.isin(stuck)] = np.nan
        has_empty_rows = not self.is_gridded and any(each.any() for each in self.flags.values())
        is_same = all(values.get(name) is each for name, each in source.values.items())
        if is_same and not has_empty_rows:
            return self
        kept = (
            replace(source, values=values)
            if isinstance(source, Grid)
            else source.with_values(values)
        )
        variables = {name: self.variables[name] for name in values}
        return replace(self, source=kept, variables=variables, notes=tuple(notes))

    @cached_property
    def mappable(self) -> "ScreenedRecord":
        """The `forecastable` record with only the trusted readings, as a map is of other places."""
        if not isinstance(self.source, Grid):
            return self.forecastable
        values = {
            name: np.where(self._distrusted[name], np.nan, each)
            for name, each in self.values.items()
        }
        return replace(self, source=replace(self.source, values=values)).forecastable

    def within(self, record: Record, cells: tuple[Array, ...]) -> "ScreenedRecord":
        """Give this screening's verdicts to a record whose readings are these cells of its grid."""
        flags = {name: self.flags[name][cells] for name in record.variables}
        is_whole = (record.stations, len(record.times), *flags) == (
            self.stations,
            len(self.times),
            *self.flags,
        )
        notes = (*record.notes, *unmatched_notes(record))
        facts = _facts(record, variables=self.variables, notes=notes)
        own = replace(self, **facts, as_read=record) if is_whole else screen(record)
        return replace(own, flags=flags, source=_without_rejected(record, flags), among=self)


def screen(record: Record, *, is_continuation: bool = False) -> ScreenedRecord:
    """Flag a record's readings, reject those that its `rejection` says, and judge what is left.

    A continuation holds a few later steps of a longer record, too few to judge a station by.
    """
    source, variables, flags, unusable, tests = record.source, {}, {}, {}, {}
    for name, variable in record.variables.items():
        excluded = excluded_cells(record, name)
        values = np.where(excluded, np.nan, source.values[name]).astype(float)
        if isinstance(source, Grid):
            flags[name], variables[name], tests[name] = _flag_grid(values, variable)
        else:
            flags[name] = flag_rows(source.stations, values, variable, not is_continuation)
            variables[name] = _judged(variable, values[:, None], flags[name][:, None])
        flags[name][excluded] = FLAGS.index("excluded")
        is_sound = np.isfinite(values) & ~record.rejection.rejected(flags[name])
        is_sound &= ~flagged_as(flags[name], "code", "impossible", "frozen")
        unusable[name] = {} if is_continuation else _unusable(source, name, is_sound)
    notes = (*record.notes, *([] if is_continuation else unmatched_notes(record)))
    facts = _facts(
        record, source=_without_rejected(record, flags), variables=variables, notes=notes
    )
    if record.driver_record and not isinstance(record.driver_record, ScreenedRecord):
        facts["driver_record"] = screen(record.driver_record, is_continuation=is_continuation)
    return ScreenedRecord(
        **facts, as_read=record, flags=flags, unusable=unusable, neighbour_tests=tests
    )


def is_forecastable(name: str) -> bool:
    """Judge a stream's variable by its name alone, as its first reading says nothing more."""
    return family_of(name) != "direction"


def _facts(record: Record, **changes: Any) -> dict[str, Any]:
    return {each.name: getattr(record, each.name) for each in fields(Record)} | changes


def _flag_grid(values: Array, variable: Variable) -> tuple[Array, Variable, NeighbourTest]:
    """Run the tests from the surest to the least sure, each on what the earlier ones passed."""
    flags = np.zeros(values.shape, np.int8)
    for kind, failed in find_failures(values, variable).items():
        flags[failed] = FLAGS.index(kind)
    spikes = find_spikes(np.where(flags, np.nan, values), _judged(variable, values, flags))
    flags[spikes] = FLAGS.index("spike")
    variable, passed = _judged(variable, values, flags), np.where(flags, np.nan, values)
    test = compare_with_neighbours(passed, variable)
    for row, departures in test.departures.items():
        for each in departures:
            steps = each.start + np.flatnonzero(np.isfinite(passed[row, each.start : each.stop]))
            flags[row, steps] = FLAGS.index(each.fault.kind)
    return flags, variable, test


def _judged(variable: Variable, values: Array, flags: Array) -> Variable:
    passed = np.where(flags, np.nan, values)
    # With nothing left to trust, a variable is still known for a direction by what it has.
    return variable.judged_by(passed if np.isfinite(passed).any() else values)


def _without_rejected(record: Record, flags: Mapping[str, Array]) -> Grid | Rows:
    values = dict(record.source.values)
    for name, own in flags.items():
        if (rejected := record.rejection.rejected(own)).any():
            values[name] = np.where(rejected, np.nan, values[name])
    return replace(record.source, values=values)


def _unusable(source: Grid | Rows, name: str, is_sound: Mask) -> dict[str, str]:
    """Return the stations that have too few sound readings, each with the reason."""
    values = source.values[name]
    if isinstance(source, Grid):
        rows = np.flatnonzero(is_sound.sum(axis=1) < FEWEST_READINGS)
        return {source.stations[row]: _why_unusable(values[row]) for row in rows}
    # A moving sensor may well pass by with a single reading.
    lacking = np.isfinite(values) & ~pd.Index(source.stations).isin(
        ["", *set(source.stations[is_sound])]
    )
    series = pd.Series(values[lacking]).groupby(source.stations[lacking])
    return {str(station): _why_unusable(own.to_numpy()) for station, own in series}


def _why_unusable(series: Array) -> str:
    readings = series[np.isfinite(series)]
    if len(readings) < FEWEST_READINGS:
        return TOO_FEW if len(readings) else EMPTY
    if len(readings) >= FEWEST_STUCK_READINGS and readings.min() == readings.max():
        return f"stuck at {readings[0]:g}"
    return ALL_FLAGGED
