"""Find the header among a table's first rows, and what the lines around it say."""

import html
import re
from collections.abc import Collection
from statistics import median_high

from fieldcast.data.units import find_unit
from fieldcast.io.read.columns import STATION, TIME_NAMES
from fieldcast.io.read.table import plain_name

Row = list[str]

STARTS_WITH_DATE = re.compile(r"\s*\d{1,4}([-/.])\w{1,3}\1\d{2,4}|\s*\d{4}([-/.])\d\d?\2\d")
MOST_PREAMBLE_ROWS = 20
"""A table with this many rows of data is the file's own, and no part of a preamble."""
LOOKED_AT = 40
"""This many of a row's first cells tell what kind of row it is."""

_NUMBER = re.compile(r"\s*[<+-]?[.,]?\d[\d.,:]*([eE][+-]?\d+)?\W?\s*$")
_DEGREES = r"\b(?:{})(?: ?\((?![^)]*west)[^)]*\))?[\s:=,]+(-?\d+\.\d+)(?![\d°]| ?[NSEW]\b)"
_FACT = r"^\W*(?:{})[ \t]*[:=\t][\s:=]*?([^\s:=][^\t\n]*)"
_SCALED = r"(\w+) *[:=] [^\n:=]*\bin (0\.0?1 ?[^\s\d);][^\s);]*(?: Celsius)?)"
_STATION_FACTS = [name for name in STATION if name not in ("sensor", "device", "monitor", "gauge")]
_STATION_FACTS += ["id", "serialnumber", "serialid"]
_FACTS = {
    "station": _FACT.format("|".join("[ _]?".join(name) for name in _STATION_FACTS)),
    "variable": _FACT.format("vbl|variable|parameter"),
    "unit": _FACT.format("(?:time series )?units?"),
    "zone": r"^\W*time ?zone[\s:=]+(?:UTC|GMT|(?=[+-]))([+-](?:1[0-4]|0?\d)(?::?[0-5]\d)?|)\s*$",
    "lat": _DEGREES.format("lat|latitude"),
    "lon": _DEGREES.format("lon|long|longitude"),
}


def is_dated(row: Row) -> bool:
    return any(map(STARTS_WITH_DATE.match, row[:LOOKED_AT]))


def has_number(row: Row) -> bool:
    return any(map(_NUMBER.match, row[:LOOKED_AT]))


def header_position(rows: list[Row], key_names: Collection[str]) -> int:
    """Return the header's row, which stands above the longest run of data."""
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]
    is_named = [any(plain_name(cell) in key_names for cell in row[:LOOKED_AT]) for row in rows]
    dated = [at for at, row in enumerate(rows) if filled[at] > 1 and is_dated(row)]
    numeric = [at for at, row in enumerate(rows) if filled[at] > 1 and has_number(row)]
    data = sorted({*dated, *(at for at in numeric if not is_named[at] or has_number(rows[at][:1]))})
    if 2 * len({*data[-9:]} & {*dated}) >= len(data[-9:]):
        data = dated

    def is_header(at: int, under: int) -> bool:
        """Say whether a row has distinct names for as many cells as a row of data has."""
        usual = median_high(filled[each] for each in data[data.index(under) :][:9])
        is_full = len(set(rows[at])) >= max(2, usual)
        return is_full and (is_named[at] or at not in numeric or data.index(under) < 3)

    runs: list[list[int]] = []
    seen: list[set[str]] = []
    for before, at in zip([-1, *data], data, strict=False):
        headers = [set(rows[each]) for each in range(before + 1, at) if is_header(each, at)]
        if any(names not in seen for names in headers) or not runs:
            # A second table does not make a preamble of readings under a time's name.
            if runs and len(runs[-1]) > 2 and seen and TIME_NAMES & {*map(plain_name, seen[-1])}:
                break
            runs.append([])
        runs[-1].append(at)
        seen += headers
    if not runs:
        return max(range(len(rows)), key=lambda at: (is_named[at] and filled[at], bool(filled[at])))
    first = max(runs, key=lambda run: min(len(run), MOST_PREAMBLE_ROWS))[0]
    # A frame's index is written with no name, which may leave the header one cell.
    above = [
        at
        for at in range(first)
        if (filled[at] > 1 or rows[at][:1] == [""]) and filled[at] and at not in data
    ]
    above = [at for at in above if 2 * filled[at] >= filled[first]] or above

    def merit(at: int) -> tuple[bool, ...]:
        cells = list(filter(None, rows[at][:LOOKED_AT]))
        is_next = not any(at < between < first for between in data)
        is_full = filled[at] >= filled[first] - 1
        names_time = any(plain_name(cell) in TIME_NAMES for cell in cells)
        is_distinct = len(set(cells)) > 0.8 * len(cells)
        return (
            is_next,
            is_full,
            not is_unit_row(rows[at]),
            names_time,
            is_distinct,
            at not in numeric,
        )

    return max(reversed(above), key=merit, default=first)


def is_unit_row(row: Row) -> bool:
    """Say whether a row under a header gives its columns' units."""
    cells = [cell.strip().strip("[]()") for cell in row[:LOOKED_AT]]
    known = sum(
        bool(find_unit(cell) or re.fullmatch(r"\w{1,4}/[\w/^]{1,8}", cell)) for cell in cells
    )
    is_plain = any(cells) and plain_name(cells[0]) in ("", "unit", "units") and "" not in cells[1:2]
    return (2 * known >= sum(map(bool, cells[1:])) > 0 or is_plain) and not has_number(row)


def preamble_facts(rows: list[Row], separator: str) -> dict[str, str]:
    """Return what the rows above a header say, as `Latitude: 52.2` or in a table of one row."""
    joint = " " if separator == " " else "\t"
    lines = [joint.join(filter(None, map(str.strip, row))) for row in rows]
    full = [row for row in rows if len(list(filter(None, row))) > 2]
    if full and not has_number(full[0]):
        lines = [line for line in lines if line.count("\t") < 2]
        if len(full) == 2:
            lines += map("\t".join, zip(*full, strict=False))
    found = {fact: re.findall(each, "\n".join(lines), re.I | re.M) for fact, each in _FACTS.items()}
    # A preamble with several positions lists a network.
    if len(set(found["lat"])) > 1:
        return {}
    return {fact: texts[0].strip() for fact, texts in found.items() if texts}


def scaled_units(rows: list[Row]) -> dict[str, str]:
    """Return the columns' units that a preamble gives with a scale, as in `RR: rain in 0.1 mm`."""
    return dict(re.findall(_SCALED, html.unescape("\n".join(map(" ".join, rows)))))


def explained_marks(rows: list[Row]) -> str:
    """Return the signs that a preamble explains as marking readings that are still good."""
    clauses = re.split(r"[;\n]|\. ", "\n".join(" ".join(row).lstrip("# ") for row in rows))
    good = [each for each in clauses if re.search("estimat|automatic|provisional", each, re.I)]
    return "".join(mark for mark in "*#$" if any(mark in each for each in good))
