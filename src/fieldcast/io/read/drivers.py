"""Set apart the variables that are read only as drivers, so that they shape no result's rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fieldcast.data.errors import InputError
from fieldcast.data.holidays import holiday_dates, is_calendar
from fieldcast.data.record import Record
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import Conventions, is_wanted
from fieldcast.data.wording import listed
from fieldcast.io.read.alignment import usual_spacing
from fieldcast.io.read.assemble import assemble
from fieldcast.io.read.entries import Entries, Sheet
from fieldcast.io.read.reconcile import ReconciledTables, reconcile, source_of
from fieldcast.io.read.table import Table


def check_drivers(names: Sequence[str], sheets: Sequence[Sheet], like: Conventions) -> None:
    """Refuse a driver that is no calendar, and no variable of these tables or of earlier ones."""
    found = {each.variable for sheet in sheets for each in sheet.entries} | set(like.units)
    for name in names:
        if is_calendar(name):
            holiday_dates(name)
        elif not any(is_wanted(variable, [name]) for variable in found):
            offered = listed(sorted({each for sheet in sheets for each in sheet.variables}))
            raise InputError(
                f"{source_of(sheets)}: `driver` names '{name}', which is neither a variable with "
                f"numbers nor a calendar like holidays:DE. There is: {offered}."
            )


def split_sheets(sheets: list[Sheet], wanted: Sequence[str]) -> tuple[list[Sheet], list[Sheet]]:
    """Return the sheets of the wanted variables, and those of all the others."""
    own, others = [], []
    for sheet in sheets:
        theirs = [each for each in sheet.entries if not is_wanted(each.variable, wanted)]
        ours = [each for each in sheet.entries if is_wanted(each.variable, wanted)]
        if not theirs:
            own.append(sheet)
        own += _with_only(sheet, ours) if theirs else []
        others += _with_only(sheet, theirs)
    return own or sheets, others


def _with_only(sheet: Sheet, entries: list[Entries]) -> list[Sheet]:
    """Return the sheet with these entries, less the stations and times that only others have."""
    has_readings = np.zeros(len(sheet.stations), bool)
    for each in entries:
        has_readings[each.stations[np.isfinite(each.values)]] = True
    if not has_readings.any():
        return []
    places, is_used, kept = np.cumsum(has_readings) - 1, np.zeros(len(sheet.times), bool), []
    for each in entries:
        stays = has_readings[each.stations]
        rows = np.arange(len(sheet.times))[each.rows][stays]
        is_used[rows] = True
        kept.append(
            replace(
                each,
                rows=rows,
                stations=places[each.stations[stays]],
                values=each.values[stays],
                provisional=None if each.provisional is None else each.provisional[stays],
            )
        )
    # An unused row takes another's time, so that all keep their numbers for any message.
    times = sheet.times.where(is_used, sheet.times[is_used][0])
    stations = [name for name, stays in zip(sheet.stations, has_readings, strict=True) if stays]
    return [replace(sheet, times=times, stations=stations, entries=kept)]


def kinds_in(
    tables: ReconciledTables, kinds: Mapping[str, str], sheets: list[Sheet]
) -> dict[str, str]:
    """Return the given kinds less those that are meant only for the drivers in `sheets`."""
    drivers = [each.variable for sheet in sheets for each in sheet.entries]
    return {
        given: kind
        for given, kind in kinds.items()
        if any(is_wanted(name, [given]) for name in tables.conventions.units)
        or not any(is_wanted(name, [given]) for name in drivers)
    }


def with_driver_record(
    record: Record,
    sheets: list[Sheet],
    stations: Table | None,
    kinds: Mapping[str, str],
    like: Conventions,
    may_gather: bool,
) -> Record:
    """Give a record these sheets' readings as drivers, on a grid of their own.

    If the user gave a step, they `may_gather` into the record's, as they need keep to none.
    """
    if not sheets:
        return record
    spacing = min(filter(None, map(usual_spacing, sheets)), default=None)
    step = record.step if may_gather and spacing and spacing < record.step.duration else None
    if len({time for sheet in sheets for time in sheet.times.unique()[:2]}) == 1:
        step = Step.parse("1s")  # a day's update may hold one time alone, which shows no step
    tables = reconcile(sheets, (), step, replace(like, stamps="start"))
    names = tables.conventions.units
    own = {
        given: kind for given, kind in kinds.items() if any(is_wanted(n, [given]) for n in names)
    }
    drivers = replace(assemble(tables, stations, step, own), rejection=record.rejection)
    if (drivers.times.tz is None) != (record.clock.zone is None):
        raise InputError(
            f"{tables.source}: either the drivers or the readings give a time zone, but not both. "
            "Name the others' with `timezone`."
        )
    notes = tuple(dict.fromkeys((*record.notes, *tables.notes)))
    return replace(record, driver_record=drivers, notes=notes)
