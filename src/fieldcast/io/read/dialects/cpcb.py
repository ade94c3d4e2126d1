"""India's Central Pollution Control Board. More parameters go on in further blocks."""

from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, blocks, find_header
from fieldcast.io.read.table import Table


def find(page: Page) -> int | None:
    if not any("CENTRAL POLLUTION CONTROL BOARD" in cell for row in page.head[:3] for cell in row):
        return None
    return find_header(page, "From Date", "To Date")


def read(page: Page, header: int) -> Iterator[Table]:
    facts = {row[0].strip(): row[1] for row in page.head[:header] if len(row) > 1}
    for table in blocks(page, "From Date", date_column=1):
        # The preamble of a later block has dates in its second column too.
        table = table.rows(table.text("From Date").str.match(r"\d"))
        yield export(
            table,
            "CPCB",
            time=["From Date"],
            station=facts.get("Station") or page.name or "station",
            readings={name: Column() for name in table.frame.columns[2:]},
            zone="Asia/Kolkata",
            date_order="day-first",
            stamps="start",
        )
