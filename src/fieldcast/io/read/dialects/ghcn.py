"""NOAA's GHCN-Daily, from Climate Data Online. The file does not say which units were ordered."""

import re
from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export, position_in
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, table_at
from fieldcast.io.read.table import Table

CORE_ELEMENTS = {"PRCP", "SNOW", "SNWD", "TMAX", "TMIN", "TAVG"}


def find(page: Page) -> int | None:
    names = {cell.strip() for cell in page.head[0]} if page.head else set()
    return 0 if {"STATION", "DATE"} <= names and names & CORE_ELEMENTS else None


def read(page: Page, header: int) -> Iterator[Table]:
    table, readings = table_at(page, header), {}
    for name in table.frame.columns:
        # WT and WV mark types of weather, and PGTM and FMTM are times of day.
        if re.fullmatch(r"(?!DATE|NAME|WT|WV|PGTM|FMTM)[A-Z][A-Z\d]{3}", name):
            # The second attribute is the quality flag, which is blank if no check failed.
            flags = f"{name}_ATTRIBUTES"
            failed = table.text(flags).str.match(r"[^,]*, *[A-Z]") if flags in table.frame else None
            readings[name] = Column(invalid=failed, missing=("-9999", "9999"))
    yield export(
        table,
        "NOAA GHCN-Daily",
        time=["DATE"],
        station=table.text("STATION"),
        position=position_in(table, "latitude", "longitude"),
        readings=readings,
        date_order="month-first",
        stamps="start",
    )
