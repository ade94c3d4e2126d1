"""Exports of weather stations, buoys and loggers. Each has a pair of functions: see `Dialect`."""

import re
from collections.abc import Iterator
from itertools import dropwhile, pairwise, takewhile

from fieldcast.io.read.dialects.describe import describe_export, position_in
from fieldcast.io.read.raw_table import RawTable, find_header, table_at
from fieldcast.io.read.table import Column, Table

GHCN_CORE_ELEMENTS = {"PRCP", "SNOW", "SNWD", "TMAX", "TMIN", "TAVG"}


def find_ghcn(raw: RawTable) -> int | None:
    names = {cell.strip() for cell in raw.head[0]} if raw.head else set()
    return 0 if {"STATION", "DATE"} <= names and names & GHCN_CORE_ELEMENTS else None


def read_ghcn(raw: RawTable, header: int) -> Iterator[Table]:
    """Read NOAA's GHCN-Daily, from Climate Data Online.

    The file does not say which units were ordered.
    """
    table = table_at(raw, header)
    readings = {}
    for name in table.frame.columns:
        # WT and WV mark types of weather, and PGTM and FMTM are times of day.
        if re.fullmatch(r"(?!DATE|NAME|WT|WV|PGTM|FMTM)[A-Z][A-Z\d]{3}", name):
            # The second attribute is the quality flag, which is blank if no check failed.
            flags = f"{name}_ATTRIBUTES"
            failed = table.text(flags).str.match(r"[^,]*, *[A-Z]") if flags in table.frame else None
            readings[name] = Column(invalid=failed, missing=("-9999", "9999"))
    yield describe_export(
        table,
        "NOAA GHCN-Daily",
        time=["DATE"],
        station=table.text("STATION"),
        position=position_in(table, "latitude", "longitude"),
        readings=readings,
        date_order="month-first",
        stamps="start",
    )


NDBC_TIME = {"#YY": "year", "MM": "month", "DD": "day", "hh": "hour", "mm": "minute"}
NDBC_NINES = {
    "WDIR": "999",
    "MWD": "999",
    "PRES": "9999",
    "ATMP": "999",
    "WTMP": "999",
    "DEWP": "999",
}
"""The codes for no reading.

Other columns use 99, which is a real direction, as 999 is a real pressure.
"""


def find_ndbc(raw: RawTable) -> int | None:
    first = " ".join(raw.head[0]).split() if len(raw.head) > 1 else []
    return 0 if first[:5] == list(NDBC_TIME) and "WSPD" in first else None


def read_ndbc(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the National Data Buoy Center's standard meteorological data, past and real-time."""
    spaced = raw.split_at_spaces()
    table = table_at(spaced, header, skip=1).renamed(NDBC_TIME)
    table = table.rows(~table.text("year").str.startswith("#"))
    units = dict(zip(spaced.head[0][5:], spaced.head[1][5:], strict=False))
    # Files are named like 46097.txt, 46097h2019.txt or, for a month, 4609782019.txt.
    named = re.fullmatch(r"(\w{5})(?:[h1-9abc]\d{4}.*|_\w+)?", raw.name)
    yield describe_export(
        table,
        "NOAA NDBC",
        time=list(NDBC_TIME.values()),
        station=named[1].upper() if named else raw.name or "station",
        readings={
            name: Column(unit, missing=("MM", NDBC_NINES.get(name, "99")))
            for name, unit in units.items()
            if name
        },
        zone="UTC",
        stamps="instant",
    )


def find_smhi(raw: RawTable) -> int | None:
    if not raw.head or raw.head[0][:1] != ["Stationsnamn"]:
        return None
    return find_header(raw, "Kvalitet")


def read_smhi(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the Swedish Meteorological and Hydrological Institute's open observations."""
    table = table_at(raw, header)
    preamble = raw.head[:header]
    units = {row[0]: row[-1] for row in _smhi_preamble_table(preamble, "Parameternamn")}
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
    # A station that has moved is put where it stood in the middle of the table.
    middle = table.text(time[0]).iloc[len(table.frame) // 2]
    places = sorted(_smhi_preamble_table(preamble, "Tidsperiod"))
    place = [row for row in places if row[0][: len(middle)] <= middle][-1:] or places[:1]
    yield describe_export(
        table,
        "SMHI",
        time=time,
        station=preamble[1][1],
        position=(place[0][-2], place[0][-1]) if place else None,
        readings=readings,
        zone=None if periods else "UTC",
        stamps="start" if periods else "instant",
    )


def _smhi_preamble_table(rows: list[list[str]], heading: str) -> list[list[str]]:
    """Return the rows under a heading of the preamble, up to the next blank row."""
    cells = ([cell for cell in row if cell] for row in rows)
    from_heading = dropwhile(lambda row: not (row and row[0].startswith(heading)), cells)
    return list(takewhile(bool, from_heading))[1:]


TOA5_NO_READING = ("NAN", "INF", "-INF", "-7999", "7999", "-6999")


def find_toa5(raw: RawTable) -> int | None:
    return 1 if len(raw.head) > 3 and raw.head[0][:1] == ["TOA5"] else None


def read_toa5(raw: RawTable, header: int) -> Iterator[Table]:
    """Read Campbell Scientific's TOA5.

    Its first rows give the logger, then the names, units and statistics.
    """
    table = table_at(raw, header, skip=2)
    units = dict(zip(raw.head[1], raw.head[2], strict=False))
    yield describe_export(
        table,
        "Campbell TOA5",
        time=[table.column("TIMESTAMP")],
        station="".join(raw.head[0][1:2]) or raw.name or "station",
        readings={
            name: Column(units.get(name, ""), missing=TOA5_NO_READING)
            for name in table.frame.columns
            # Besides the counter, a table may hold the time of a maximum, whose unit is TS.
            if name not in ("TIMESTAMP", "RECORD")
            and units.get(name) != "TS"
            and not name.endswith(("_TMx", "_TMn"))
        },
        stamps="end",
    )
