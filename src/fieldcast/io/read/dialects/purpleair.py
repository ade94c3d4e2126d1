"""PurpleAir: the API's history, and the older downloads from its map."""

import re
from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export, position_in
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, table_at
from fieldcast.io.read.table import Table, plain_name

UNITS = {r"pm\d": "ug/m3", "temp": "degF", "humidity": "%", "pressure": "hPa"}
NOT_READINGS = ("id", "sensorindex", "entryid", "latitude", "longitude")


def find(page: Page) -> int | None:
    names = page.head[0] if page.head else []
    has_dust = any(re.match(r"pm[\d.]+_(alt|atm|cf_?1)", name.casefold()) for name in names)
    return 0 if has_dust and {"time_stamp", "created_at"} & set(names) else None


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    time, ids = table.named(("timestamp", "createdat"))[:1], table.named(("sensorindex", "id"))
    # The map names a file like `Library (outside) (47.63 -122.52) Primary 60_minute_average`.
    named = re.match(r"(.+?) \(\w+\) \((-?[\d.]+) (-?[\d.]+)\)", page.name)
    name = named[1] if named else page.name or "station"
    yield export(
        table,
        "PurpleAir",
        time=time,
        station=table.text(ids[0]) if ids else name,
        position=(named[2], named[3]) if named else position_in(table, "latitude", "longitude"),
        readings={
            column: Column(
                next((UNITS[start] for start in UNITS if re.match(start, column, re.I)), "")
            )
            for column in table.frame.columns
            if column not in time and plain_name(column) not in NOT_READINGS
        },
        zone="UTC",
        stamps="start",
    )
