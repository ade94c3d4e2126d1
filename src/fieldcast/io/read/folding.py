"""Turn a table with the hours, days or months side by side into one with a row for each."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.io.read.columns import STATION, UNIT, VARIABLE
from fieldcast.io.read.numbers import read_numbers
from fieldcast.io.read.table import Table
from fieldcast.io.read.time_columns import MONTHS, date_parts, holds_dates
from fieldcast.options.reading import ReadOptions

_NUMBERED = re.compile(
    r"(h|hr|hour|hora|he|d|day|m|month|value)?[ _]?(\d\d?)( ?(?:h|uhr|[時时시日月])|(?::00)+|\.0)?",
    re.I,
)
_PARTS = {24: "hour", 31: "day", 12: "month"}


def folded(table: Table, options: ReadOptions) -> Table:
    """Return the table with any run of hours, days or months as rows, in a column `value`."""
    if table.hints.roles or options.layout == "stations" or {"time", "value"} & {*options.columns}:
        return table
    numbered = {
        name: at for name in table.frame.columns.tolist() if (at := _number(name)) is not None
    }
    part, numbers = _PARTS.get(len(numbered)), list(numbered.values())
    if not part or numbers not in ([*range(1, len(numbers) + 1)], [*range(24)]):
        return table
    others = [name for name in table.frame.columns if name not in numbered]
    parts = date_parts(others)
    dates = [name for name in others if holds_dates(table, name)]
    if part == "hour":
        is_daily = (
            not table.looks_like(dates[0], r".*[ T](?!0?0:00)\d", 0) if dates else "day" in parts
        )
        fits = is_daily and (dates[:1] == [parts.get("hour")] or "hour" not in parts)
    else:
        fits = not dates and list(parts) == ["year", "month"][: 1 + (part == "day")]
    # Stations may be numbered from 1 too.
    labels = [name for name in others if name not in (*dates, *table.named(VARIABLE + UNIT))]
    has_station = table.named(STATION) or any(table.looks_like(each, r"[^\W\d]") for each in labels)
    is_plain = has_station or not all(map(str.isdigit, numbered)) or part == "day"
    if not (fits and (is_plain or _runs_on(table, list(numbered)))):
        return table

    totals = set(read_numbers(table, others).columns) - {*parts.values(), *table.named(STATION)}
    keys = [name for name in others if name in dates or name not in totals or _is_place(name)]
    frame = table.frame[keys].iloc[np.arange(len(table.frame)).repeat(len(numbers))]
    cells = table.frame[list(numbered)].to_numpy().ravel()
    frame = frame.assign(**{part: np.tile(numbers, len(table.frame)), "value": cells})
    if part == "hour" and dates:
        frame = frame.rename(columns={dates[0]: "date"})
    if part == "day":
        month = frame[parts["year"]].astype(str) + "-" + frame[parts["month"]].astype(str)
        lengths = pd.to_datetime(month, format="mixed", errors="coerce").dt.days_in_month
        frame = frame[~(frame[part] > lengths).to_numpy()]
    note = f"the columns {next(iter(numbered))} to {list(numbered)[-1]} were read as {part}s."
    return replace(table, frame=frame).hinted(notes=(*table.hints.notes, note))


def _number(name: str) -> int | None:
    """Return the hour, day or month that a column's name may stand for."""
    if found := _NUMBERED.fullmatch(name):
        return int(found[2])
    is_month = re.fullmatch(r"(...)(u?ary|ruary|ch|il|e|y|ust|t|t?ember|ober)?", name.casefold())
    return int(MONTHS[is_month[1]]) if is_month and is_month[1] in MONTHS else None


def _is_place(name: str) -> bool:
    return bool(re.match(r"lat|lon|lng|.*(id|code|number)$", name.casefold()))


def _runs_on(table: Table, columns: list[str]) -> bool:
    """Say whether each row runs on into the next, as smoothly as from column to column."""
    numbers = pd.DataFrame(read_numbers(table, columns).columns)
    along = numbers.diff(axis=1).abs().stack().mean()
    across = numbers.diff(len(columns) // 2, axis=1).abs().stack().mean()
    seams = (numbers.iloc[:, 0] - numbers.iloc[:, -1].shift()).abs().mean()
    return bool(along < 0.7 * across and seams < 2 * along)
