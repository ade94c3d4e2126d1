"""FunctionalDyBM on real networks, with no tuning: python benchmarks/dybm_networks.py DATA"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_grid, print_header, print_row, step_rmse
from threadpoolctl import threadpool_limits

from fieldcast import FunctionalDyBM
from fieldcast.data.places import distances_km

STEPS, SCORED = 700, 280
"""Each record's last `STEPS` are run, and the last `SCORED` of those are scored."""
NETWORKS = {
    "irish_wind": "wind_speed",
    "germany_pm10": "pm10",
    "aqi36": "pm25",
    "trentino": "precip",
    "cookfarm_soil": "moisture_30cm",
    "global_temp": "anomaly",
    "epa_daily": "no2",
}


def forecasts(positions, values, seen):
    """Each scored step's forecast and variance at every station, as stations by steps."""
    model, found = FunctionalDyBM(sphere=True), []
    model.fit(positions[seen], values[seen, :-SCORED].T)
    for column in values[seen, -SCORED:].T:
        found.append(model.predict(positions, return_variance=True))
        model.partial_fit(positions[seen], column)
    return np.transpose(found, (1, 2, 0))


def trivial(positions, values, seen):
    """Persistence and the mean so far. Held-out stations get them by inverse squared distance."""
    past = pd.DataFrame(values[seen].T).shift()
    weights = 1 / np.maximum(distances_km(positions[~seen], positions[seen]), 1e-3) ** 2
    for own in (past.ffill(), past.expanding().mean()):
        own = own.to_numpy().T[:, -SCORED:]
        forecast = np.empty((len(values), SCORED))
        forecast[seen] = own
        forecast[~seen] = weights @ np.nan_to_num(own) / (weights @ np.isfinite(own))
        yield forecast


def main():
    print_header(
        "data", "stations", "persistence", "mean so far", "F-DyBM", "90% cover", "CPU seconds"
    )
    for network, variable in NETWORKS.items():
        record, values = load_grid(Path(sys.argv[1]) / network, variable)
        values = values[:, np.isfinite(values).any(axis=0)][:, -STEPS:]
        active = np.isfinite(values).any(axis=1)
        positions, values = record.positions[active], values[active]
        seen, truth = np.arange(len(values)) % 5 != 4, values[:, -SCORED:]
        started = time.process_time()
        means, variances = forecasts(positions, values, seen)
        seconds = f"{time.process_time() - started:.0f}"
        every = [*trivial(positions, values, seen), means]
        is_inside = np.abs(means - truth) < 1.645 * np.sqrt(variances)
        for name, rows in (("seen", seen), ("held out", ~seen)):
            errors = [f"{step_rmse(each[rows], truth[rows]):.3g}" for each in every]
            cover = f"{is_inside[rows].sum() / np.isfinite(truth[rows]).sum():.0%}"
            print_row(f"{network} {variable}", f"{rows.sum()} {name}", *errors, cover, seconds)
            seconds = ""


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
