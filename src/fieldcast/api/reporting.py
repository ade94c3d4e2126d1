"""The report that a verb may be asked for. Its code is imported only then."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import fieldcast
from fieldcast.api.verb import input_paths, is_path, sources_of
from fieldcast.data.estimates import Request
from fieldcast.data.wording import listed
from fieldcast.io.read.record import Data
from fieldcast.io.read.sources import is_url
from fieldcast.options.declare import Options
from fieldcast.options.shared import FilePath, WithIntervals
from fieldcast.options.verbs import BacktestOptions
from fieldcast.screening.screen import ScreenedRecord


@dataclass(frozen=True)
class Call:
    """What a report says of how it was made. It holds none of the data."""

    settings: dict[str, str]
    paths: list[Path]

    @classmethod
    def of(cls, command: str, data: Data, options: Options) -> Self:
        sources = sources_of(data, options)
        settings = {"command": command, "version": fieldcast.__version__}
        settings |= {name: listed([_name(each) for each in own]) for name, own in sources.items()}
        for each, facts in options.declared():
            if (
                facts.is_reported
                and not facts.is_read
                and (text := _text(getattr(options, each.name)))
            ):
                settings[each.name.replace("_", " ")] = text
        return cls(settings, input_paths(data, options))

    def write(
        self,
        path: FilePath,
        record: ScreenedRecord,
        request: Request,
        test: BacktestOptions,
        **found: Any,
    ) -> None:
        """Write a report. `found` holds the fields of its `Contents` that the verb has worked out.

        Every other section is added, with `test` as its backtest, unless `found` skips any.
        """
        from fieldcast.report.contents import Contents
        from fieldcast.report.page.write import write_page

        notes = [self._without_folders(note) for note in found.pop("notes", record.notes)]
        contents = Contents(record, request, test, notes=notes, **found)
        if not contents.skipped:
            contents.complete(test.progress)
        write_page(contents, self.settings, Path(path))

    def _without_folders(self, note: str) -> str:
        """A page is passed on, and a folder may name its owner."""
        folders = {str(path.parent) for path in self.paths} - {"."}
        for folder in sorted(folders, key=len, reverse=True):
            note = note.replace(folder + os.sep, "")
        return note


def own_backtest(
    task: str, options: WithIntervals, model: str, horizon: int | None = None
) -> BacktestOptions:
    """Return the backtest that tests a verb's own model, for its report."""
    return BacktestOptions(
        task=task,
        model=[model],
        horizon=horizon,
        level=options.level,
        seed=options.seed,
        device=getattr(options, "device", "cpu"),
        progress=options.progress,
    )


def _name(source: Any) -> str:
    if not is_path(source):
        return f"a {type(source).__name__}"
    if is_url(source):
        return "a database"
    return "standard input" if str(source) == "-" else Path(source).name


def _text(value: Any) -> str:
    """Return an option's value as a report shows it, which is empty if the option is off."""
    if isinstance(value, Mapping):
        return "; ".join(f"{name}: {_text(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    if value is None or value is False:
        return ""
    return "yes" if value is True else str(value)
