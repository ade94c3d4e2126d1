"""`fieldcast.in_parts`: one verb on each network or region of an archive."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import fieldcast
from fieldcast.api.cluster import run_jobs
from fieldcast.api.verb import as_list
from fieldcast.data.errors import InputError
from fieldcast.data.places import kilometres
from fieldcast.data.progress import Progress
from fieldcast.data.wording import listed
from fieldcast.io.read.exclusions import read_exclusions
from fieldcast.io.read.opening import Source
from fieldcast.io.read.parts import LoadedArchive, Part, open_archive, split_groups, split_tiles
from fieldcast.io.read.record import open_stations
from fieldcast.io.read.sources import expand, is_url
from fieldcast.io.write.part_files import (
    file_name,
    finished_summary,
    prepare_folder,
    set_aside,
    write_part,
)
from fieldcast.options.reading import RecordOptions
from fieldcast.options.shared import FilePath, PartsOptions
from fieldcast.options.verbs import BacktestOptions, FillOptions, ForecastOptions, SummarizeOptions

VERBS: dict[str, type[RecordOptions]] = {
    "fill": FillOptions,
    "forecast": ForecastOptions,
    "summarize": SummarizeOptions,
    "backtest": BacktestOptions,
}
USUAL_MARGIN = 0.25
"""The margin around a tile, as a share of its side."""
OPTIONAL_COLUMNS = {"unit": "", "provisional": False, "flag": "", "reading": float("nan")}
"""Every file has these columns, as a reader of the folder takes the columns of the first."""


@dataclass(frozen=True)
class Work:
    """What all the parts share."""

    verb: str
    options: dict[str, Any]
    folder: Path
    column: str


def in_parts(
    verb: str,
    data: FilePath | Sequence[FilePath],
    output: FilePath,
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
    """Run a verb on each network or region of an archive, into a folder of Parquet files.

    Parameters
    ----------
    verb : {'fill', 'forecast', 'summarize', 'backtest'}
        What to do with each part.
    data : path, or a list of them
        The archive's files.
    output : path
        The folder to write to. Parts that an earlier run finished there are not run again.
    group_by : str, optional
        A column that names independent networks.
    tiles : str, optional
        Split into regions of a size like 500km.
    margin : str, optional
        How far around a region stations still help. The default is a quarter of its side.
    workers : int, optional
        Run the parts in this many local processes.
    scheduler : str, optional
        Run them on the Dask cluster at this address.
    stations : path or frame, optional
        A table of station, lat and lon.
    progress : function, optional
        It is called with the name of each finished part and the share of the job done.
    **options
        The verb's own options.

    Returns
    -------
    dict
        For each part, its `status` (done, failed, or skipped as finished earlier), with its
        `file` and `summary` or its `error`.

    Examples
    --------
    >>> import fieldcast
    >>> readings = fieldcast.example_network()
    >>> readings.assign(city=["east", "west"] * 400).to_parquet("archive.parquet")
    >>> parts = fieldcast.in_parts("forecast", "archive.parquet", "forecasts", group_by="city")
    >>> {name: part["status"] for name, part in parts.items()}
    {'east': 'done', 'west': 'done'}
    """
    split = PartsOptions(
        group_by=group_by, tiles=tiles, margin=margin, workers=workers, scheduler=scheduler
    )
    reading = _checked(verb, split, options)
    if reading.exclude is not None:  # read once, so that an edit to the file renews the parts
        options["exclude"] = read_exclusions(reading)
    paths = [Path(each) for each in as_list(data) if not is_url(each)]
    archive, table = open_archive(as_list(data), reading), open_stations(stations, reading)
    if group_by is not None:
        parts = list(split_groups(archive, group_by, table, reading))
    else:
        if (side := kilometres(str(tiles), "`tiles`")) < 1:
            raise InputError("`tiles` must be at least 1km.")
        width = USUAL_MARGIN * side if margin is None else kilometres(margin, "`margin`")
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
    for done, (number, result) in enumerate(run_jobs(split, _run_part, work, jobs), start=1):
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
    """Run one part and return its summary. A worker reads and writes the files itself."""
    part, fingerprint = job
    table = getattr(fieldcast, work.verb)(part.tables(), stations=part.stations, **work.options)
    summary: dict[str, Any] = table.attrs["summary"]
    table.attrs = {}
    if part.own:
        table = table[table["station"].isin(part.own)]
    optional = {"fill": list(OPTIONAL_COLUMNS), "backtest": []}.get(work.verb, ["unit"])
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


def _checked(verb: str, split: PartsOptions, options: dict[str, Any]) -> RecordOptions:
    """Refuse what cannot be done in parts, and return the verb's options."""
    if verb not in VERBS:
        raise InputError(f"'{verb}' cannot be run in parts. These can: {listed(list(VERBS))}.")
    if split.tiles is not None and verb == "backtest":
        raise InputError("A backtest takes `group_by`, and not `tiles`.")
    for keyword in ("wide", "report", "save_model", "using"):
        if options.get(keyword):
            raise InputError(f"A job in parts has no `{keyword}`.")
    if unknown := sorted(options.keys() - {each.name for each in fields(VERBS[verb])}):
        raise InputError(f"{verb} has no option {listed(unknown)}.")
    return VERBS[verb](**options)
