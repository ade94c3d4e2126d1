"""Campbell Scientific's TOA5: the logger, then names, units and statistics, a row each."""

from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, table_at
from fieldcast.io.read.table import Table

NO_READING = ("NAN", "INF", "-INF", "-7999", "7999", "-6999")


def find(page: Page) -> int | None:
    return 1 if len(page.head) > 3 and page.head[0][:1] == ["TOA5"] else None


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header, skip=2)
    units = dict(zip(page.head[1], page.head[2], strict=False))
    yield export(
        table,
        "Campbell TOA5",
        time=[table.column("TIMESTAMP")],
        station="".join(page.head[0][1:2]) or page.name or "station",
        readings={
            name: Column(units.get(name, ""), missing=NO_READING)
            for name in table.frame.columns
            # Besides the counter, a table may hold the time of a maximum, whose unit is TS.
            if name not in ("TIMESTAMP", "RECORD")
            and units.get(name) != "TS"
            and not name.endswith(("_TMx", "_TMn"))
        },
        stamps="end",
    )
