"""The report that a call may ask for."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import fieldcast
from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.data.errors import InputError
from fieldcast.data.observations import Observations
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.data.readings import Readings
from fieldcast.data.wording import listed
from fieldcast.io.write.files import check_target
from fieldcast.report.contents import Survey, complete

ReportPath = str | os.PathLike[str] | None
SUFFIXES = (".html", ".htm")
SOURCES = ("data", "stations", "at")
UNLISTED = ("progress", "report", "reading", "scheduler", *SOURCES)


@dataclass(frozen=True)
class Call:
    """A verb and its arguments, without the data themselves."""

    settings: dict[str, str]
    paths: list[Path]
    report: Path | None

    @classmethod
    def of(cls, command: str, arguments: Mapping[str, Any]) -> Self:
        """A report that could not be written is refused now, before the work."""
        sources = {
            role: _each(arguments[role]) for role in SOURCES if arguments.get(role) is not None
        }
        settings = {"command": command, "version": fieldcast.__version__}
        settings |= {role: listed(list(map(_name, each))) for role, each in sources.items()}
        for name, value in {**arguments, **arguments.get("reading", {})}.items():
            if name not in UNLISTED and value is not None and (text := _text(value)):
                settings[name.replace("_", " ")] = text
        paths = [Path(each) for own in sources.values() for each in own if _is_path(each)]
        report = None if arguments.get("report") is None else Path(arguments["report"])
        if report:
            check_report(report, paths)
        return cls(settings, paths, report)

    def write(self, survey: Survey, progress: Progress | None, path: Path | None = None) -> None:
        complete(survey, progress)
        self.write_as_is(survey, path)

    def write_as_is(self, survey: Survey, path: Path | None = None) -> None:
        from fieldcast.report.page.write import write_page

        target = path or self.report
        assert target
        survey.notes = tuple(map(self._without_folders, survey.notes or survey.readings.notes))
        write_page(survey, self.settings, target)

    def _without_folders(self, note: str) -> str:
        """A page is passed on, and a folder may name its owner."""
        for folder in sorted(
            {str(path.parent) for path in self.paths} - {"."}, key=len, reverse=True
        ):
            note = note.replace(folder + os.sep, "")
        return note


def check_report(path: Path, inputs: Iterable[Path]) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: a report's name must end in .html.")
    check_target(path, inputs)


def survey_of(
    record: Readings | Observations, question: Question, test: BacktestOptions, **found: Any
) -> Survey:
    """`test` is the backtest to add; `found` are the fields that the command has worked out."""
    if isinstance(record, Readings):
        return Survey(record, question, test, **found)
    moving = record if record.moves() else None
    return Survey(record.to_grid(), question, test, moving=moving, **found)


def _each(source: Any) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _name(source: Any) -> str:
    if not _is_path(source):
        return f"a {type(source).__name__}"
    return "standard input" if str(source) == "-" else Path(source).name


def _text(value: Any) -> str:
    """Empty for an option that is off."""
    if isinstance(value, Mapping):
        return "; ".join(f"{name}: {_text(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value))
    return "yes" if value is True else "" if value is False else str(value)
