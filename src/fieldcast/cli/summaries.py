"""Each verb's summary as lines of text."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from fieldcast.data.wording import amount, counted, duration, listed, time_unit

if TYPE_CHECKING:
    import pandas as pd

MOST_LISTED = 12
PRINTED_ROWS = 60
DATES = {"day": "%Y-%m-%d", "month": "%Y-%m", "year": "%Y"}


def fill_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for name, result in summary["variables"].items():
        yield (
            f"{name}: {counted(result['filled'], 'cell')} filled, {result['observed']:,} observed."
        )
        if kept := result["kept_from_earlier"]:
            yield f"  {kept:,} of the fills are the saved model's own, as they were."
        if outside := result["filled_outside_span"]:
            yield (
                f"  {outside:,} of the filled cells lie outside their station's own span "
                "(`within_span` leaves them out)."
            )
        if empty := result["left_empty_in_long_gaps"]:
            yield f"  {counted(empty, 'cell')} left empty, beyond `max_gap` or between campaigns."
        if model := result["model"]:
            yield from _model_lines(model, result["validation"], summary["model_step"])
        yield from _flag_lines(result["flagged"])
        yield from _by_reason("Not filled", result["not_filled"])
    yield from (f"Note: {note}" for note in summary["notes"])


def run_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    """Describe a forecast or a map."""
    span = f"Steps of {summary['step']}, up to" if summary["step"] else "One time,"
    yield f"{span} {summary['origin']}. Model: {summary['model']}."
    for name, result in summary["variables"].items():
        scale = f"; transform: {result['transform']}" if result["transform"] else ""
        yield f"{name}: {counted(result['readings'], 'reading')}{scale}."
        if result.get("past") == "gp":
            help = f", with {listed(result['covariates'])}" if result["covariates"] else ""
            yield f"  Mapped by kriging{help}."
        if gains := [f"{name} {gain:.0%}" for name, gain in result.get("driver_gains", {}).items()]:
            yield f"  Drivers took these shares off the error of past forecasts: {listed(gains)}."
        yield from _flag_lines(result["flagged"])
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
            + (f", {variable['provisional']:,} provisional" if variable["provisional"] else "")
        )
        yield (
            f"  {counted(variable['gaps'], 'gap')}, the longest of "
            f"{counted(variable['longest_gap_steps'], 'step')}; "
            f"{counted(variable['outage_steps'], 'step')} with no station running"
        )
        yield from _flag_lines(variable["flagged"])
        yield from _by_reason("Unusable", variable["unusable"])
        if spikes := [f"{spike['station']} at {spike['time']}" for spike in variable["spikes"]]:
            yield f"  Spikes: {listed(spikes)}"
    yield from (f"Note: {note}" for note in description["notes"])


def check_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for name, result in summary["variables"].items():
        spells = counted(result["spells"], "spell") if result["spells"] else "no fault found"
        yield f"{name}: {spells} in {counted(result['readings'], 'reading')}."
        yield from _flag_lines(result["flagged"], advice="")
        for tests, reasons in result["not_tested"].items():
            yield from _by_reason(f"Not tested for {tests}", reasons)
    yield from (f"Note: {note}" for note in summary["notes"])


def spell_lines(table: "pd.DataFrame", _summary: Mapping[str, Any]) -> Iterator[str]:
    """List the spells: those that fail first, and the longest first among them."""
    ranked = table.assign(rank=table["start"] - table["end"]).sort_values(["verdict", "rank"])
    shown = ranked.head(PRINTED_ROWS).drop(columns=["rank", "size"]).astype(str)
    if len(shown):
        yield from columns_of([list(shown), *shown.to_numpy().tolist()])
    if len(table) > PRINTED_ROWS:
        yield f"These are {PRINTED_ROWS} of {len(table):,} spells; -o writes them all."


def backtest_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    from fieldcast.report.sentences import of_backtest

    yield summary["design"]
    for name, result in summary["variables"].items():
        verdict, coverage = of_backtest(summary, name)
        yield f"{name}: {verdict} {coverage}"
        level = f"{100 * summary['level']:g}%"
        rows = [["method", "MAE", "RMSE", "bias", "CRPS", "coverage", f"MAE over ours ({level})"]]
        for method, score in result["scores"].items():
            difference = amount(score["mae_difference"]) if "mae_difference" in score else ""
            if "mae_difference_lower" in score:
                lower, upper = (
                    amount(score[f"mae_difference_{end}"]) for end in ("lower", "upper")
                )
                difference += f" ({lower} to {upper})"
            covered = f"{score['coverage']:.1%}" if "coverage" in score else ""
            errors = (amount(score[each]) for each in ("mae", "rmse", "bias", "crps"))
            rows.append([method, *errors, covered, difference])
        yield from columns_of(rows)
        if missed := result["not_estimated"]:
            yield f"  {counted(missed, 'more reading')} left out, as a method had no estimate."
    yield from (f"Note: {note}" for note in summary["notes"])


def explain_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    for name, result in summary["variables"].items():
        stations = counted(len(result["stations"]), "station")
        yield f"{name}: {stations}. Model: {result['model']}; solver: {result['solver']}."
        periods = [duration(period["hours"]) for period in result["periods"]]
        yield (
            f"  Periods, strongest first: {listed(periods)}."
            if periods
            else "  No period stands out."
        )
        if len(result["stations"]) > 1:
            yield from _delay_lines(result["delays"], summary["level"], "Delays")
        if slow := result["slow_changes"]:
            span = duration(slow["averaged_over"]["hours"])
            yield from _delay_lines(
                slow["delays"], summary["level"], f"Delays of means over {span}"
            )
        shares = [
            f"{share:4.0%} {part}"
            for part, share in result["variance_shares"].items()
            if abs(share) >= 0.02
        ]
        yield "  Shares of the variance:"
        yield from (f"    {share}" for share in shares)
        for odd in result["odd_sensors"][:MOST_LISTED]:
            yield f"  Odd sensor: {odd['station']} ({odd['kind']}). {odd['detail']}"
    yield from (f"Note: {note}" for note in summary["notes"])


def _delay_lines(delays: list[dict[str, Any]], level: float, heading: str) -> Iterator[str]:
    if not delays:
        yield "  No two stations move together clearly and often enough to measure a delay."
        return
    clear = [each for each in delays if each["clear"]]
    if not clear:
        yield "  No station clearly leads another."
        return
    unit, size = time_unit(max(each["delay"]["hours"] for each in clear))
    yield f"  {heading}, with {level:.0%} intervals:"
    for each in clear[-MOST_LISTED:]:
        delay, lower, upper = (
            f"{each[end]['hours'] / size:.3g}" for end in ("delay", "lower", "upper")
        )
        follower, leader = each["follower"], each["leader"]
        yield f"    {follower} is {delay} {unit} behind {leader} ({lower} to {upper})."
    if len(clear) > MOST_LISTED:
        yield f"    And {counted(len(clear) - MOST_LISTED, 'shorter one')}: see --json."


def statistic_lines(table: "pd.DataFrame", summary: Mapping[str, Any]) -> Iterator[str]:
    interval = f"{100 * summary['level']:g}% interval"
    rows = [
        [
            summary["period"],
            "station",
            "variable",
            "statistic",
            "value",
            interval,
            "observed only",
            "capture",
        ]
    ]
    for row in table.tail(PRINTED_ROWS).to_dict("records"):
        value, lower, upper, observed = (
            "" if math.isnan(row[column]) else amount(row[column])
            for column in ("value", "lower", "upper", "observed_only")
        )
        rows.append(
            [
                row["time"].strftime(DATES[summary["period"]])
                + (" (part)" if row["in_record"] < 1 else ""),
                *(row[column] for column in ("station", "variable", "statistic")),
                *(value, f"{lower} to {upper}" if value else "", observed, f"{row['capture']:.0%}"),
            ]
        )
    yield from columns_of(rows)
    if len(table) > PRINTED_ROWS:
        yield f"These are the last {PRINTED_ROWS} of {len(table):,} rows; -o writes them all."


def _model_lines(
    model: Mapping[str, Any], validation: Mapping[str, Any] | None, step: str
) -> Iterator[str]:
    if validation:
        yield (
            f"  Mean absolute error to expect of these fills: {amount(validation['expected_mae'])}."
            f" On {counted(validation['cells'], 'hidden reading')} it was "
            f"{amount(validation['mae'])} (linear interpolation: "
            f"{amount(validation['linear_mae'])})."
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
        help = f", with the help of {listed(model['helped_by'])}" if model["helped_by"] else ""
        yield f"  A small neural network corrected the fills{help}."
    if gains := [f"{name} {gain:.0%}" for name, gain in model["driver_gains"].items()]:
        yield f"  Drivers took these shares off the error on hidden readings: {listed(gains)}."
    if delays := [f"{station} {delay}" for station, delay in model["delays_steps"].items()]:
        yield f"  Steps behind the earliest station: {listed(delays)}."


def _flag_lines(
    flagged: Mapping[str, Mapping[str, int]], advice: str = " The check command lists them."
) -> Iterator[str]:
    for fate, words in {
        "rejected": "rejected, to count as gaps",
        "kept": "flagged but kept",
    }.items():
        if counts := flagged[fate]:
            kinds = ", ".join(f"{kind} {count:,}" for kind, count in counts.items())
            yield f"  {counted(sum(counts.values()), 'reading')} {words} ({kinds}).{advice}"


def _by_reason(heading: str, reasons: Mapping[str, str]) -> Iterator[str]:
    for reason in sorted(set(reasons.values())):
        yield (
            f"  {heading} ({reason}): "
            f"{listed([who for who, why in reasons.items() if why == reason])}"
        )


def columns_of(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  ".join(["", *map(str.ljust, row, widths)]).rstrip()
