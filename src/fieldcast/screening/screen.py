"""The one screening of a record: which stations and readings the models may learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage

from fieldcast.data.arrays import Array, Mask
from fieldcast.data.record import Grid, Record
from fieldcast.data.variables import family_of

FEWEST_READINGS = 3
FEWEST_STUCK_READINGS = 10
SPIKE_RATIO = 10.0

EMPTY = "no readings"
TOO_FEW = f"fewer than {FEWEST_READINGS} readings"
IS_DIRECTION = "a direction cannot be forecast or mapped"


@dataclass(frozen=True)
class ScreenedRecord(Record):
    """A record whose variables' kinds and bounds are settled, with the verdicts on its readings.

    The readings themselves are as they were read.
    """

    unusable: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """For each variable, the stations that get no estimates, each with the reason."""
    spikes: Mapping[str, Mask] = field(default_factory=dict)
    """For each variable of a grid, the lone wild readings. The online models find their own."""

    def usable(self, name: str) -> Mask:
        """Mark the stations whose readings of a variable can be modelled."""
        unusable = self.unusable[name]
        return np.array([station not in unusable for station in self.stations], bool)

    def trusted(self, name: str) -> Array:
        """Return a variable's grid in double precision, without unusable stations and spikes."""
        values = self.values[name].astype(float)
        values[~self.usable(name)] = np.nan
        values[self.spikes[name]] = np.nan
        return values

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
        if all(values.get(name) is each for name, each in source.values.items()):
            return self
        kept = (
            replace(source, values=values)
            if isinstance(source, Grid)
            else source.with_values(values)
        )
        variables = {name: self.variables[name] for name in values}
        return replace(self, source=kept, variables=variables, notes=tuple(notes))


def screen(record: Record, *, is_continuation: bool = False) -> ScreenedRecord:
    """Judge a record's stations and readings, then each variable by the readings that are left.

    A continuation holds a few later steps of a longer record, too few to judge a station by.
    """
    source, variables, unusable, spikes = record.source, {}, {}, {}
    for name, variable in record.variables.items():
        values = source.values[name].astype(float)
        if isinstance(source, Grid):
            unusable[name] = _unusable_in_grid(source.stations, values)
            usable = ~pd.Index(source.stations).isin(list(unusable[name]))
            values = values[usable]
            spikes[name] = np.zeros(source.values[name].shape, bool)
            spikes[name][usable] = found = find_spikes(values)
            values[found] = np.nan
        else:
            unusable[name] = {} if is_continuation else _stuck_in_rows(source.stations, values)
            values = values[~pd.Index(source.stations).isin(list(unusable[name])), None]
        # With nothing left to trust, a variable is still known for a direction by what it has.
        variables[name] = variable.judged_by(values if values.size else source.values[name])
    facts = {each.name: getattr(record, each.name) for each in fields(Record)}
    facts["variables"] = variables
    return ScreenedRecord(**facts, unusable=unusable, spikes=spikes)


def is_forecastable(name: str) -> bool:
    """Judge a stream's variable by its name alone, as its first reading says nothing more."""
    return family_of(name) != "direction"


def find_spikes(values: Array) -> Mask:
    """Mark the readings that jump far more than their station otherwise does, and do so alone."""
    jumps = np.zeros(values.shape)
    for row, series in enumerate(values):
        known = np.isfinite(series)
        if known.sum() < 20:
            continue
        readings = series[known]
        sizes = np.abs(readings - ndimage.median_filter(readings, 5, mode="mirror"))
        large = np.sort(sizes)[-max(5, len(sizes) // 200)]
        # A smooth series equals its running median, so its spread sets a floor.
        large = max(large, 0.1 * np.ptp(np.quantile(readings, [0.05, 0.95])))
        if large > 0:
            jumps[row, known] = sizes / large
    witnesses = (jumps > 1).sum(axis=0) - 1
    return (jumps > SPIKE_RATIO) & (witnesses <= (len(values) - 1) // 4)


def _unusable_in_grid(stations: Sequence[str], values: Array) -> dict[str, str]:
    counts = np.isfinite(values).sum(axis=1)
    least, most = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    reasons = zip(stations, map(_why_unusable, counts, least, most), strict=True)
    return {station: why for station, why in reasons if why}


def _stuck_in_rows(stations: Array, values: Array) -> dict[str, str]:
    """A moving sensor may well pass by with a single reading, so only stuck ones are unusable."""
    ranges = pd.Series(values).groupby(stations).agg(["count", "min", "max"])
    ranges = ranges[ranges["count"] >= FEWEST_STUCK_READINGS].drop("", errors="ignore")
    reasons = {str(station): _why_unusable(*facts) for station, *facts in ranges.itertuples()}
    return {station: why for station, why in reasons.items() if why}


def _why_unusable(count: int, least: float, most: float) -> str | None:
    if not count:
        return EMPTY
    if count < FEWEST_READINGS:
        return TOO_FEW
    if count >= FEWEST_STUCK_READINGS and least == most:
        return f"stuck at {least:g}"
    return None
