"""The Swedish Meteorological and Hydrological Institute's open observations."""

from collections.abc import Iterator
from itertools import dropwhile, pairwise, takewhile

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table


def find(page: Page) -> int | None:
    if not page.head or page.head[0][:1] != ["Stationsnamn"]:
        return None
    return find_header(page, "Kvalitet")


def read(page: Page, header: int) -> Iterator[Table]:
    table, preamble = table_at(page, header), page.head[:header]
    units = {row[0]: row[-1] for row in _under(preamble, "Parameternamn")}
    # Daily and monthly files name the day or month that a value stands for.
    periods = table.named(("representativtdygn", "representativmånad"))
    time = periods or [table.column("Datum"), table.column("Tid")]
    names = list(table.frame.columns)
    readings = {
        # G is checked and approved; Y is suspect, aggregated or not yet checked.
        name: Column(units.get(name, ""), provisional=table.text(flag) != "G")
        for name, flag in pairwise(names)
        if flag.startswith("Kvalitet")
    }
    middle = table.text(time[0]).iloc[len(table.frame) // 2]
    places = sorted(_under(preamble, "Tidsperiod"))
    place = [row for row in places if row[0][: len(middle)] <= middle][-1:] or places[:1]
    yield export(
        table,
        "SMHI",
        time=time,
        station=preamble[1][1],
        position=(place[0][-2], place[0][-1]) if place else None,
        readings=readings,
        zone=None if periods else "UTC",
        stamps="start" if periods else "instant",
    )


def _under(rows: list[list[str]], heading: str) -> list[list[str]]:
    """The rows of one of the preamble's small tables."""
    cells = ([cell for cell in row if cell] for row in rows)
    from_heading = dropwhile(lambda row: not (row and row[0].startswith(heading)), cells)
    return list(takewhile(bool, from_heading))[1:]
