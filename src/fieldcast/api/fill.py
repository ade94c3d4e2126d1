"""`fieldcast.fill`: every step of every station, with the gaps filled."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fieldcast.analysis.inspection import describe_fills
from fieldcast.api.reporting import Call, own_backtest
from fieldcast.api.verb import (
    Result,
    as_bounds,
    check_layout,
    container_of,
    deliver_estimates,
    verb,
)
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Estimates, Request
from fieldcast.data.gaps import gap_lengths
from fieldcast.data.record import Record
from fieldcast.data.rejection import Rejection
from fieldcast.data.timegrid import Step
from fieldcast.data.variables import by_variable, is_wanted
from fieldcast.io.read.record import Data, read
from fieldcast.io.write.files import SERIES_SUFFIXES
from fieldcast.io.write.tables import check_wide
from fieldcast.models.fill.gathered import gathered_draws, gathered_prediction
from fieldcast.models.fill.history import columns_in
from fieldcast.models.fill.model import FillModel, check_fillable
from fieldcast.models.fill.target import Gaps
from fieldcast.models.protocol import Choice
from fieldcast.models.registry import model_class
from fieldcast.options.shared import GivenBounds
from fieldcast.options.verbs import FillOptions
from fieldcast.screening.screen import ScreenedRecord, screen
from fieldcast.screening.structure import structure_notes
from fieldcast.store.archive import load_state, save_state
from fieldcast.store.fill_model import FILL_MODEL

MOST_DRAWN_CELLS = 500_000_000


@verb(FillOptions)
def fill(data: Data, options: FillOptions) -> Result:
    """Fill the gaps of a network's record.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    table, in the container that the data came in
        `time`, `station`, `variable`, `value` (the reading, or the median), `lower` and `upper`
        (the central interval), `mean`, `observed` and `gap_steps`. `above` adds
        `probability_above` and `limit`. If any reading is flagged, `flag` has its kind and
        `reading` its value, even where it was rejected and filled. `attrs["summary"]` holds the
        validation error and the stations that were not filled. With `output`, only that summary
        is returned.

    Examples
    --------
    >>> import fieldcast
    >>> filled = fieldcast.fill(fieldcast.example_network(), level=0.8)
    >>> len(filled), int(filled["value"].isna().sum())
    (800, 0)
    """
    check_layout(data, options.output, options.wide, SERIES_SUFFIXES)
    saved = _saved_model(options)
    record = read_for(saved, data, options, options.bounds)
    request = Request.of(options.level, options.above, record.variables)
    gaps = Gaps(record, options.max_gap, options.within_span)
    _check_size(record, options)
    # A model that is to be kept must know every variable, even one that has no gaps yet.
    only_for = None if options.save_model else gaps
    if saved:
        model = saved.updated(record, options.progress, only_for)
    else:
        model = fit_filler(record, options, only_for)

    estimates = gathered_prediction(model, gaps).estimates(request)
    estimates = with_gap_columns(estimates, model, gaps, options)
    summary = fill_summary(model, gaps, options.level)
    result = deliver_estimates(estimates, summary, container_of(data), options.output, options.wide)
    if options.save_model:
        save_state(Path(options.save_model), FILL_MODEL, model)
    if options.report:
        test = own_backtest("fill", options, model.choice.name)
        found = {"fills": estimates.columns, "notes": summary["notes"]}
        found["described"] = summary["variables"]
        Call.of("fill", data, options).write(options.report, record, request, test, **found)
    return result


def read_for(
    saved: FillModel | None, data: Data, options: FillOptions, bounds: GivenBounds
) -> ScreenedRecord:
    """Read and screen a record, in the step and the conventions of any saved model."""
    if not saved:
        return screen(read(data, options, part="choose").with_bounds(as_bounds(bounds)))
    reject = saved.rejection.continued_by(Rejection(options.reject)).reject
    options = replace(options, step=saved.gathering_step, reject=reject)
    unread = [name for name in saved.driving if not is_wanted(name, options.variables)]
    options = replace(options, driver=(*saved.drivers.names, *unread, *options.driver))
    if saved.drivers.grid and not options.variables:  # its drivers must not become variables
        options = replace(options, variables=list(saved.grid.values))
    like = replace(saved.conventions, units=saved.drivers.units | saved.conventions.units)
    record = read(data, options, like, saved.part)
    record = replace(record, rejection=saved.rejection.continued_by(record.rejection))
    # A few new readings are judged together with the model's, as alone they would show no fault.
    whole = saved.holding(record).screened
    grid = whole.grid
    return whole.within(
        record, np.ix_(grid.rows_of(record.stations), columns_in(grid, record.grid))
    )


def fit_filler(record: ScreenedRecord, options: FillOptions, only_for: Gaps | None) -> FillModel:
    check_fillable(record, options.model)
    choice = Choice(options.model, options.seed)
    model = model_class("fill", choice.name).fit(
        record, choice, options.progress, only_for=only_for
    )
    model.gathering_step = options.step
    return model


def _saved_model(options: FillOptions) -> FillModel | None:
    """Load the model of `using`, and refuse the options that would have made another."""
    if options.using is None:
        return None
    given: Any = options.using
    model = given if isinstance(given, FillModel) else load_state(Path(given), FILL_MODEL)
    bounds = as_bounds(options.bounds)
    for keyword, differs in {
        "model": options.model not in ("auto", model.choice.name),
        "seed": options.seed not in (0, model.choice.seed),
        "step": options.step and Step.parse(options.step) != model.step,
        "bounds": bounds and by_variable(bounds, model.grid.values, "bounds") != model.bounds,
    }.items():
        if differs:
            raise InputError(
                f"The saved model was fitted with another `{keyword}`. Drop that option, or fit "
                "a new model."
            )
    return model


def _check_size(record: Record, options: FillOptions) -> None:
    if options.wide:
        check_wide(record.stations)
    if options.draws * sum(values.size for values in record.values.values()) > MOST_DRAWN_CELLS:
        raise InputError(
            f"Draws times rows is over the limit of {MOST_DRAWN_CELLS:,}. Ask for fewer draws."
        )


def with_gap_columns(
    estimates: Estimates, model: FillModel, gaps: Gaps, options: FillOptions
) -> Estimates:
    """Add the columns that only a fill has."""
    record, columns = gaps.record, {}
    has_flags = any(flags.any() for flags in record.flags.values())
    for name, values in record.whole_steps.values.items():
        observed = np.isfinite(values)
        own = estimates.columns[name] | {"observed": observed, "gap_steps": gap_lengths(~observed)}
        for number, draw in enumerate(gathered_draws(model, gaps, name, options.draws), start=1):
            own[f"draw_{number}"] = draw
        if has_flags:
            own["flag"] = flags = record.steps_with(record.flags[name])
            own["reading"] = np.where(flags, record.as_read.whole_steps.values[name], np.nan)
        if record.provisional:
            none = np.zeros(record.values[name].shape, bool)
            own["provisional"] = record.steps_with(record.provisional.get(name, none))
        columns[name] = own
    cells = {name: record.steps_with(gaps.listed(name)) for name in columns}
    listed = cells if options.within_span else None
    return replace(estimates, columns=columns, listed_cells=listed, stamps=record.stamps)


def fill_summary(model: FillModel, gaps: Gaps, level: float) -> dict[str, Any]:
    record = gaps.record
    variables = {name: describe_fills(model, gaps, name) for name in record.variables}
    # Stations with delays between them have a structure that no test of equal times would find.
    undelayed = [
        name for name, own in variables.items() if not (own["model"] or {}).get("delays_steps")
    ]
    return {
        "level": level,
        "step": str(record.whole_steps.step),
        "model_step": str(record.step),
        "regular": record.is_regular,
        "stamps": record.stamps,
        "variables": variables,
        "notes": [*record.notes, *model.notes, *structure_notes(record, undelayed)],
    }
