"""Exports of tide gauges and river gauges. Each has a pair of functions: see `Dialect`."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from fieldcast.data.units import find_unit
from fieldcast.io.read.dialects.describe import describe_export, position_in
from fieldcast.io.read.raw_table import HEAD_ROWS, RawTable, find_header, stacked_tables, table_at
from fieldcast.io.read.table import Column, Table, plain_name


def find_coops(raw: RawTable) -> int | None:
    return find_header(raw, "Date Time", "Water Level", "Sigma")


def read_coops(raw: RawTable, header: int) -> Iterator[Table]:
    """Read NOAA CO-OPS water levels. The file gives no station, unit, datum or zone."""
    table = table_at(raw, header)
    # I is inferred; F, R, L and T mark flat, fast and extreme spells, as a real surge can be.
    doubts = [table.text(flag) == "1" for flag in table.named(("i", "f", "r", "l", "t"))]
    doubts += [table.text(level) == "p" for level in table.named(("quality",))]
    provisional = pd.concat(doubts, axis=1).any(axis=1) if doubts else None
    number = re.search(r"(?<!\d)\d{7}(?!\d)", raw.name)
    yield describe_export(
        table,
        "NOAA CO-OPS",
        time=[table.column("Date Time")],
        station=number[0] if number else raw.name or "station",
        readings={table.column("Water Level"): Column(provisional=provisional)},
        stamps="instant",
    )


USGS_OFFSETS = {
    "UTC": 0,
    "GMT": 0,
    "AST": -4,
    "EDT": -4,
    "EST": -5,
    "CDT": -5,
    "CST": -6,
    "MDT": -6,
}
USGS_OFFSETS |= {"MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10, "GST": 10}
USGS_PARAMETERS = {"00060": "Discharge, cubic feet per second", "00065": "Gage height, feet"}
USGS_PARAMETERS |= {"00010": "Temperature, water, degrees Celsius"}
USGS_PARAMETERS |= {"00045": "Precipitation, total, inches"}
"""The descriptions of the parameter codes, for files that have none."""
USGS_STATISTICS = {"": "", "00003": "", "00006": "", "00011": ""}
USGS_STATISTICS |= {"00001": ", maximum", "00002": ", minimum"}
USGS_UNIT = r" per |units|percent"


def find_usgs(raw: RawTable) -> int | None:
    header = find_header(raw, "agency_cd", "site_no", "datetime")
    # The comments on many sites push the first header out of the head.
    is_named = any("waterdata.usgs.gov" in cell for row in raw.head for cell in row)
    is_all_comments = is_named and all(row[0].startswith("#") for row in raw.head if row)
    return 0 if is_all_comments and len(raw.head) == HEAD_ROWS else header


def read_usgs(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the US Geological Survey's tab-separated RDB files, with a block for each site."""
    comments = "\n".join(cell for cell in raw.body(0, ragged=True)[0] if cell.startswith("#"))
    for table in stacked_tables(raw, "agency_cd", date_column=2):
        readings, renamed = {}, {}
        for column in table.frame.columns:
            if codes := re.fullmatch(r"(\d+)_(\d{5})(?:_(\d{5}))?", column):
                name, unit = _usgs_name_and_unit(comments, *codes.groups(""))
                if name in readings:
                    name = f"{name} {codes[1]}"
                renamed[column] = name
                flags = f"{column}_cd"
                readings[name] = Column(
                    unit,
                    # Words such as Ice and Eqp say why there is no value.
                    invalid=table.text(column).str.fullmatch(r"[A-Za-z*]+"),
                    provisional=table.text(flags).str.match("P") if flags in table.frame else None,
                )
        yield describe_export(
            _usgs_with_offsets(table).renamed(renamed),
            "USGS RDB",
            time=["datetime"],
            station=table.text("site_no"),
            readings=readings,
            stamps="instant" if "tz_cd" in table.frame else "start",
        )


def _usgs_name_and_unit(
    comments: str, series: str, parameter: str, statistic: str
) -> tuple[str, str]:
    """Return the name and the unit of a series, from the file's comment on it.

    Such a comment is `01  00060  00003  Discharge, cubic feet per second (Mean)`.
    """
    found = re.search(rf"^#\s+{series}\s+{parameter}\s+(?:\d{{5}}\s+)?(.+)", comments, re.M)
    description = found[1] if found else USGS_PARAMETERS.get(parameter, parameter)
    pieces = re.sub(r",? *[(\[].*", "", description).strip().split(", ")
    # A remark such as the probe's place may follow the unit.
    units = [at for at, each in enumerate(pieces) if find_unit(each) or re.search(USGS_UNIT, each)]
    at = next((at for at in units if at), max(len(pieces) - 1, 1))
    name = ", ".join(pieces[:at]) + USGS_STATISTICS.get(statistic, f", {statistic}")
    return name, "".join(pieces[at : at + 1])


def _usgs_with_offsets(table: Table) -> Table:
    """Return the table with the UTC offset of each row's zone code added to its time."""
    if "tz_cd" not in table.frame:
        return table
    zones = table.text("tz_cd").astype(str)
    offsets = zones.map({name: f"{hours:+03}:00" for name, hours in USGS_OFFSETS.items()})
    if offsets.isna().any():
        row = int(offsets.isna().argmax())
        raise table.error(f"the zone '{zones.iloc[row]}' is not known.", row, "tz_cd")
    stamps = table.text("datetime").astype(str) + offsets
    return replace(table, frame=table.frame.assign(datetime=stamps))


def find_usgs_api(raw: RawTable) -> int | None:
    return find_header(raw, "monitoring_location_id", "parameter_code", "time", "value")


def read_usgs_api(raw: RawTable, header: int) -> Iterator[Table]:
    """Read the US Geological Survey's Water Data API, with the names that RDB files give."""
    table = table_at(raw, header)
    cells = {
        name: table.text(name).astype(str)
        if table.named((plain_name(name),))
        else pd.Series("", table.frame.index)
        for name in ("parameter_code", "statistic_id", "unit_of_measure", "approval_status")
    }
    # A spreadsheet strips the codes' leading zeros.
    statistics = cells["statistic_id"].mask(
        cells["statistic_id"] != "", lambda each: each.str.zfill(5)
    )
    codes = cells["parameter_code"].str.zfill(5) + statistics
    names = {code: _usgs_name_and_unit("", "", code[:5], code[5:])[0] for code in codes.unique()}
    value = Column(cells["unit_of_measure"], provisional=cells["approval_status"] == "Provisional")
    yield describe_export(
        table,
        "USGS Water Data API",
        time=[table.column("time")],
        station=table.text("monitoring_location_id").str.removeprefix("USGS-"),
        variable=codes.map(names),
        position=position_in(table, "y", "x"),
        readings={table.column("value"): value},
        stamps="instant" if table.looks_like(table.column("time"), ".*[:T]") else "start",
        instruments=True,
    )
