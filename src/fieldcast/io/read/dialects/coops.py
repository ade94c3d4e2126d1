"""NOAA CO-OPS water levels. The file gives no station, unit, datum or zone."""

import re
from collections.abc import Iterator

import pandas as pd

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table


def find(page: Page) -> int | None:
    return find_header(page, "Date Time", "Water Level", "Sigma")


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    # I is inferred; F, R, L and T mark flat, fast and extreme spells, as a real surge can be.
    doubts = [table.text(flag) == "1" for flag in table.named(("i", "f", "r", "l", "t"))]
    doubts += [table.text(level) == "p" for level in table.named(("quality",))]
    provisional = pd.concat(doubts, axis=1).any(axis=1) if doubts else None
    number = re.search(r"(?<!\d)\d{7}(?!\d)", page.name)
    yield export(
        table,
        "NOAA CO-OPS",
        time=[table.column("Date Time")],
        station=number[0] if number else page.name or "station",
        readings={table.column("Water Level"): Column(provisional=provisional)},
        stamps="instant",
    )
