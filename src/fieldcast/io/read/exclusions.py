"""Read the table of spells that the option `exclude` names."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.clock import Clock
from fieldcast.data.errors import InputError
from fieldcast.data.record import Record
from fieldcast.data.rejection import Exclusion, Rejection
from fieldcast.io.read.columns import STATION
from fieldcast.io.read.opening import open_tables
from fieldcast.io.read.stamps import read_times
from fieldcast.io.read.table import Table
from fieldcast.options.reading import ReadOptions, RecordOptions

REST_OF_DAY = pd.Timedelta(days=1) - pd.Timedelta(microseconds=1)


def with_rejection(record: Record, options: RecordOptions, is_gathered: bool) -> Record:
    """Give a record the user's rules. A gathered step is excluded if a spell touches it at all."""
    spells = read_exclusions(options)
    if spells and is_gathered:
        first = record.times[0] if record.is_gridded else record.clock.times(np.zeros(1, int))[0]
        clock = Clock.binning(first, record.step)
        spells = tuple(replace(each, start=_start_of_step(each.start, clock)) for each in spells)
    return replace(record, rejection=Rejection(options.reject, spells))


def read_exclusions(options: RecordOptions) -> tuple[Exclusion, ...]:
    """Return the spells of `exclude`, which may have been read already."""
    if options.exclude is None or isinstance(options.exclude, tuple):
        return options.exclude or ()
    reading = ReadOptions(encoding=options.encoding, date_order=options.date_order)
    opening = replace(reading, columns={"time": ("start",)})
    try:
        tables = [each for each, _ in open_tables(options.exclude, "`exclude`", opening, [])]
    except InputError as error:
        if "there are no rows of data" in str(error):  # a check that found nothing wrote it
            return ()
        raise
    if not tables:
        raise InputError(f"{options.exclude}: there is no table of spells here.")
    return tuple(spell for table in tables for spell in _spells(table, reading))


def _spells(table: Table, options: ReadOptions) -> list[Exclusion]:
    station, variable = table.named(STATION), table.named(("variable",))
    if not (station and table.named(("start",)) and table.named(("end",))):
        raise table.error("a table of spells needs the columns 'station', 'start' and 'end'.")
    count = len(table.frame)
    cells = [table.frame[table.column(name)] for name in ("start", "end")]
    text = pd.concat([each.astype(object).where(each.notna(), "").map(str) for each in cells])
    is_given = (text.str.strip() != "").to_numpy()
    limits = np.full(2 * count, "", object)
    if is_given.any():  # both columns are read as one, so that they agree on the order of dates
        both = Table(table.source, text[is_given].to_frame("start or end"), table.hints)
        times = read_times(both, ["start or end"], [], options)
        is_last_day = (np.arange(2 * count) >= count)[is_given] & (times == times.normalize())
        is_last_day &= ~text[is_given].str.contains(":").to_numpy()
        limits[is_given] = [
            each.isoformat() for each in times.where(~is_last_day, times + REST_OF_DAY)
        ]
    names = table.text(station[0]), table.text(variable[0]) if variable else [""] * count
    spells = list(map(Exclusion, *names, limits[:count], limits[count:]))
    for position, spell in enumerate(spells):
        if spell.start and spell.end and pd.Timestamp(spell.end) < pd.Timestamp(spell.start):
            raise table.error("the spell ends before it starts. Correct it.", position)
        if not (spell.station or spell.start or spell.end):
            raise table.error("the spell has neither a station nor a time. Correct it.", position)
    return spells


def _start_of_step(text: str, clock: Clock) -> str:
    if not text or ((time := pd.Timestamp(text)).tz and not clock.zone):
        return text
    times = pd.DatetimeIndex([time])
    if not time.tz:
        times = times.tz_localize(clock.zone, np.ones(1, bool), "shift_forward")
    return clock.times(clock.steps_at(times)[0])[0].isoformat()
