"""One verb on each network or region of an archive, into a folder of Parquet files."""

import hashlib
import inspect
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import fieldcast
from fieldcast.api.cluster import Cluster
from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress
from fieldcast.data.tiles import kilometres
from fieldcast.data.wording import listed
from fieldcast.io.read.opening import Source
from fieldcast.io.read.options import Reading, ReadOptions
from fieldcast.io.read.parts import LoadedArchive, Part, open_archive, split_groups, split_tiles
from fieldcast.io.read.record import open_stations
from fieldcast.io.read.sources import expand
from fieldcast.io.write.part_files import (
    file_name,
    finished_summary,
    prepare_folder,
    set_aside,
    write_part,
)

Verb = Literal["fill", "forecast", "summarize", "backtest"]
PathLike = str | os.PathLike[str]

USUAL_MARGIN = 0.25
"""Of a tile's side."""
OPTIONAL_COLUMNS = {"unit": "", "provisional": False}
"""Every file has them, as a reader of the folder takes the columns of the first."""


@dataclass(frozen=True)
class Work:
    """What all the parts share."""

    verb: Verb
    options: dict[str, Any]
    folder: Path
    column: str


def in_parts(
    verb: Verb,
    data: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    group_by: str | None = None,
    tiles: str | None = None,
    margin: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    stations: Source | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> dict[str, dict[str, Any]]:
    """`options` are the verb's. Returns each part's `status`, and its `summary` or its `error`.

    The status is `done`, `failed`, or `skipped` for a part that an earlier run finished.
    """
    cluster = Cluster(workers, scheduler)
    _check(verb, group_by, tiles, margin, options)
    reading = ReadOptions.of(
        **{key: options[key] for key in Reading.__annotations__ if key in options}
    )
    paths = [Path(data)] if isinstance(data, str | os.PathLike) else list(map(Path, data))
    archive, table = open_archive(paths, reading), open_stations(stations, reading)
    if group_by is not None:
        parts = list(split_groups(archive, group_by, table, reading))
    else:
        if (side := kilometres(str(tiles), "--tiles")) < 1:
            raise InputError("--tiles must be at least 1km.")
        width = USUAL_MARGIN * side if margin is None else kilometres(margin, "--margin")
        parts = list(split_tiles(archive, side, width, table, reading))
    prepare_folder(Path(output), [part.name for part in parts], expand(paths))
    work = Work(verb, options, Path(output).resolve(), group_by or "tile")

    outcomes: dict[str, dict[str, Any]] = {}
    jobs = []
    for part in parts:
        path, fingerprint = work.folder / file_name(part.name), _fingerprint(work, part)
        outcomes[part.name] = {"file": path.name}
        if (summary := finished_summary(path, fingerprint)) is None:
            jobs.append((part, fingerprint))
        else:
            outcomes[part.name] |= {"status": "skipped", "summary": summary}
    for done, (number, result) in enumerate(cluster.run(_run_part, work, jobs), start=1):
        name = jobs[number][0].name
        if isinstance(result, BaseException):
            set_aside(work.folder / file_name(name))
            cause = "" if isinstance(result, InputError) else f"{type(result).__name__}: "
            outcomes[name] = {"status": "failed", "error": f"{cause}{result}"}
        else:
            outcomes[name] |= {"status": "done", "summary": result}
        if progress:
            progress(name, done / len(jobs))
    return outcomes


def _run_part(work: Work, job: tuple[Part, str]) -> dict[str, Any]:
    """On a worker, which reads and writes for itself."""
    part, fingerprint = job
    table = getattr(fieldcast, work.verb)(part.tables(), stations=part.stations, **work.options)
    summary: dict[str, Any] = table.attrs["summary"]
    table.attrs = {}
    if part.own:
        table = table[table["station"].isin(part.own)]
    optional = {"fill": ["unit", "provisional"], "backtest": []}.get(work.verb, ["unit"])
    table = table.assign(**{name: table.get(name, OPTIONAL_COLUMNS[name]) for name in optional})
    table = table.astype({name: float for name, kind in table.dtypes.items() if kind == "float32"})
    if work.column not in table:
        table.insert(0, work.column, part.name)
    elif work.column not in ("station", "variable"):
        raise InputError(f"The result has a column '{work.column}' of its own. Rename yours.")
    write_part(table, work.folder / file_name(part.name), fingerprint, summary)
    return summary


def _fingerprint(work: Work, part: Part) -> str:
    stations = part.stations and LoadedArchive([part.stations]).fingerprint()
    facts = fieldcast.__version__, work.verb, sorted(work.options.items()), work.column
    return hashlib.sha256(
        repr((facts, part.own, part.seen, stations, part.rows.fingerprint())).encode()
    ).hexdigest()


def _check(
    verb: str, group_by: str | None, tiles: str | None, margin: str | None, options: dict[str, Any]
) -> None:
    if verb not in get_args(Verb):
        raise InputError(f"'{verb}' cannot be run in parts. These can: {listed(get_args(Verb))}.")
    if (group_by is None) == (tiles is None) or (margin is not None and tiles is None):
        raise InputError(
            "To work in parts, give either --group-by COLUMN, or --tiles 500km with or without a "
            "--margin."
        )
    if tiles is not None and verb == "backtest":
        raise InputError("A backtest takes --group-by, and not --tiles.")
    if options.get("wide") or options.get("report"):
        raise InputError("A job in parts has no --wide and no --report.")
    known = {*inspect.signature(getattr(fieldcast, verb)).parameters, *Reading.__annotations__}
    if unknown := sorted(options.keys() - known):
        raise InputError(f"{verb} has no option {listed(unknown)}.")
