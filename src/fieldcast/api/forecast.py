"""`fieldcast.forecast`: the next steps of every station."""

import numpy as np
import pandas as pd

from fieldcast.analysis.inspection import describe_run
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
from fieldcast.data.estimates import Request
from fieldcast.io.read.record import Data, read_movable
from fieldcast.io.write.files import SERIES_SUFFIXES
from fieldcast.io.write.tables import check_wide
from fieldcast.models.forecast.checks import check_learnable, horizon_steps, without_drivers
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice, check_result_rows
from fieldcast.models.registry import PAPER_MODELS, model_class
from fieldcast.options.verbs import ForecastOptions
from fieldcast.screening.screen import EMPTY, TOO_FEW, screen
from fieldcast.screening.structure import structure_notes


@verb(ForecastOptions)
def forecast(data: Data, options: ForecastOptions) -> Result:
    """Forecast the next steps of every station.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    table, in the container that the data came in
        `time`, `station`, `variable`, `value` (the median), `lower`, `upper`, `mean`, and
        `origin`, the variable's last time with a reading. `above` adds `probability_above` and
        `limit`. `attrs["summary"]` names the stations that are left empty, and has each
        variable's `driver_gains`. With `output`, only
        that summary is returned.

    Examples
    --------
    >>> import fieldcast
    >>> tomorrow = fieldcast.forecast(fieldcast.example_network(), horizon="24h", above=50)
    >>> len(tomorrow), bool(tomorrow["probability_above"].between(0, 1).all())
    (96, True)
    """
    check_layout(data, options.output, options.wide, SERIES_SUFFIXES)
    whole = screen(read_movable(data, options).with_bounds(as_bounds(options.bounds)))
    check_learnable(whole, options.model)
    record, horizon = (
        without_drivers(whole.forecastable),
        horizon_steps(whole.clock, options.horizon),
    )
    request = Request.of(options.level, options.above, record.variables)
    stations = list(pd.unique(record.rows.stations))
    check_result_rows(horizon * len(stations) * len(record.variables))
    if options.wide:
        check_wide(stations, has_origin=True)

    model: ForecastModel = model_class("forecast", options.model).fit(
        whole,
        Choice(options.model, options.seed),
        options.progress,
        horizon=horizon,
        learns_maps=not whole.is_gridded,
    )
    model.note_rejected(whole)
    # A station whose readings are all rejected is forecast from its neighbours, if it has a place.
    left_empty = {
        name: [who for who, why in own.items() if why == TOO_FEW or why.startswith(EMPTY)]
        for name, own in record.unusable.items()
    }
    estimates = model.predict(Leads(horizon, left_empty=left_empty)).estimates(request)
    if all(np.isnan(columns["value"]).all() for columns in estimates.columns.values()):
        raise InputError("No station has enough readings to forecast. A longer record is needed.")

    summary = describe_run(record, options.model, options.level)
    summary["horizon"] = horizon
    summary["notes"] += structure_notes(whole, record.variables) + model.notes()
    for name, variable in summary["variables"].items():
        variable["transform"] = model.transform_of(name)
        gains = model.driver_gains(name)
        variable["driver_gains"] = {driver: round(gain, 3) for driver, gain in gains.items()}
        variable["origin"] = str(estimates.origins[name])
        if options.model in PAPER_MODELS:
            unplaced = np.array(estimates.places.names)[np.isnan(estimates.places.positions[:, 0])]
            variable["unusable"] |= dict.fromkeys(unplaced.tolist(), "no position")
    result = deliver_estimates(estimates, summary, container_of(data), options.output, options.wide)
    if options.report:
        test = own_backtest("forecast", options, options.model, horizon)
        found = {"forecast": estimates, "notes": summary["notes"]}
        found["described"] = summary["variables"]
        Call.of("forecast", data, options).write(options.report, whole, request, test, **found)
    return result
