"""Maps at every fifth station, beside PyKrige's kriging of each step."""

import argparse
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import load_grid, print_header, print_row
from pykrige.ok import OrdinaryKriging
from pykrige.uk import UniversalKriging

from fieldcast.analysis.backtest.map import map_trials
from fieldcast.analysis.backtest.scores import Trials, judge_point, mean_scores
from fieldcast.models.protocol import Choice

SETS = {
    "aqi36": ["pm25"],
    "germany_pm10": ["pm10"],
    "ozone_midwest": ["o3"],
    "colorado_tmax": ["tmax"],
    "molene": ["temp", "humidity", "wind_speed", "rain", "pressure"],
    "trentino": ["tmax", "tmin", "precip"],
    "madrid_air": ["no2", "o3", "pm10", "pm25"],
}
MOST_STEPS = 1000
"""PyKrige is slow, so a longer record is scored at a random sample of its steps."""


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


def cached(path, work):
    if path and path.exists():
        return np.load(path)
    result = work()
    if path:
        np.save(path, result)
    return result


def score(folder, variable, cache):
    """Each method's mean scores, on the cells that all of them answer."""
    readings, values = load_grid(folder, variable)
    left_out = np.arange(len(values)) % 5 == 4
    steps = np.sort(np.random.default_rng(0).permutation(values.shape[1])[:MOST_STEPS])
    trials = map_trials(readings, variable, left_out, steps, 0.9, [Choice()])
    outcomes, truth = dict(trials.outcomes), values[left_out][:, steps]
    for method in [ordinary, *([with_elevation] if readings.covariates else [])]:
        path = cache and cache / f"{folder.name}-{variable}-{method.__name__}.npy"
        found = cached(path, partial(kriged, method, readings, values[:, steps], left_out))
        outcomes[method.__name__] = judge_point(
            found[np.isfinite(truth)], truth[np.isfinite(truth)]
        )
    return mean_scores(Trials(trials.stations, trials.steps, trials.reach, outcomes).answered())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--networks", nargs="+", default=SETS)
    parser.add_argument("--cache", type=Path, help="a folder that keeps PyKrige's results")
    arguments = parser.parse_args()
    print_header(
        "network", "variable", "kriging's RMSE / MAE", "inverse distance", "kriging with elevation",
        "fieldcast", "90% cover",
    )  # fmt: skip
    for network in arguments.networks:
        for variable in SETS[network]:
            scores = score(arguments.data / network, variable, arguments.cache)
            rmse, mae = scores["ordinary"]["rmse"], scores["ordinary"]["mae"]
            ratios = (
                f"{own['rmse'] / rmse:.3f} / {own['mae'] / mae:.3f}" if own else ""
                for own in map(scores.get, ("inverse distance", "with_elevation", "fieldcast"))
            )
            coverage = f"{scores['fieldcast']['coverage']:.1%}"
            print_row(network, variable, f"{rmse:#.4g} / {mae:#.4g}", *ratios, coverage)


if __name__ == "__main__":
    main()
