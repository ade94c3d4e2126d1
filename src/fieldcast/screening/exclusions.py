"""Find the readings that lie in the user's excluded spells."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Mask
from fieldcast.data.record import Grid, Record
from fieldcast.data.variables import is_wanted
from fieldcast.data.wording import listed


def excluded_cells(record: Record, name: str) -> Mask:
    """Mark a variable's excluded readings, laid out as those of the record's `source` are."""
    source = record.source
    excluded = np.zeros(source.values[name].shape, bool)
    spells = [each for each in record.rejection.exclusions if _picks(each.variable, name)]
    if not spells:
        return excluded
    codes, stations = pd.factorize(np.array(source.stations, object))
    chosen = {each: _named(each, list(stations))[codes] for each in {s.station for s in spells}}
    for spell in spells:
        own = chosen[spell.station]
        if isinstance(source, Grid):
            excluded[own] |= spell.covers(source.times)
        else:
            excluded[own] |= spell.covers(source.clock.times(source.steps[own]))
    return excluded & np.isfinite(source.values[name])


def unmatched_notes(record: Record) -> list[str]:
    """Name what the spells have and the record lacks. One list may serve many records."""
    if not (spells := record.rejection.exclusions):
        return []
    stations = list(dict.fromkeys(record.source.stations))
    unknown = [each for each in {s.station for s in spells} if not _named(each, stations).any()]
    unknown += [
        each
        for each in {s.variable for s in spells}
        if not any(_picks(each, name) for name in record.variables)
    ]
    return [f"`exclude` names what is not in the record: {listed(sorted(unknown))}."] * bool(
        unknown
    )


def _picks(written: str, name: str) -> bool:
    return not written or is_wanted(name, [written])


def _named(written: str, stations: Sequence[str]) -> Mask:
    """Mark the stations that a cell names. A spreadsheet strips zeros, and people change case."""
    exact = np.array([written in ("", station) for station in stations], bool)
    loose = written.casefold().lstrip("'0")
    if exact.any():
        return exact
    return np.array([station.casefold().lstrip("'0") == loose for station in stations], bool)
