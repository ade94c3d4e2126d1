"""The rows of a report's tables by station, with the most notable first."""

from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from fieldcast.data.estimates import PROBABILITY
from fieldcast.data.rejection import FLAGS
from fieldcast.data.wording import counted
from fieldcast.report.contents import Contents
from fieldcast.report.sentences import moment
from fieldcast.screening.screen import EMPTY
from fieldcast.screening.spells import ODDITY_NAMES, find_spells

Row = dict[str, Any]


def means(contents: Contents, name: str) -> list[Row]:
    """Return each filled station's mean and steps above the limit, with and without its fills."""
    record, columns = contents.whole, contents.fills.get(name)
    if not columns or record.variables[name].is_direction:
        return []
    rows, limit = [], contents.request.limit(name)
    for row in np.flatnonzero(record.usable(name)):
        values = record.values[name][row].astype(float)
        readings, is_filled = values[np.isfinite(values)], np.isnan(values)
        is_filled &= np.isfinite(columns["mean"][row])
        # The fills' medians would give too low a mean of anything that is skewed.
        both = np.r_[readings, columns["mean"][row, is_filled]]
        above = int(np.sum(readings > limit))
        hidden = columns[PROBABILITY][row, is_filled].sum() if np.isfinite(limit) else 0
        rows.append(
            _station(contents, record.stations[row])
            | {
                "mean": both.mean(),
                "read_mean": readings.mean(),
                "filled": is_filled.sum() / len(both),
            }
            | {"above": above + float(hidden), "read_above": above}
        )
    return sorted(rows, key=lambda row: -row["mean"])


def outlook(contents: Contents, name: str) -> list[Row]:
    """Return each station's highest forecast, and its highest chance of passing the limit."""
    if not (forecast := contents.forecast) or name not in forecast.columns:
        return []
    columns, rows = forecast.columns[name], []
    chances = np.nan_to_num(columns.get(PROBABILITY, 0 * columns["value"]))
    for row in np.flatnonzero(np.isfinite(columns["value"]).any(axis=1)):
        peak, likeliest = int(np.nanargmax(columns["value"][row])), chances[row].argmax()
        rows.append(
            _station(contents, forecast.places.names[row])
            | {column: columns[column][row, peak] for column in ("value", "lower", "upper")}
            | {"time": forecast.times[peak], "likeliest": forecast.times[likeliest]}
            | {"chance": chances[row, likeliest], "expected": chances[row].sum()}
        )
    return sorted(rows, key=lambda row: (-row["chance"], -row["expected"], -row["value"]))


def oddities(contents: Contents, name: str) -> list[Row]:
    """Return the unusable stations, then each station's longest spell of each kind of flag."""
    record, steps = contents.checked, contents.whole.times
    unusable = {station: why for station, why in contents.unusable(name).items() if why != EMPTY}
    rows = [
        _station(contents, station) | {"heading": "Unusable:", "detail": f"{why}."}
        for station, why in unusable.items()
    ]
    spells = [each for each in find_spells(record, name) if each.station not in unusable]
    spells.sort(key=lambda each: (each.station, each.kind, each.start - each.end))
    found = []
    for (station, kind), own in groupby(spells, lambda each: (each.station, each.kind)):
        longest, *others = own
        flag = FLAGS.index(kind)
        readings = int(np.sum(record.flags[name][record.stations.index(station)] == flag))
        is_rejected = bool(record.rejection.rejected(np.array(flag)))
        fate = f"{counted(readings, 'reading')} {'rejected' if is_rejected else 'kept'}"
        first, last = moment(longest.start, record), moment(longest.end, record)
        when = f"From {first} to {last}" if longest.end > longest.start else f"On {first}"
        more = f" There {'are' if others[1:] else 'is'} {len(others):,} more." if others else ""
        row = _station(contents, station) | {
            "heading": f"{ODDITY_NAMES.get(kind, kind).capitalize()}, {fate}.",
            "detail": f"{when}. {longest.evidence}{more}",
        }
        start, end = steps.get_indexer(pd.Index([longest.start, longest.end]), "nearest").tolist()
        if start >= contents.start:
            row["steps"] = [start - contents.start, end + 1 - start]
        if readings:  # a saved model's longer record may have cleared the spell
            found.append(((is_rejected, readings), row))
    return rows + [row for _, row in sorted(found, key=lambda each: each[0], reverse=True)]


def _station(contents: Contents, station: str) -> Row:
    """Return a station with its place in the series' menu, which is None if it is not shown."""
    is_shown = station in contents.stations
    return {"station": station, "menu_row": contents.stations.index(station) if is_shown else None}
