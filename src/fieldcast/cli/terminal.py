"""Printing: summaries on standard output, and messages and progress on standard error."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TextIO

import typer

from fieldcast.data.errors import InputError
from fieldcast.options.declare import with_flags


def print_summary(summary: Mapping[str, Any], lines: Iterable[str], as_json: bool) -> None:
    notes = (
        {"notes": [with_flags(note) for note in summary["notes"]]}
        if isinstance(summary.get("notes"), list)
        else {}
    )
    text = (
        json.dumps({**summary, **notes}, indent=2) if as_json else "\n".join(map(printable, lines))
    )
    with system_errors("The summary could not be printed"):
        typer.echo(text)


def print_message(line: str) -> None:
    """Print to standard error. If nothing can be written there, the work still goes on."""
    try:
        typer.echo(printable(line), err=True)
    except OSError:
        _discard(sys.stderr)


@contextmanager
def system_errors(consequence: str) -> Iterator[None]:
    """Turn an error of the system, such as a full disk or a closed pipe, into one message."""
    try:
        yield
    except OSError as error:
        try:
            sys.stdout.flush()
        except OSError:
            _discard(sys.stdout)
        cause = ": ".join(str(each) for each in (error.filename, error.strerror or error) if each)
        raise InputError(f"{consequence}: {cause}.") from None


def _discard(stream: TextIO) -> None:
    """Drop what a broken stream still holds, which would fail again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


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
