"""Means and days above a limit, for each station and period, with the gaps' uncertainty."""

from dataclasses import dataclass, field
from typing import Any, get_args

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.analysis.calendar import Calendar, Daily, Period
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.gaps import within_span
from fieldcast.data.progress import Progress, Share, in_turn, split_progress
from fieldcast.data.quantities import judge_quantity
from fieldcast.data.readings import Readings
from fieldcast.data.wording import counted, listed
from fieldcast.tasks.fill import MOST_DRAWN_CELLS, check_request
from fieldcast.tasks.fill_variable import FilledVariable, FillOptions, fill_variable
from fieldcast.tasks.requests import Above, limits_of
from fieldcast.tasks.tables import Results, significant_decimals

DRAWS = 200
FEWEST_DRAWS = 20


@dataclass(frozen=True)
class SummaryOptions:
    period: Period = "year"
    daily: Daily = "mean"
    above: Above = None
    fill: FillOptions = field(default_factory=lambda: FillOptions(draws=DRAWS))

    def __post_init__(self) -> None:
        for given, kind in ((self.period, Period), (self.daily, Daily)):
            if given not in get_args(kind):
                raise InputError(f"'{given}' is none of: {listed(get_args(kind))}.")
        least = max(FEWEST_DRAWS, int(np.ceil(2 / (1 - self.fill.level) - 1e-9)))
        if self.fill.draws < least:
            raise InputError(f"Intervals at this level need at least {least:,} draws.")


@dataclass(frozen=True)
class Summarized:
    table: pd.DataFrame
    summary: dict[str, Any]
    fills: Results


def summarize_readings(
    readings: Readings, options: SummaryOptions, progress: Progress | None = None
) -> Summarized:
    limits = limits_of(options.above, list(readings.values))
    calendar = Calendar(readings, options.period, options.daily, counts_days=bool(limits))
    check_request(readings, options.fill)
    if options.fill.draws * len(readings.stations) * len(calendar.times) > MOST_DRAWN_CELLS / 2:
        raise InputError("There are too many draws of too many periods. Ask for fewer --draws.")
    notes, names = list(readings.notes), []
    for name, values in readings.values.items():
        if judge_quantity(name, values).is_direction:
            notes.append(f"{name}: left out, as a direction has no mean or limit.")
        else:
            names.append(name)
    if not names:
        raise InputError(" ".join(["There is nothing to summarize.", *notes]))
    if partial := int(np.sum(calendar.in_record < 1)):
        notes.append(
            f"The record covers only part of {counted(partial, options.period)}. The figures are "
            "for that part; see the column 'in_record'."
        )

    tables, variables, fills = [], {}, {}
    with threadpool_limits(1, "blas"):
        for name, report in in_turn(names, progress):
            (_, filling), (_, drawing) = split_progress(range(2), report)
            filled = fill_variable(readings, name, options.fill, filling)
            limit = limits.get(name.casefold())
            tables += _tables(readings, name, filled, calendar, limit, options, drawing)
            variables[name], fills[name] = filled.summary, filled.columns
    table = pd.concat(tables).sort_values(["time", "station"], kind="stable", ignore_index=True)
    if not limits:
        del table["limit"]
    if not any(readings.conventions.units.get(name) for name in names):
        del table["unit"]
    summary = {
        "level": options.fill.level,
        "step": str(readings.step),
        "period": options.period,
        "daily": options.daily,
        "draws": options.fill.draws,
        "variables": variables,
        "notes": notes,
    }
    return Summarized(table, summary, fills)


def whole_interval(draws: Array, level: float) -> tuple[Array, Array]:
    """The range of counts, around their median, whose share of the draws is nearest to `level`.

    The central interval of a few whole numbers would hold far more than that share.
    """
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0, method="nearest")
    median = np.median(draws, axis=0).round()
    for _ in range(2):
        excess = np.mean((lower <= draws) & (draws <= upper), axis=0) - level
        low, high = (
            np.where(end == median, 2, np.mean(draws == end, axis=0)) for end in (lower, upper)
        )
        drops = np.minimum(low, high) < 2 * excess
        lower, upper = lower + (drops & (low <= high)), upper - (drops & (low > high))
    return lower, upper


def _tables(
    readings: Readings,
    name: str,
    filled: FilledVariable,
    calendar: Calendar,
    limit: float | None,
    options: SummaryOptions,
    progress: Share,
) -> list[pd.DataFrame]:
    """One for each statistic. A period before a station opened or after it closed has no row."""

    def statistics(values: Array) -> Array:
        days = [] if limit is None else [calendar.days_above(values, limit)]
        return np.array([calendar.means(values), *days])

    values, count, level = readings.values[name], options.fill.draws, options.fill.level
    observed, observed_only = np.isfinite(values), statistics(values)
    draws = np.empty((count, *observed_only.shape))
    for number, draw in enumerate(filled.draws(count)):
        draws[number] = statistics(draw)
        progress(number / count)
    # These positions leave the truth, as one more draw, inside with probability `level`.
    lower, median, upper = np.quantile(
        draws, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0, method="weibull"
    )
    if limit is not None:
        median[1] = median[1].round()
        lower[1], upper[1] = whole_interval(draws[:, 1], level)
    estimates = {"value": median, "lower": lower, "upper": upper, "mean": draws.mean(axis=0)}
    stations, periods = cells = np.nonzero(calendar.share(within_span(observed)))
    is_unusable = np.isin(readings.stations, list(filled.summary["not_filled"]))[stations]
    decimals = significant_decimals(values[observed.any(axis=1)]) if observed.any() else 0
    unit, tables = readings.conventions.units.get(name, ""), []
    for at, is_count in enumerate([False, True][: len(median)]):
        columns = {
            column: np.where(is_unusable, np.nan, each[at][cells]).round(
                decimals if not is_count else 2 if column == "mean" else 0
            )
            for column, each in estimates.items()
        }
        statistic = "days_above" if is_count else options.daily.replace("-", "_")
        tables.append(
            pd.DataFrame(
                {
                    "time": calendar.times[periods],
                    "station": pd.array(list(readings.stations), "str").take(stations),
                    "variable": name,
                    "statistic": statistic,
                    **columns,
                    "observed_only": observed_only[at][cells].round(max(decimals, 0)),
                    "capture": calendar.share(observed)[cells].round(4),
                    "in_record": calendar.in_record[periods].round(4),
                    "limit": limit if is_count else np.nan,
                    "unit": "days" if is_count else unit,
                }
            )
        )
    return tables
