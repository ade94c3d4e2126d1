"""Files and frames to `Readings`."""

from collections.abc import Sequence
from dataclasses import replace

from fieldcast.data.clock import Clock
from fieldcast.data.conventions import Conventions
from fieldcast.data.errors import InputError
from fieldcast.data.places import Places
from fieldcast.data.readings import Readings
from fieldcast.data.timegrid import Step
from fieldcast.io.read.assemble import assemble
from fieldcast.io.read.columns import LATITUDE
from fieldcast.io.read.entries import Sheet, read_sheet
from fieldcast.io.read.opening import Source, open_tables
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.positions import read_covariates, read_places
from fieldcast.io.read.reconcile import ReconciledTables, reconcile
from fieldcast.io.read.table import NoRecord, Table

Data = Source | Sequence[Source]
DEFAULTS = ReadOptions()


def read(
    data: Data,
    *,
    stations: Source | None = None,
    variables: str | Sequence[str] = (),
    step: str | None = None,
    options: ReadOptions = DEFAULTS,
) -> Readings:
    """With `step`, the readings are averaged over steps of that length."""
    length = None if step is None else Step.parse(step)
    record = read_record(data, variables, options, step=length)
    return assemble(record, open_stations(stations, options), length)


def read_record(
    data: Data,
    variables: str | Sequence[str],
    options: ReadOptions,
    *,
    step: Step | Clock | None,
    may_move: bool = False,
    like: Conventions | None = None,
) -> ReconciledTables:
    """Every table's entries, in one set of conventions: `like` those of an earlier record."""
    sources = list(data) if isinstance(data, list | tuple) else [data]
    wanted = [variables] if isinstance(variables, str) else list(variables)
    notes, sheets, refusals = list[str](), list[Sheet](), list[NoRecord]()
    for source in sources:
        for table, is_optional in open_tables(source, "the frame", options, notes):
            try:
                sheets.append(read_sheet(table, wanted, options, may_move))
            except NoRecord as error:
                if not is_optional:
                    raise
                refusals.append(error)
                notes.append(f"{table.source}: not a table of readings, so left out.")
    if not sheets:
        raise (
            refusals[0]
            if refusals
            else InputError(" ".join(["There is no table to read.", *notes]))
        )
    record = reconcile(sheets, wanted, step, like or Conventions())
    return replace(record, notes=[*notes, *record.notes])


def open_stations(stations: Source | None, options: ReadOptions = DEFAULTS) -> Table | None:
    return None if stations is None else _table_of_places(stations, "the stations frame", options)


def open_places(places: Source, options: ReadOptions = DEFAULTS) -> Places:
    table = _table_of_places(places, "the places frame", options)
    names, positions = read_places(table)
    return Places(tuple(names), positions, covariates=read_covariates(table))


def _table_of_places(source: Source, frame_name: str, options: ReadOptions) -> Table:
    """Of several, as in a workbook, the shortest with a latitude."""
    tables = [
        table
        for table, _ in open_tables(source, frame_name, ReadOptions(encoding=options.encoding), [])
    ]
    if not tables:
        raise InputError(f"{source}: there is no table here.")
    return max(tables, key=lambda table: (bool(table.named(LATITUDE)), -len(table.frame)))
