"""What every verb shares: its signature and docstring, its checks, and the delivery of results."""

import inspect as introspection
import json
import os
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields
from datetime import timezone
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np
import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates
from fieldcast.data.places import known_positions
from fieldcast.data.variables import Bounds
from fieldcast.gp.device import on_device
from fieldcast.io.read.opening import library_of
from fieldcast.io.read.record import Data
from fieldcast.io.read.sources import is_url
from fieldcast.io.write.files import (
    check_suffix,
    check_targets,
    write_estimates,
    write_table,
    writer_of,
)
from fieldcast.io.write.tables import long_table, wide_table
from fieldcast.options.declare import Options
from fieldcast.options.shared import FilePath, GivenBounds

Keywords = ParamSpec("Keywords")
OwnOptions = TypeVar("OwnOptions", bound=Options)
Returned = TypeVar("Returned")

Result = Any
"""A frame of pandas or Polars or a dataset of xarray; or, if a file was written, the summary."""

REPORT_SUFFIXES = (".html", ".htm")
TYPE_NAMES = {
    "FilePath": "path",
    "Sequence[FilePath]": "path or list of paths",
    "PathOrFrame": "path or frame",
    "Sequence[str]": "str or list of str",
    "GivenBounds": "mapping of variable to (lowest, highest)",
    "Progress": "function",
    "Any": "str or time, or a list of them",
}
"""How a docstring names the types whose annotations would say little to a user."""
DATA_PARAMETER = """\
data : path, frame or dataset, or a list of them
    Long or wide tables, or an agency's exports. They are not changed."""


def verb(
    declared: Callable[Keywords, OwnOptions],
) -> Callable[
    [Callable[[Data, OwnOptions], Returned]], Callable[Concatenate[Data, Keywords], Returned]
]:
    """Make a public function, whose keywords are the fields of a class of options.

    The function that is decorated receives the options checked, and runs on the device that they
    name. `{parameters}` in its docstring becomes their description.
    """
    options_class = cast(type[Options], declared)

    def decorate(
        run: Callable[[Data, OwnOptions], Returned],
    ) -> Callable[Concatenate[Data, Keywords], Returned]:
        @wraps(run)
        def function(data: Data, *none: Keywords.args, **keywords: Keywords.kwargs) -> Returned:
            if none:
                raise TypeError(f"{run.__name__}() takes only `data` by position")
            check_keywords(run.__name__, keywords, options_class)
            options = declared(*none, **keywords)
            check_paths(data, options)
            with on_device(getattr(options, "device", "cpu")):
                return run(data, options)

        parameter = introspection.Parameter
        keywords = [
            parameter(each.name, parameter.KEYWORD_ONLY, default=each.default)
            for each, _ in options_class.declared()
        ]
        signature = introspection.Signature(
            [parameter("data", parameter.POSITIONAL_OR_KEYWORD), *keywords]
        )
        function.__signature__ = signature  # type: ignore[attr-defined]
        described = textwrap.indent(_describe(options_class), "    ").lstrip()
        function.__doc__ = (run.__doc__ or "").replace("{parameters}", described)
        return cast(Any, function)

    return decorate


def check_keywords(function: str, keywords: Iterable[str], options_class: type[Options]) -> None:
    """Refuse a misspelt keyword as Python would, in the name of the function that was called."""
    if unknown := set(keywords) - {each.name for each in fields(options_class)}:
        raise TypeError(f"{function}() got an unexpected keyword argument '{min(unknown)}'")


def sources_of(data: Data, options: Options) -> dict[str, list[Any]]:
    """Return everything that a verb reads, as paths or frames, by the keyword that names it."""
    given: dict[str, Any] = {"data": data} | {
        each.name: getattr(options, each.name)
        for each, facts in options.declared()
        if facts.is_read
    }
    given["covariates"] = list(given.get("covariates", {}).values()) or None  # they come by name
    return {name: as_list(each) for name, each in given.items() if each is not None}


def input_paths(data: Data, options: Options, leave_out: str = "") -> list[Path]:
    sources = [
        each for name, own in sources_of(data, options).items() if name != leave_out for each in own
    ]
    return [Path(each) for each in sources if is_path(each) and not is_url(each)]


def check_paths(data: Data, options: Options) -> None:
    """Refuse, before the work, any output that could not be written or would destroy a file."""
    outputs = {
        each.name: [Path(path) for path in as_list(getattr(options, each.name) or ())]
        for each, facts in options.declared()
        if facts.is_written
    }
    for path in outputs.get("report", ()):
        if path.suffix.lower() not in REPORT_SUFFIXES:
            raise InputError(f"{path}: a report's name must end in .html.")
    # A saved model may be replaced by its own continuation, and by nothing else.
    check_targets(
        [path for own in outputs.values() for path in own], input_paths(data, options, "using")
    )
    outputs.pop("save_model", None)
    check_targets([path for own in outputs.values() for path in own], input_paths(data, options))


def container_of(data: object) -> str:
    """Return the library whose container a result comes back in: that of the first input."""
    first = data[0] if isinstance(data, list | tuple) and data else data
    return library_of(first) or "pandas"


def check_layout(data: Data, output: FilePath | None, wide: bool, suffixes: Sequence[str]) -> None:
    """Refuse an output format that the verb lacks, or a wide layout that the format cannot hold."""
    if output:
        check_suffix(Path(output), suffixes)
    if wide and output and not writer_of(Path(output)).takes_table:
        raise InputError(f"{output}: this format has stations side by side already. Drop `wide`.")
    if wide and not output and container_of(data) == "xarray":
        raise InputError("A dataset has stations side by side already. Drop `wide`.")


def deliver_estimates(
    estimates: Estimates,
    summary: dict[str, Any],
    container: str,
    output: FilePath | None = None,
    wide: bool = False,
) -> Result:
    """Write the estimates to `output`, or else return them in the container."""
    places = estimates.places
    if output:
        rows = write_estimates(estimates, Path(output), wide)
        written = {"rows": rows, "places": len(places.names), "times": len(estimates.times)}
        return summary | {"written": written}
    if container == "xarray":
        from fieldcast.io.write.netcdf import estimates_dataset

        dataset = estimates_dataset(estimates).assign_attrs(summary=json.dumps(summary))
        return (
            dataset
            if places.raster
            else dataset.assign_coords(station=np.array(places.names, object))
        )
    positions = {} if places.raster else known_positions(places.names, places.positions)
    table = wide_table(estimates) if wide else long_table(estimates)
    return as_frame(table, container, summary=summary, positions=positions)


def deliver_table(
    table: pd.DataFrame,
    keys: list[str],
    summary: dict[str, Any],
    container: str,
    output: FilePath | None,
) -> Result:
    """Do the same for any other table. Its dataset has `keys`, or else rows, as dimensions."""
    if output:
        write_table(table, Path(output))
        return summary | {"written": {"rows": len(table)}}
    if container == "xarray":
        indexed = table.set_index(keys) if keys else table
        return indexed.to_xarray().assign_attrs(summary=json.dumps(summary))
    return as_frame(table.copy(deep=False), container, summary=summary)


def as_frame(table: pd.DataFrame, container: str, **attributes: Any) -> Result:
    """Return a frame of pandas with the attributes, or one of Polars, which cannot hold any."""
    if container != "polars":
        table.attrs |= attributes
        return table
    import polars

    # Polars knows zones by name alone, so a bare offset becomes UTC.
    in_utc = {
        str(name): column.dt.tz_convert("UTC")
        for name, column in table.items()
        if isinstance(getattr(column.dtype, "tz", None), timezone)
    }
    return polars.from_pandas(table.assign(**in_utc))


def as_bounds(given: GivenBounds) -> dict[str, Bounds]:
    """Return the checked option `bounds` in the form that records and models hold."""
    return {name: Bounds(*cast(tuple[float, float], ends)) for name, ends in given.items()}


def as_list(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def _describe(options_class: type[Options]) -> str:
    lines = [DATA_PARAMETER]
    for each, facts in options_class.declared():
        kind = f"{{{', '.join(map(repr, facts.choices))}}}" if facts.choices else str(each.type)
        default = "optional" if each.default in (None, ()) else f"default {each.default!r}"
        kind = kind.removesuffix(" | None")
        lines.append(f"{each.name} : {TYPE_NAMES.get(kind, kind)}, {default}")
        lines.append(textwrap.fill(facts.help, 92, initial_indent="    ", subsequent_indent="    "))
    return "\n".join(lines)
