"""Agencies' exports. In each module, `find` gives the header's row, and `read` the tables."""

from fieldcast.io.read.dialects import (
    coops,
    cpcb,
    eea,
    epa_aqs,
    epa_daily,
    ghcn,
    ndbc,
    openaq,
    prsa,
    purpleair,
    sensor_community,
    smhi,
    toa5,
    uci,
    ukair,
    usgs,
)
from fieldcast.io.read.page import Page
from fieldcast.io.read.table import Table

DIALECTS = (
    *(coops, cpcb, eea, epa_aqs, epa_daily, ghcn, ndbc, openaq),
    *(prsa, purpleair, sensor_community, smhi, toa5, uci, ukair, usgs),
)


def is_export(page: Page) -> bool:
    return any(dialect.find(page) is not None for dialect in DIALECTS)


def first_data_row(page: Page) -> int:
    """Of an export: the first under its header, and under any rows of units."""
    return min(int(table.frame.index[0]) for table in read_export(page) or ()) - 1


def read_export(page: Page) -> list[Table] | None:
    for dialect in DIALECTS:
        if (header := dialect.find(page)) is not None:
            return list(dialect.read(page, header))
    return None
