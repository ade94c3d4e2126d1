"""What devices and their gateways send, as flat rows of named cells.

JSON may be flat or nested, and has special rules for Tasmota, Telegraf and The Things Network.
Influx line protocol has the same parts as Telegraf's JSON.
"""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from fieldcast.io.read.columns import LATITUDE, LONGITUDE, STATION, UNIT, VARIABLE
from fieldcast.io.read.table import plain_name

Cells = dict[str, str]

DEEPEST_NESTING = 8
MOST_CELLS = 4_000_000
MOST_INHERITED_CELLS = 100
"""Each object of a list repeats the cells around the list, so those must be few."""
TASMOTA_UNITS = {
    "Temperature": "TempUnit",
    "DewPoint": "TempUnit",
    "Pressure": "PressureUnit",
    "SeaPressure": "PressureUnit",
}
"""The key that gives each reading's unit."""

_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?")
_NAME = r"(?:[^\\ ,=]|\\.)+"
_FIELD = rf'({_NAME})=(?:({_NUMBER.pattern})[iu]?|"(?:[^\\"]|\\.)*"|(?i:true|false|t|f))'
_POINT = re.compile(
    rf"(?P<name>(?:[^\\ ,]|\\.)+)(?P<tags>(?:,{_NAME}={_NAME})*) +"
    rf"(?P<fields>{_FIELD}(?:,{_FIELD})*)(?: +(?P<time>-?\d+))?"
)
_TAGS, _FIELDS = re.compile(f",({_NAME})=({_NAME})"), re.compile(f"{_FIELD}(?:,|$)")


class BadLine(ValueError):
    """A line that cannot be read. The stream reports it and goes on."""


class SeveralDocuments(BadLine):
    """Text that goes on after a JSON document, as JSON Lines do."""


def json_rows(text: str, named: Collection[str] = ()) -> list[Cells]:
    """Return the rows of a JSON object or array, with numbers as they were written.

    `named` are the columns to which the user has given a role.
    """
    try:
        document = _DECODER.decode(text)
        if "\\u" in text:
            json.dumps(document, ensure_ascii=False).encode()  # refuses a lone surrogate
    except json.JSONDecodeError as error:
        line = f"line {error.lineno}, " * ("\n" in text)
        problem = f"this is not a JSON object ({error.msg}: {line}column {error.colno})"
        raise (SeveralDocuments if error.msg == "Extra data" else BadLine)(problem) from None
    except (ValueError, RecursionError):
        raise BadLine("this is not a JSON object") from None
    objects = document if isinstance(document, list) else [document]
    if not all(isinstance(each, dict) and each for each in objects):
        raise BadLine("this is not a JSON object")
    rows, cells = [], 0
    for row in (row for each in objects for row in _rows(each, named, DEEPEST_NESTING)):
        rows.append(row)
        if (cells := cells + len(row) + 1) > MOST_CELLS:
            raise BadLine(f"it has over {MOST_CELLS:,} cells")
    return rows


def influx_row(text: str, named: Collection[str] = ()) -> Cells | None:
    """Return the row of a line of Influx line protocol, or None if the text is not one."""
    if not (point := _POINT.fullmatch(text.strip())):
        return None
    tags, fields = _TAGS.findall(point["tags"]), _FIELDS.findall(point["fields"])
    name = point["name"]
    if "\\" in text:
        name = _unescaped(name)
        tags = [(_unescaped(key), _unescaped(value)) for key, value in tags]
        fields = [(_unescaped(key), value) for key, value in fields]
    numbers = {key: value for key, value in fields if value}
    return _point_row(name, dict(tags), numbers, point["time"], named)


@lru_cache(maxsize=1_000)
def names_station(column: str) -> bool:
    return plain_name(column) in STATION


def is_number(cell: Any) -> bool:
    return isinstance(cell, str) and bool(_NUMBER.fullmatch(cell))


def _unescaped(name: str) -> str:
    return re.sub(r"\\([ ,=\\])", r"\1", name)


def _rows(message: dict[str, Any], named: Collection[str], depth: int) -> Iterator[Cells]:
    match message:
        case _ if all(type(cell) is str for cell in message.values()) and "TempUnit" not in message:
            yield message
        case {"end_device_ids": {"device_id": str(device)}}:
            yield from _uplink_rows(device, message)
        case {"fields": dict(fields), "name": str(name)}:
            tags = message.get("tags")
            texts = {key: str(tags[key]) for key in tags} if isinstance(tags, dict) else {}
            numbers = {key: cell for key, cell in fields.items() if is_number(cell)}
            yield _point_row(name, texts, numbers, message.get("timestamp"), named)
        case {"StatusSNS": dict(sensors)}:
            yield from _tasmota_rows(sensors, named)
        case {"Time": str()} if "TempUnit" in message or dict in map(type, message.values()):
            yield from _tasmota_rows(message, named)
        case _:
            yield from _nested_rows(message, named, depth)


def _nested_rows(message: dict[str, Any], named: Collection[str], depth: int) -> Iterator[Cells]:
    """Yield an object as one row or, if it has lists of objects, as a row for each of those."""
    lists = {
        key: each
        for key, each in message.items()
        if isinstance(each, list) and each and all(isinstance(item, dict) for item in each)
    }
    around = _flat({key: each for key, each in message.items() if key not in lists})
    if not lists:
        yield around
    elif not depth or len(around) > MOST_INHERITED_CELLS:
        raise BadLine("its lists are nested too deeply, or among too many other keys")
    for items in lists.values():
        for item in items:
            yield from (around | row for row in _rows(item, named, depth - 1))


def _flat(message: Mapping[str, Any]) -> Cells:
    """Name each cell by its own key or, where several have that key, by its whole path."""
    leaves = list(_leaves(message, ()))
    counts = Counter(path[-1] for path, _ in leaves)
    return {path[-1] if counts[path[-1]] == 1 else ".".join(path): cell for path, cell in leaves}


def _leaves(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if len(path) > DEEPEST_NESTING or sum(map(len, path)) > 1_000:
        raise BadLine("it is nested too deeply, or its keys are too long")
    match node:
        case {"value": str() | None as value} if path and node.keys() <= {"value", "unit"}:
            unit = f" ({node['unit']})" if node.get("unit") else ""
            yield (*path[:-1], path[-1] + unit), value or ""
        case dict():
            for key, each in node.items():
                yield from _leaves(each, (*path, key))
        case list():
            for number, each in enumerate(node, 1):
                yield from _leaves(each, (*path[:-1], f"{path[-1]}.{number}"))
        case _:
            yield path, "" if node is None else str(node)


def _uplink_rows(device: str, message: Mapping[str, Any]) -> Iterator[Cells]:
    """Yield an uplink of The Things Network. Its joins and downlink events hold no readings."""
    if not isinstance(uplink := message.get("uplink_message"), dict):
        return
    if not isinstance(decoded := uplink.get("decoded_payload"), dict):
        raise BadLine("the uplink has no decoded_payload, so its device needs a payload formatter")
    row = {key: cell for key, cell in _flat(decoded).items() if is_number(cell)}
    # A device's own counter of time is no stamp, and its own number is no name.
    row = {key: row[key] for key in row if plain_name(key) not in ("time", "timestamp", "station")}
    if time := uplink.get("received_at") or message.get("received_at"):
        row = {"timestamp": str(time)} | row
    match uplink:
        case {"locations": {"user": dict(place)}} if not any(map(_names_position, row)):
            # A field that is zero is left out of the message.
            row |= {key: str(place.get(key, 0)) for key in ("latitude", "longitude")}
    yield {"station": device} | row


def _tasmota_rows(message: dict[str, Any], named: Collection[str]) -> Iterator[Cells]:
    """Yield a row for each reading of a SENSOR message, with the unit that the message states."""
    cells = _flat(message)
    keys = {key: cells.pop(key) for key in list(cells) if key == "Time" or _is_key(key, named)}
    if len(keys) > MOST_INHERITED_CELLS:
        raise BadLine("it has too many keys")
    for name, cell in cells.items():
        own = name.rpartition(".")[2]
        if is_number(cell) and own != "Id":  # a probe's serial number may be all digits
            unit = cells.get(TASMOTA_UNITS.get(own, ""), "")
            yield keys | {"variable": name, "value": cell, "unit": unit}


def _point_row(
    measurement: str, tags: Cells, numbers: Cells, time: Any, named: Collection[str]
) -> Cells:
    """Return the row of one of Influx's points. Without a station's tag, all its tags name it."""
    row = {"timestamp": str(time)} if time else {}
    row |= {key: tag for key, tag in tags.items() if _is_key(key, named)}
    others = [tags[key] for key in sorted(tags) if key not in row]
    if others and not any(names_station(key) or key in named for key in row):
        row["station"] = " ".join(others)
    if "value" in numbers and not any(plain_name(key) in VARIABLE for key in row):
        numbers[measurement] = numbers.pop("value")
    return row | {key: cell for key, cell in numbers.items() if key not in row}


def _is_key(column: str, named: Collection[str]) -> bool:
    """Say whether a column tells where a reading is from, or what it is of."""
    return column in named or _has_key_name(column)


@lru_cache(maxsize=1_000)
def _has_key_name(column: str) -> bool:
    return plain_name(column) in (*STATION, *LATITUDE, *LONGITUDE, *VARIABLE, *UNIT)


def _names_position(column: str) -> bool:
    return plain_name(column) in (*LATITUDE, *LONGITUDE)
