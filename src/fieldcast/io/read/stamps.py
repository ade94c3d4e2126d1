"""Cells to times."""

import re
import zoneinfo
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.conventions import Stamps
from fieldcast.data.errors import InputError
from fieldcast.io.read.columns import DATE_PARTS
from fieldcast.io.read.options import ReadOptions
from fieldcast.io.read.table import Table, first_row, plain_name

_PLAIN_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"
_NUMERIC_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)(?![\d.:])(.*)"
_OFFSET = (
    r"^(.*\d:?\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:UTC|GMT)?"
    r"(Z|UTC|GMT|(?<=:\d\d)[+-]\d\d|[+-]\d\d:?\d\d)$"
)


def read_times(
    table: Table, columns: list[str], keys: list[str], options: ReadOptions
) -> pd.DatetimeIndex:
    """Each row's time. `keys` are the columns that tell apart the rows of one time."""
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
    return times.tz_convert(zone) if times.tz else localize(table, times, keys, zone)


def stamps_of(table: Table, columns: list[str]) -> Stamps | None:
    """A plain table's times end their periods if their name says so, or if they run to 24:00."""
    if re.search(r"(?<![a-z])end(ing)?(?![a-z])", " ".join(columns).casefold()):
        return "end"
    if table.frame[columns[-1]].dtype.kind == "M":
        return None
    is_hour = len(columns) > 1 and (len(columns) == 2 or plain_name(columns[-1]) == "hour")
    pattern = r"(?:^|[ T])24[:.]00(?:[:.]00)?(?:$|[ Z+-])" + "|^24(?:00)?$" * is_hour
    cells = table.frame[columns[-1]]
    text = (
        cells.cat.categories
        if isinstance(cells.dtype, pd.CategoricalDtype)
        else cells.drop_duplicates()
    )
    return "end" if text.astype(str).str.contains(pattern).any() else None


def read_time(text: object, options: ReadOptions, source: str) -> pd.Timestamp:
    """One time, as an option gives it."""
    if isinstance(text, datetime):
        text = text.isoformat()
    try:
        return read_times(
            Table(source, pd.DataFrame({"time": [str(text)]})),
            ["time"],
            [],
            replace(options, date_format=None),
        )[0]
    except InputError as error:
        raise InputError(str(error).replace(", row 0, column 'time'", "")) from None


def _joined_text(
    table: Table, columns: list[str], as_written: bool
) -> tuple[Indices, "pd.Series[str]"]:
    """One stamp for each row, from however many columns hold its parts."""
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
        month, day, hour, minute, second = (
            text[name].str.zfill(2) if name in text else "01" if name in ("month", "day") else "00"
            for name in DATE_PARTS[1:]
        )
        return codes, text[
            "year"
        ] + "-" + month + "-" + day + " " + hour + ":" + minute + ":" + second
    date, clock = text.values()
    if clock.str.fullmatch(r"\d{3,4}").any():  # as 0930, perhaps without its zeros
        clock = clock.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", r"\1:\2", regex=True)
    clock = clock.str.replace(r"^(\d\d?)$", r"\1:00", regex=True)
    clock = clock.str.replace(r"^(\d\d?)\.(\d\d)\.(\d\d)$", r"\1:\2:\3", regex=True)
    return codes, date.str.replace(r"[ T]00:00(:00)?$", "", regex=True) + " " + clock


def _parse(
    table: Table, column: str, codes: Indices, text: "pd.Series[str]", options: ReadOptions
) -> pd.DatetimeIndex:
    def refuse(chosen: "pd.Series[bool]", problem: str) -> None:
        if chosen.any():
            row = first_row(codes, chosen)
            raise table.error(f"'{text[codes[row]]}' {problem}", row, column)

    if options.date_format:
        has_offset = "%z" in options.date_format.lower()
        ends = text.str.contains(r"(?<![\d:])24:00")
        try:
            given = pd.to_datetime(
                text.str.replace(r"(?<![\d:])24:00", "00:00", regex=True),
                format=options.date_format,
                errors="coerce",
                utc=has_offset,
            )
        except (ValueError, re.error) as error:
            raise InputError(f"`date_format={options.date_format!r}`: {error}.") from None
        refuse(given.isna(), f"does not fit `date_format={options.date_format!r}`.")
        return pd.DatetimeIndex(given + pd.to_timedelta(ends.astype(int), unit="D"))
    if text.str.fullmatch(_PLAIN_ISO).all():  # the commonest spelling, at a hundred times the speed
        with suppress(ValueError):
            return pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601"))
    if text.str.fullmatch(r"[2-7]\d{4}(?:[.,]\d+)?").all():
        # A spreadsheet's count of days, from 1954 to 2119.
        days = text.str.replace(",", ".").astype(float).to_numpy()
        if "date" in plain_name(column) or (days % 1).any():
            seconds = np.round(days * 86_400).astype(np.int64)
            return pd.DatetimeIndex(np.datetime64("1899-12-30", "s") + seconds)
    for digits, unit in (("9,10", "s"), ("13", "ms"), ("16", "us"), ("19", "ns")):
        if text.str.fullmatch(rf"1?\d{{{digits}}}").all() and text.str.match(r"1|\d{9}$").all():
            return pd.to_datetime(text.to_numpy().astype(np.int64), unit=unit, utc=True)  # type: ignore[call-overload]

    zoned = text.str.extract(_OFFSET).where(text.str.contains(r"[:T]"))
    clock = zoned[0].fillna(text)
    parts = clock.str.extract(_NUMERIC_DATE)
    first, second = parts[0].astype(float), parts[1].astype(float)
    day_first = options.date_order == "day-first"
    if options.date_order is None:
        day_first = (first > 12).sum() > (second > 12).sum()
        fits_both = not ((first > 12) | (second > 12)).any()
        if fits_both and table.hints.date_order:
            day_first = table.hints.date_order == "day-first"
        elif fits_both:
            refuse(
                first.notna() & (first != second),
                "may have the day or the month first. Say which with `date_order`.",
            )
    day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
    century = parts[2].map(
        lambda year: "" if len(year) == 4 else "19" if year >= "69" else "20", "ignore"
    )
    if parts[0].notna().any():
        clock = (
            century + parts[2] + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[3]
        ).fillna(clock)

    end_of_day = clock.str.contains(r"[ T]24:00(?::00)?$")
    clock = clock.str.replace(r"(?<=[ T])24(?=:00(:00)?$)", "00", regex=True)
    times = _to_datetime(clock) + pd.to_timedelta(end_of_day.astype(int), unit="D")
    refuse(times.isna(), "is not a date. Write it like 2024-03-31 14:00, or give `date_format`.")
    if zoned[1].isna().all():
        return pd.DatetimeIndex(times)
    refuse(zoned[1].isna(), "has no UTC offset, though other rows have one. Add it.")
    offsets = pd.TimedeltaIndex(zoned[1].map(parse_offset))
    local = pd.DatetimeIndex(times)
    utc = (local - offsets).tz_localize("UTC")
    if offsets.nunique() == 1:
        return utc.tz_convert(timezone(offsets[0].to_pytimedelta()))
    # Offsets alone name no zone. Whole days keep their local dates; finer times go to UTC.
    is_days = local.nunique() == utc.nunique() and (local - local.normalize()).nunique() == 1
    return local if options.timezone is None and is_days else utc


def _to_datetime(text: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """ISO 8601; then other spellings that cannot be misread: year first, or a month's name."""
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
    try:
        time = pd.Timestamp(text)
    except (ValueError, OverflowError):
        return None
    return None if time.tzinfo else time


def parse_offset(text: str) -> timedelta:
    digits = re.sub(r"\D", "", text).ljust(4, "0")
    size = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return -size if text.startswith("-") else size


def find_zone(name: str) -> tzinfo:
    if re.fullmatch(r"(UTC)?[+-](0\d|1[0-4]):[0-5]\d", name):
        return timezone(parse_offset(name.removeprefix("UTC")))
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(
            f"'{name}' is not a time zone. Use a name like Europe/Paris, or +05:30."
        ) from None


def localize(
    table: Table, clock: pd.DatetimeIndex, keys: list[str], zone: tzinfo
) -> pd.DatetimeIndex:
    """Of an hour that the clock repeats, the rows' order tells which came first."""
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
