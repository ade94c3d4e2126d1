"""Work out what each column of a table is for: time, station, position or readings."""

import re
from dataclasses import replace

import pandas as pd

from fieldcast.io.read.layout import quantity_of
from fieldcast.io.read.table import Roles, Table, plain_name, words_of
from fieldcast.io.read.time_columns import CLOCK, DATE, FULL_TIME, find_time_columns, is_calendar
from fieldcast.options.reading import ReadOptions

UNNAMED_VARIABLE = "value"
UNNAMED_STATION = "station"
MOST_CODES = 10
MOST_KEYS = 30
"""Only this many of the first columns are tried as keys by their contents."""

_SUFFIXES = ("id", "code", "no", "number", "name")
_HOSTS = ("well", "buoy", "logger", "node", "tower", "borehole", "piezometer")
"""These name a station, unless they name what is measured there, as `well` may."""
STATION = (
    *(
        thing + suffix
        for thing in ("station", "site", "sensor", "location", "monitor", "gauge", "device")
        for suffix in ("", *_SUFFIXES)
    ),
    *(thing + suffix for thing in _HOSTS for suffix in _SUFFIXES),
    *("stn", "staid", "stid", "stationsid", "stationsname", "samplingpoint", "plot", "locatie"),
    *("meetpuntidentificatie", "estacion", "estación", "estacao", "estação", "stazione"),
)
LATITUDE = ("lat", "latitude", "sitelatitude")
LONGITUDE = ("lon", "longitude", "long", "lng", "sitelongitude")
VARIABLE = ("variable", "parameter", "pollutant", "param", "parametername", "grootheidomschrijving")
VALUE = ("value", "wert", "valeur", "valor", "waarde", "numeriekewaarde")
UNIT = ("unit", "units", "unitofmeasure", "einheit", "eenheidcode")
COUNTERS = ("", "unnamed0", "index", "row", "record", "recno", "scan")
NOT_MEASURED = ("elevation", "elev", "altitude", "provisional", *COUNTERS, *UNIT)
TIME_NAMES = frozenset((*FULL_TIME, *DATE, *CLOCK, "year", "yyyy"))
KEY_NAMES = TIME_NAMES | {"month", *STATION, *LATITUDE}

_CALENDAR = re.compile(
    r"month|day|minute|doy|dayofyear|weekday|week|timezone|seconds?|millis(econds?)?|elapsed.*"
)
_FLAG = re.compile(
    r"\b(flags?|q[acfmn]|(qa|f)qc|qualifiers?|status|(in)?valid(ity)?|missing|verification)\b"
    r"|\b(state of|kwaliteit\w*)\b|(?<!air )(?<!water )\bquality\b"
)
_LABEL = re.compile(
    r"\b(id|(error)?code|nr|serial|poc|fips|year|daynum|source|uncert|date|vn|version|method"
    r"|classification|offset|(record|serial|sample|scan|run|row|line) (no|number))$|nummer$"
    r"|^(period|day of|year|time|timestamp|date|unix|epoch|utc offset)\b"
)
_WORD = r".*[^\W\d]"


def find_roles(table: Table, options: ReadOptions) -> Roles:
    """Return the role of each column, by one rule for files and for a stream's lines.

    Whether columns of readings are stations is left to `choose_layout`.
    """
    given = {role: list(map(table.column, names)) for role, names in options.columns.items()}
    taken = list(dict.fromkeys(name for names in given.values() for name in names))
    # A column that the user has given a role takes no other.
    rest = table.renamed({name: f"_{at}" for at, name in enumerate(taken)}) if taken else table
    time = given.get("time") or find_time_columns(rest)
    counters = [name for name in rest.named(("id", "no", "n")) if _counts_rows(table, name)]
    stations = given.get("station", []) + _station_columns(rest)
    stations = stations or [name for name in rest.named(("id", "name")) if name not in counters]
    variable = next(iter(given.get("variable") or rest.named(VARIABLE)), None)
    unit = next(iter(given.get("unit") or rest.named(UNIT)), None)
    position = (given["lat"][0], given["lon"][0]) if "lat" in given else position_columns(rest)
    keys = {*time, *stations[:1], variable, unit, *(position or ()), *rest.named(("provisional",))}
    others = [name for name in table.frame.columns.tolist() if name not in keys]

    unused = {*stations, *counters, *table.named((*NOT_MEASURED, *TIME_NAMES))}
    unused.update(
        name for name in others if _CALENDAR.fullmatch(plain_name(name)) or is_calendar(table, name)
    )
    values = given.get("value") or [
        name
        for name in others
        if name not in unused and not _holds_codes(table, name, bool(stations))
    ]
    roles = Roles(time, next(iter(stations), None), variable, position, values, [], unit)
    roles = _with_unnamed_keys(table, _with_keys_of_a_log(table, roles, "station" in given))
    if roles.station and "station" not in given:
        _check_one_key(table, roles)
    if roles.variable and "value" not in given:
        roles = replace(roles, values=table.named(VALUE)[:1] or roles.values)
    used = {*roles.values, roles.station, roles.variable}
    return replace(roles, unused=[name for name in others if name not in used])


def is_flag(name: str) -> bool:
    """Say whether a column is named as one that gives the quality of readings."""
    return bool(_FLAG.search(" ".join(words_of(name))))


def _holds_codes(table: Table, name: str, has_stations: bool) -> bool:
    """Say whether a column is named as a flag or an identifier, and holds such codes."""
    is_named = is_flag(name) or bool(_LABEL.search(" ".join(words_of(name))))
    is_named = is_named or (name[:2].upper() in ("Q_", "F_") and name[2:] in table.frame)
    if not (is_named or name.endswith("ID")):
        return False
    if table.looks_like(name, r"-?\d+[.,]\d*[1-9]\d*$", share=0):
        return False
    # Unlike the readings of a station called Boise ID, codes are few or else count upwards.
    numbers = pd.to_numeric(pd.Series(table.sample(name)), errors="coerce")
    is_few, counts_up = numbers.nunique() <= MOST_CODES, (numbers.diff() < 0).mean() < 0.25
    if not is_named:  # as SOUID may be, and HUMID or MADRID is not
        return bool(is_few and counts_up and numbers.min() > 1000)
    return bool(has_stations or is_few or counts_up)


def _station_columns(table: Table) -> list[str]:
    """Return the columns that are named for the station, the plainest name first."""
    ending = re.compile(rf".+(station|site|location)({'|'.join(_SUFFIXES)})")
    return [
        *table.named(STATION),
        *(name for name in table.frame.columns.tolist() if ending.fullmatch(plain_name(name))),
        *(name for name in table.named(_HOSTS) if table.looks_like(name, _WORD, share=0.9)),
    ]


def _with_keys_of_a_log(table: Table, roles: Roles, is_station_given: bool) -> Roles:
    """Beside one column of numbers, find the words that say what each row is a reading of.

    The times of such a log need not repeat. Names of several quantities are the variables, and
    recurring identifiers are the stations.
    """
    if roles.variable or len(roles.values) > MOST_CODES:
        return roles
    words = [name for name in roles.values if not table.looks_like(name, r"\W*\d[\d.,]*$", 0.1)]
    if len(roles.values) != len(words) + 1:
        return roles
    others = [name for name in table.frame.columns if name != roles.station]
    ids = [name for name in others if words_of(name)[-1:] == ["id"]]
    sensors = [] if is_station_given else table.named(("sensor", "sensorname"))
    for name in dict.fromkeys(words + ids + sensors):
        sample = table.sample(name)
        if not 1 < len(set(sample)) <= len(sample) / 2:
            continue
        quantities = list(filter(None, map(quantity_of, sample)))
        is_remark = re.search("weather|condition|remark|comment|note|event", name.casefold())
        if len(set(quantities)) > 1 and 2 * len(quantities) > len(sample) and not is_remark:
            station = None if name == roles.station else roles.station
            values = [each for each in roles.values if each not in words]
            return replace(roles, station=station, variable=name, values=values)
        if name in ids and not roles.station and table.looks_like(name, _WORD, share=0.9):
            roles = replace(roles, station=name)
    return roles


def _with_unnamed_keys(table: Table, roles: Roles) -> Roles:
    """Where times repeat, take columns of words that tell the rows apart as keys.

    Words that name quantities are the variables, and any others are the stations.
    """
    if roles.station and (roles.variable or not table.named(VALUE)):
        return roles
    frame = table.frame.head(1_000_000)

    def repeats(keys: Roles, share: float = 0.25) -> bool:
        columns = [*keys.time, *filter(None, [keys.station, keys.variable])]
        return bool(frame[columns].duplicated().mean() >= share)

    if not repeats(roles):
        return roles
    texts = [name for name in roles.values[:MOST_KEYS] if frame[name].dtype.kind == "O"]
    words = [name for name in texts if table.looks_like(name, _WORD, share=0.9)]
    ids = [name for name in frame.columns[:MOST_KEYS] if words_of(name)[-1:] in (["id"], ["code"])]
    frame = frame.astype(dict.fromkeys(words + ids, str))
    for name in words if table.named(VALUE) else ():
        sample = table.sample(name)
        if not roles.variable and 2 * sum(map(bool, map(quantity_of, sample))) > len(sample):
            roles = replace(roles, variable=name)
    for name in words + ids:
        # An identifier may be of a depth or a sample, so it must tell nearly all rows apart.
        keyed, share = replace(roles, station=name), 0.25 if name in words else 0.01
        if not roles.station and repeats(roles) and not repeats(keyed, share):
            roles = keyed
    keys = roles.station, roles.variable
    return replace(roles, values=[name for name in roles.values if name not in keys])


def _check_one_key(table: Table, roles: Roles) -> None:
    """Refuse a table whose station column needs a second one, as where each site has a plot A."""
    keys = [*roles.time, *filter(None, [roles.station, roles.variable])]
    for name in table.frame.columns[:MOST_KEYS]:
        if name in keys or is_flag(name) or table.frame[name].dtype.kind != "O":
            continue
        if len(set(table.sample(name))) < 2 or not table.looks_like(name, _WORD, share=0.9):
            continue
        frame = table.frame.head(100_000)[[*keys, name]].astype(str)
        repeats = frame[keys].duplicated().to_numpy()
        if repeats.mean() > 0.02 and frame.duplicated().sum() < 0.1 * repeats.sum():
            problem = f"one {roles.station} has several rows at a time, which '{name}' tells apart."
            remedy = "Give both columns the role station, with `columns`."
            raise table.error(f"{problem} {remedy}", int(repeats.argmax()))


def position_columns(table: Table) -> tuple[str, str] | None:
    """Return the columns of latitude and longitude, or None. One without the other is refused."""
    latitudes, longitudes = table.named(LATITUDE), table.named(LONGITUDE)
    if bool(latitudes) != bool(longitudes):
        raise table.error("a position needs both a 'lat' and a 'lon' column.")
    return (latitudes[0], longitudes[0]) if latitudes else None


def _counts_rows(table: Table, column: str) -> bool:
    """Return whether a column numbers the rows.

    This tells a row counter from a station's id, and `No` from nitric oxide.
    """
    numbers = pd.to_numeric(table.frame[column].astype(object), errors="coerce")
    return bool(
        numbers.is_unique and (numbers % 1 == 0).all() and numbers.max() >= len(numbers) - 1
    )
