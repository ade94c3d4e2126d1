"""What was found, in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.backtest.scores import DEFAULT
from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.gaps import runs, within_span
from fieldcast.data.record import Record
from fieldcast.data.units import split_unit
from fieldcast.data.variables import Variable
from fieldcast.data.wording import amount, counted, duration, listed

OFF_COVERAGE, FEWEST_TO_JUDGE = 0.05, 1_000
MANY_TIES = 0.25
"""An interval that reaches a value which is so common, as no rain is, holds more than its share."""
STATISTIC_NAMES = {"max": "value", "max_8h": "mean of the days' highest 8-hour means"}


def label_of(variable: Variable) -> str:
    """Return a variable's name with its unit, which appears once even if the name holds it."""
    name, unit = variable.name, variable.unit
    return f"{split_unit(name)[0]} ({unit})" if unit and f"({unit})" not in name else name


def moment(time: pd.Timestamp, record: Record) -> str:
    day = f"{time.day} {time:%b %Y}"
    return f"{day}, {time:%H:%M}" if record.step.hours < 24 else day


def of_record(record: Record) -> str:
    first, last = (moment(record.times[at], record) for at in (0, -1))
    rhythm = f"in steps of {record.step}" if record.is_regular else "at irregular times"
    zone = f" ({record.times.tz})" if record.times.tz else ""
    stations = counted(len(record.stations), "station")
    return f"{stations}, from {first} to {last}{zone}, {rhythm}."


def of_gaps(record: Record, name: str) -> str:
    observed = np.isfinite(record.values[name])
    if not observed.any():
        return f"There are no readings of {name}."
    running = within_span(observed)
    rows, starts, lengths = runs(running & ~observed)
    count = counted(int(observed.sum()), "reading")
    if not len(rows):
        return f"There are {count} of {name}, and no station has a gap between its first and last."
    at = lengths.argmax()
    before, after = record.times[[starts[at], starts[at] + lengths[at]]]
    lasted = duration((after - before) / pd.Timedelta(hours=1), 2)
    return (
        f"There are {count} of {name}. While the stations ran, {lengths.sum() / running.sum():.1%} "
        f"went missing, in {counted(len(rows), 'gap')}. The longest lasted "
        f"{lasted}, at {record.stations[rows[at]]}."
    )


def of_expected_error(validation: Mapping[str, float], unit: str) -> str:
    return f"Expect the fills to be off by {amount(validation['expected_mae'], unit)} on average."


def of_backtest(summary: Mapping[str, Any], name: str) -> Iterator[str]:
    result = summary["variables"][name]
    scores, unit = result["scores"], result["unit"]
    own = scores[DEFAULT]
    baselines = [method for method in scores if "coverage" not in scores[method]]
    rival = min(baselines, key=lambda method: scores[method]["mae"])
    theirs = scores[rival]
    what = {"fill": "fills", "forecast": "forecasts", "map": "maps"}[summary["task"]]
    if theirs.get("mae_difference_lower", 0) > 0:
        verdict = f"{1 - own['mae'] / theirs['mae']:.0%} less than"
    elif theirs.get("mae_difference_upper", 0) < 0:
        verdict = "more than"
    else:
        verdict = "not clearly different from"
    tested, repeats = result["readings"], ""
    if result["cases"] > tested:
        repeats = f" ({result['cases']:,} {what} in all)"
    yield (
        f"Tested on {counted(tested, 'hidden reading')}{repeats}, the {what} were off by "
        f"{amount(own['mae'], unit)} on average. That is {verdict} the error of the best simple "
        f"method, {rival} ({amount(theirs['mae'], unit)})."
    )
    miss = own["coverage"] - summary["level"]
    caveat = (
        ""
        if abs(miss) <= OFF_COVERAGE
        else f", so they were too {'wide' if miss > 0 else 'narrow'}"
    )
    if miss > OFF_COVERAGE and result["tied_share"] >= MANY_TIES:
        caveat = f", as is usual where {result['tied_share']:.0%} of the readings are one value"
    elif caveat and tested < FEWEST_TO_JUDGE:
        caveat = ", though so few readings say little"
    yield f"The {100 * summary['level']:g}% intervals held {own['coverage']:.0%} of them{caveat}."


def of_periods(summary: Mapping[str, Any]) -> str:
    periods = [duration(period["hours"], 3) for period in summary["periods"]]
    if not periods:
        return "No regular cycle stands out."
    others = f" Weaker cycles take {listed(periods[1:])}." if len(periods) > 1 else ""
    return f"The readings rise and fall in a cycle of {periods[0]}.{others}"


def of_delays(summary: Mapping[str, Any]) -> Iterator[str]:
    if len(summary["stations"]) < 2:
        return
    if not summary["delays"]:
        yield "No two stations move together clearly and often enough to measure a delay."
        return
    yield _longest_delay("Quick changes", summary["delays"])
    if slow := summary["slow_changes"]:
        span = duration(slow["averaged_over"]["hours"])
        yield _longest_delay(f"Slow changes, in means over {span},", slow["delays"])


def of_oddities(oddities: Sequence[Mapping[str, str]]) -> str:
    stations = list(dict.fromkeys(each["station"] for each in oddities))
    if not stations:
        return "No sensor looks odd."
    verb = "deserves" if len(stations) == 1 else "deserve"
    return f"{counted(len(stations), 'sensor')} {verb} a look: {listed(stations)}."


def of_estimates(kind: str, estimates: Estimates, name: str, record: Record) -> Iterator[str]:
    """Say where and when a "forecast" or a "map" is highest, and likeliest to pass its limit."""
    columns, request, places = estimates.columns.get(name), estimates.request, estimates.places
    if columns is None or np.isnan(columns["value"]).all():
        return

    def where_highest(layer: Array) -> tuple[tuple[int, int], str]:
        time, place = map(int, np.unravel_index(np.nanargmax(layer.T), layer.T.shape))
        lat, lon = places.positions[place]
        spot = f"{lat:.3f}, {lon:.3f}" if places.raster else places.names[place]
        return (place, time), f"at {spot} on {moment(estimates.times[time], record)}"

    unit, (cell, where) = estimates.variables[name].unit, where_highest(columns["value"])
    value, lower, upper = (columns[each][cell] for each in ("value", "lower", "upper"))
    yield (
        f"The {kind} is highest {where}: {amount(value, unit)} ({100 * request.level:g}% "
        f"interval: {amount(lower)} to {amount(upper)})."
    )
    if np.isfinite(limit := request.limit(name)):
        chances = columns[PROBABILITY]
        cell, where = where_highest(chances)
        over = f"{limit:g} {unit}".rstrip()
        yield (
            f"The chance of a reading over {over} reaches {chances[cell]:.0%}, {where}."
            if chances[cell] >= 0.01
            else f"The chance of a reading over {over} stays under 1%."
        )


def of_statistics(table: pd.DataFrame, period: str) -> Iterator[str]:
    """Name the highest of each statistic, among one variable's rows of `summarize`."""
    for statistic, rows in table.dropna(subset="value").groupby("statistic", sort=False):
        row = rows.iloc[int(rows["value"].argmax())]
        when = row["time"].strftime({"day": "%d %b %Y", "month": "%B %Y", "year": "%Y"}[period])
        when = ("the recorded part of " if row["in_record"] < 1 else "") + when
        interval = f"{amount(row['lower'])} to {amount(row['upper'])}"
        if str(statistic).endswith("_above"):
            noun = str(statistic).removesuffix("s_above")
            yield (
                f"The most {noun}s above {row['limit']:g} were {row['value']:g} ({interval}), at "
                f"{row['station']} in {when}."
                if row["upper"]
                else f"No {noun} was above {row['limit']:g}."
            )
        else:
            what = STATISTIC_NAMES.get(str(statistic), str(statistic))
            yield (
                f"The highest {what} was {amount(row['value'], row.get('unit', ''))} "
                f"({interval}), at {row['station']} in {when}."
            )


def _longest_delay(subject: str, delays: Sequence[Mapping[str, Any]]) -> str:
    clear = [each for each in delays if each["clear"]]
    if not clear:
        return f"{subject} reach no station clearly before another."
    last = max(clear, key=lambda each: each["delay"]["hours"])
    delay, lower, upper = (duration(last[end]["hours"], 2) for end in ("delay", "lower", "upper"))
    return (
        f"{subject} reach {last['follower']} {delay} after {last['leader']} ({lower} to {upper}), "
        "which is the longest clear delay."
    )
