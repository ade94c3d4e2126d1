"""What each column of a table is for."""

import re
from dataclasses import dataclass

import pandas as pd

from fieldcast.data.wording import listed
from fieldcast.io.table import Table, plain_name

FULL_TIME = ("datetime", "timestamp", "datetimeutc", "timeutc", "timestamputc")
DATE = ("date", "datelocal", "dateutc")
CLOCK = ("time", "hour")
DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")
STATION = tuple(
    thing + suffix
    for thing in ("station", "site", "sensor", "location", "monitor", "gauge", "device")
    for suffix in ("", "id", "code", "no", "number", "name")
)
LATITUDE = ("lat", "latitude", "sitelatitude")
LONGITUDE = ("lon", "longitude", "long", "lng", "sitelongitude")
VARIABLE = ("variable", "parameter", "pollutant")
UNIT = ("unit", "units")
FLAGS = ("flag", "qc", "qcflag", "quality", "status", "validity", "verification")
COUNTERS = ("", "unnamed0", "index", "row", "record")
NOT_MEASURED = ("elevation", "elev", "altitude", *COUNTERS, *FLAGS, *UNIT)
KEY_NAMES = frozenset(FULL_TIME + DATE + CLOCK + DATE_PARTS[:2] + STATION + LATITUDE)

_DATE_PATTERN = (
    r"(?!\d\d\.\d\d\.\d\d$)"  # a time of day
    r"(?:\d{4}-\d\d(?![.\d])|\d{1,4}([-/. ])\w{1,9}\1\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4})"
)
_CLOCK_PATTERN = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?$"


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
    times = table.named(("time",))
    if times and _looks_like(table, times[0], _DATE_PATTERN):
        return times[:1]
    parts = {plain_name(name): name for name in table.named(DATE_PARTS)}
    dates = table.named(DATE)
    if not dates and "year" in parts and not times:
        return list(parts.values())
    columns = list(table.frame.columns)
    dates = dates or [name for name in columns if _looks_like(table, name, _DATE_PATTERN)]
    if dates and _looks_like(table, dates[0], r".*(?<![\d:+-])(?!00:00)\d\d?:\d\d", share=0):
        return dates[:1]
    if dates:
        clocks = table.named(CLOCK) or [
            name for name in columns if _looks_like(table, name, _CLOCK_PATTERN)
        ]
        return dates[:1] + [name for name in clocks if name != dates[0]][:1]
    if times:
        return times[:1]
    shown = listed([repr(name) for name in columns])
    raise table.error(f"there is no time column among {shown}. Add one, named 'time'.")


def _looks_like(table: Table, column: str, pattern: str, share: float = 0.5) -> bool:
    """Judged on cells from all over the column."""
    cells = table.frame[column]
    sample = [str(cell).strip() for cell in cells.iloc[:: len(cells) // 97 + 1].dropna()]
    return sum(bool(re.match(pattern, cell)) for cell in sample) > share * len(sample)


def _counts_rows(table: Table, column: str) -> bool:
    """Tells a row counter from a station's id, and `No` from nitric oxide."""
    numbers = pd.to_numeric(table.frame[column].astype(object), errors="coerce")
    return bool(
        numbers.is_unique and (numbers % 1 == 0).all() and numbers.max() >= len(numbers) - 1
    )
