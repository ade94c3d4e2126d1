"""Put a report's sentences, tables and charts into one file that needs no network."""

import base64
import gzip
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from fieldcast.data.wording import amount, counted, duration
from fieldcast.options.declare import with_flags
from fieldcast.report import sentences
from fieldcast.report.contents import Contents
from fieldcast.report.page.embed import chart_script
from fieldcast.report.page.payload import report_data
from fieldcast.screening.spells import odd_sensors
from fieldcast.store.atomic import replacing

MOST_TABLE_ROWS = 1_000
"""The most rows of each kind of table, over all the variables."""


def write_page(contents: Contents, settings: Mapping[str, str], path: Path) -> None:
    """Write the page. `settings` has the `command`, the `version` and the options."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"amount": _cell, "duration": duration}
    record = contents.whole
    page = environment.get_template("page.html").render(
        settings=settings,
        record=sentences.of_record(record),
        cut=_what_was_cut(contents),
        level=f"{100 * contents.request.level:g}%",
        variables=[_variable(contents, name, settings) for name in record.values],
        design=contents.backtest and contents.backtest.summary["design"],
        skipped={section: with_flags(why) for section, why in contents.skipped.items()},
        notes=[with_flags(note) for note in contents.notes],
        data=_packed(
            json.dumps(report_data(contents), allow_nan=False, separators=(",", ":")).encode()
        ),
        script=chart_script("sections.js", "controls.js"),
    )
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))


def _variable(contents: Contents, name: str, settings: Mapping[str, str]) -> dict[str, Any]:
    record, backtest, sketch = contents.whole, contents.backtest, contents.sketches.get(name)
    room = max(MOST_TABLE_ROWS // len(record.values), 1)
    oddities = [] if contents.record.moves else odd_sensors(record, name)
    scored = backtest.summary["variables"].get(name) if backtest else None
    table = contents.statistics
    statistics = None if table is None else table[table["variable"] == name]

    def findings() -> Iterator[str]:
        yield sentences.of_gaps(record, name)
        if statistics is not None:
            yield from sentences.of_statistics(statistics, settings["period"])
        if contents.forecast:
            yield from sentences.of_estimates("forecast", contents.forecast, name, record)
        if contents.map and settings["command"] == "map":
            yield from sentences.of_estimates("map", contents.map, name, record)
        if validation := contents.described.get(name, {}).get("validation"):
            yield sentences.of_expected_error(validation, record.variables[name].unit)
        if backtest and scored:
            yield " ".join(sentences.of_backtest(backtest.summary, name))
        if sketch:
            yield sentences.of_periods(sketch.summary)
            yield from sentences.of_delays(sketch.summary)
        if not contents.record.moves:
            yield sentences.of_oddities(oddities)

    return {
        "name": name,
        "unit": record.variables[name].unit,
        "findings": list(findings()),
        "sketch": sketch and sketch.summary,
        "scores": scored and scored["scores"],
        "oddities": oddities[:room],
        "more_oddities": max(len(oddities) - room, 0),
        "statistics": [] if statistics is None else statistics[-room:].to_dict("records"),
        "more_statistics": 0 if statistics is None else max(len(statistics) - room, 0),
    }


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
