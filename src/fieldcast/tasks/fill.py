"""Fill every variable of a network, and lay the result out as a table."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from threadpoolctl import threadpool_limits

from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress, in_turn
from fieldcast.data.readings import Readings
from fieldcast.data.wording import listed
from fieldcast.models.fill.solvers import choose_solver
from fieldcast.screening.rules import unusable_stations
from fieldcast.screening.structure import structure_notes
from fieldcast.tasks.fill_variable import FillOptions, fill_variable
from fieldcast.tasks.requests import check_bounds_names, check_wide
from fieldcast.tasks.tables import Results, long_table, wide_table

MOST_CELLS_IN_VARIABLE = 20_000_000
MOST_DRAWN_CELLS = 500_000_000


@dataclass(frozen=True)
class Filled:
    table: pd.DataFrame
    summary: dict[str, Any]
    results: Results


def fill_readings(
    readings: Readings, options: FillOptions, progress: Progress | None = None
) -> Filled:
    """`progress` is called with the variable in hand and the share of the whole job done."""
    check_request(readings, options)
    if options.draws * sum(values.size for values in readings.values.values()) > MOST_DRAWN_CELLS:
        raise InputError(
            f"Draws times rows is over the limit of {MOST_DRAWN_CELLS:,}. Ask for fewer draws."
        )
    results: Results = {}
    summaries = {}
    # The solves run side by side, and BLAS threads would only get in their way.
    with threadpool_limits(1, "blas"):
        for name, report in in_turn(list(readings.values), progress):
            filled = fill_variable(readings, name, options, report)
            draws = enumerate(filled.draws(options.draws), start=1)
            results[name] = filled.columns | {f"draw_{number}": draw for number, draw in draws}
            summaries[name] = filled.summary
            del filled, draws  # they hold the model
    table = (
        wide_table(readings, results)
        if options.wide
        else long_table(readings, results, options.within_span)
    )
    notes = list(readings.notes)
    for name, values in readings.values.items():
        if not (summaries[name]["model"] or {}).get("delays_steps"):
            notes += structure_notes(name, values)
    return Filled(
        table,
        {
            "level": options.level,
            "step": str(readings.step),
            "regular": readings.is_regular,
            "stamps": readings.conventions.stamps,
            "variables": summaries,
            "notes": notes,
        },
        results,
    )


def check_request(readings: Readings, options: FillOptions) -> None:
    check_bounds_names(options.bounds, list(readings.values))
    if len(readings.stations) * len(readings.times) > MOST_CELLS_IN_VARIABLE:
        raise InputError(
            f"Stations times steps is over the limit of {MOST_CELLS_IN_VARIABLE:,}. Split the "
            "record."
        )
    for values in readings.values.values():  # a refusal must not wait for the other variables
        choose_solver(options.model, readings, values, joint=options.draws > 0)
    if options.wide:
        check_wide(readings.stations, ("time", "variable"))
    unusable = [unusable_stations(values) for values in readings.values.values()]
    if all(len(rows) == len(readings.stations) for rows in unusable):
        reasons = {why for rows in unusable for why in rows.values()}
        raise InputError(
            f"No station can be filled ({listed(sorted(reasons))}). A longer record is needed."
        )
