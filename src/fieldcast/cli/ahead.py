"""The commands that go beyond the record: forecast and map."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import fieldcast
from fieldcast.cli.messages import print_summary, run_lines, wrote, wrote_report
from fieldcast.cli.options import (
    Above,
    AsJson,
    At,
    Bounds,
    Data,
    Device,
    Horizon,
    Level,
    OnlineModel,
    Output,
    Report,
    Seed,
    Stations,
    Step,
    Variables,
    Wide,
    parse_above,
    parse_bounds,
)
from fieldcast.cli.parts import Parts, run_in_parts, with_parts_options
from fieldcast.cli.progress import progress_bar
from fieldcast.cli.reading import Reading, with_reading_options

Model = Annotated[
    OnlineModel,
    typer.Option(case_sensitive=False, help="The default, or a model of the DyBM paper."),
]


@with_parts_options
@with_reading_options
def forecast(
    data: Data,
    output: Output,
    horizon: Horizon = "1",
    stations: Stations = None,
    variables: Variables = None,
    level: Level = 0.9,
    above: Above = None,
    step: Step = None,
    wide: Wide = False,
    bounds: Bounds = None,
    model: Model = "auto",
    seed: Seed = 0,
    report: Report = None,
    as_json: AsJson = False,
    *,
    reading: Reading,
    parts: Parts,
) -> None:
    """Write the next steps of every station."""
    from fieldcast.cli.results import check_result_output, write_result

    options: dict[str, Any] = dict(
        horizon=horizon or "",
        stations=stations,
        variables=variables or (),
        level=level,
        above=parse_above(above),
        step=step,
        wide=wide,
        bounds=parse_bounds(bounds),
        model=model,
        seed=seed,
        report=report,
        **reading,
    )
    if parts:
        run_in_parts("forecast", data, output, options | parts, as_json)
        return
    check_result_output(output, filter(None, [*data, stations]), wide)
    with progress_bar("Learning") as progress:
        table = fieldcast.forecast(data, progress=progress, **options)
        summary = table.attrs["summary"]
        write_result(table, output)
    lines = [*run_lines(summary), *wrote(len(table), output, report)]
    print_summary(summary if as_json else None, lines)


@with_reading_options
def map_field(
    data: Data,
    output: Annotated[
        Path,
        typer.Option(
            "--output", "-o", help="A .csv, .tsv, .parquet, .xlsx, .nc, .tif or .png file."
        ),
    ],
    at: At = None,
    grid: Annotated[str | None, typer.Option(help="A cell size, like 1km or 0.5deg.")] = None,
    region: Annotated[str | None, typer.Option(help="The grid's SOUTH,WEST,NORTH,EAST.")] = None,
    time: Annotated[list[str] | None, typer.Option(help="Past or future. Repeatable.")] = None,
    horizon: Horizon = None,
    stations: Stations = None,
    variables: Variables = None,
    level: Level = 0.9,
    above: Above = None,
    step: Step = None,
    wide: Wide = False,
    bounds: Bounds = None,
    model: Annotated[
        Literal[OnlineModel, "gp", "online"],
        typer.Option(case_sensitive=False, help="As for forecast; or what maps the past."),
    ] = "auto",
    seed: Seed = 0,
    device: Device = "cpu",
    report: Report = None,
    as_json: AsJson = False,
    *,
    reading: Reading,
) -> None:
    """Estimate at places with no sensor: listed ones, or a grid."""
    given = {name: each for name, each in locals().items() if name not in ("output", "as_json")}
    from fieldcast.api.ahead import map_estimates
    from fieldcast.api.reporting import Call
    from fieldcast.api.results import check_layout
    from fieldcast.cli.map_files import check_layers, check_map_output, write_map
    from fieldcast.data.places import parse_region
    from fieldcast.gp.device import on_device
    from fieldcast.io.read.options import ReadOptions
    from fieldcast.tasks.online_run import ModelOptions

    check_map_output(output, filter(None, [*data, stations, at]), grid is not None, wide)
    check_layout("pandas", wide, above or None)
    with on_device(device), progress_bar("Learning") as progress:
        estimates, summary = map_estimates(
            data,
            at=at,
            grid=grid,
            region=None if region is None else parse_region(region),
            time=time or (),
            horizon=horizon,
            stations=stations,
            variables=variables or (),
            level=level,
            above=parse_above(above),
            step=step,
            options=ModelOptions.for_map(model, parse_bounds(bounds), seed),
            reading=ReadOptions.of(**reading),
            progress=progress,
            call=Call.of("map", given),
            check=partial(check_layers, output),
        )
        written = write_map(estimates, output, wide)
    print_summary(
        summary if as_json else None, [*run_lines(summary), written, *wrote_report(report)]
    )
