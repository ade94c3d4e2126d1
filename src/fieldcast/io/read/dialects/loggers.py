"""Exports of loggers, flux towers and databases. Each has a pair of functions: see `Dialect`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce

from fieldcast.io.read.columns import STATION
from fieldcast.io.read.dialects.describe import by_pattern, describe_export, in_capitals
from fieldcast.io.read.header import preamble_facts
from fieldcast.io.read.raw_table import RawTable, find_header, stacked_tables, table_at
from fieldcast.io.read.table import Column, Table
from fieldcast.io.read.time_columns import find_time_columns

FLUX_COLUMNS = {
    r"TIMESTAMP.*|.*_(QC|TEST|SSITC)(_.*)?|NIGHT": None,
    r"P(_RAIN|_SNOW)?(_F|_PI_F|_ERA)?[_\d]*": Column("mm", kind="amount"),
    r"T[AS](_.*)?": Column("degC"),
    r"WD(_F|_PI_F)?[_\d]*": Column("degree", kind="direction"),
    r"(H|LE|G|NETRAD|[SL]W_(IN|OUT))(_.*)?": Column("W/m2"),
    r".*": Column(),
}
FLUX_NAME = re.compile(r"(?i)(T[AS]|W[DS]|[HP]|LE|FC|NEE|GPP|F?CH4|CO2|RH|VPD|SWC?|PPFD)([_ ]|$)")


def find_fluxnet(raw: RawTable) -> int | None:
    header = find_header(raw, "TIMESTAMP_START", "TIMESTAMP_END")
    # Power loggers have these two columns as well.
    return header if header is not None and any(map(FLUX_NAME.match, raw.head[header])) else None


def read_fluxnet(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the half hours or hours of FLUXNET and AmeriFlux, in local standard time."""
    table = in_capitals(table_at(raw, header))
    readings = by_pattern(table, FLUX_COLUMNS, missing=("-9999",))
    for name, column in readings.items():
        # Above 0, the value was filled in. In files of weeks, a QC column holds shares instead.
        if f"{name}_QC" in table.frame and table.looks_like("TIMESTAMP_START", r"\d{12}"):
            readings[name] = replace(column, invalid=table.text(f"{name}_QC").str.match("[1-9]"))
    site = re.search(r"(?<=_)[A-Z]{2}-\w{3}(?=_)", raw.name)
    named = preamble_facts(raw.head[:header], raw.separator).get("station")
    yield describe_export(
        table,
        "FLUXNET or AmeriFlux",
        time=[table.column("TIMESTAMP_START")],
        station=named or (site[0] if site else raw.name or "station"),
        readings=readings,
        stamps="start",
    )


HOBO_COLUMN = re.compile(r"(.+?)(?:, (.*?))? ?\WLGR S/N: (\d+)(?:, SEN S/N: (\d+))?.*", re.I)


def find_hobo(raw: RawTable) -> int | None:
    rows = enumerate(raw.head[:20])
    return next((at for at, row in rows if any(map(HOBO_COLUMN.match, row[:9]))), None)


def read_hobo(raw: RawTable, header: int) -> Iterator[Table]:
    """Read an export of Onset's HOBOware. Columns with no unit record events."""
    table = table_at(raw, header)
    found = [each for each in map(HOBO_COLUMN.match, table.frame.columns) if each]
    names = [each[1] for each in found]
    renamed = {
        each[0]: each[1] if names.count(each[1]) == 1 else f"{each[1]} {each[4]} ({each[2]})"
        for each in found
        if each[2]
    }
    yield describe_export(
        table.renamed(renamed),
        "Onset HOBO",
        time=find_time_columns(table),
        station=found[0][3],
        readings={renamed[each[0]]: Column(each[2]) for each in found if each[2]},
        stamps="instant",
    )


INFLUX_OWN = ("result", "table", "_start", "_stop", "_measurement")


def find_influx(raw: RawTable) -> int | None:
    return find_header(raw, "result", "table", "_time")


def read_influx(raw: RawTable, header: int) -> Iterator[Table]:
    """Read InfluxDB's annotated CSV, which has a block for each set of tags."""
    at = [cell.strip() for cell in raw.head[header]].index
    for table in stacked_tables(raw, "result", date_column=None, column=at("result")):
        if not {"_field", "_value"} <= set(table.frame):  # pivoted, which makes it a plain table
            frame = table.frame.drop(columns=list(INFLUX_OWN), errors="ignore")
            yield replace(table, frame=frame).hinted(format="InfluxDB")
            continue
        tags = [name for name in table.frame.columns if name not in INFLUX_OWN and name[0] != "_"]
        keys = table.named(STATION)[:1] or tags or table.named(("measurement",))
        names = [table.text(name).astype(str) for name in keys]
        yield describe_export(
            table,
            "InfluxDB",
            time=["_time"],
            station=reduce(lambda left, right: left + " " + right, names) if names else "station",
            variable=table.text("_field"),
            readings={"_value": Column()},
        )


TOA5_NO_READING = ("NAN", "INF", "-INF", "-7999", "7999", "-6999", "-2147483648")


def find_toa5(raw: RawTable) -> int | None:
    return 1 if len(raw.head) > 3 and raw.head[0][:1] == ["TOA5"] else None


def read_toa5(raw: RawTable, header: int) -> Iterator[Table]:
    """Read Campbell Scientific's TOA5.

    Its first rows give the logger, then the names, units and statistics.
    """
    table = table_at(raw, header, skip=2)
    units = dict(zip(raw.head[1], raw.head[2], strict=False))
    totals = [name for name, how in zip(raw.head[1], raw.head[3], strict=False) if how == "Tot"]
    yield describe_export(
        table,
        "Campbell TOA5",
        time=[table.column("TIMESTAMP")],
        station="".join(raw.head[0][1:2]) or raw.name or "station",
        readings={
            name: Column(
                units.get(name, ""),
                missing=TOA5_NO_READING,
                kind="amount" if name in totals else None,
            )
            for name in table.frame.columns
            # Besides the counter, a table may hold the time of a maximum, whose unit is TS.
            if name.casefold() not in ("timestamp", "record", "latitude", "longitude")
            and units.get(name) != "TS"
            and not name.endswith(("_TMx", "_TMn"))
        },
        stamps="end",
    )
