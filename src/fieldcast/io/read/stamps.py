"""Parse cells as times, and place local times in their zone."""

import re
import zoneinfo
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.errors import InputError
from fieldcast.data.variables import Stamps
from fieldcast.io.read.columns import DATE_PARTS
from fieldcast.io.read.table import Table, first_row, plain_name
from fieldcast.options.reading import DateOrder, ReadOptions

_PLAIN_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"
_NUMERIC_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)(?![\d.:])(.*)"
_OFFSET = (
    r"^(.*\d:?\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:UTC|GMT)?"
    r"(Z|UTC|GMT|(?<=:\d\d)[+-]\d\d|[+-]\d\d:?\d\d)$"
)

Refuse = Callable[["pd.Series[bool]", str], None]
"""Given a mask of stamps and their problem, raises an error at the first row that has one."""


def read_times(
    table: Table, columns: list[str], keys: list[str], options: ReadOptions
) -> pd.DatetimeIndex:
    """Return each row's time. `keys` are the columns that tell apart the rows of one time."""
    cells = table.frame[columns[0]]
    if isinstance(cells.dtype, pd.PeriodDtype):
        cells = cells.dt.to_timestamp()
    if len(columns) == 1 and cells.dtype.kind == "M":
        times = pd.DatetimeIndex(cells)
        if times.hasnans:
            raise table.error("the time is missing.", int(times.isna().argmax()), columns[0])
    else:
        codes, text = _joined_text(table, columns, as_written=bool(options.date_format))
        times = _parse(table, columns[0], codes, text, options)[codes]
    if table.hints.zone and not times.tz:
        times = times.tz_localize(table.hints.zone)
    if options.timezone is None:
        return times
    zone = find_zone(options.timezone)
    return times.tz_convert(zone) if times.tz else _localize(table, times, keys, zone)


def stamps_of(table: Table, columns: list[str]) -> Stamps | None:
    """Return "end" if a plain table's times end their periods, and otherwise None.

    They do if their column's name says so, or if they run to 24:00.
    """
    if re.search(r"(?<![a-z])end(ing)?(?![a-z])", " ".join(columns).casefold()):
        return "end"
    if table.frame[columns[-1]].dtype.kind == "M":
        return None
    is_hour = len(columns) > 1 and (len(columns) == 2 or plain_name(columns[-1]) == "hour")
    pattern = r"(?:^|[ T])24[:.]00(?:[:.]00)?(?:$|[ Z+-])"
    if is_hour:
        pattern += "|^24(?:00)?$"
    cells = table.frame[columns[-1]]
    is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    text = cells.cat.categories if is_categorical else cells.drop_duplicates()
    return "end" if text.astype(str).str.contains(pattern).any() else None


def read_time(text: object, options: ReadOptions, source: str) -> pd.Timestamp:
    """Parse one time, as an option gives it. `source` names the option in messages."""
    if isinstance(text, datetime):
        text = text.isoformat()
    try:
        table = Table(source, pd.DataFrame({"time": [str(text)]}))
        return read_times(table, ["time"], [], replace(options, date_format=None))[0]
    except InputError as error:
        raise InputError(str(error).replace(", row 0, column 'time'", "")) from None


def _joined_text(
    table: Table, columns: list[str], as_written: bool
) -> tuple[Indices, "pd.Series[str]"]:
    """Join the columns that hold a time's parts into one stamp for each row.

    Returns each row's index into the distinct stamps, and those stamps. The parts are respelled
    towards ISO 8601, unless they are wanted `as_written`.
    """
    if len(columns) == 1:
        return table.distinct_text(columns[0])
    names = list(map(plain_name, columns))
    if not set(names) <= set(DATE_PARTS) or "year" not in names:
        names = list(DATE_PARTS[: len(columns)] if len(columns) > 2 else ("date", "clock"))
    parts = dict(zip(names, map(table.distinct_text, columns), strict=False))
    rows = pd.DataFrame({name: codes for name, (codes, _) in parts.items()})
    codes = rows.groupby(list(parts), sort=False).ngroup().to_numpy()
    distinct = rows.drop_duplicates()
    text = {
        name: cells[distinct[name]].reset_index(drop=True) for name, (_, cells) in parts.items()
    }
    if as_written:
        return codes, pd.concat(text, axis=1).agg(" ".join, axis=1)
    if "year" in text:
        padded = {name: text[name].str.zfill(2) for name in DATE_PARTS[1:] if name in text}
        month, day = (padded.get(name, "01") for name in ("month", "day"))
        hour, minute, second = (padded.get(name, "00") for name in ("hour", "minute", "second"))
        date = text["year"] + "-" + month + "-" + day
        return codes, date + " " + hour + ":" + minute + ":" + second
    date, clock = text.values()
    if clock.str.fullmatch(r"\d{3,4}").any():  # as 0930, perhaps without its zeros
        clock = clock.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
    clock = clock.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    clock = clock.str.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", regex=True)
    return codes, date.str.replace(r"[ T]00:00(:00)?$", "", regex=True) + " " + clock


def _parse(
    table: Table, column: str, codes: Indices, text: "pd.Series[str]", options: ReadOptions
) -> pd.DatetimeIndex:
    """Return the time of each distinct stamp in `text`. `codes` gives each row's stamp."""

    def refuse(chosen: "pd.Series[bool]", problem: str) -> None:
        if chosen.any():
            row = first_row(codes, chosen)
            raise table.error(f"'{text[codes[row]]}' {problem}", row, column)

    if options.date_format:
        return _parse_by_format(text, options.date_format, refuse)
    if text.str.fullmatch(_PLAIN_ISO).all():  # the commonest spelling, at a hundred times the speed
        with suppress(ValueError):
            return pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601"))
    if (times := _parse_counts(text, column)) is not None:
        return times
    return _parse_dates(text, options, table.hints.date_order, refuse)


def _parse_by_format(text: "pd.Series[str]", date_format: str, refuse: Refuse) -> pd.DatetimeIndex:
    """Parse stamps by the user's format, reading 24:00 as the next day's midnight."""
    end_of_day = text.str.contains(r"(?<![\d:])24:00")
    try:
        times = pd.to_datetime(
            text.str.replace(r"(?<![\d:])24:00", "00:00", regex=True),
            format=date_format,
            errors="coerce",
            utc="%z" in date_format.lower(),
        )
    except (ValueError, re.error) as error:
        raise InputError(f"`date_format={date_format!r}`: {error}.") from None
    refuse(times.isna(), f"does not fit `date_format={date_format!r}`.")
    return pd.DatetimeIndex(times + pd.to_timedelta(end_of_day.astype(int), unit="D"))


def _parse_counts(text: "pd.Series[str]", column: str) -> pd.DatetimeIndex | None:
    """Parse a spreadsheet's counts of days, or Unix times. Return None for anything else."""
    if text.str.fullmatch(r"[2-7]\d{4}(?:[.,]\d+)?").all():  # days, from 1954 to 2119
        days = text.str.replace(",", ".").astype(float).to_numpy()
        if "date" in plain_name(column) or (days % 1).any():
            seconds = np.round(days * 86_400).astype(np.int64)
            return pd.DatetimeIndex(np.datetime64("1899-12-30", "s") + seconds)
    for digits, unit in (("9,10", "s"), ("13", "ms"), ("16", "us"), ("19", "ns")):
        if text.str.fullmatch(rf"1?\d{{{digits}}}").all() and text.str.match(r"1|\d{9}$").all():
            return pd.to_datetime(text.to_numpy().astype(np.int64), unit=unit, utc=True)  # type: ignore[call-overload]
    return None


def _parse_dates(
    text: "pd.Series[str]", options: ReadOptions, usual_order: DateOrder | None, refuse: Refuse
) -> pd.DatetimeIndex:
    """Parse dates in any order, with or without a time of day and a UTC offset.

    `usual_order` is that of the file's format, and settles dates that fit both orders.
    """
    zoned = text.str.extract(_OFFSET).where(text.str.contains(r"[:T]"))
    clock = zoned[0].fillna(text)
    parts = clock.str.extract(_NUMERIC_DATE)
    first, second = parts[0].astype(float), parts[1].astype(float)
    day_first = options.date_order == "day-first"
    if options.date_order is None:
        day_first = (first > 12).sum() > (second > 12).sum()
        fits_both = not ((first > 12) | (second > 12)).any()
        if fits_both and usual_order:
            day_first = usual_order == "day-first"
        elif fits_both:
            refuse(
                first.notna() & (first != second),
                "may have the day or the month first. Say which with `date_order`.",
            )
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    if parts[0].notna().any():
        year = parts[2].map(_full_year, "ignore")
        clock = (year + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]).fillna(clock)

    end_of_day = clock.str.contains(r"[ T]24:00(?::00)?$")
    clock = clock.str.replace(r"(?<=[ T])24(?=:00(:00)?$)", "00", regex=True)
    times = _to_datetime(clock) + pd.to_timedelta(end_of_day.astype(int), unit="D")
    refuse(times.isna(), "is not a date. Write it like 2024-03-31 14:00, or give `date_format`.")
    if zoned[1].isna().all():
        return pd.DatetimeIndex(times)
    refuse(zoned[1].isna(), "has no UTC offset, though other rows have one. Add it.")
    offsets = pd.TimedeltaIndex(zoned[1].map(_parse_offset))
    local = pd.DatetimeIndex(times)
    utc = (local - offsets).tz_localize("UTC")
    if offsets.nunique() == 1:
        return utc.tz_convert(timezone(offsets[0].to_pytimedelta()))
    # Offsets alone name no zone. Whole days keep their local dates; finer times go to UTC.
    is_days = local.nunique() == utc.nunique() and (local - local.normalize()).nunique() == 1
    return local if options.timezone is None and is_days else utc


def _full_year(year: str) -> str:
    """Return a year in four digits. Two digits stand for a year from 1969 to 2068."""
    if len(year) == 4:
        return year
    return ("19" if year >= "69" else "20") + year


def _to_datetime(text: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """Parse ISO 8601, and spellings that cannot be misread: year first, or a month's name.

    Any other stamp gives NaT.
    """
    text = text.str.replace(r"^(\d{4})(\d\d)$", r"\1-\2", regex=True)
    times = pd.to_datetime(
        text.where(text.str.match(r"\d{4}(?!\.\d*$)")), format="ISO8601", errors="coerce"
    )
    year_first = text.str.match(r"\d{4}[-/.](?:0?\d|1[0-2])[-/.]\d")
    has_month_name = text.str.contains(r"[A-Za-z]{3}") & text.str.contains(
        r"\d{4}|\d[- /]\w+[- /]\d"
    )
    spelled = times.isna() & (year_first | has_month_name)
    if spelled.any():
        others = text[spelled].map(_spelled_time).astype("datetime64[us]")
        times = times.astype("datetime64[us]").fillna(others)
    return times


def _spelled_time(text: str) -> pd.Timestamp | None:
    """Parse one stamp in free form. Return None if it is no time, or if it names a zone."""
    try:
        time = pd.Timestamp(text)
    except (ValueError, OverflowError):
        return None
    return None if time.tzinfo else time


def _parse_offset(text: str) -> timedelta:
    """Parse an offset from UTC, such as `+05:30`, `-08` or `Z`."""
    digits = re.sub(r"\D", "", text).ljust(4, "0")
    size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return -size if text.startswith("-") else size


def find_zone(name: str) -> tzinfo:
    """Return the time zone with a name like `Europe/Paris`, or with an offset like `+05:30`."""
    if re.fullmatch(r"(UTC)?[+-](0\d|1[0-4]):[0-5]\d", name):
        return timezone(_parse_offset(name.removeprefix("UTC")))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"'{name}' is not a time zone. Use a name like Europe/Paris, or +05:30."
        ) from None


def _localize(
    table: Table, clock: pd.DatetimeIndex, keys: list[str], zone: tzinfo
) -> pd.DatetimeIndex:
    """Place local times in a zone.

    In an hour that the clock repeats, the rows' order tells which came first.
    """
    stamps = pd.Series(clock)
    series = [np.zeros(len(clock)), *(table.distinct_text(key)[0] for key in keys)]
    ranks = stamps.groupby([*series, clock.values]).cumcount().to_numpy()
    changes = stamps.astype(np.int64).groupby(series).diff()
    forward, backward = (changes > 0).sum(), (changes < 0).sum()
    repeated = clock.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    if (ranks[repeated] > 0).any() and min(forward, backward) > 0.1 * max(forward, backward):
        raise table.error(
            "the clock repeats this time, and the rows are not in time order. Sort them, or add "
            "UTC offsets.",
            int(np.argmax(repeated & (ranks > 0))),
        )
    is_summer = (ranks == 0) == (forward >= backward)
    # A day whose midnight the clock skips still has a date.
    whole_days = bool((clock == clock.normalize()).all())
    times = clock.tz_localize(zone, is_summer, nonexistent="shift_forward" if whole_days else "NaT")
    if times.hasnans:
        row = int(times.isna().argmax())
        raise table.error(f"{clock[row]} does not exist in {zone}. Check `timezone`.", row)
    return times
