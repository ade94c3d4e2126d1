"""The commands. Heavy imports wait inside them, so that `--help` starts at once."""

import io
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import fieldcast
from fieldcast.cli import summaries
from fieldcast.cli.parameters import FOLDER, with_options
from fieldcast.cli.terminal import print_message, print_summary, progress_bar, system_errors
from fieldcast.data.errors import InputError, without_passwords
from fieldcast.data.wording import counted
from fieldcast.options import verbs
from fieldcast.options.check import CheckOptions
from fieldcast.options.declare import Options
from fieldcast.options.live import ServeOptions
from fieldcast.options.shared import PartsOptions


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """Run a command. Typer's own errors quote the arguments, and one may be a URL."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if message := getattr(error, "message", None):
                vars(error)["message"] = without_passwords(message)
            raise


app = typer.Typer(
    cls=_Commands, add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False
)


@dataclass(frozen=True)
class Command:
    """A command that calls the public function of the same name, and prints its summary."""

    name: str
    help: str
    options: type[Options]
    lines: Callable[[Mapping[str, Any]], Iterable[str]]
    doing: str = ""
    """The word beside the progress bar, if there is one."""
    needs_output: bool = False
    runs_in_parts: bool = False
    table_lines: Callable[[Any, Mapping[str, Any]], Iterable[str]] | None = None
    """Prints the result's rows, if no file takes them."""

    def run(self, data: list[str], as_json: bool, **keywords: Any) -> None:
        own = {each.name for each in fields(self.options)}
        if keywords.keys() - own:
            _run_in_parts(self.name, data, keywords, as_json)
            return
        with progress_bar(self.doing) as progress:
            watched = {"progress": progress} if "progress" in own else {}
            result = getattr(fieldcast, self.name)(data, **keywords, **watched)
        # A verb returns a summary if it wrote a file, and otherwise a table or an explanation.
        table = result if hasattr(result, "attrs") else None
        summary = (
            result.attrs.pop("summary") if table is not None else getattr(result, "summary", result)
        )
        written = summary.pop("written", None)
        lines = list(self.lines(summary))
        if table is not None and self.table_lines:
            lines += self.table_lines(table, summary)
        if table is not None and as_json:  # with no file to hold them, the JSON has the rows too
            times = [name for name, kind in table.dtypes.items() if kind.kind == "M"]
            plain = table.astype(dict.fromkeys(times, str)).astype(object)
            summary["rows"] = plain.where(table.notna(), None).to_dict("records")
        print_summary(summary, [*lines, *self._wrote(written, keywords)], as_json)

    def _wrote(
        self, written: Mapping[str, int] | None, keywords: Mapping[str, Any]
    ) -> Iterator[str]:
        output = keywords.get("output", ())
        if not written:
            yield from (f"Wrote {path}." for path in output)
        elif self.name == "map":
            places = counted(written["places"], "cell" if "grid" in keywords else "place")
            yield f"Wrote {places} at {counted(written['times'], 'time')} to {output}."
        else:
            yield f"Wrote {written['rows']:,} rows to {output}."
        for keyword, what in {"save_model": "the model", "report": "the report"}.items():
            if keyword in keywords:
                yield f"Wrote {what} to {keywords[keyword]}."


COMMANDS = (
    Command(
        "inspect",
        "Show what was read: stations, variables, step, span, gaps and oddities.",
        verbs.InspectOptions,
        summaries.inspect_lines,
    ),
    Command(
        "check",
        "Find the spells in which a sensor looks faulty, each with a verdict and its evidence.",
        CheckOptions,
        summaries.check_lines,
        table_lines=summaries.spell_lines,
    ),
    Command(
        "fill",
        "Write every step of every station, with the gaps filled.",
        verbs.FillOptions,
        summaries.fill_lines,
        "Filling",
        needs_output=True,
        runs_in_parts=True,
    ),
    Command(
        "forecast",
        "Write the next steps of every station.",
        verbs.ForecastOptions,
        summaries.run_lines,
        "Learning",
        needs_output=True,
        runs_in_parts=True,
    ),
    Command(
        "map",
        "Estimate at places with no sensor: listed ones, or a grid.",
        verbs.MapOptions,
        summaries.run_lines,
        "Learning",
        needs_output=True,
    ),
    Command(
        "explain",
        "Find the periods, who leads whom, and how the stations are coupled.",
        verbs.ExplainOptions,
        summaries.explain_lines,
        "Explaining",
    ),
    Command(
        "summarize",
        "Give means and days above a limit, with the uncertainty of the gaps.",
        verbs.SummarizeOptions,
        summaries.fill_lines,
        "Summarizing",
        runs_in_parts=True,
        table_lines=summaries.statistic_lines,
    ),
    Command(
        "backtest",
        "Score fills, forecasts or maps on hidden readings, beside trivial baselines.",
        verbs.BacktestOptions,
        summaries.backtest_lines,
        "Testing",
        runs_in_parts=True,
    ),
)


def _run_in_parts(verb: str, data: list[str], keywords: dict[str, Any], as_json: bool) -> None:
    if "output" not in keywords:
        raise InputError("A job in parts needs a folder to write to. Give it with -o.")
    with progress_bar("Finished") as progress:
        outcomes = fieldcast.in_parts(verb, data, progress=progress, **keywords)
    counts = Counter(each["status"] for each in outcomes.values())
    line = (
        f"{counted(len(outcomes), 'part')} in {keywords['output']}: {counts['done']:,} done, "
        f"{counts['skipped']:,} finished earlier, {counts['failed']:,} failed."
    )
    print_summary(outcomes, [line], as_json)
    for name, outcome in outcomes.items():
        if "error" in outcome:
            print_message(f"Error in '{name}': {outcome['error']}")
    if counts["failed"]:
        raise typer.Exit(2)


def _stream(as_json: bool, **keywords: Any) -> None:
    from fieldcast.api.stream import stream
    from fieldcast.io.live.lines import read_lines
    from fieldcast.io.live.output import RowWriter

    def lines() -> Iterator[Any]:
        yield from read_lines(sys.stdin.fileno(), options.wait)

    options = verbs.StreamOptions(**keywords)
    with system_errors("The stream broke"):
        stream(options, lines(), RowWriter(sys.stdout.buffer, as_json).write, print_message)


def _serve(folder: Path, as_json: bool, **keywords: Any) -> None:
    from fieldcast.cli.serve import run_service

    run_service(folder, ServeOptions(**keywords), as_json)


for each in COMMANDS:
    classes = [each.options, PartsOptions] if each.runs_in_parts else [each.options]
    app.command(each.name, help=each.help)(
        with_options(each.run, classes, needs_output=each.needs_output)
    )
app.command(
    "stream",
    help="Read a table or an export from standard input, and write forecasts after each step.",
)(
    with_options(
        _stream, [verbs.StreamOptions], argument=None, json_help="Write JSON Lines, not CSV."
    )
)
app.command(
    "serve", help="Take readings by HTTP and MQTT, and serve forecasts, alerts and a live page."
)(with_options(_serve, [ServeOptions], argument=FOLDER, json_help="Print the address as JSON."))


@app.command()
def demo(
    folder: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path(
        "fieldcast-demo"
    ),
    seed: Annotated[int, typer.Option(min=0, help="It draws the network.")] = 0,
    live: Annotated[
        bool, typer.Option("--live", help="Feed the network to a service, and serve its live page.")
    ] = False,
    port: Annotated[int, typer.Option(help="The live page's port.")] = ServeOptions.port,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Fill a simulated network and write its report, or watch it live."""
    if live:
        from fieldcast.cli.serve import run_live_demo

        run_live_demo(seed, port, as_json)
        return
    from fieldcast.cli.demo import demo_lines, run_demo

    with progress_bar("Filling") as progress:
        summary = run_demo(folder, seed, progress)
    print_summary(summary, demo_lines(summary), as_json)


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
    """Fill, forecast and map a sensor network's record, with honest intervals."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack a name's letters
    try:
        with system_errors("The command stopped"):
            app(prog_name="fieldcast")
    except InputError as error:
        print_message(f"Error: {error}")
        sys.exit(2)
    except MemoryError:
        print_message("Error: out of memory. Choose one --variable, or split the record.")
        sys.exit(1)
