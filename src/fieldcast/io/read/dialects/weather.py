"""Exports of weather stations and buoys. Each has a pair of functions: see `Dialect`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta, timezone
from itertools import dropwhile, pairwise, takewhile

from fieldcast.data.units import split_unit
from fieldcast.io.read.dialects.describe import (
    by_pattern,
    describe_export,
    in_capitals,
    position_in,
)
from fieldcast.io.read.raw_table import RawTable, find_header, stacked_tables, table_at
from fieldcast.io.read.table import Column, Table, plain_name

DWD_COLUMNS = {
    r"STATIONS_ID|MESS_DATUM.*|QN.*|EOR|.*_(I|IND|TEXT)|RSK?F|WRTR|STRUKTUR_VERSION": None,
    r"R1|RSK?|RWS_10|RS_0[15]|MO_RR": Column("mm", kind="amount"),
    r"SDK|SD_10": Column("h", kind="amount"),
    r"SD_SO": Column("min", kind="amount"),
    r"D|DD|DD_10|DX_10": Column("degree", missing=("990",), kind="direction"),
    r"F|F[FMX]|F[FX]_10": Column("m/s"),
    r"T[TDF](_TU|_10|_STD)?|T[MXNG]K|TM5_10": Column("degC"),
    r"P|P0|PM|PP_10": Column("hPa"),
    r"RF_\w+|UPM": Column("%"),
    r"V_N|N": Column("okta", missing=("-1",)),
    r".*": Column(),
}


def find_dwd(raw: RawTable) -> int | None:
    header = find_header(raw, "STATIONS_ID", "MESS_DATUM")
    return find_header(raw, "Stations_id", "von_datum", "bis_datum") if header is None else header


def read_dwd(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the German Weather Service's station files. Its files of metadata yield nothing."""
    if find_header(raw, "MESS_DATUM") is None:
        return
    table = in_capitals(table_at(raw, header))
    stamps = table.text("MESS_DATUM").astype(str)
    is_daily = len(stamps.iloc[0]) == 8
    if stamps.str.fullmatch(r"\d{12}").all():  # minutes were in Central European Time until 2000
        offsets = stamps.lt("2000").map({True: "+01:00", False: "Z"})
        iso = stamps.str.replace(r"(....)(..)(..)(..)(..)", r"\1-\2-\3 \4:\5", regex=True)
        table = replace(table, frame=table.frame.assign(**{str(stamps.name): iso + offsets}))
    yield describe_export(
        table,
        "DWD",
        time=[str(stamps.name)],
        station=table.text("STATIONS_ID"),
        readings=by_pattern(table, DWD_COLUMNS, missing=("-999",)),
        zone=None if is_daily else "UTC",
        local_zone="UTC",
        stamps="start" if is_daily else "end",
    )


def find_eccc(raw: RawTable) -> int | None:
    return find_header(raw, "Station Name", "Climate ID", "Date/Time")


def read_eccc(raw: RawTable, header: int) -> Iterator[Table]:
    """Read Environment Canada's hours, days and months. Each reading has a flag named after it."""
    table = table_at(raw, header)
    readings = {}
    for name in table.frame.columns:
        for flag in table.named((plain_name(name) + "flag",)):
            marks, is_direction = table.text(flag), "deg)" in name.casefold()
            readings[name] = Column(
                split_unit(name)[1],
                # A and F mark totals of several days, and E an estimate.
                invalid=marks.isin(["A", "F"]),
                provisional=marks == "E",
                missing=("0",) if is_direction else (),  # calm
                kind="direction" if is_direction else "level" if "on Grnd" in name else None,
            )
    yield describe_export(
        table,
        "Environment Canada",
        time=[table.column("Date/Time")],
        station=table.text("Station Name"),
        position=position_in(table, "latitude", "longitude"),
        readings=readings,
        stamps="end" if table.named(("time",)) else "start",
    )


GHCN_CORE_ELEMENTS = {"PRCP", "SNOW", "SNWD", "TMAX", "TMIN", "TAVG"}
GHCN_BULK_HEADER = ["STATION", "DATE", "LATITUDE", "LONGITUDE", "ELEVATION", "NAME"]
GHCN_ELEMENTS = {
    # WT and WV mark types of weather, and PGTM and FMTM are times of day.
    r"DATE|NAME|W[TV]..|PGTM|FMTM": None,
    r"T(MAX|MIN|AVG|OBS|AXN)|ADPT|AWBT|MDT[NX]|M[NX]PN|S[NX]\d\d": Column("0.1 degC"),
    r"PRCP|EVAP|WESF": Column("0.1 mm", kind="amount"),
    r"MDPR|MDEV|WESD|THIC": Column("0.1 mm"),
    r"AWND|WSF.": Column("0.1 m/s"),
    r"AS[LT]P": Column("0.1 hPa"),
    r"SNOW|SNWD": Column("mm"),
    r"WDF.|AWDR": Column("degree", kind="direction"),
    r"[A-Z][A-Z\d]{3}": Column(),
}
"""The elements, with the units of the bulk files."""


def find_ghcn(raw: RawTable) -> int | None:
    names = {cell.strip() for cell in raw.head[0]} if raw.head else set()
    return 0 if {"STATION", "DATE"} <= names and names & GHCN_CORE_ELEMENTS else None


def read_ghcn(raw: RawTable, header: int) -> Iterator[Table]:
    """Read NOAA's GHCN-Daily, as a bulk file or as ordered from Climate Data Online.

    An order does not say which units were chosen.
    """
    table = table_at(raw, header)
    readings = by_pattern(table, GHCN_ELEMENTS, missing=("-9999",))
    has_decimals = any(table.looks_like(name, r".*\.", share=0) for name in readings)
    is_bulk = list(table.frame.columns[:6]) == GHCN_BULK_HEADER and not has_decimals
    for name, column in readings.items():
        # The second attribute is the quality flag, which is blank if no check failed.
        flags = f"{name}_ATTRIBUTES"
        failed = table.text(flags).str.match(r"[^,]*, *[A-Z]") if flags in table.frame else None
        if not is_bulk:
            nines = () if "hPa" in column.unit else ("9999",)
            column = replace(column, unit="", missing=column.missing + nines)
        readings[name] = replace(column, invalid=failed)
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


KNMI_COLUMNS = {
    r"T|T[DGNXZ]|T10N": Column("0.1 degC"),
    r"F[HFXG]|FH[XN]|FXX|FHVEC": Column("0.1 m/s"),
    r"RH|RD|EV24": Column("0.1 mm", kind="amount"),
    r"RHX": Column("0.1 mm"),
    r"SQ|DR": Column("0.1 h", kind="amount"),
    r"Q": Column("J/cm2", kind="amount"),
    r"P|P[GXN]": Column("0.1 hPa"),
    r"U|U[GXN]|SP": Column("%"),
    r"DD|DDVEC": Column("degree", missing=("0", "990"), kind="direction"),  # calm, and variable
    r"N|NG": Column("okta", missing=("9",)),  # the sky is obscured
}
"""The other columns hold codes, or the hour of an extreme."""


def find_knmi(raw: RawTable) -> int | None:
    return find_header(raw, "STN", "YYYYMMDD")


def read_knmi(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the hours and days of the Netherlands' weather service, which are in tenths."""
    table = in_capitals(table_at(raw, header))
    hours = table.named(("hh", "h"))[:1]
    readings = by_pattern(table, KNMI_COLUMNS)
    traces = {
        name: table.text(name).astype(str).replace("-1", "0")
        for name in readings.keys() & {"RH", "RHX", "SQ"}
    }
    yield describe_export(
        replace(table, frame=table.frame.assign(**traces)),
        "KNMI",
        time=[table.column("YYYYMMDD"), *hours],
        station=table.text("STN"),
        readings=readings,
        zone="UTC" if hours else None,
        stamps="end" if hours else "start",
    )


NDBC_NAMES = {"#YY": "year", "YYYY": "year", "YY": "year", "MM": "month", "DD": "day"}
NDBC_NAMES |= {"hh": "hour", "mm": "minute", "WD": "WDIR", "DIR": "WDIR", "SPD": "WSPD"}
NDBC_NAMES |= {"BAR": "PRES", "BARO": "PRES", "GSP": "GST", "GMN": "GTIME"}
"""The time's columns, and today's names for the columns of files from before 2007."""
NDBC_COLUMNS = {
    r"[a-z]+|GTIME": None,
    r"WDIR|MWD|GDR": Column("degT", missing=("999",), kind="direction"),
    r"PRES": Column("hPa", missing=("9999",)),
    r"ATMP|WTMP|DEWP": Column("degC", missing=("999",)),
    r"WSPD|GST": Column("m/s", missing=("99",)),
    r".*": Column(missing=("99",)),
}
"""Each has its own code for no reading, as 99 is a real direction and 999 a real pressure."""


def find_ndbc(raw: RawTable) -> int | None:
    first = [NDBC_NAMES.get(name, name) for name in raw.head[0][:99]] if raw.head else []
    return (
        0
        if first[:4] == ["year", "month", "day", "hour"] and "WSPD" in first and "MM" in raw.head[0]
        else None
    )


def read_ndbc(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the National Data Buoy Center's weather and continuous winds, past and real-time."""
    units = [row for row in raw.head[1:2] if row[:1] == ["#yr"]]
    table = table_at(raw, header, skip=len(units)).renamed(NDBC_NAMES)
    table = table.rows(~table.text("year").str.startswith("#"))
    stated = dict(zip(table.frame.columns, units[0] if units else (), strict=False))
    # Files are named like 46097.txt, 46097h2019.txt or, for a month, 4609782019.txt.
    named = re.fullmatch(r"(\w{5})(?:[h1-9abc]\d{4}.*|_\w+)?", raw.name)
    yield describe_export(
        table,
        "NOAA NDBC",
        time=[name for name in table.frame.columns[:5] if name.islower()],
        station=named[1].upper() if named else raw.name or "station",
        readings={
            name: replace(column, unit=stated.get(name, column.unit))
            for name, column in by_pattern(table, NDBC_COLUMNS, missing=("MM",)).items()
        },
        zone="UTC",
        stamps="instant",
    )


def find_open_meteo(raw: RawTable) -> int | None:
    places = find_header(raw, "latitude", "longitude", "utc_offset_seconds")
    return None if places is None else find_header(raw, "time")


def read_open_meteo(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the longest block of an Open-Meteo export, under its table of places."""
    at = list(map(plain_name, raw.head[header])).index("time")
    blocks = list(stacked_tables(raw, raw.head[header][at].strip(), at, at))
    table = max(blocks, key=lambda block: len(block.frame)) if blocks else table_at(raw, header)
    time, above = table.column("time"), find_header(raw, "utc_offset_seconds") or 0
    names = list(map(plain_name, raw.head[above]))
    rows = [dict(zip(names, map(str.strip, row), strict=False)) for row in raw.head[above:header]]
    places = [row for row in rows if re.fullmatch(r"-?\d+(\.0)?", row.get("utcoffsetseconds", ""))]
    has_hours = table.looks_like(time, r".*:|\d+\.\d")
    for place in places:
        own, offset = place.get("locationid"), timedelta(seconds=float(place["utcoffsetseconds"]))
        yield describe_export(
            table.rows(table.text("location_id") == own) if own else table,
            "Open-Meteo",
            time=[time],
            station=f"{place['latitude']},{place['longitude']}",
            position=(place["latitude"], place["longitude"]),
            readings={
                name: Column("".join(re.findall(r"\((.*)\)", name)))
                for name in table.frame.columns
                if not re.fullmatch(r"(?i)time|location.id|.*\((iso8601|wmo code|unixtime)\)", name)
            },
            zone=str(timezone(offset)) if has_hours else None,
            stamps="end" if has_hours else "start",
            notes=("blocks at other steps left out.",) if blocks[1:] else (),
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
        name: Column(
            units.get(name, ""),
            provisional=table.text(flag) != "G",
            missing=("113",) if "molnmängd" in name else (),  # the sky is obscured
        )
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
