"""The commands. Heavy imports wait inside them, so that `--help` starts at once."""

import io
import json
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

import fieldcast
from fieldcast.cli.messages import fill_lines, inspect_lines, printable
from fieldcast.cli.progress import progress_bar
from fieldcast.data.errors import InputError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

Data = Annotated[list[Path], typer.Argument(help="Long or wide tables, as CSV or Parquet.")]
Stations = Annotated[Path | None, typer.Option(help="A table of station, lat and lon.")]
Variables = Annotated[
    list[str] | None, typer.Option("--variable", help="Only this variable. Repeatable.")
]
Timezone = Annotated[str | None, typer.Option(help="The zone of the times, like Europe/Paris.")]
DateOrder = Annotated[
    Literal["day-first", "month-first"] | None, typer.Option(help="How to read 01/02/2024.")
]
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"fieldcast {fieldcast.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Fill the gaps in a sensor network's record, with honest intervals."""


@app.command()
def fill(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="A .csv, .tsv or .parquet file.")],
    stations: Stations = None,
    variables: Variables = None,
    level: Annotated[float, typer.Option(help="The share of readings that intervals cover.")] = 0.9,
    draws: Annotated[int, typer.Option(min=0, help="Add this many joint samples as columns.")] = 0,
    max_gap: Annotated[
        str | None, typer.Option(help="Leave longer holes empty: steps, or like 6h or 2d.")
    ] = None,
    within_span: Annotated[
        bool,
        typer.Option("--within-span", help="Only from each station's first reading to its last."),
    ] = False,
    wide: Annotated[
        bool, typer.Option("--wide", help="One column a station, values only.")
    ] = False,
    bounds: Annotated[
        list[str] | None,
        typer.Option(help="Limits of the estimates, like rh=0:100 or level=:. Repeatable."),
    ] = None,
    model: Annotated[
        Literal["auto", "coupled", "shared"], typer.Option(help="How stations are coupled.")
    ] = "auto",
    seed: Seed = 0,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Write every step of every station, with the gaps filled."""
    from fieldcast.io.write import check_output, write_table

    check_output(output, [*data, stations] if stations else data)
    with progress_bar() as progress:
        table = fieldcast.fill(
            data,
            stations=stations,
            variables=variables or (),
            level=level,
            draws=draws,
            max_gap=max_gap,
            within_span=within_span,
            wide=wide,
            bounds=dict(map(_parse_bounds, bounds or ())),
            model=model,
            seed=seed,
            timezone=timezone,
            date_order=date_order,
            progress=progress,
        )
        summary = table.attrs.pop("summary")
        write_table(table, output)
    _print(
        summary if as_json else None,
        [*fill_lines(summary), f"Wrote {len(table):,} rows to {output}."],
    )


@app.command()
def inspect(
    data: Data,
    stations: Stations = None,
    variables: Variables = None,
    timezone: Timezone = None,
    date_order: DateOrder = None,
    as_json: AsJson = False,
) -> None:
    """Show what was read: stations, variables, step, span, gaps and oddities."""
    description = fieldcast.inspect(
        data, stations=stations, variables=variables or (), timezone=timezone, date_order=date_order
    )
    _print(description if as_json else None, inspect_lines(description))


@app.command()
def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(
        "fieldcast-demo"
    ),
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Fill a simulated network, and draw the result."""
    from fieldcast.cli.demo import demo_lines, run_demo

    with progress_bar() as progress:
        summary = run_demo(folder, seed, progress)
    _print(summary if as_json else None, demo_lines(summary))


def _parse_bounds(text: str) -> tuple[str, tuple[float | None, float | None]]:
    number = r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)?"
    if not (parts := re.fullmatch(f"(.+)={number}:{number}", text)):
        raise InputError(f"--bounds '{text}' must be VARIABLE=LOW:HIGH, like rh=0:100 or pm25=0:.")
    lowest, highest = (float(part) if part else None for part in parts.group(2, 3))
    return parts[1], (lowest, highest)


def _print(as_json: object, lines: Iterable[str]) -> None:
    typer.echo(json.dumps(as_json, indent=2) if as_json else "\n".join(map(printable, lines)))


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a name's letters
    try:
        app(prog_name="fieldcast")
    except InputError as error:
        typer.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2)
    except MemoryError:
        typer.echo("Error: out of memory. Choose one --variable, or split the record.", err=True)
        sys.exit(1)
