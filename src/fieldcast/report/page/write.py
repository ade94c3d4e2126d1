"""Put a report's sentences, tables and charts into one file that needs no network."""

import base64
import gzip
import json
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from fieldcast.data.variables import is_wanted
from fieldcast.data.wording import amount, counted, duration
from fieldcast.options.declare import with_flags
from fieldcast.report import sentences, tables
from fieldcast.report.contents import Contents
from fieldcast.report.page.embed import chart_script
from fieldcast.report.page.payload import report_data
from fieldcast.store.atomic import replacing

MOST_TABLE_ROWS = 1_000
"""The most rows of each kind of table, over all the variables."""
ABSENT = ("forecast", "means", "map", "timing", "backtest")
"""The sections that say why they have nothing of a variable."""


def write_page(contents: Contents, settings: Mapping[str, str], path: Path) -> None:
    """Write the page. `settings` has the `command`, the `version` and the options."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    record, data = contents.whole, report_data(contents)
    names = [each["name"] for each in data["variables"]]
    environment.filters |= {
        "amount": _cell,
        "chance": sentences.chance,
        "counted": counted,
        "duration": duration,
        "moment": partial(sentences.moment, record=record),
        "share": sentences.share,
    }
    page = environment.get_template("page.html").render(
        settings=settings,
        record=sentences.of_record(record),
        cut=_what_was_cut(contents),
        level=f"{100 * contents.request.level:g}%",
        variables=[_variable(contents, name, settings) for name in names],
        design=contents.backtest and contents.backtest.summary["design"],
        tested_since=contents.tested_since,
        skipped={section: with_flags(why) for section, why in contents.skipped.items()},
        notes=[with_flags(note) for note in contents.notes],
        mapped=[each["name"] for each in data["variables"] if each["map"]],
        data=_packed(json.dumps(data, allow_nan=False, separators=(",", ":")).encode()),
        script=chart_script("sections.js", "controls.js"),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _variable(contents: Contents, name: str, settings: Mapping[str, str]) -> dict[str, Any]:
    record, backtest, sketch = contents.whole, contents.backtest, contents.sketches.get(name)
    room = max(MOST_TABLE_ROWS // len(record.values), 1)
    scored = backtest.summary["variables"].get(name) if backtest else None
    table = contents.statistics
    statistics = None if table is None else table[table["variable"] == name]
    is_fill, is_fixed = settings["command"] in ("fill", "demo"), not contents.record.moves
    rows: dict[str, list[Any]] = {
        "statistics": [] if statistics is None else statistics[-room:].to_dict("records"),
        "means": tables.means(contents, name) if is_fill else [],
        "outlook": tables.outlook(contents, name),
        "oddities": tables.oddities(contents, name) if is_fixed else [],
    }
    more = {kind: max(len(own) - room, 0) for kind, own in rows.items()}
    more["statistics"] = 0 if statistics is None else max(len(statistics) - room, 0)
    return {
        "name": name,
        "unit": record.variables[name].unit,
        "limit": _limit(contents, name),
        "findings": [each for each in _findings(contents, name, settings, rows) if each],
        "sketch": sketch and sketch.summary,
        "usable": int(record.usable(name).sum()),
        "scores": scored and scored["scores"],
        "absent": {section: _why_absent(contents, name, section) for section in ABSENT},
        "untested": list(sentences.of_untested(contents.checked, name)) if is_fixed else [],
        "more": more,
        **{kind: own[:room] for kind, own in rows.items()},
    }


def _findings(
    contents: Contents, name: str, settings: Mapping[str, str], rows: Mapping[str, Any]
) -> Iterator[str]:
    """Yield the first screen: what the verb found, how far to trust it, and what else there is."""
    record, backtest, sketch = contents.whole, contents.backtest, contents.sketches.get(name)
    unit, described = record.variables[name].unit, contents.described.get(name, {})
    if contents.forecast:
        yield from sentences.of_estimates("forecast", contents.forecast, name, record)
        yield sentences.of_outlook(rows["outlook"], _limit(contents, name))
    if contents.map and settings["command"] == "map":
        yield from sentences.of_estimates("map", contents.map, name, record)
    yield sentences.of_gaps(record, name)
    if name in contents.fills and settings["command"] in ("fill", "summarize", "demo"):
        yield " ".join(sentences.of_fills(record.values[name], contents.fills[name]["value"]))
    yield " ".join(sentences.of_unusable(contents.unusable(name)))
    yield " ".join(sentences.of_means(rows["means"], unit, _limit(contents, name)))
    if (table := contents.statistics) is not None:
        yield from sentences.of_statistics(table[table["variable"] == name], settings["period"])
    if validation := described.get("validation"):
        yield sentences.of_expected_error(validation, unit)
    # A fill's summary has them under its model, and a forecast's does not.
    yield " ".join(
        sentences.of_drivers((described.get("model") or described).get("driver_gains", {}))
    )
    if backtest and name in backtest.summary["variables"]:
        tested = list(sentences.of_backtest(backtest.summary, name))
        if since := contents.tested_since:
            tested.append(f"The test took only the time from {sentences.moment(since, record)} on.")
        yield " ".join(tested)
    else:
        yield f"There is no backtest. {_why_absent(contents, name, 'backtest')}"
    if not contents.record.moves:
        yield " ".join(sentences.of_flags(contents.checked, name))
    for note in contents.notes:
        if note.startswith(f"{name}: ") and not note.startswith(f"{name}: not scored"):
            yield with_flags(f"Note on {note}")
    if sketch:
        yield sentences.of_periods(sketch.summary)
        yield from sentences.of_delays(sketch.summary)


def _limit(contents: Contents, name: str) -> str:
    limit, unit = contents.request.limit(name), contents.whole.variables[name].unit
    return f"{limit:g} {unit}".rstrip() if np.isfinite(limit) else ""


def _why_absent(contents: Contents, name: str, section: str) -> str:
    """Give the reason why a section has nothing of a variable, to be shown if that is so."""
    # The reason for a variable is in the backtest's notes or, if none was scored, in its refusal.
    notes = contents.backtest.summary["notes"] if contents.backtest else []
    said = " ".join([*notes, contents.skipped.get("backtest", "")]) if section == "backtest" else ""
    if own := re.search(rf"(?:^|\. ){re.escape(name)}: (not scored, [^.]*\.)", said):
        return f"It was {own[1]}"
    if section in contents.skipped:
        return with_flags(contents.skipped[section])
    if contents.whole.variables[name].is_direction:
        return "It is a direction."
    if section == "forecast" and any(
        is_wanted(name, [each]) for each in contents.whole.named_drivers
    ):
        return "It is a driver."
    return "It has too few usable readings."


def _what_was_cut(contents: Contents) -> str:
    whole, parts = contents.whole, []
    if len(contents.stations) < len(whole.stations):
        parts.append(f"the {counted(len(contents.stations), 'station')} with most readings")
    if contents.start:
        parts.append(f"the time from {sentences.moment(whole.times[contents.start], whole)}")
    return " and ".join(parts)


def _cell(number: float | None) -> str:
    return "" if pd.isna(number) else amount(float(number or 0))


def _packed(content: bytes) -> str:
    """Base64 cannot close a script element, whatever the names in it."""
    return base64.b64encode(gzip.compress(content, 6, mtime=0)).decode()
