"""The US EPA's "Download Daily Data", in its older and its newer spelling."""

from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export, position_in
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table


def find(page: Page) -> int | None:
    return find_header(page, "Date", "Site ID", "POC", "Units", "Daily Obs Count")


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    # AirNow's readings are not yet validated; those from AQS are.
    sources = [table.text(name) == "AirNow" for name in table.named(("source",))]
    column = Column(table.text("Units"), provisional=next(iter(sources), None))
    yield export(
        table,
        "US EPA daily download",
        time=[table.column("Date")],
        station=table.text("Site ID").str.zfill(9),
        position=position_in(table, "sitelatitude", "sitelongitude"),
        readings={name: column for name in table.frame.columns if name.endswith("Concentration")},
        date_order="month-first",
        stamps="start",
        instruments=True,
    )
