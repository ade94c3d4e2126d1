"""Run the default forecaster through a record, keeping the forecasts that it issues."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fieldcast.data.observations import Observations
from fieldcast.data.places import unit_vectors
from fieldcast.tasks.online_run import ModelOptions, feed


def replay(readings, values, horizon, origins, seen=None):
    """Value, lower, upper and mean by leads by stations by origins.

    Stations that are not `seen` are hidden from the model, and forecast from their positions.
    """
    seen = np.ones(len(values), bool) if seen is None else seen
    visible = replace(readings, values={"value": np.where(seen[:, None], values, np.nan)})
    observations = Observations.of_grid(visible)
    network = ModelOptions().start(observations.clock, horizon)
    leads, names = np.arange(1, horizon + 1), pd.Index(readings.stations)
    hidden = unit_vectors(readings.positions[~seen])
    columns = {int(origin): at for at, origin in enumerate(origins)}
    result = np.full((4, horizon, len(values), len(origins)), np.nan)
    for step in feed(network, observations, None, list(columns)):
        if step in columns:
            issued = result[..., columns[step]]
            sensors, estimates = network.at_sensors("value", leads, 0.9)
            issued[..., names.get_indexer(sensors.names)] = estimates
            issued[..., ~seen] = network.at_places("value", hidden, leads, 0.9)
    return result


def last_readings(values):
    return pd.DataFrame(values.T).ffill().to_numpy().T


def coverage(forecast, truth):
    """`forecast` starts with value, lower and upper."""
    known = np.isfinite(truth) & np.isfinite(forecast[0])
    return float(((forecast[1] <= truth) & (truth <= forecast[2]))[known].mean())
