"""Parse cells as times, and place local times in their zone."""

import re
import zoneinfo
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Indices
from fieldcast.data.errors import InputError
from fieldcast.data.variables import Stamps
from fieldcast.io.read.dates import Refuse, compact_as_iso, full_years, in_best_order
from fieldcast.io.read.table import Table, first_row, plain_name
from fieldcast.io.read.time_columns import ZONE_IN_NAME, joined_text, part_of
from fieldcast.options.reading import DateOrder, ReadOptions

_PLAIN_ISO = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?Z?)?"
_OFFSET = (
    r"^(.*\d:?\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:UTC|GMT)?"
    r"(Z|UTC|GMT|(?<=:\d\d)[+-]\d\d|[+-]\d\d:?\d\d)$"
)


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
        codes, text = joined_text(table, columns, as_written=bool(options.date_format))
        times = _parse(table, columns[0], codes, text, options)[codes]
    if not times.tz and (stated := table.hints.zone or _stated_zone(table, columns, times)):
        times = times.tz_localize(stated)
    if options.timezone is None:
        local = table.hints.local_zone
        return times.tz_convert(find_zone(local)) if local and times.tz else times
    zone = find_zone(options.timezone)
    return times.tz_convert(zone) if times.tz else _localize(table, times, keys, zone)


def _stated_zone(table: Table, columns: list[str], times: pd.DatetimeIndex) -> tzinfo | None:
    """Return the zone in a name like `Time (UTC+1)`, or in the preamble. Whole days stay dates."""
    found = ZONE_IN_NAME.search(" ".join(columns))
    offset = (found[1] or "") if found else table.hints.facts.get("zone")
    has_clock = len(times) == 1 and (len(columns) > 1 or table.looks_like(columns[0], ".*:"))
    if offset is None or (times.is_normalized and not has_clock):
        return None
    if "." in offset:
        return timezone(timedelta(hours=float(offset)))
    return timezone(_parse_offset(re.sub(r"(?<=[+-])(?=\d(?!\d)|\d{3}$)", "0", offset)))


def stamps_of(table: Table, columns: list[str]) -> Stamps | None:
    """Return "end" if a plain table's times end their periods, and otherwise None.

    They do if their column's name says so, or if they run to 24:00.
    """
    if re.search(r"(?<![a-z])end(ing)?(?![a-z])", " ".join(columns).casefold()):
        return "end"
    if table.frame[columns[-1]].dtype.kind == "M":
        return None
    cells = table.frame[columns[-1]]
    is_categorical = isinstance(cells.dtype, pd.CategoricalDtype)
    text = (cells.cat.categories if is_categorical else cells.drop_duplicates()).astype(str)
    pattern = r"(?:^|[ T])24[:.]00(?:[:.]00)?(?:$|[ Z+-])"
    part = part_of(columns[-1])
    if len(columns) > 1 and (part == "hour" or (part is None and len(columns) == 2)):
        # Among times like 930, a bare 24 is 00:24.
        pattern += "|^2400$" if text.str.fullmatch(r"\d{3,4}").any() else r"|^24(?:\.0)?$"
    return "end" if text.str.contains(pattern).any() else None


def read_time(text: object, options: ReadOptions, source: str) -> pd.Timestamp:
    """Parse one time, as an option gives it. `source` names the option in messages."""
    if isinstance(text, datetime):
        text = text.isoformat()
    try:
        table = Table(source, pd.DataFrame({"time": [str(text)]}))
        return read_times(table, ["time"], [], replace(options, date_format=None))[0]
    except InputError as error:
        raise InputError(
            re.sub(r", row 0, column 'time'| The row reads.*", "", str(error))
        ) from None


def _parse(
    table: Table, column: str, codes: Indices, text: "pd.Series[str]", options: ReadOptions
) -> pd.DatetimeIndex:
    """Return the time of each distinct stamp in `text`. `codes` gives each row's stamp."""

    def refuse(chosen: "pd.Series[bool]", problem: str) -> None:
        if chosen.any():
            row = first_row(codes, chosen)
            raise table.error(f"'{written[codes[row]]}' {problem}", row, column)

    written = text
    if options.date_format:
        return _parse_by_format(text, options.date_format, refuse)
    if text.str.fullmatch(_PLAIN_ISO).all():  # the commonest spelling, at a hundred times the speed
        with suppress(ValueError):
            return pd.DatetimeIndex(pd.to_datetime(text, format="ISO8601"))
    text = compact_as_iso(written)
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
    if "%y" in date_format:
        years = full_years(times.dt.strftime("%y")).astype(int)
        times = times.mask(years < times.dt.year, times - pd.DateOffset(years=100))
    return pd.DatetimeIndex(times + pd.to_timedelta(end_of_day.astype(int), unit="D"))


def _parse_counts(text: "pd.Series[str]", column: str) -> pd.DatetimeIndex | None:
    """Parse a spreadsheet's counts of days, or Unix times. Return None for anything else."""
    if text.str.fullmatch(r"[2-7]\d{4}(?:[.,]\d+)?").all():  # days, from 1954 to 2119
        days = text.str.replace(",", ".").astype(float).to_numpy()
        if "dat" in plain_name(column) or (days % 1).any():
            seconds = np.round(days * 86_400).astype(np.int64)
            return pd.DatetimeIndex(np.datetime64("1899-12-30", "s") + seconds)
    if text.str.fullmatch(r"1\d{9}(?:\.\d+)?").all() and text.str.contains(".", regex=False).any():
        return pd.DatetimeIndex(pd.to_datetime(text.astype(float), unit="s", utc=True)).round("ms")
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
    times = in_best_order(clock, options.date_order, usual_order, _to_datetime, refuse)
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


def _to_datetime(text: "pd.Series[str]") -> "pd.Series[pd.Timestamp]":
    """Parse ISO 8601, and spellings that cannot be misread: year first, or a month's name.

    Any other stamp gives NaT.
    """
    end_of_day = pd.to_timedelta(text.str.contains(r"[ T]24:00(?::00)?$").astype(int), unit="D")
    text = text.str.replace(r"(?<=[ T])24(?=:00(:00)?$)", "00", regex=True)
    text = text.str.replace(r"^(\d{4})/?(\d\d)$|^(\d\d)[-/](\d{4})$", r"\1\4-\2\3", regex=True)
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
    return times + end_of_day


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
