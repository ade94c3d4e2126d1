"""Find the columns that hold a table's times, and join them into one stamp for each row."""

import calendar
import re
from collections.abc import Iterable
from itertools import chain

import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.wording import listed
from fieldcast.io.read.dates import COMPACT_DATE, full_years
from fieldcast.io.read.numbers import MISSING_WORDS
from fieldcast.io.read.table import NotReadings, Table, plain_name

FULL_TIME = ("datetime", "timestamp", "datetimeutc", "timeutc", "timestamputc")
DATE = ("date", "datelocal", "dateutc", "datum", "fecha")
CLOCK = ("time", "hour", "zeit", "uhrzeit")
PARTS = {
    "year": "years?|wateryear|yyyy|yy|yr|jahr|jaar|a[nñ]o|ann[ée]e",
    "month": "month|mm|mon?|mnth|monat|maand|mes|mois",
    "day": "day|date|dd|dy|tag|dag|d[ií]a|jour",
    "doy": "doy|dayofyear|jday|julianday",
    "hour": "hour(ending|beginning)?|hh|hr|hhmm|time|stunde|uur|hora|heure|[ecmp][sd]t",
    "minute": "minute|min|mm|mi|mn",
    "second": "second|sec|ss",
}
MONTHS = {name.casefold(): str(number) for number, name in enumerate(calendar.month_abbr) if name}
ZONE_IN_NAME = re.compile(r"(?:UTC|GMT)(?![a-z]) ?([+-](?:1[0-4]|0?\d)(?::?[0-5]\d|\.\d+)?)?", re.I)

_DATE = (
    r"(?!\d\d\.\d\d\.\d\d$)"  # a time of day
    r"'?(?:\d{4}-\d\d(?![.\d])|\d{1,4}([-/. ])\w{1,9}\1\d{1,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4})"
)
_DATE_IN_DIGITS = COMPACT_DATE + r"(?:[T :_-]?\d\d(?::?\d\d){0,2})?(?:\.0)?$"
_UNIX_TIME = r"1\d{9}(?:\d{3})*(?:\.\d+)?$"
_PAST_MIDNIGHT = r".*(?<![\d:+-])(?!0?0:00)\d\d?:\d\d|\d{10}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?$|(?:\d\d?:?\d\d[\d:.]*|\d\d?) ?(?:[AaPp][Mm]|UTC|GMT|Z)$"
_PART_CELLS = {
    "year": r"\d{1,4}(\.0)?$",
    "month": r"(0?[1-9]|1[0-2])(\.0)?$|[^\W\d]{3}",
    "day": r"([0-2]?\d|3[01])(\.0)?$",
    "doy": r"\d{1,3}([.,]\d+)?$",
    "hour": r"([01]?\d|2[0-4])([.,][05]0?|[0-5]\d)?$|\d\d?:\d\d",
    "minute": r"[0-5]?\d(\.0)?$",
    "second": r"[0-5]?\d(\.0)?$",
}


class NoTimeColumn(NotReadings):
    """No column of a table is known to give the time."""


def find_time_columns(table: Table) -> list[str]:
    """Return the columns that give the time: one, a date and a time of day, or a date's parts."""
    columns = table.frame.columns.tolist()
    named = table.named((*FULL_TIME, "time", *DATE))
    parts = _fitting_parts(table, columns)
    date = next((name for name in named if holds_dates(table, name)), None)
    if date is None and "year" in parts and (len(parts) > 1 or not named):
        if not parts.keys() & {"day", "doy"}:
            return [parts[part] for part in ("year", "month") if part in parts]
        if "hour" not in parts:
            return [*parts.values(), *_clock_columns(table, list(parts.values())[-1])]
        return list(parts.values())
    if date is None:
        dated = (name for name in columns if holds_dates(table, name))
        # A column with a time's name may be spelled in a way that only `date_format` tells.
        date = next(chain(dated, table.named((*FULL_TIME, *DATE, "time"))), None)
    if date is None:
        shown = listed([repr(name) for name in columns])
        problem = f"there is no time column among {shown}."
        raise NoTimeColumn(table.error(f"{problem} Name one with `columns={{'time': 'NAME'}}`."))
    is_whole = table.looks_like(date, _PAST_MIDNIGHT, share=0) or (
        plain_name(date) in (*FULL_TIME, "time") and table.looks_like(date, ".*:")
    )
    return [date] if is_whole else [date, *_clock_columns(table, date)]


def holds_dates(table: Table, column: str) -> bool:
    """Say whether a column's cells are dates. Bare digits also need a name or a place to say so."""
    if re.search("dat|time|stamp|ymd|yyyy|epoch|unix|^ts$", column.casefold()):
        return table.looks_like(column, f"{_DATE}|{_DATE_IN_DIGITS}|{_UNIX_TIME}")
    if column in table.frame.columns[:3] and len(set(table.sample(column))) > 3:
        return table.looks_like(column, f"{_DATE}|{_DATE_IN_DIGITS}", share=0.9)
    return table.frame[column].dtype.kind in "OM" and table.looks_like(column, _DATE)


def _clock_columns(table: Table, date: str) -> list[str]:
    """Return the columns that give the time of day: one, or an hour and its minutes."""
    others = [name for name in table.frame.columns.tolist() if name != date]
    if "hour" in (parts := _fitting_parts(table, others)):
        return [parts[part] for part in ("hour", "minute", "second") if part in parts]
    nearby = others[: table.frame.columns.tolist().index(date) + 30]
    return [name for name in nearby if table.looks_like(name, _CLOCK)][:1]


def _fitting_parts(table: Table, columns: list[str]) -> dict[str, str]:
    """Return a date's parts, less short names that hold something else, as `min` or `HR` may."""
    named = [name for name in columns if part_of(name)]
    while True:
        parts = date_parts(named)
        has_clock = "hour" in parts and table.looks_like(parts["hour"], ".*:")
        for part, name in parts.items():
            is_spelled_out = re.match(f"{part}|time|hhmm|[ecmp][sd]t", plain_name(name))
            fits = is_spelled_out or table.looks_like(name, _PART_CELLS[part], share=0.99)
            if not fits or (part == "minute" and has_clock):
                named.remove(name)
                break
        else:
            return parts


def part_of(column: str) -> str | None:
    """Return the first part of a date that a column's name may stand for."""
    name = plain_name(ZONE_IN_NAME.sub("", column))
    return next((part for part, names in PARTS.items() if re.fullmatch(names, name)), None)


def is_calendar(table: Table, column: str) -> bool:
    """Say whether a column repeats a part of the time. Names like `mm` and `HR` say too little."""
    part = part_of(column) if len(plain_name(column)) > 2 else None
    return part not in (None, "minute") and table.looks_like(column, _PART_CELLS[str(part)], 0.99)


def date_parts(columns: Iterable[str]) -> dict[str, str]:
    """Return the columns that are named as parts of a date, by part, from the year down."""
    free = [column for column in columns if part_of(column)]
    parts: dict[str, str] = {}
    for part, names in PARTS.items():
        larger = {"minute": "hour", "second": "minute"}.get(part)
        own = [each for each in free if re.fullmatch(names, plain_name(ZONE_IN_NAME.sub("", each)))]
        if own and (not larger or larger in parts):
            parts[part] = own[0]
            free.remove(own[0])
    if "month" in parts and "day" in parts:
        parts.pop("doy", None)
    elif "doy" in parts:
        parts = {part: name for part, name in parts.items() if part not in ("month", "day")}
    return parts


def joined_text(
    table: Table, columns: list[str], as_written: bool
) -> tuple[Indices, "pd.Series[str]"]:
    """Join the columns that hold a time's parts into one stamp for each row.

    Returns each row's index into the distinct stamps, and those stamps. The parts are respelled
    towards ISO 8601, unless they are wanted `as_written`.
    """
    if (weeks := table.named(("week",))) and {*map(part_of, {*columns} - {*weeks})} == {"year"}:
        problem = "weeks are numbered in several ways. Add a column with each week's first date."
        raise table.error(problem, 0, weeks[0])
    if len(columns) == 1:
        return table.distinct_text(columns[0])
    named = date_parts(columns)
    if "year" not in named or len(named) < len(columns):
        is_split = table.looks_like(columns[0], r"(\d\d){1,2}(\.0)?$")
        larger = ("year", "month", "day") if is_split else ("date",)
        named = dict(zip((*larger, "hour", "minute", "second"), columns, strict=False))
    parts = {part: table.distinct_text(column) for part, column in named.items()}
    rows = pd.DataFrame({part: codes for part, (codes, _) in parts.items()})
    codes = rows.groupby(list(parts), sort=False).ngroup().to_numpy()
    distinct = rows.drop_duplicates()
    if as_written:
        written = [cells[distinct[part]].to_numpy() for part, (_, cells) in parts.items()]
        return codes, pd.Series(map(" ".join, zip(*written, strict=True)), dtype=str)
    text = {
        part: _respelled(part, cells)[distinct[part]].reset_index(drop=True)
        for part, (_, cells) in parts.items()
        if part in ("year", "date") or not cells.str.casefold().isin(MISSING_WORDS).all()
    }
    if "date" in text:
        date = text["date"]
    elif "doy" in text or ("day" in text and "month" not in text):
        days = pd.to_numeric(text["doy" if "doy" in text else "day"], errors="coerce") - 1
        days = (days // 1 if "hour" in text else days).where(days.between(0, 367))
        start = pd.to_datetime(text["year"], format="%Y", errors="coerce")
        date = (start + pd.to_timedelta(days, unit="D")).dt.round("min").astype(str).fillna("")
    else:
        date = text["year"] + "-" + text.get("month", "01") + "-" + text.get("day", "01")
    if "hour" not in text:
        return codes, date
    if "minute" not in text:
        return codes, date + " " + text["hour"]
    return codes, date + " " + text["hour"].str[:3] + text["minute"] + ":" + text.get(
        "second", "00"
    )


def _respelled(part: str, cells: "pd.Series[str]") -> "pd.Series[str]":
    """Return the distinct cells of one part of a time as ISO 8601 writes that part."""
    if part == "hour":
        return _as_clock(cells)
    cells = cells.str.replace(r"^(\d+)\.0+$|[ T]0?0:00(?::00)?$", r"\1", regex=True)
    if part == "date":
        if cells.str.fullmatch(r"[2-7]\d{4}").all():  # a spreadsheet's day numbers
            return pd.to_datetime(cells.astype(int), unit="D", origin="1899-12-30").astype(str)
        return cells.str.replace(f"^{COMPACT_DATE}$", r"\1-\2-\3", regex=True)
    if part == "month":
        cells = cells.str.casefold().str[:3].map(MONTHS).fillna(cells).astype(str)
    cells = cells.mask(cells.str.len() == 1, "0" + cells)
    return full_years(cells) if part == "year" else cells


def _as_clock(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Respell times of day written as 9, 9.5, 9.30, 930, 093000 or a share of the day."""
    cells = cells.str.replace(r"^(\d\d)(\d\d ?(?:UTC|GMT|Z))$", r"\1:\2", regex=True)
    cells = cells.str.replace(r"^(?:1899-12-3\d|1900-01-01|1970-01-01)[ T]", "", regex=True)
    is_dotted = cells.str.fullmatch(r"\d\d?\.[0-5]\d(\.\d\d)?").all()
    if is_dotted and not cells.str.fullmatch(r"\d+\.(00|25|50)").all():
        cells = cells.str.replace(".", ":")
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    if numbers.max() > 24 or cells.str.fullmatch(r"\d{3,6}").any():
        digits = numbers if cells.str.fullmatch(r"\d{5,6}(\.0)?").any() else 100 * numbers
        is_clock = (digits % 100 < 60) & (digits // 100 % 100 < 60)
        seconds = (digits // 10_000 * 3600 + digits // 100 % 100 * 60 + digits % 100).where(
            is_clock
        )
    elif numbers.max() <= 1 and cells.str.contains(r"[.,]\d{4}").any():
        seconds = (numbers * 86_400).round()
    else:
        seconds = (numbers * 60).round() * 60
    clocks = seconds.dropna().map(
        lambda s: f"{s // 3600:02.0f}:{s // 60 % 60:02.0f}:{s % 60:02.0f}"
    )
    return clocks.reindex(cells.index).astype(str).where(seconds.notna(), cells)
