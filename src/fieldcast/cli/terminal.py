"""Printing: summaries on standard output, and messages and progress on standard error."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import typer

from fieldcast.options.declare import with_flags


def print_summary(summary: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    if not as_json:
        typer.echo("\n".join(map(printable, lines)))
        return
    notes = (
        {"notes": [with_flags(note) for note in summary["notes"]]}
        if isinstance(summary.get("notes"), list)
        else {}
    )
    typer.echo(json.dumps({**summary, **notes}, indent=2))


def print_message(line: str) -> None:
    typer.echo(printable(line), err=True)


def printable(text: str) -> str:
    """Name options by their flags, and keep a file's names from steering the terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in with_flags(text))


@contextmanager
def progress_bar(doing: str) -> Iterator[Callable[[str, float], None]]:
    """Draw a bar, but only on a terminal, and clear it when the work is done."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    columns = (
        rich.progress.TextColumn("{task.description}", markup=False),
        rich.progress.BarColumn(),
        rich.progress.TaskProgressColumn(),
        rich.progress.TimeElapsedColumn(),
    )
    with rich.progress.Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda name, done: bar.update(
            task, description=f"{doing} {printable(name)}", completed=done
        )
