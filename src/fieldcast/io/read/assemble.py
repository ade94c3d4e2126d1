"""Put the entries of one or more tables on one grid."""

from collections.abc import Mapping
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.record import Grid, Record, check_size
from fieldcast.data.timegrid import Step, find_times
from fieldcast.data.variables import Variable, family_of, with_kinds
from fieldcast.data.wording import counted, listed
from fieldcast.io.read.alignment import usual_spacing
from fieldcast.io.read.gather import (
    choose_part,
    gathering_grid,
    gathering_of,
    settle_gathered,
    steady_spacing,
)
from fieldcast.io.read.positions import read_stations, settle_positions, station_covariates
from fieldcast.io.read.reconcile import ReconciledTables, examine_stamps
from fieldcast.io.read.table import Table

MOST_CONFLICTS = 0.25
"""Past this share, several values in a cell mean a misread table, not a few corrections."""


def assemble(
    tables: ReconciledTables,
    stations_table: Table | None,
    step: Step | None = None,
    kinds: Mapping[str, str] | None = None,
    part: Step | Literal["choose"] | None = None,
) -> Record:
    """Return the record, with stations and variables sorted so that the input's order is lost.

    Readings are gathered into any `step` or, if there is a `part`, into parts of that step.
    """
    sheets, names, notes = tables.sheets, tables.conventions.units, list(tables.notes)
    stations = pd.Index(sorted({name for sheet in sheets for name in sheet.stations}))
    spacing = steady_spacing(sheets) if step else None
    if part == "choose":
        part = choose_part(spacing, step, sheets) if step and spacing else None
    find = partial(gathering_grid, step=step, part=part) if step else find_times
    axis, stamps_of_rows = examine_stamps(tables, find)
    check_size(len(stations), int(axis.index.max()) + 1, len(names))
    times = axis.times()
    if not axis.is_regular:
        notes.append("The times keep to no step, so there are rows only at the input's own times.")
    elif not step and len(sheets) > 1:
        notes += _mixed_rates(tables)

    entries: dict[str, list[tuple[Indices, Array, Mask | None]]] = {name: [] for name in names}
    stamps_of: dict[str, list[Indices]] = {name: [] for name in names}
    for sheet, stamps in zip(sheets, stamps_of_rows, strict=True):
        steps = axis.index[stamps]
        starts = stations.get_indexer(pd.Index(sheet.stations)) * len(times)
        for each in sheet.entries:
            cells = starts[each.stations] + steps[each.rows]
            entries[each.variable].append((cells, each.values, each.provisional))
            stamps_of[each.variable] += [stamps[each.rows]] if step else []

    shape, values, provisional = (len(stations), len(times)), {}, {}
    averages = step is not None or any(sheet.table.hints.instruments for sheet in sheets)
    variables = {name: Variable(name, unit) for name, unit in names.items()}
    variables = with_kinds(with_kinds(variables, tables.kinds), kinds or {})
    lengths = _lengths(times, axis.step) if spacing else None
    for name, own in entries.items():
        cells, numbers = (np.concatenate([each[at] for each in own]) for at in (0, 1))
        known = np.isfinite(numbers)
        cells, numbers = cells[known], numbers[known]
        flat = np.full(shape, np.nan, numbers.dtype).ravel()
        flat[cells] = numbers
        if np.count_nonzero(np.isfinite(flat)) < len(cells):
            shared = np.bincount(cells)[cells] > 1
            crowded = pd.DataFrame({"cell": cells[shared], "number": numbers[shared]})
            found = _settle(flat, crowded, name, times, tables.source if not averages else None)
            notes += [f"{name}: {note}" for note in found]
        values[name] = flat.reshape(shape)
        if step:
            readings = cells, np.concatenate(stamps_of[name])[known]
            found = settle_gathered(values[name], variables[name], readings, lengths)
            notes += [f"{name}: {note}" for note in found]
        if flagged := [
            at[flags & np.isfinite(each)] for at, each, flags in own if flags is not None
        ]:
            provisional[name] = np.zeros(shape, bool)
            provisional[name].flat[np.concatenate(flagged)] = True

    on_rows = [sheet.positions for sheet in sheets if sheet.positions is not None]
    sources = [read_stations(stations_table, list(stations))] if stations_table else []
    positions, found = settle_positions(
        sources + ([pd.concat(on_rows)] if on_rows else []), list(stations)
    )
    files = tuple(
        (sheet.table.source, sheet.table.hints.format, len(sheet.times)) for sheet in sheets
    )
    return Record(
        Grid(times, axis.step, tuple(stations), values, positions, axis.is_regular),
        variables,
        tables.conventions.stamps,
        notes=(*notes, *found),
        covariates=station_covariates(stations_table, list(stations)),
        provisional=provisional,
        files=files,
        gathering=gathering_of(times, part, step) if step and part else None,
    )


def _lengths(times: pd.DatetimeIndex, step: Step) -> Array:
    """Return the length of each step, as months differ, and days do where the clocks change."""
    edges = pd.DatetimeIndex(times.append(times[-1:] + step.duration))
    if step.months:
        edges = Clock.binning(times[0], step).times(np.arange(len(times) + 1))
    return np.maximum(np.asarray((edges[1:] - edges[:-1]) / step.duration), 0.01)


def _settle(
    flat: Array, crowded: pd.DataFrame, name: str, times: pd.DatetimeIndex, source: str | None
) -> list[str]:
    """Give each cell of several readings their mean, and return notes on it.

    A `source` is given where no cell should have several. A repeat then counts once, and many
    different values are refused.
    """
    notes = []
    if source:
        distinct = crowded.drop_duplicates()
        if repeats := len(crowded) - len(distinct):
            notes.append(f"{counted(repeats, 'repeated reading')} counted once.")
        crowded = distinct[distinct.duplicated("cell", keep=False)]
    if crowded.empty:
        return notes
    crowded = crowded.sort_values(["cell", "number"])
    means = crowded.groupby("cell")["number"].mean()
    if family_of(name) == "direction":
        turns = np.exp(1j * np.radians(crowded["number"])).groupby(crowded["cell"]).sum()
        means[:] = np.angle(turns, deg=True).round(4) % 360
    when = times[means.index % len(times)]
    if source:
        _refuse_systematic(when, int(np.isfinite(flat).sum()), source)
    flat[means.index] = means
    return [
        *notes,
        f"{counted(len(means), 'cell')} with several values given their mean "
        f"({len(crowded):,} readings; one at {when[0]}).",
    ]


def _mixed_rates(tables: ReconciledTables) -> list[str]:
    spacings = sorted(set(filter(None, map(usual_spacing, tables.sheets[:20]))))
    if not spacings or spacings[-1] < 1.5 * spacings[0]:
        return []
    return [
        f"The tables have steps of {listed([str(Step(each)) for each in spacings])}. A slower "
        "one's readings count at their own times; `step` averages them all to one step."
    ]


def _refuse_systematic(conflicts: pd.DatetimeIndex, readings: int, source: str) -> None:
    if len(conflicts) > max(MOST_CONFLICTS * readings, 1):
        raise InputError(
            f"{source}: many times, such as {conflicts[0]}, have several values for one station. "
            "If a column tells the stations apart, name it with "
            "`columns={'station': 'NAME'}`; if the files are one station each, add such a column."
        )
    if conflicts.tz is None:
        # Clocks go back late on a Saturday or early on a Sunday, in either hemisphere's autumn.
        shifted = conflicts + pd.Timedelta(hours=1)
        at_change = (
            (shifted.day_of_week == 6) & (shifted.hour <= 4) & shifted.month.isin([3, 4, 9, 10, 11])
        )
        if at_change.mean() > 0.5 and (conflicts != conflicts.normalize()).any():
            raise InputError(
                f"{source}: {conflicts[at_change][0]} comes twice, as when the clocks go back. "
                "Name the zone with `timezone`, such as `timezone='Europe/Paris'` (or UTC)."
            )
