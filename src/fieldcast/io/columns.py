"""What each column of a table is for."""

from dataclasses import dataclass

import pandas as pd

from fieldcast.io.table import Table, plain_name

FULL_TIME = ("datetime", "timestamp", "datetimeutc", "timeutc", "timestamputc")
DATE = ("date", "datum", "datelocal", "dateutc")
CLOCK = ("time", "hour")
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
STATION = tuple(
    thing + suffix
    for thing in ("station", "site", "sensor", "location", "monitor", "gauge", "device")
    for suffix in ("", "id", "code", "no", "number", "name")
)
LATITUDE = ("lat", "latitude")
LONGITUDE = ("lon", "longitude", "long", "lng")
VARIABLE = ("variable", "parameter", "pollutant")
UNIT = ("unit", "units")
NOT_MEASURED = ("", "unnamed0", "index", "row", "record", "elevation", "elev", "altitude", *UNIT)
KEY_NAMES = frozenset(FULL_TIME + DATE + CLOCK + DATE_PARTS[:2] + STATION + LATITUDE)


@dataclass(frozen=True)
class Roles:
    time: list[str]
    """One column; a date and a time of day; or year, month and so on."""
    station: str | None
    variable: str | None
    position: tuple[str, str] | None
    values: list[str]
    unused: list[str]


def find_roles(table: Table) -> Roles:
    time = _time_columns(table)
    stations = table.named(STATION)
    counters = [name for name in table.named(("id", "no")) if _counts_rows(table, name)]
    stations = stations or [name for name in table.named(("id", "name")) if name not in counters]
    variable = next(iter(table.named(VARIABLE)), None)
    position = position_columns(table)
    keys = {*time, *stations[:1], variable, *(position or ())}
    others = [str(name) for name in table.frame.columns if name not in keys]

    unused = {
        *stations,
        *counters,
        *table.named(NOT_MEASURED + FULL_TIME + DATE + CLOCK + DATE_PARTS),
    }
    values = [name for name in others if name not in unused]
    if variable and (value := table.named(("value",))):
        values = value[:1]
    unused_in_order = [name for name in others if name not in values]
    return Roles(time, next(iter(stations), None), variable, position, values, unused_in_order)


def position_columns(table: Table) -> tuple[str, str] | None:
    latitudes, longitudes = table.named(LATITUDE), table.named(LONGITUDE)
    if bool(latitudes) != bool(longitudes):
        raise table.error("a position needs both a 'lat' and a 'lon' column.")
    return (latitudes[0], longitudes[0]) if latitudes else None


def _time_columns(table: Table) -> list[str]:
    if full := table.named(FULL_TIME):
        return full[:1]
    parts = {plain_name(name): name for name in table.named(DATE_PARTS)}
    dates, clocks = table.named(DATE), table.named(CLOCK)
    if clocks and _holds_dates(table, clocks[0]):
        return clocks[:1]
    if dates:
        return dates[:1] + clocks[:1]
    if "year" in parts and not table.named(("time",)):
        return list(parts.values())
    dated = [str(name) for name in table.frame.columns if _holds_dates(table, str(name))]
    if found := table.named(("time",)) or dated:
        return found[:1]
    shown = ", ".join(f"'{name}'" for name in table.frame.columns[:8])
    raise table.error(f"there is no time column among {shown}. Add one, named 'time'.")


def _holds_dates(table: Table, column: str) -> bool:
    cells = table.frame[column].dropna().head(20).astype(str)
    pattern = r"\s*(\d{4}-\d\d(?!\.)|\d{1,4}([-/. ])\w{1,9}\2\d{2,4}|[^\W\d]{3,9}\.? \d)"
    return bool(len(cells)) and bool(cells.str.match(pattern).mean() > 0.5)


def _counts_rows(table: Table, column: str) -> bool:
    """Tells a row counter from a station's id, and `No` from nitric oxide."""
    numbers = pd.to_numeric(table.frame[column].astype(object), errors="coerce")
    return bool(
        numbers.is_unique and (numbers % 1 == 0).all() and numbers.max() >= len(numbers) - 1
    )
