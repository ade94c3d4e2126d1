"""Means, totals and counts above a limit by station and period, with the gaps' uncertainty."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.analysis.calendar import COUNTS, Calendar
from fieldcast.analysis.inspection import describe_fills
from fieldcast.analysis.limits import Limit
from fieldcast.data.arrays import Array
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request, significant_decimals
from fieldcast.data.gaps import within_span
from fieldcast.data.progress import Share, side_by_side, split_progress, without_name
from fieldcast.data.record import Record
from fieldcast.data.timegrid import DAY
from fieldcast.data.wording import counted
from fieldcast.models.fill.gathered import gathered_draws, gathered_prediction
from fieldcast.models.fill.model import check_fillable, fit_for
from fieldcast.models.fill.target import Gaps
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
    limits = {
        name: Limit.of(value, record.variables[name], options.rounding)
        for name, value in request.limits.items()
    }
    steps = record.whole_steps
    is_slow = steps.step.duration > DAY and "steps_above" in options.statistic
    calendar = Calendar(steps, options.period, options.daily, bool(limits) and not is_slow)
    check_fillable(record, options.model)
    rows = len(record.stations) * len(calendar.times) * (1 + len(options.statistic))
    if options.draws * rows > MOST_DRAWN_STATISTICS:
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
    notes += [f"{name}: {limits[name]}; see `rounding`." for name in names if name in limits]

    variables, fills = dict.fromkeys(names), dict[str, dict[str, Array]]()

    def summarize_one(name: str, report: Share) -> list[pd.DataFrame]:
        (_, filling), (_, drawing) = split_progress(range(2), report)
        gaps = Gaps(record, only=[name])
        model = fit_for(gaps, Choice(options.model, options.seed), without_name(filling))
        draws = gathered_draws(model, gaps, name, options.draws)
        tables = list(_tables(record, name, draws, calendar, limits.get(name), options, drawing))
        variables[name] = describe_fills(model, gaps, name)
        if options.report:
            estimates = gathered_prediction(model, gaps).estimates(Request(options.level))
            fills[name] = estimates.columns[name]
        return tables

    # The limit is the whole process's, so no variable may lift it while another is at work.
    with threadpool_limits(1, "blas"):
        cells = len(record.stations) * len(record.times)
        tables = side_by_side(summarize_one, names, cells, options.progress)
    table = pd.concat(chain(*tables))
    table = table.sort_values(["time", "station"], kind="stable", ignore_index=True)
    if not request.limits:
        del table["limit"]
    if not any(record.variables[name].unit for name in names):
        del table["unit"]
    summary = {
        "level": options.level,
        "step": str(steps.step),
        "model_step": str(record.step),
        "period": options.period,
        "daily": options.daily,
        "rounding": options.rounding,
        "draws": options.draws,
        "variables": variables,
        "notes": notes,
    }
    return Summarized(table, summary, {name: fills[name] for name in names if name in fills})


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


def _statistics(record: Record, name: str, has_limit: bool, options: SummarizeOptions) -> list[str]:
    """Name a variable's statistics: those that it always has, then those that were asked for."""
    names = [options.daily.replace("-", "_")]
    if record.variables[name].kind == "amount":
        names.append("total")
    if record.whole_steps.step.duration <= DAY:
        names.append("days_above")
    names += [each for each in options.statistic if each != "mean"]
    return [each for each in dict.fromkeys(names) if has_limit or each not in COUNTS]


def _tables(
    record: ScreenedRecord,
    name: str,
    filled_records: Iterable[Array],
    calendar: Calendar,
    limit: Limit | None,
    options: SummarizeOptions,
    progress: Share,
) -> Iterator[pd.DataFrame]:
    """Yield a table for each statistic. A period outside a station's own span has no row."""
    variable, level = record.variables[name], options.level
    names = _statistics(record, name, limit is not None, options)

    def statistics(values: Array) -> Array:
        is_amount = variable.kind == "amount"
        return np.array([calendar.statistic(each, values, is_amount, limit) for each in names])

    values = record.whole_steps.values[name]
    observed, observed_only = np.isfinite(values), statistics(values)
    draws = np.empty((options.draws, *observed_only.shape))
    for number, draw in enumerate(filled_records):
        draws[number] = statistics(draw)
        progress(number / options.draws)
    readings = record.values[name]
    is_running = record.steps_with(within_span(np.isfinite(record.as_read.values[name])))
    stations, periods = cells = np.nonzero(calendar.share(is_running))
    draws[:, :, ~record.usable(name)] = np.nan
    has_readings = np.isfinite(readings).any(axis=1)
    decimals = significant_decimals(readings[has_readings]) if has_readings.any() else 0
    for statistic, own, as_read in zip(names, draws.swapaxes(0, 1), observed_only, strict=True):
        # These positions leave the truth, as one more draw, inside with probability `level`.
        lower, median, upper = np.quantile(
            own, [(1 - level) / 2, 0.5, (1 + level) / 2], axis=0, method="weibull"
        )
        if is_count := statistic in COUNTS:
            median, (lower, upper) = median.round(), whole_interval(own, level)
        estimates = {"value": median, "lower": lower, "upper": upper, "mean": own.mean(axis=0)}
        yield pd.DataFrame(
            {
                "time": calendar.times[periods],
                "station": pd.array(list(record.stations), "str").take(stations),
                "variable": name,
                "statistic": statistic,
                **{
                    column: each[cells].round(2 if is_count else decimals)
                    for column, each in estimates.items()
                },
                "observed_only": as_read[cells].round(max(decimals, 0)),
                "capture": calendar.share(observed)[cells].round(4),
                "in_record": calendar.in_record[periods].round(4),
                "limit": float(limit.value) if is_count and limit else np.nan,
                "unit": statistic.removesuffix("_above") if is_count else variable.unit,
            }
        )
