"""Work out what each column of a table is for: time, station, position or readings."""

import re
from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from fieldcast.data.variables import recognise
from fieldcast.data.wording import listed
from fieldcast.io.read.table import NotReadings, Roles, Table, plain_name
from fieldcast.options.reading import ReadOptions

UNNAMED_VARIABLE = "value"
UNNAMED_STATION = "station"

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
_PAST_MIDNIGHT_PATTERN = r".*(?<![\d:+-])(?!00:00)\d\d?:\d\d"
_CLOCK_PATTERN = r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?$"


def find_roles(table: Table, options: ReadOptions, may_move: bool) -> Roles:
    """Return the role of each column, by one rule for files and for a stream's lines.

    If sensors `may_move`, a position tells rows apart as a station's name does.
    """
    given = {role: list(map(table.column, names)) for role, names in options.columns.items()}
    taken = list(dict.fromkeys(name for names in given.values() for name in names))
    # A column that the user has given a role takes no other.
    rest = table.renamed({name: f"_{at}" for at, name in enumerate(taken)}) if taken else table
    time = given.get("time") or _time_columns(rest)
    counters = [name for name in rest.named(("id", "no")) if _counts_rows(table, name)]
    stations = given.get("station", []) + rest.named(STATION)
    stations = stations or [name for name in rest.named(("id", "name")) if name not in counters]
    variable = next(iter(given.get("variable") or rest.named(VARIABLE)), None)
    unit = next(iter(given.get("unit") or rest.named(UNIT)), None)
    position = (given["lat"][0], given["lon"][0]) if "lat" in given else position_columns(rest)
    keys = {*time, *stations[:1], variable, unit, *(position or ()), *rest.named(("provisional",))}
    others = [str(name) for name in table.frame.columns if name not in keys]

    unused = {
        *stations,
        *counters,
        *table.named(NOT_MEASURED + FULL_TIME + DATE + CLOCK + DATE_PARTS),
    }
    values = given.get("value") or [name for name in others if name not in unused]
    if variable and "value" not in given:
        values = table.named(("value",))[:1] or values
    unused_in_order = [name for name in others if name not in values]
    roles = Roles(
        time, next(iter(stations), None), variable, position, values, unused_in_order, unit
    )
    roles = _with_unnamed_station(table, roles)
    is_keyed = roles.station or (may_move and position) or "value" in given
    is_lone_value = [plain_name(name) for name in values] == ["value"]
    is_long = is_keyed or is_lone_value or (not variable and _are_named_as_quantities(values))
    return replace(roles, is_wide=not is_long)


def _with_unnamed_station(table: Table, roles: Roles) -> Roles:
    """Where times repeat, take a column of words that tells the rows apart as the station's."""
    keys = [*roles.time, *filter(None, [roles.variable])]
    if roles.station or (frame := table.frame.head(1_000_000)).duplicated(keys).mean() < 0.25:
        return roles
    for name in roles.values:
        is_text = frame[name].dtype.kind == "O"
        words = is_text and table.distinct_text(name)[1].str.contains(r"[^\W\d]").mean() > 0.9
        if words and frame.astype({name: str}).duplicated([*keys, name]).mean() < 0.25:
            return replace(
                roles, station=name, values=[each for each in roles.values if each != name]
            )
    return roles


def _are_named_as_quantities(columns: Sequence[str]) -> bool:
    """Return whether the columns are one station's variables, as `pm25, temp` are.

    This decides the layout of a table that has no station column.
    """
    words = [found[1] for name in columns if (found := recognise(name))]
    # One quantity throughout, as in `temp_north, temp_south`, is a network.
    return len(words) == len(columns) == 1 or (
        len(set(words)) > 1 and 3 * len(words) > len(columns)
    )


def position_columns(table: Table) -> tuple[str, str] | None:
    """Return the columns of latitude and longitude, or None. One without the other is refused."""
    latitudes, longitudes = table.named(LATITUDE), table.named(LONGITUDE)
    if bool(latitudes) != bool(longitudes):
        raise table.error("a position needs both a 'lat' and a 'lon' column.")
    return (latitudes[0], longitudes[0]) if latitudes else None


def _time_columns(table: Table) -> list[str]:
    """Return the columns that give the time: one, a date and a time of day, or a date's parts."""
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
    if dates and _looks_like(table, dates[0], _PAST_MIDNIGHT_PATTERN, share=0):
        return dates[:1]
    if dates:
        clocks = table.named(CLOCK) or [
            name for name in columns if _looks_like(table, name, _CLOCK_PATTERN)
        ]
        return dates[:1] + [name for name in clocks if name != dates[0]][:1]
    if times:
        return times[:1]
    shown = listed([repr(name) for name in columns])
    raise NotReadings(
        table.error(
            f"there is no time column among {shown}. Name one with `columns={{'time': 'NAME'}}`."
        )
    )


def _looks_like(table: Table, column: str, pattern: str, share: float = 0.5) -> bool:
    """Return whether more than `share` of a sample from all over the column match the pattern."""
    cells = table.frame[column]
    sample = [str(cell).strip() for cell in cells.iloc[:: len(cells) // 97 + 1].dropna()]
    return sum(bool(re.match(pattern, cell)) for cell in sample) > share * len(sample)


def _counts_rows(table: Table, column: str) -> bool:
    """Return whether a column numbers the rows.

    This tells a row counter from a station's id, and `No` from nitric oxide.
    """
    numbers = pd.to_numeric(table.frame[column].astype(object), errors="coerce")
    return bool(
        numbers.is_unique and (numbers % 1 == 0).all() and numbers.max() >= len(numbers) - 1
    )
