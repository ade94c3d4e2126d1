"""Bring several tables to one name and unit for each variable, and one meaning of a time."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import StampError, Step
from fieldcast.data.units import conversion, unit_key, without_scale
from fieldcast.data.variables import Conventions, is_wanted, variable_key
from fieldcast.data.wording import counted, listed
from fieldcast.io.read.alignment import one_convention, without_jitter
from fieldcast.io.read.columns import UNNAMED_STATION
from fieldcast.io.read.entries import Entries, Sheet
from fieldcast.io.read.numbers import missing_codes
from fieldcast.io.read.strays import without_idle_rows, without_reset_clock

Found = TypeVar("Found")


@dataclass(frozen=True)
class ReconciledTables:
    """Parsed tables that agree on each variable's name and unit, and on what a time means."""

    sheets: list[Sheet]
    conventions: Conventions
    """What the tables agree on. Its units name every variable, sorted."""
    notes: list[str]

    @property
    def kinds(self) -> dict[str, str]:
        """What the formats say that their variables are."""
        return {each.variable: each.kind for each in _all_entries(self.sheets) if each.kind}

    @property
    def source(self) -> str:
        return source_of(self.sheets)


def source_of(sheets: Sequence[Sheet]) -> str:
    """Return the sheets' sources as one phrase for a message."""
    return listed(list(dict.fromkeys(sheet.table.source for sheet in sheets)))


def reconcile(
    sheets: list[Sheet], wanted: Sequence[str], step: Step | Clock | None, like: Conventions
) -> ReconciledTables:
    """Return the sheets in one set of conventions, which are those of `like` where it has them.

    `step` is a length to gather the readings into, or the clock of an earlier record.
    """
    notes = [note for sheet in sheets for note in sheet.notes]
    _check_wanted(sheets, wanted)
    sheets = [without_reset_clock(sheet, notes) for sheet in _without_missing_codes(sheets, notes)]
    sheets = [replace(sheet, entries=list(map(_unscaled, sheet.entries))) for sheet in sheets]
    sheets, units = _one_unit_each(sheets, like.units, notes)
    sheets = _named_by_source(sheets, notes)
    if isinstance(step, Step) or (step and step.is_binned):
        sheets = [without_idle_rows(sheet, notes) for sheet in sheets]
        return gathered(ReconciledTables(sheets, Conventions(units), notes))
    sheets = [without_idle_rows(sheet, notes) for sheet in without_jitter(sheets, notes)]
    sheets, stamps = one_convention(sheets, like.stamps, step.step if step else None, notes)
    return ReconciledTables(sheets, Conventions(units, stamps), notes)


def gathered(tables: ReconciledTables) -> ReconciledTables:
    """Return the tables with times that start their periods, as those of gathered steps do."""
    notes = list(tables.notes)
    sheets, stamps = one_convention(tables.sheets, "start", None, notes)
    return ReconciledTables(sheets, replace(tables.conventions, stamps=stamps), notes)


def _all_entries(sheets: Sequence[Sheet]) -> list[Entries]:
    return [each for sheet in sheets for each in sheet.entries]


def _check_wanted(sheets: Sequence[Sheet], wanted: Sequence[str]) -> None:
    """Refuse a wanted variable that no sheet has."""
    found = {each.variable for each in _all_entries(sheets)}
    for name in wanted:
        if not any(is_wanted(variable, [name]) for variable in found):
            offered = listed(sorted({name for sheet in sheets for name in sheet.variables}))
            raise InputError(
                f"{source_of(sheets)}: '{name}' is not a variable with numbers. There is: "
                f"{offered}."
            )


def _without_missing_codes(sheets: list[Sheet], notes: list[str]) -> list[Sheet]:
    """Replace codes such as -999 with NaN, before any conversion could disguise them."""
    groups = defaultdict(list)
    for sheet in sheets:
        for each in sheet.entries:
            # A format in tenths lists its own codes, and -99 is then an ordinary reading.
            if not sheet.table.hints.roles or without_scale("", each.unit)[2] == 1:
                groups[each.variable.casefold(), unit_key(each.unit)].append(each)
    cleaned = {}
    for group in groups.values():
        marks = missing_codes([each.values for each in group], group[0].variable)
        codes = np.concatenate([each.values[mark] for each, mark in zip(group, marks, strict=True)])
        if codes.size:
            held = listed([f"{code:g}" for code in np.unique(codes)])
            cells = counted(codes.size, "cell")
            notes.append(f"{group[0].variable}: {cells} holding {held} read as missing.")
            for each, mark in zip(group, marks, strict=True):
                cleaned[id(each)] = replace(each, values=np.where(mark, np.nan, each.values))
    return [replace(s, entries=[cleaned.get(id(each), each) for each in s.entries]) for s in sheets]


def _unscaled(each: Entries) -> Entries:
    """Return entries that are in tenths or tens of a unit in the unit itself."""
    name, unit, divisor = without_scale(each.variable, each.unit)
    if divisor == 1:
        return each
    return replace(each, variable=name, unit=unit, values=each.values * 100 / (100 * divisor))


def _named_by_source(sheets: list[Sheet], notes: list[str]) -> list[Sheet]:
    """Make each table of an unnamed station a station of its own, if they differ at one time."""
    unnamed = [each for each in sheets if each.stations == [UNNAMED_STATION] and each.entries]
    names = {id(sheet): _name_in(sheet.table.source) for sheet in unnamed}
    if len(set(names.values())) < 2 or len({sheet.times.tz is None for sheet in unnamed}) > 1:
        return sheets
    readings = pd.concat(
        pd.Series(each.values, sheet.times[each.rows].values).dropna().groupby(level=0).first()
        for sheet in unnamed
        for each in sheet.entries
        if each.variable == unnamed[0].entries[0].variable
    )
    # Downloads of one logger may overlap, but then they agree.
    if not (readings.groupby(level=0).nunique() > 1).mean() > 0.25:
        return sheets
    notes.append("The tables name no station and differ at the same times, so each is a station.")
    return [_renamed(each, names[id(each)]) if id(each) in names else each for each in sheets]


def _renamed(sheet: Sheet, station: str) -> Sheet:
    positions = None if sheet.positions is None else sheet.positions.assign(station=station)
    return replace(sheet, stations=[station], positions=positions)


def _name_in(source: str) -> str:
    """Return the name of a source's worksheet or file, less any year or date."""
    name = sheet[1] if (sheet := re.search(r", sheet '(.*)'$", source)) else Path(source).stem
    return re.sub(r"[-_ ]*(?<!\d)(19|20)\d\d([-_]?[0-3]\d){0,2}(?!\d)", "", name) or name


def _one_unit_each(
    sheets: list[Sheet], earlier: dict[str, str], notes: list[str]
) -> tuple[list[Sheet], dict[str, str]]:
    """Return the sheets with one name and one unit for each variable, and those units by name.

    A variable takes the name and the unit of an `earlier` record, or of most of its readings.
    """
    # Names that share a key within one table, like `T (C)` and `T (F)`, are meant to stay apart.
    apart = set()
    for names in [earlier, *([each.variable for each in sheet.entries] for sheet in sheets)]:
        keys = Counter(map(variable_key, {name.casefold() for name in names}))
        apart |= {key for key, count in keys.items() if count > 1}

    def key_of(name: str) -> str:
        return name.casefold() if variable_key(name) in apart else variable_key(name)

    tallies: dict[str, Counter[tuple[str, str]]] = defaultdict(Counter)
    for each in _all_entries(sheets):
        count = int(np.isfinite(each.values).sum())
        tallies[key_of(each.variable)][each.variable, each.unit] += count
    targets = {}
    for key, tally in tallies.items():
        # A stated unit beats none, then the commonest wins, then the first in the alphabet.
        name, unit = min(tally, key=lambda form: (not form[1], -tally[form], form))
        kept = next((known for known in earlier if key_of(known) == key), None)
        targets[key] = (kept, earlier[kept] or unit) if kept else (name, unit)
        notes += _describe_changes(tally, *targets[key], source_of(sheets))

    def converted(each: Entries) -> Entries:
        name, unit = targets[key_of(each.variable)]
        values = each.values
        if each.unit and np.isfinite(values).any():
            factor, offset = conversion(name, variable_key(name), each.unit, unit)
            values = values if (factor, offset) == (1, 0) else values * factor + offset
        return replace(each, variable=name, unit=unit, values=values)

    units = dict(sorted(targets.values(), key=lambda target: target[0].casefold()))
    return [replace(sheet, entries=list(map(converted, sheet.entries))) for sheet in sheets], units


def _describe_changes(
    tally: Counter[tuple[str, str]], name: str, unit: str, source: str
) -> list[str]:
    """Return notes on the readings that are renamed or converted.

    `tally` counts the readings of each name and unit.
    """
    notes = []
    for (old_name, old_unit), count in sorted(tally.items()):
        if not count:
            continue
        readings = f"{name}: {counted(count, 'reading')}"
        if old_name.casefold() != name.casefold():
            notes.append(f"{readings} named '{old_name}' joined to it.")
        if unit and not old_unit:
            notes.append(f"{readings} with no stated unit taken to be in {unit}.")
        elif unit_key(old_unit) != unit_key(unit):
            try:
                factor, offset = conversion(name, variable_key(name), old_unit, unit)
            except InputError as error:
                raise InputError(f"{source}: {error}") from None
            rule = f"times {factor:.5g}"
            if offset:
                rule += f", {offset:+.5g}"
            notes.append(f"{readings} converted from {old_unit} to {unit} ({rule}).")
    return notes


def examine_stamps(
    tables: ReconciledTables, examine: Callable[[pd.DatetimeIndex], Found]
) -> tuple[Found, list[Indices]]:
    """Call `examine` on the sorted, distinct times of all the tables.

    Returns its result and, for each sheet, each row's index into those times. A time that `examine`
    refuses is reported with its file and row.
    """
    sheets = tables.sheets
    times = [sheet.times for sheet in sheets]
    zones = {str(each.tz) for each in times}
    if len(zones) > 1:
        if "None" in zones:
            raise InputError(
                f"{tables.source}: only some files give a time zone. Name the others' with "
                "`timezone`."
            )
        times = [each.tz_convert("UTC") for each in times]
    codes, stamps = pd.factorize(times[0].append(times[1:]), sort=True)
    ends = np.cumsum([len(each) for each in times])
    try:
        found = examine(pd.DatetimeIndex(stamps))
    except StampError as error:
        row = int(np.argmax(codes == error.position))
        sheet = int(np.searchsorted(ends, row, side="right"))
        position = row - int(ends[sheet]) + len(times[sheet])
        raise sheets[sheet].table.error(f"{stamps[error.position]} {error}", position) from None
    except InputError as error:
        raise InputError(f"{tables.source}: {error}") from None
    return found, np.split(codes, ends[:-1])
