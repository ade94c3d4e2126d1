"""`fieldcast.plot`: a picture of any result."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd

from fieldcast.api.explain import Explanation
from fieldcast.api.functional_dybm import FunctionalDyBM, figure_of
from fieldcast.api.multitask_gp import MultiTaskGP
from fieldcast.data.errors import InputError
from fieldcast.data.variables import is_wanted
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
    """Draw one variable of any result.

    Parameters
    ----------
    result : table, Explanation, MultiTaskGP or FunctionalDyBM
        A long result of any verb, in any container, or a fitted model.
    variable : str, optional
        The variable to draw, in any spelling. The default is the first.
    stations : str or list of str, optional
        The stations, or the tasks, to show. The default is the four with most gaps.
    start : str or time, optional
        The first time to show, with no zone.
    end : str or time, optional
        The last time to show. A map shows the last time up to it.

    Returns
    -------
    matplotlib.figure.Figure
        The picture, which a notebook shows by itself.

    Examples
    --------
    >>> import fieldcast
    >>> filled = fieldcast.fill(fieldcast.example_network())
    >>> fieldcast.plot(filled, stations="sim1", end="2024-01-05").savefig("sim1.png")
    """
    from fieldcast.report.results import draw_result

    if isinstance(result, FunctionalDyBM):
        return figure_of(result)
    if isinstance(result, Explanation):
        return result.overview(_chosen(variable, list(result.summary["variables"]), "variable"))
    if isinstance(result, MultiTaskGP):
        return result._picture([stations] if isinstance(stations, str) else list(stations))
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
    """Return the variable or the station that a name picks, or else the first."""
    if name in names:
        return str(name)
    for each in names:
        if name is None or each.casefold() == name.casefold():
            return each
        if kind == "variable" and is_wanted(each, [name]):
            return each
    raise InputError(f"There is no {kind} '{name}'. There are: {listed(names)}.")


def _as_table(result: Any) -> tuple[pd.DataFrame, float | None]:
    """Return a result as a frame of pandas, with its intervals' level if that is known."""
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
