"""Bring several tables to one name and unit for each variable, and one meaning of a time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.timegrid import StampError, Step
from fieldcast.data.units import conversion, unit_key
from fieldcast.data.variables import Conventions, is_wanted, variable_key
from fieldcast.data.wording import counted, listed
from fieldcast.io.read.alignment import one_convention, without_jitter
from fieldcast.io.read.entries import Entries, Sheet
from fieldcast.io.read.numbers import missing_codes

Found = TypeVar("Found")


@dataclass(frozen=True)
class ReconciledTables:
    """Parsed tables that agree on each variable's name and unit, and on what a time means."""

    sheets: list[Sheet]
    conventions: Conventions
    """What the tables agree on. Its units name every variable, sorted."""
    notes: list[str]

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
    sheets, units = _one_unit_each(_without_missing_codes(sheets, notes), like.units, notes)
    if isinstance(step, Step) or (step and step.is_binned):
        return gathered(ReconciledTables(sheets, Conventions(units), notes))
    sheets = without_jitter(sheets, notes)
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
    for each in _all_entries(sheets):
        groups[each.variable.casefold(), unit_key(each.unit)].append(each)
    cleaned = {}
    for group in groups.values():
        marks = missing_codes([each.values for each in group])
        codes = np.concatenate([each.values[mark] for each, mark in zip(group, marks, strict=True)])
        if codes.size:
            held = listed([f"{code:g}" for code in np.unique(codes)])
            cells = counted(codes.size, "cell")
            notes.append(f"{group[0].variable}: {cells} holding {held} read as missing.")
            for each, mark in zip(group, marks, strict=True):
                cleaned[id(each)] = replace(each, values=np.where(mark, np.nan, each.values))
    return [replace(s, entries=[cleaned.get(id(each), each) for each in s.entries]) for s in sheets]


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
