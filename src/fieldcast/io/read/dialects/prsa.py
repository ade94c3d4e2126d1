"""The Beijing Multi-Site Air Quality data of the UCI repository, in local time."""

from collections.abc import Iterator
from dataclasses import replace

from fieldcast.io.read.dialects.export import export
from fieldcast.io.read.hints import Column
from fieldcast.io.read.page import Page, table_at
from fieldcast.io.read.table import Table

TIME = ["year", "month", "day", "hour"]
UNITS = dict.fromkeys(("PM2.5", "PM10", "SO2", "NO2", "CO", "O3"), "ug/m3")
UNITS |= {
    "TEMP": "degC",
    "PRES": "hPa",
    "DEWP": "degC",
    "RAIN": "mm",
    "wd": "degree",
    "WSPM": "m/s",
}
COMPASS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
DEGREES = {point: str(22.5 * number) for number, point in enumerate(COMPASS.split())}


def find(page: Page) -> int | None:
    return 0 if page.head and page.head[0] == ["No", *TIME, *UNITS, "station"] else None


def read(page: Page, header: int) -> Iterator[Table]:
    table = table_at(page, header)
    degrees = table.text("wd").astype(str).replace(DEGREES)
    yield export(
        replace(table, frame=table.frame.assign(wd=degrees)),
        "Beijing Multi-Site",
        time=TIME,
        station=table.text("station"),
        readings={name: Column(unit) for name, unit in UNITS.items()},
    )
