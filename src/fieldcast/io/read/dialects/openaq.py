"""OpenAQ: the Explorer's downloads, and the older exports. A time ends its period."""

from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export, position_in
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table


def find(page: Page) -> int | None:
    shared = ("parameter", "value", "unit")
    explorer = find_header(page, *shared, "location_id", "datetimeUtc")
    return find_header(page, *shared, "location", "utc", "local") if explorer is None else explorer


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    yield export(
        table,
        "OpenAQ",
        time=table.named(("datetimeutc", "utc"))[:1],
        station=table.text(table.named(("locationid", "location"))[0]),
        variable=table.text("parameter"),
        position=position_in(table, "latitude", "longitude"),
        readings={table.column("value"): Column(table.text("unit"), missing=("-999", "-9999"))},
        zone="UTC",
        stamps="end",
        instruments=True,
    )
