"""UK-AIR's data selector. Each pollutant has a `Status` beside it, such as `V ugm-3 (FIDAS)`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table


def find(page: Page) -> int | None:
    header = find_header(page, "Date", "Status")
    if header is None:
        return None
    is_named = any("UK-air" in cell for cell in page.head[0])
    cells = (cell for row in page.head[header + 1 :] for cell in row)
    has_units = any(re.match(r"[VRPNS] [um]gm-3", cell) for cell in cells)
    return header if is_named or has_units else None


def read(page: Page, header: int) -> Iterator[Table]:
    table, names = table_at(page, header), [cell.strip() for cell in page.head[header]]
    time = table.named(("date", "time"))
    facts = {row[0].strip() or "Site Name": row for row in page.head[:header] if any(row[1:])}
    columns = list(table.frame.columns)
    # Sites stand side by side, each named over its first column.
    starts = [at for at, cell in enumerate(facts.get("Site Name", [])) if at and cell.strip()]
    for start, end in pairwise([*(starts or [len(time)]), len(columns)]):
        own = {fact: row[start].strip() for fact, row in facts.items() if start < len(row)}
        readings, renamed = {}, {}
        for at in range(start, end - 1):
            if names[at + 1] == "Status":
                status, renamed[columns[at]] = table.text(columns[at + 1]), names[at]
                readings[names[at]] = Column(
                    status.str.replace(r"^\w( |$)| *\(.*", "", regex=True),
                    invalid=status.str.match("S"),  # suspect
                    provisional=status.str.match("[PN]"),  # provisionally, or not, verified
                )
        site = replace(table, frame=table.frame[[*time, *renamed]]).renamed(renamed)
        yield export(
            site,
            "UK-AIR",
            time=time,
            station=own.get("Site Name") or page.name or "station",
            position=(own["Latitude"], own["Longitude"])
            if {"Latitude", "Longitude"} <= own.keys()
            else None,
            readings=readings,
            zone="UTC" if len(time) > 1 else None,
            date_order="day-first",
            stamps="end" if len(time) > 1 else "start",
        )
