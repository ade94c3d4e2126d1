"""Means and days above a limit, for each station and period, with the gaps' uncertainty."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.calendar import Calendar
from fieldcast.analysis.inspection import describe_fills
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request, significant_decimals
from fieldcast.data.gaps import within_span
from fieldcast.data.progress import Share, in_turn, split_progress, without_name
from fieldcast.data.wording import counted
from fieldcast.models.fill.model import Gaps, check_fillable, fit_for
from fieldcast.models.protocol import Choice
from fieldcast.options.verbs import SummarizeOptions
from fieldcast.screening.screen import ScreenedRecord

MOST_DRAWN_STATISTICS = 250_000_000


@dataclass(frozen=True)
class Summarized:
    table: pd.DataFrame
    summary: dict[str, Any]
    fills: dict[str, dict[str, Array]]
    """Each variable's filled columns, if a report is to show them."""


def summarize_record(record: ScreenedRecord, options: SummarizeOptions) -> Summarized:
    """Work out each statistic on joint draws of the gaps, for every variable but directions."""
    request = Request.of(options.level, options.above, record.variables)
    calendar = Calendar(record, options.period, options.daily, counts_days=bool(request.limits))
    check_fillable(record, options.model, has_draws=True)
    if options.draws * len(record.stations) * len(calendar.times) > MOST_DRAWN_STATISTICS:
        raise InputError("There are too many draws of too many periods. Ask for fewer `draws`.")
    notes, names = list(record.notes), []
    for name, variable in record.variables.items():
        if variable.is_direction:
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

    tables, variables, fills = [], {}, dict[str, dict[str, Array]]()
    for name, report in in_turn(names, options.progress):
        (_, filling), (_, drawing) = split_progress(range(2), report)
        gaps = Gaps(record, only=[name])
        model = fit_for(gaps, Choice(options.model, options.seed), without_name(filling))
        draws = model.draws(gaps, name, options.draws)
        tables += _tables(record, name, draws, calendar, request.limits.get(name), options, drawing)
        variables[name] = describe_fills(model, gaps, name)
        if options.report:
            fills |= model.predict(gaps).estimates(Request(options.level)).columns
    table = pd.concat(tables).sort_values(["time", "station"], kind="stable", ignore_index=True)
    if not request.limits:
        del table["limit"]
    if not any(record.variables[name].unit for name in names):
        del table["unit"]
    summary = {
        "level": options.level,
        "step": str(record.step),
        "period": options.period,
        "daily": options.daily,
        "draws": options.draws,
        "variables": variables,
        "notes": notes,
    }
    return Summarized(table, summary, fills)


def whole_interval(draws: Array, level: float) -> tuple[Array, Array]:
    """Return the range of counts, around the median, whose share of draws is nearest to `level`.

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
    record: ScreenedRecord,
    name: str,
    filled_records: Iterable[Array],
    calendar: Calendar,
    limit: float | None,
    options: SummarizeOptions,
    progress: Share,
) -> list[pd.DataFrame]:
    """Return a table for each statistic. A period outside a station's own span has no row."""

    def statistics(values: Array) -> Array:
        days = [] if limit is None else [calendar.days_above(values, limit)]
        return np.array([calendar.means(values), *days])

    values, count, level = record.values[name], options.draws, options.level
    observed, observed_only = np.isfinite(values), statistics(values)
    draws = np.empty((count, *observed_only.shape))
    for number, draw in enumerate(filled_records):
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
    is_unusable = ~record.usable(name)[stations]
    decimals = significant_decimals(values[observed.any(axis=1)]) if observed.any() else 0
    unit, tables = record.variables[name].unit, []
    for at in range(len(median)):
        is_count = at == 1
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
                    "station": pd.array(list(record.stations), "str").take(stations),
                    "variable": name,
                    "statistic": statistic,
                    **columns,
                    "observed_only": observed_only[at][cells].round(max(decimals, 0)),
                    "capture": calendar.share(observed)[cells].round(4),
                    "in_record": calendar.in_record[periods].round(4),
                    "limit": float(limit) if is_count and limit is not None else np.nan,
                    "unit": "days" if is_count else unit,
                }
            )
        )
    return tables
