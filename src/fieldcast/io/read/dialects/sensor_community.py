"""The daily archive of Sensor.Community. P1 is PM10, and P2 is PM2.5."""

from collections.abc import Iterator

from fieldcast.io.read.dialects.export import export, position_in
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, find_header, table_at
from fieldcast.io.read.table import Table, plain_name

KEYS = ("sensor_id", "sensor_type", "location", "lat", "lon", "timestamp")
UNITS = dict.fromkeys(("P0", "P1", "P2", "P4"), "ug/m3")
UNITS |= {"temperature": "degC", "humidity": "%", "pressure": "Pa", "pressure_sealevel": "Pa"}


def find(page: Page) -> int | None:
    return find_header(page, *KEYS)


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    keys = table.named((*map(plain_name, KEYS), "altitude"))
    yield export(
        table,
        "Sensor.Community",
        time=[table.column("timestamp")],
        station=table.text("sensor_id"),
        position=position_in(table, "lat", "lon"),
        readings={
            name: Column(UNITS.get(name, ""), missing=("unavailable", "unknown"))
            for name in table.frame.columns
            if name not in keys and (table.text(name) != "").any()
        },
        zone="UTC",
        stamps="instant",
    )
