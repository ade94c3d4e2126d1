"""The US Geological Survey's tab-separated RDB files, with a block for each site."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import HEAD_ROWS, Page, blocks, find_header
from fieldcast.io.read.table import Table

OFFSETS = {"UTC": 0, "GMT": 0, "AST": -4, "EDT": -4, "EST": -5, "CDT": -5, "CST": -6, "MDT": -6}
OFFSETS |= {"MST": -7, "PDT": -7, "PST": -8, "AKDT": -8, "AKST": -9, "HST": -10, "GST": 10}
PARAMETERS = {"00060": "Discharge, cubic feet per second", "00065": "Gage height, feet"}
"""For files whose comments were cut."""


def find(page: Page) -> int | None:
    header = find_header(page, "agency_cd", "site_no", "datetime")
    # The comments on many sites push the first header out of the head.
    is_long = any("waterdata.usgs.gov" in cell for row in page.head for cell in row) and all(
        row[0].startswith("#") for row in page.head if row
    )
    return 0 if is_long and len(page.head) == HEAD_ROWS else header


def read(page: Page, header: int) -> Iterator[Table]:
    comments = "\n".join(cell for cell in page.body(0, ragged=True)[0] if cell.startswith("#"))
    for table in blocks(page, "agency_cd", date_column=2):
        readings, renamed = {}, {}
        for column in table.frame.columns:
            if codes := re.fullmatch(r"(\d+)_(\d{5})(?:_(\d{5}))?", column):
                name, unit = _meaning(comments, *codes.groups())
                renamed[column] = name = f"{name} {codes[1]}" if name in readings else name
                flags = f"{column}_cd"
                readings[name] = Column(
                    unit,
                    # Words such as Ice and Eqp say why there is no value.
                    invalid=table.text(column).str.fullmatch(r"[A-Za-z*]+"),
                    provisional=table.text(flags).str.match("P") if flags in table.frame else None,
                )
        yield export(
            _with_offsets(table).renamed(renamed),
            "USGS RDB",
            time=["datetime"],
            station=table.text("site_no"),
            readings=readings,
            stamps="instant" if "tz_cd" in table.frame else "start",
        )


def _meaning(comments: str, series: str, parameter: str, statistic: str | None) -> tuple[str, str]:
    """From a comment like `01  00060  00003  Discharge, cubic feet per second (Mean)`."""
    found = re.search(rf"^#\s+{series}\s+{parameter}\s+(?:\d{{5}}\s+)?(.+)", comments, re.M)
    description = found[1] if found else PARAMETERS.get(parameter, parameter)
    name, _, unit = re.sub(r" *[(\[].*", "", description).rpartition(", ")
    suffix = {None: "", "00003": "", "00001": ", maximum", "00002": ", minimum"}
    return (name or unit) + suffix.get(statistic, f", {statistic}"), unit if name else ""


def _with_offsets(table: Table) -> Table:
    if "tz_cd" not in table.frame:
        return table
    zones = table.text("tz_cd").astype(str)
    offsets = zones.map({name: f"{hours:+03}:00" for name, hours in OFFSETS.items()})
    if offsets.isna().any():
        row = int(offsets.isna().argmax())
        raise table.error(f"the zone '{zones.iloc[row]}' is not known.", row, "tz_cd")
    stamps = table.text("datetime").astype(str) + offsets
    return replace(table, frame=table.frame.assign(datetime=stamps))
