"""A screening's findings as spells, each with its verdict, its size and its evidence in words."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from fieldcast.data.arrays import Array
from fieldcast.data.rejection import FLAGS, VERDICTS, flagged_as
from fieldcast.data.wording import amount, counted, duration
from fieldcast.screening.comparison import Departure
from fieldcast.screening.screen import EMPTY, ScreenedRecord
from fieldcast.screening.spikes import FEWEST_READINGS

ODDITY_NAMES = {"spike": "spikes", "unlike": "unlike the others"}


class Spell(NamedTuple):
    """A station's flagged readings of one kind. `start` and `end` are its first and last steps."""

    station: str
    variable: str
    start: pd.Timestamp
    end: pd.Timestamp
    kind: str
    verdict: str
    size: float
    evidence: str


def find_spells(record: ScreenedRecord, name: str) -> list[Spell]:
    """Return a variable's spells by station and time. The record must have been read as a grid."""
    spells, unit = [], record.variables[name].unit
    for row in np.flatnonzero(record.flags[name].any(axis=1)).tolist():
        found = list(
            _runs_of_flags(record.as_read.values[name][row], record.flags[name][row], unit)
        )
        for each in record.neighbour_tests[name].departures.get(row, ()):
            size, evidence = _describe_departure(each, unit, record.step.hours)
            found.append((each.start, each.stop - 1, each.fault.kind, size, evidence))
        spells += [
            Spell(
                record.stations[row],
                name,
                record.times[first],
                record.times[last],
                kind,
                VERDICTS[kind],
                size,
                evidence,
            )
            for first, last, kind, size, evidence in sorted(found)
        ]
    return spells


def count_flags(record: ScreenedRecord, name: str) -> dict[str, dict[str, int]]:
    """Return how many readings of each kind of flag were `rejected`, and how many `kept`."""
    counts = np.bincount(record.flags[name].ravel(), minlength=len(FLAGS))
    is_rejected = record.rejection.rejected(np.arange(len(FLAGS)))
    return {
        fate: {FLAGS[at]: int(counts[at]) for at in np.flatnonzero(chosen * counts) if at}
        for fate, chosen in {"rejected": is_rejected, "kept": ~is_rejected}.items()
    }


def untested(record: ScreenedRecord, name: str) -> dict[str, dict[str, str]]:
    """Return the stations that some tests could not judge, each with the reason, by those tests."""
    counts = np.isfinite(record.as_read.values[name]).sum(axis=1)
    reasons = {
        "spikes and frozen stretches": dict.fromkeys(
            np.flatnonzero((counts > 0) & (counts < FEWEST_READINGS)).tolist(),
            f"it has fewer than {FEWEST_READINGS} readings",
        ),
        "offset, gain, drift and clock": record.neighbour_tests[name].untested,
    }
    return {
        tests: {record.stations[row]: why for row, why in own.items()}
        for tests, own in reasons.items()
        if own
    }


def odd_sensors(record: ScreenedRecord, name: str) -> list[dict[str, str]]:
    """Return a `station`, a `kind` and a `detail` for each kind of spell at each station."""
    unusable = {station: why for station, why in record.unusable[name].items() if why != EMPTY}
    spells = [each for each in find_spells(record, name) if each.station not in unusable]
    counts = Counter((each.station, each.kind) for each in spells)
    by_length = sorted(spells, key=lambda each: each.end - each.start)
    found = [(station, "unusable", f"{why.capitalize()}.") for station, why in unusable.items()]
    for (station, kind), spell in {(each.station, each.kind): each for each in by_length}.items():
        when = (
            f"From {spell.start} to {spell.end}" if spell.end > spell.start else f"At {spell.end}"
        )
        others = counts[station, kind] - 1
        more = f" There {'is' if others == 1 else 'are'} {others:,} more." if others else ""
        found.append((station, ODDITY_NAMES.get(kind, kind), f"{when}. {spell.evidence}{more}"))
    return [dict(zip(("station", "kind", "detail"), each, strict=True)) for each in sorted(found)]


def _runs_of_flags(
    series: Array, flags: Array, unit: str
) -> Iterator[tuple[int, int, str, float, str]]:
    """Yield the runs that the tests of a station's own readings flagged. Gaps do not end a run."""
    steps = np.flatnonzero(np.isfinite(series))
    readings, flags = series[steps], flags[steps]
    is_direct = flagged_as(flags, "code", "impossible", "frozen", "spike")
    levels = np.where(flagged_as(flags, "code", "frozen"), readings, 0)
    is_new = np.r_[True, (flags[1:] != flags[:-1]) | (levels[1:] != levels[:-1])]
    numbers = np.cumsum(is_new)
    for _, run in groupby(np.flatnonzero(is_direct).tolist(), numbers.__getitem__):
        places = list(run)
        first, last, kind = places[0], places[-1], FLAGS[flags[places[0]]]
        value = float(str(max(readings[places], key=abs)))  # without the digits of a widening
        shown, times = f"{value:g} {unit}".rstrip(), counted(len(places), "time")
        beside = readings[[at for at in (first - 1, last + 1) if 0 <= at < len(readings)]]
        evidence = {
            "code": f"It reads {shown} {times}, far from all other values.",
            "impossible": f"It is out of range {times}, as far as {shown}.",
            "frozen": f"It reads {shown} {times} in a row, which is too long to be real.",
            "spike": f"It reads {shown} beside {' and '.join(f'{each:g}' for each in beside)}, "
            "and no other reading bears that out.",
        }[kind]
        yield int(steps[first]), int(steps[last]), kind, value, evidence


def _describe_departure(departure: Departure, unit: str, hours: float) -> tuple[float, str]:
    fault = departure.fault
    size = float(f"{fault.size_at(departure.stop - 1):.3g}")
    others = "its neighbours read" if departure.is_steady else "its neighbours suggest"
    by = (
        f"{amount(size)} times what {others}"
        if fault.is_factor
        else f"{amount(abs(size), unit)} {'more' if size > 0 else 'less'} than {others}"
    )
    evidence = {
        "offset": f"It reads {by}.",
        "gain": f"It reads {by}.",
        "drift": f"It drifts until it reads {by}.",
        "clock": f"It runs {duration(abs(size) * hours)} {'late' if size > 0 else 'early'}, "
        "going by its neighbours.",
        "erratic": f"It strays from what {others} by {amount(size, unit)} on average, with no "
        "pattern.",
        "unlike": f"Its best correlation with another station is {size:.2f}, unlike the rest.",
    }[fault.kind]
    return size, evidence + " That holds throughout, so it may be the site." * departure.is_steady
