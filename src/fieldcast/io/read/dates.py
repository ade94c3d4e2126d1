"""Settle what a date's spelling leaves open: the order of its numbers, and its century."""

from collections.abc import Callable
from datetime import date

import numpy as np
import pandas as pd

from fieldcast.options.reading import DateOrder

COMPACT_DATE = r"(1[89]\d\d|20\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])"
_COMPACT_STAMP = COMPACT_DATE + r"[T :_-]?([01]\d|2[0-4])(?::?([0-5]\d))?([0-5]\d)?"
_NUMERIC_DATE = r"^(\d{1,2})[-/.](\d{1,2})[-/.](\d{4}|\d\d)(?![\d.:]),?(.*)"
_SHORT_YEAR = r"^(\d\d?[- /][A-Za-z]{3,9}[- /])(\d\d)((?:[ T].*)?)$"
_PLACES: dict[DateOrder, tuple[int, int, int]] = {
    "day-first": (2, 1, 0),
    "month-first": (2, 0, 1),
    "year-first": (0, 1, 2),
}
"""Where the year, the month and the day stand in each order."""

Refuse = Callable[["pd.Series[bool]", str], None]
"""Given a mask of stamps and their problem, raises an error at the first row that has one."""
Parse = Callable[["pd.Series[str]"], "pd.Series[pd.Timestamp]"]


def compact_as_iso(text: "pd.Series[str]") -> "pd.Series[str]":
    """Respell stamps like 2024033114 in ISO 8601, and take a period like start/end by its start."""
    text = text.str.strip("'").str.replace(
        r"^(\d{4}-[^/]+T[^/]+)/\d{4}-.*|^(\d{4,14})\.0+$", r"\1\2", regex=True
    )
    if text.str.fullmatch(r"(19|20)\d\d[0-3]\d\d").all():
        return pd.to_datetime(text, format="%Y%j", errors="coerce").astype(str)
    is_compact = text.str.fullmatch(_COMPACT_STAMP)
    if is_compact.mean() < 0.9:  # a few Unix times look so by chance
        return text
    parts = text.str.extract(_COMPACT_STAMP).fillna("00")
    day = parts[0] + "-" + parts[1] + "-" + parts[2]
    return text.mask(is_compact, day + " " + parts[3] + ":" + parts[4] + ":" + parts[5])


def full_years(years: "pd.Series[str]") -> "pd.Series[str]":
    """Give years of two digits the centuries that keep the record unbroken and in the past."""
    is_short = years.str.fullmatch(r"\d\d")
    if not is_short.any():
        return years
    short = years[is_short].astype(int)
    seen = np.unique(short)
    last = seen[np.diff(seen, append=seen[0] + 100).argmax()]
    next_year = date.today().year + 1
    end = next_year - (next_year - last) % 100
    return years.mask(is_short, (end - (end - short) % 100).astype(str))


def in_best_order(
    text: "pd.Series[str]",
    given: DateOrder | None,
    usual: DateOrder | None,
    parse: Parse,
    refuse: Refuse,
) -> "pd.Series[pd.Timestamp]":
    """Parse stamps in the `given` order of day, month and year, or else the only one that fits.

    Of several that fit, the format's `usual` one wins, or else the only unbroken record.
    """
    if text.str.match(_SHORT_YEAR).any():
        named = text.str.extract(_SHORT_YEAR)
        text = (named[0] + full_years(named[1]) + named[2]).fillna(text)
    if not text.str.match(r"\d\d?[-/.]\d").any():
        return parse(text)
    parts = text.str.extract(_NUMERIC_DATE)

    def read_as(order: DateOrder) -> "pd.Series[pd.Timestamp]":
        year, month, day = (parts[at].str.zfill(2) for at in _PLACES[order])
        iso = (full_years(year) + "-" + month + "-" + day + parts[3]).fillna(text)
        return parse(iso.mask(month > "12", ""))

    if given:
        return read_as(given)
    over_12 = {
        order: (parts[at].str.zfill(2) > "12").sum() for order, (_, at, _) in _PLACES.items()
    }
    readings = {
        order: read_as(order)
        for order in list(_PLACES)[:2]
        if over_12[order] == min(over_12.values())
    }
    if (parts[0].str.len() == 2).all() and (parts[2].str.len() == 2).all() and not usual:
        readings["year-first"] = read_as("year-first")
    most = max(times.count() for times in readings.values())
    fitting = {order: times for order, times in readings.items() if times.count() == most}
    first, *others = fitting.values()
    # The year comes first so seldom that it must also make the record shorter, or more orderly.
    if others and "year-first" in fitting and _travel(others[-1]) >= _travel(first):
        del fitting["year-first"]
    if most < len(text) or all(times.equals(first) for times in fitting.values()):
        return first
    if usual in fitting:
        return fitting[usual]
    unbroken = [times for times in fitting.values() if _is_unbroken(times)]
    if len(unbroken) != 1:
        choices = " or ".join(f"`date_order='{order}'`" for order in fitting)
        differs = pd.concat(fitting, axis=1).nunique(axis=1) > 1
        refuse(differs, f"is a date in more than one order. Say which, with {choices}.")
    return unbroken[0]


def _travel(times: "pd.Series[pd.Timestamp]") -> float:
    """Return how many days the stamps travel, back and forth, from the first row to the last."""
    return float((times.diff().abs() / pd.Timedelta(days=1)).sum())


def _is_unbroken(times: "pd.Series[pd.Timestamp]") -> bool:
    gaps = times.drop_duplicates().sort_values().diff().dropna()
    return gaps.empty or gaps.max() <= max(1.5 * gaps.median(), pd.Timedelta(hours=12))
