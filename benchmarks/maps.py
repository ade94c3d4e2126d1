"""Past maps at every fifth station, beside PyKrige's kriging of each step."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
from common import load_grid, print_header, print_row
from pykrige.ok import OrdinaryKriging
from pykrige.uk import UniversalKriging

from fieldcast.analysis.backtest.map import map_trials
from fieldcast.analysis.backtest.scores import Trials, judge_point, mean_scores
from fieldcast.models.protocol import Choice

SETS = {"aqi36": "pm25", "germany_pm10": "pm10", "ozone_midwest": "o3", "colorado_tmax": "tmax"}


def ordinary(positions, elevations, seen, wanted, values):
    lat, lon = positions.T
    model = OrdinaryKriging(
        lon[seen], lat[seen], values, variogram_model="exponential", coordinates_type="geographic"
    )
    return model.execute("points", lon[wanted], lat[wanted])[0]


def with_elevation(positions, elevations, seen, wanted, values):
    y, x = positions[:, 0], positions[:, 1] * np.cos(np.radians(positions[:, 0].mean()))
    model = UniversalKriging(
        x[seen], y[seen], values, variogram_model="exponential",
        drift_terms=["specified"], specified_drift=[elevations[seen]],
    )  # fmt: skip
    drift = [elevations[wanted]]
    return model.execute("points", x[wanted], y[wanted], specified_drift_arrays=drift)[0]


def kriged(method, readings, values, left_out):
    """Left-out stations by steps; NaN where PyKrige fails, or has under 4 readings."""
    known = readings.covariates.get("elevation", {})
    elevations = np.array([known.get(name, np.nan) for name in readings.stations])
    result = np.full(values[left_out].shape, np.nan)
    for step, column in enumerate(values.T):
        seen = ~left_out & np.isfinite(column)
        if seen.sum() >= 4 and np.ptp(column[seen]) and np.isfinite(column[left_out]).any():
            with warnings.catch_warnings(action="ignore"):
                result[:, step] = method(
                    readings.positions, elevations, seen, left_out, column[seen]
                )
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    data = parser.parse_args().data
    print_header("network", "method", "RMSE", "against kriging", "MAE", "90% cover", "seconds")
    for network, variable in SETS.items():
        readings, values = load_grid(data / network, variable)
        left_out, steps = np.arange(len(values)) % 5 == 4, np.arange(values.shape[1])
        outcomes, seconds, truth = {}, {}, values[left_out]
        for name, model in (("fieldcast", "auto"), ("online", "online")):
            started, options = time.perf_counter(), Choice(model)
            trials = map_trials(readings, variable, left_out, steps, 0.9, [options])
            seconds[name], outcomes[name] = time.perf_counter() - started, trials.outcomes[name]
        peers = {"kriging": ordinary}
        if readings.covariates:
            peers["kriging with elevation"] = with_elevation
        for name, method in peers.items():
            started, cells = time.perf_counter(), np.isfinite(truth)
            outcomes[name] = judge_point(
                kriged(method, readings, values, left_out)[cells], truth[cells]
            )
            seconds[name] = time.perf_counter() - started
        outcomes["inverse distance"] = trials.outcomes["inverse distance"]
        scores = mean_scores(
            Trials(trials.stations, trials.steps, trials.reach, outcomes).answered()
        )
        for name, score in scores.items():
            print_row(
                network * (name == "fieldcast"),
                name,
                f"{score['rmse']:#.4g}",
                f"{score['rmse'] / scores['kriging']['rmse']:.3f}",
                f"{score['mae']:#.4g}",
                f"{score['coverage']:.1%}" * (name in ("fieldcast", "online")),
                f"{seconds[name]:.0f}" if name in seconds else "",
            )


if __name__ == "__main__":
    main()
