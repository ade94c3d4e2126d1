"""The `stream` command."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from fieldcast.cli.messages import printable
from fieldcast.cli.options import (
    At,
    Bounds,
    Horizon,
    Level,
    OnlineModel,
    Report,
    Seed,
    Stations,
    Step,
    Variables,
    parse_bounds,
)
from fieldcast.cli.reading import Reading, with_reading_options
from fieldcast.data.errors import InputError

LONGEST_WAIT = 366 * 86_400
REPORTED_STEPS = 2_000


@with_reading_options
def stream(
    state: Annotated[Path | None, typer.Option(help="Resume from this file, and keep it.")] = None,
    horizon: Horizon = None,
    at: At = None,
    wait: Annotated[
        float | None,
        typer.Option(min=0, max=LONGEST_WAIT, help="Seconds of silence that complete a step."),
    ] = None,
    stations: Stations = None,
    variables: Variables = None,
    level: Level = 0.9,
    step: Step = None,
    bounds: Bounds = None,
    model: Annotated[
        OnlineModel | None, typer.Option(case_sensitive=False, help="As for forecast.")
    ] = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write JSON Lines, not CSV.")] = False,
    *,
    reading: Reading,
) -> None:
    """Read a table or an export from standard input, and write forecasts after each step."""
    given = {name: each for name, each in locals().items() if name not in ("state", "as_json")}
    from fieldcast.io.live.lines import read_lines
    from fieldcast.io.live.output import RowWriter
    from fieldcast.io.read.options import ReadOptions
    from fieldcast.io.read.record import open_places, open_stations
    from fieldcast.store.archive import locked
    from fieldcast.tasks.stream import Stream, StreamOptions

    if report:  # otherwise a stream starts without the other verbs' code
        from fieldcast.analysis.backtest.options import BacktestOptions
        from fieldcast.api.reporting import Call, survey_of
        from fieldcast.data.question import Question

        call = Call.of("stream", given | {"data": "-"})
    how = ReadOptions.of(**reading)
    options = StreamOptions(
        state=state,
        horizon=horizon,
        step=step,
        model=model,
        bounds=parse_bounds(bounds),
        seed=seed,
        level=level,
        stations=open_stations(stations, how),
        places=open_places(at, how) if at else None,
        variables=variables or (),
        reading=how,
        kept_steps=REPORTED_STEPS if report else 0,
    )
    write = RowWriter(sys.stdout.buffer, as_json).write
    try:
        with locked(state) if state else nullcontext():
            following = Stream(options, write, lambda line: typer.echo(printable(line), err=True))
            following.follow(read_lines(sys.stdin.fileno(), wait))
    except OSError as error:
        # What is still buffered has nowhere to go, and would fail again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise InputError(f"The stream broke: {error.strerror or error}.") from None
    if report:
        latest, forecast = following.latest()
        test = BacktestOptions.brief(
            "forecast", level, options.bounds, seed, model or "auto", len(forecast.times)
        )
        call.write(survey_of(latest, Question(level), test, forecast=forecast), None)
