"""The National Data Buoy Center's standard meteorological data, historical and real-time."""

import re
from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, table_at
from fieldcast.io.read.table import Table

TIME = {"#YY": "year", "MM": "month", "DD": "day", "hh": "hour", "mm": "minute"}
NINES = {"WDIR": "999", "MWD": "999", "PRES": "9999", "ATMP": "999", "WTMP": "999", "DEWP": "999"}
"""Of the other columns, 99. That is a real direction, as 999 is a real pressure."""


def find(page: Page) -> int | None:
    first = " ".join(page.head[0]).split() if len(page.head) > 1 else []
    return 0 if first[:5] == list(TIME) and "WSPD" in first else None


def read(page: Page, header: int) -> Iterator[Table]:
    spaced = page.split_at_spaces()
    table = table_at(spaced, header, skip=1).renamed(TIME)
    table = table.rows(~table.text("year").str.startswith("#"))
    units = dict(zip(spaced.head[0][5:], spaced.head[1][5:], strict=False))
    # Files are named like 46097.txt, 46097h2019.txt or, for a month, 4609782019.txt.
    named = re.fullmatch(r"(\w{5})(?:[h1-9abc]\d{4}.*|_\w+)?", page.name)
    yield export(
        table,
        "NOAA NDBC",
        time=list(TIME.values()),
        station=named[1].upper() if named else page.name or "station",
        readings={
            name: Column(unit, missing=("MM", NINES.get(name, "99")))
            for name, unit in units.items()
            if name
        },
        zone="UTC",
        stamps="instant",
    )
