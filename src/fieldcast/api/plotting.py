"""A picture of any result."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from fieldcast.api.explanation import Explanation
from fieldcast.data.errors import InputError
from fieldcast.data.wording import listed
from fieldcast.io.read.opening import library_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NOT_A_RESULT = "This is not a long table from fill, forecast, map, summarize or backtest."


def plot(
    result: Any,
    *,
    variable: str | None = None,
    stations: str | Sequence[str] = (),
    start: Any = None,
    end: Any = None,
) -> "Figure":
    """A Matplotlib figure of one variable: the first, unless it is named.

    `stations`, `start` and `end` choose what to show. A map shows the last time up to `end`.
    """
    from fieldcast.report.results import draw_result

    if isinstance(result, Explanation):
        return result.overview(_chosen(variable, list(result.summary["variables"]), "variable"))
    table, level = _as_table(result)
    if not ("variable" in table and ("mae" in table or {"time", "station", "upper"} <= set(table))):
        raise InputError(NOT_A_RESULT)
    table = table[
        table["variable"] == _chosen(variable, list(table["variable"].unique()), "variable")
    ]
    names = [stations] if isinstance(stations, str) else list(stations)
    if "station" in table:
        if names:
            known = list(table["station"].unique())
            table = table[
                table["station"].isin([_chosen(name, known, "station") for name in names])
            ]
        table = table.assign(time=pd.DatetimeIndex(table["time"]).tz_localize(None))
        try:
            table = table.set_index("time").sort_index(kind="stable").loc[start:end].reset_index()
        except (KeyError, TypeError, ValueError):
            raise InputError("Write `start` and `end` like 2024-03-01, with no zone.") from None
        if table["value"].isna().all():
            raise InputError("There is no value to show at those stations and times.")
    return draw_result(table, level, is_chosen=bool(names))


def _chosen(name: str | None, names: Sequence[str], kind: str) -> str:
    for each in names:
        if name is None or each.casefold() == name.casefold():
            return name if name and name in names else each
    raise InputError(f"There is no {kind} '{name}'. There are: {listed(names)}.")


def _as_table(result: Any) -> tuple[pd.DataFrame, float | None]:
    """And the intervals' level, if it is known."""
    library = library_of(result)
    if library == "polars":
        return result.to_pandas(), None
    if library == "xarray":
        from fieldcast.io.write.netcdf import dataset_table

        return dataset_table(result), json.loads(result.attrs.get("summary", "{}")).get("level")
    if not isinstance(result, pd.DataFrame):
        raise InputError(NOT_A_RESULT)
    # pandas copies `attrs` at every step.
    return pd.DataFrame(dict(result.items())), result.attrs.get("summary", {}).get("level")
