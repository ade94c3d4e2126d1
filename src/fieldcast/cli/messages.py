"""Summaries as text."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import typer

from fieldcast.data.wording import counted, listed
from fieldcast.options.flags import with_flags


def print_summary(as_json: object, lines: Iterable[str]) -> None:
    typer.echo(json.dumps(as_json, indent=2) if as_json else "\n".join(map(printable, lines)))


def wrote(rows: int, output: Path | None, report: Path | None) -> Iterator[str]:
    if output:
        yield f"Wrote {rows:,} rows to {output}."
    yield from wrote_report(report)


def wrote_report(report: Path | None) -> list[str]:
    return [f"Wrote the report to {report}."] if report else []


def columns_of(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(["", *map(str.ljust, row, widths)]).rstrip()


def fill_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for name, result in summary["variables"].items():
        yield (
            f"{name}: {counted(result['filled'], 'cell')} filled, {result['observed']:,} observed."
        )
        if outside := result["filled_outside_span"]:
            yield (
                f"  {outside:,} of the filled cells lie outside their station's own span "
                "(--within-span leaves them out)."
            )
        if empty := result["left_empty_in_long_gaps"]:
            yield f"  {counted(empty, 'cell')} left empty, in gaps longer than --max-gap."
        if model := result["model"]:
            yield from _model_lines(model, result["validation"], summary["step"])
        yield from _by_reason("Not filled", result["not_filled"])
    yield from (f"Note: {note}" for note in summary["notes"])


def run_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """Of a forecast or a map."""
    yield f"Steps of {summary['step']}, up to {summary['origin']}. Model: {summary['model']}."
    for name, result in summary["variables"].items():
        scale = f"; transform: {result['transform']}" if result["transform"] else ""
        yield f"{name}: {counted(result['readings'], 'reading')}{scale}."
        if result.get("past") == "gp":
            help = f", with {listed(result['covariates'])}" * bool(result["covariates"])
            yield f"  Steps within the record are mapped by the spectral GP{help}."
        yield from _by_reason("Unusable", result["unusable"])
    yield from (f"Note: {note}" for note in summary["notes"])


def inspect_lines(description: Mapping[str, Any]) -> Iterator[str]:
    stations, files = description["stations"], description["files"]
    for form in dict.fromkeys(file["format"] for file in files):
        own = [file for file in files if file["format"] == form]
        sources = listed(list(dict.fromkeys(file["source"] for file in own)))
        yield f"{sources}: {form}, {counted(sum(file['rows'] for file in own), 'row')}"
    yield (
        f"{counted(len(stations), 'station')}, {description['stations_with_position']:,} with a "
        f"position: {listed(stations)}"
    )
    times = f"{counted(description['steps'], 'step')} of {description['step']}"
    if not description["regular"]:
        times = counted(description["steps"], "irregular time")
    yield f"{times}, from {description['first_time']} to {description['last_time']}"
    if description["stamps"] in ("start", "end"):
        yield f"Each time is the {description['stamps']} of its reading's period"
    for name, variable in description["variables"].items():
        if not variable["readings"]:
            yield f"{name}: no readings"
            continue
        share = variable["missing"] / (variable["missing"] + variable["readings"])
        yield (
            f"{name}: {counted(variable['readings'], 'reading')} from {variable['lowest']:g} to "
            f"{variable['highest']:g} {variable['unit']}".rstrip()
            + f", {share:.1%} missing"
            + f", {variable['provisional']:,} provisional" * bool(variable["provisional"])
        )
        yield (
            f"  {counted(variable['gaps'], 'gap')}, the longest of "
            f"{counted(variable['longest_gap_steps'], 'step')}; "
            f"{counted(variable['outage_steps'], 'step')} with no station running"
        )
        yield from _by_reason("Unusable", variable["unusable"])
        if spikes := [f"{spike['station']} at {spike['time']}" for spike in variable["spikes"]]:
            yield f"  Spikes: {listed(spikes)}"
    yield from (f"Note: {note}" for note in description["notes"])


def printable(text: str) -> str:
    """Names come from files, and must not be able to steer the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in with_flags(text))


def _model_lines(
    model: Mapping[str, Any], validation: Mapping[str, Any] | None, step: str
) -> Iterator[str]:
    if validation:
        yield (
            f"  Mean absolute error on {counted(validation['cells'], 'hidden reading')}: "
            f"{validation['mae']:.4g} "
            f"(linear interpolation: {validation['linear_mae']:.4g})."
        )
    else:
        yield "  Too few readings to hide any, so the intervals are not calibrated."
    parts = [
        f"Model: {model['coupling']}",
        f"solver: {model['solver']}",
        f"transform: {model['transform']}",
    ]
    if model["periods_steps"]:
        periods = listed([f"{period:.4g}" for period in model["periods_steps"]])
        parts.append(f"periods, in steps of {step}: {periods}")
    yield f"  {'; '.join(parts)}."
    if model["corrected"]:
        help = f", with the help of {listed(model['helped_by'])}" * bool(model["helped_by"])
        yield f"  A small neural network corrected the fills{help}."
    if delays := [f"{station} {delay}" for station, delay in model["delays_steps"].items()]:
        yield f"  Steps behind the earliest station: {listed(delays)}."
    if spikes := model["spikes_ignored"]:
        yield f"  {counted(spikes, 'spike')} kept in the output but not used for the fills."


def _by_reason(heading: str, reasons: Mapping[str, str]) -> Iterator[str]:
    for reason in sorted(set(reasons.values())):
        yield (
            f"  {heading} ({reason}): "
            f"{listed([who for who, why in reasons.items() if why == reason])}"
        )
