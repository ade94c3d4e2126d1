"""The backtest's forecasts of a record, as one array."""

import numpy as np

from fieldcast.analysis.backtest import forecast
from fieldcast.data.estimates import Request
from fieldcast.models.protocol import Choice


def replay(readings, values, horizon, origins, seen=None):
    """Value, lower, upper and mean by leads by stations by origins.

    Stations that are not `seen` are hidden from the model, and forecast from their positions.
    """
    record, unseen = readings.with_values({"value": values}), None if seen is None else ~seen
    issued = forecast.replay(
        record,
        "value",
        origins,
        horizon,
        Request(),
        Choice(),
        unseen=unseen,
    )
    return np.stack(list(issued), axis=-1)


def coverage(forecast, truth):
    """`forecast` starts with value, lower and upper."""
    known = np.isfinite(truth) & np.isfinite(forecast[0])
    return float(((forecast[1] <= truth) & (truth <= forecast[2]))[known].mean())
