"""A progress bar on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from fieldcast.cli.messages import printable


@contextmanager
def progress_bar(doing: str = "Filling") -> Iterator[Callable[[str, float], None]]:
    """Drawn only on a terminal, and cleared when the work is done."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
    )
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading", total=1)
        yield lambda name, done: bar.update(
            task, description=f"{doing} {printable(name)}", completed=done
        )
