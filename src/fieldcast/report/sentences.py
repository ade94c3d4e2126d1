"""What was found, in plain sentences."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.analysis.backtest.scores import DEFAULT
from fieldcast.data.arrays import Array
from fieldcast.data.estimates import PROBABILITY, Estimates
from fieldcast.data.gaps import runs, within_span
from fieldcast.data.places import Places, distances_km
from fieldcast.data.record import Record
from fieldcast.data.units import split_unit
from fieldcast.data.variables import Variable
from fieldcast.data.wording import amount, counted, duration, listed
from fieldcast.report.basemap import sensors_behind
from fieldcast.screening.screen import ScreenedRecord
from fieldcast.screening.spells import untested

OFF_COVERAGE, FEWEST_TO_JUDGE = 0.05, 1_000
MOST_NAMED = 3
LEAST_GAIN = 0.005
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


def is_undated(times: pd.DatetimeIndex) -> bool:
    """Say whether these are the times of points that had none, and were dated 1970 on reading."""
    return list(times.tz_localize(None)) == [pd.Timestamp(0)]


def of_record(record: Record) -> str:
    first, last = (moment(record.times[at], record) for at in (0, -1))
    rhythm = f"in steps of {record.step}" if record.is_regular else "at irregular times"
    zone = f" ({record.times.tz})" if record.times.tz else ""
    stations = counted(len(record.stations), "station")
    if len(record.times) == 1:
        return f"{stations}." if is_undated(record.times) else f"{stations}, on {first}{zone}."
    return f"{stations}, from {first} to {last}{zone}, {rhythm}."


def share(part: float, whole: float = 1) -> str:
    """Return a percentage that is never rounded to none or to all."""
    ratio = part / whole
    if 0 < ratio < 0.001:
        return "under 0.1%"
    return "over 99.9%" if 0.999 < ratio < 1 else f"{ratio:.1%}"


def chance(probability: float) -> str:
    """Return a model's probability, which is never a certainty."""
    if probability < 0.005:
        return "under 1%"
    return "over 99%" if probability >= 0.995 else f"{probability:.0%}"


def of_gaps(record: Record, name: str) -> str:
    observed = np.isfinite(record.values[name])
    if not observed.any():
        return f"There are no readings of {name}."
    running = within_span(observed)
    rows, starts, lengths = runs(running & ~observed)
    count = counted(int(observed.sum()), "reading")
    if len(record.times) == 1:
        return f"There are {count} of {name}."
    if not len(rows):
        return f"There are {count} of {name}, and no station has a gap between its first and last."
    at = lengths.argmax()
    before, after = record.times[[starts[at], starts[at] + lengths[at]]]
    lasted = duration((after - before) / pd.Timedelta(hours=1), 2)
    return (
        f"There are {count} of {name}. While the stations ran, "
        f"{share(lengths.sum(), running.sum())} went missing, in {counted(len(rows), 'gap')}. "
        f"The longest lasted {lasted}, at {record.stations[rows[at]]}."
    )


def of_fills(readings: Array, fills: Array) -> Iterator[str]:
    """Count the filled cells among those of the stations that have any reading."""
    observed = np.isfinite(readings)
    is_filled, has_readings = ~observed & np.isfinite(fills), observed.any(axis=1, keepdims=True)
    if filled := int(is_filled.sum()):
        of_all = share(filled, filled + observed.sum())
        yield f"{counted(filled, 'cell')} {were(filled)} filled: {of_all} of all the values."
    if outside := int(np.sum(is_filled & ~within_span(observed))):
        which = "They lie" if outside == filled else f"That includes {outside:,}"
        yield f"{which} before a station's first reading or after its last."
    if empty := int(np.sum(has_readings & ~observed & ~is_filled)):
        yield f"{counted(empty, 'cell')} {were(empty)} left empty."


def were(count: int) -> str:
    return "was" if count == 1 else "were"


def of_unusable(unusable: Mapping[str, str]) -> Iterator[str]:
    """Name the stations that cannot be used, by reason."""
    for why in dict.fromkeys(unusable.values()):
        names = [station for station, own in unusable.items() if own == why]
        yield f"{counted(len(names), 'station')} cannot be used ({why}): {listed(names)}."


def of_expected_error(validation: Mapping[str, float], unit: str) -> str:
    return (
        "Going by where these gaps lie and how long they are, expect the fills to be off by "
        f"{amount(validation['expected_mae'], unit)} on average."
    )


def of_drivers(gains: Mapping[str, float]) -> Iterator[str]:
    """Say what share of the error each driver took off, on readings that the model had not seen."""
    ranked = sorted(gains, key=lambda name: -gains[name])
    if helped := [f"{name} by {gains[name]:.0%}" for name in ranked if gains[name] >= LEAST_GAIN]:
        yield f"Drivers cut the error on unseen readings: {listed(helped)}."
    if idle := [name for name in ranked if gains[name] < LEAST_GAIN]:
        yield f"Nothing was gained from {listed(idle)}."


def of_backtest(summary: Mapping[str, Any], name: str) -> Iterator[str]:
    result = summary["variables"][name]
    scores, unit = result["scores"], result["unit"]
    own = scores[DEFAULT]
    baselines = [method for method in scores if "coverage" not in scores[method]]
    rival = min(baselines, key=lambda method: scores[method]["mae"])
    theirs = scores[rival]
    what = {"fill": "fills", "forecast": "forecasts", "map": "maps"}[summary["task"]]
    if "mae_difference_lower" not in theirs:
        verdict = "The test is too short to compare that with"
    elif theirs["mae_difference_lower"] > 0:
        verdict = f"That is {1 - own['mae'] / theirs['mae']:.0%} less than"
    elif theirs["mae_difference_upper"] < 0:
        verdict = "That is more than"
    else:
        verdict = "That is not clearly different from"
    tested, repeats = result["readings"], ""
    if result["cases"] > tested:
        repeats = f" ({result['cases']:,} {what} in all)"
    yield (
        f"Tested on {counted(tested, 'hidden reading')}{repeats}, the {what} were off by "
        f"{amount(own['mae'], unit)} on average. {verdict} the error of the best simple "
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


def of_flags(record: ScreenedRecord, name: str) -> Iterator[str]:
    """Count the readings that were rejected, and those that were kept though flagged."""
    flags = record.flags[name]
    is_rejected = record.rejection.rejected(flags)
    for cells, fate in (
        (is_rejected, "rejected, and taken for gaps"),
        ((flags > 0) & ~is_rejected, "flagged as odd, but kept"),
    ):
        counts = cells.sum(axis=1)
        rows = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        if total := int(counts.sum()):
            names = listed([record.stations[row] for row in rows[:MOST_NAMED]])
            where = f"at {len(rows)} stations, most at" if len(rows) > MOST_NAMED else "at"
            yield f"{counted(total, 'reading')} {were(total)} {fate}, {where} {names}."


def of_estimates(kind: str, estimates: Estimates, name: str, record: Record) -> Iterator[str]:
    """Say where and when a "forecast" or a "map" is highest, and likeliest to pass its limit."""
    columns, request, places = estimates.columns.get(name), estimates.request, estimates.places
    if columns is None or np.isnan(columns["value"]).all():
        return

    def where_highest(layer: Array) -> tuple[tuple[int, int], str]:
        time, place = map(int, np.unravel_index(np.nanargmax(layer.T), layer.T.shape))
        spot = places.names[place]
        if places.raster:
            spot = _bearings(places.positions[place], sensors_behind(estimates, name))
        when = "" if is_undated(estimates.times) else f" on {moment(estimates.times[time], record)}"
        return (place, time), f"at {spot}{when}"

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
            f"The chance of a reading over {over} is highest {where}: {chance(chances[cell])}."
            if chances[cell] >= 0.01
            else f"The chance of a reading over {over} stays under 1%."
        )


def _bearings(position: Array, sensors: Places) -> str:
    """Return a latitude and longitude, with the distance to the nearest sensor."""
    spot = f"{position[0]:.3f}, {position[1]:.3f}"
    if not sensors.names:
        return spot
    apart = distances_km(position[None], sensors.positions)[0]
    nearest = sensors.names[apart.argmin()] or "a sensor"
    return f"{spot} ({amount(float(f'{apart.min():.2g}'), 'km')} from {nearest})"


def of_outlook(rows: Sequence[Mapping[str, Any]], limit: str) -> str:
    """Count the stations of `tables.outlook` that are likely to pass the limit."""
    likely = [row["station"] for row in rows if row["chance"] > 0.5]
    if not likely:
        return ""
    return (
        f"At {len(likely):,} of {counted(len(rows), 'station')}, a reading over {limit} is more "
        "likely than not at some time."
    )


def of_means(rows: Sequence[Mapping[str, Any]], unit: str, limit: str) -> Iterator[str]:
    """Name the highest of `tables.means`, and count the values above the limit."""
    if not rows:
        return
    top = max(rows, key=lambda row: row["mean"])
    yield (
        f"The highest mean is {amount(top['mean'], unit)}, at {top['station']}"
        + (f", where {share(top['filled'])} of the values are fills." if top["filled"] else ".")
    )
    if limit:
        read, both = (sum(row[key] for row in rows) for key in ("read_above", "above"))
        more = round(both - read)
        yield (
            f"{counted(read, 'reading')} {were(read)} over {limit}, and the gaps are expected to "
            f"hide {f'about {more:,}' if more else 'no'} more."
        )


def of_untested(record: ScreenedRecord, name: str) -> Iterator[str]:
    for tests, reasons in untested(record, name).items():
        for why in dict.fromkeys(reasons.values()):
            names = [station for station, own in reasons.items() if own == why]
            yield f"Not tested for {tests} ({why}): {listed(names)}."


def of_statistics(table: pd.DataFrame, period: str) -> Iterator[str]:
    """Name the highest of each statistic, among one variable's rows of `summarize`."""
    for statistic, rows in table.dropna(subset="value").groupby("statistic", sort=False):
        row = rows.iloc[int(rows["value"].argmax())]
        when = row["time"].strftime({"day": "%d %b %Y", "month": "%B %Y", "year": "%Y"}[period])
        when = ("the recorded part of " if row["in_record"] < 1 else "") + when
        lower, upper = amount(row["lower"]), amount(row["upper"])
        interval = "" if lower == upper else f" ({lower} to {upper})"
        if str(statistic).endswith("_above"):
            noun = str(statistic).removesuffix("s_above")
            yield (
                f"The most {noun}s above {row['limit']:g} were {row['value']:g}{interval}, at "
                f"{row['station']} in {when}."
                if row["upper"]
                else f"No {noun} was above {row['limit']:g}."
            )
        else:
            what = STATISTIC_NAMES.get(str(statistic), str(statistic))
            yield (
                f"The highest {what} was {amount(row['value'], row.get('unit', ''))}"
                f"{interval}, at {row['station']} in {when}."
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
