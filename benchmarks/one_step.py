"""One step ahead, at seen and at held-out stations: python benchmarks/one_step.py DATA"""

import argparse
import itertools
from pathlib import Path

import numpy as np
from common import load_grid, print_header, print_row, step_rmse
from replay import coverage, replay
from threadpoolctl import threadpool_limits

from fieldcast.analysis.baselines import last_readings
from fieldcast.data.places import distances_km, unit_vectors
from fieldcast.online.paper.dybm import Dybm
from fieldcast.online.paper.kernel import Rbf

SCALES = {
    "none": lambda values: values,
    "sqrt": np.sqrt,
    "log1p": np.log1p,
    "log": lambda values: np.log(values.clip(0) + 1e-5),
}
SETS = (
    ("ozone_midwest", "o3", "none"),
    ("germany_pm10", "pm10", "log1p"),
    ("irish_wind", "wind_speed", "sqrt"),
    ("aqi36", "pm25", "log1p"),
    ("global_temp", "anomaly", "none"),
    *(("epa_daily", variable, "log") for variable in ("co", "no2", "so2")),
)
RATES = 2.0 ** -np.arange(4, 22, 1.5)


def persistence(values, seen, positions):
    """A station's last reading; for a hidden one, the last step's by inverse squared distance."""
    weights = np.maximum(distances_km(positions)[~seen][:, seen], 0.1) ** -2.0
    with np.errstate(invalid="ignore"):
        between = weights @ np.nan_to_num(values[seen]) / (weights @ np.isfinite(values[seen]))
    present = values.copy()
    present[~seen] = between
    return last_readings(present)


def tuned_paper_model(values, seen, positions):
    """Each step's forecast of the next, by the F-DyBM that does best from 30% to 60% of the record.

    The grid is far wider than the paper's, the values are standardised, and the 25 anchors are
    stations: on a regional network the paper's own settings learn next to nothing.
    """
    steps, points = values.shape[1], unit_vectors(positions)
    start = values[seen, : int(0.3 * steps)]
    centre, spread = np.nanmean(start), np.nanstd(start)
    active = seen & np.isfinite(values).any(axis=1)
    anchors = np.random.default_rng(0).permutation(points[active])[:25]
    spanning = 1 / (2 * points[active].var(axis=0).sum())

    def run(kernel, rates, end):
        machine = Dybm.start("fdybm", anchors, kernel, rates)
        for column in (values[:, :end].T - centre) / spread:
            heard = seen & np.isfinite(column)
            machine.observe(points[heard], column[heard])
            yield centre + spread * machine.field(machine.output(machine.memory), points)

    validation, scores = slice(int(0.3 * steps), int(0.6 * steps)), {}
    for narrowing, noise in itertools.product((0.5, 2, 8, 32), (1, 0.25)):
        kernel = Rbf(spanning * narrowing, noise)
        with np.errstate(all="ignore"):  # fast rates diverge
            forecasts = np.stack(
                [each[:, seen] for each in run(kernel, RATES, validation.stop)], -1
            )
            for rate, forecast in zip(RATES, forecasts, strict=True):
                error = step_rmse(forecast[:, validation], values[seen, 1:][:, validation])
                scores[kernel, rate] = error if np.isfinite(forecast).all() else np.inf
    kernel, rate = min(scores, key=scores.get)
    return np.concatenate(list(run(kernel, np.array([rate]), steps))).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", help="Names of networks.")
    arguments = parser.parse_args()
    print_header(
        "data (scale)",
        "stations",
        "persistence",
        "tuned F-DyBM",
        "`value`",
        "`mean`",
        "gain",
        "90% cover",
    )
    for network, variable, scale in SETS:
        if arguments.only and network not in arguments.only:
            continue
        readings, values = load_grid(arguments.data / network, variable)
        values = SCALES[scale](values)
        seen = np.arange(len(values)) % 5 != 4
        origins = np.arange(int(0.6 * values.shape[1]) - 1, values.shape[1] - 1)
        ours = replay(readings, values, 1, origins, seen)[:, 0]
        baseline, paper = (
            method(values, seen, readings.positions)[:, origins]
            for method in (persistence, tuned_paper_model)
        )
        # A station's very first reading has no persistence to compare with.
        truth = np.where(np.isnan(baseline), np.nan, values[:, origins + 1])
        for name, rows in (("seen", seen), ("held out", ~seen)):
            errors = [
                step_rmse(each[rows], truth[rows]) for each in (baseline, paper, ours[0], ours[3])
            ]
            print_row(
                f"{network} {variable} ({scale})",
                name,
                *(f"{error:#.4g}" for error in errors),
                f"{1 - errors[2] / errors[0]:.1%}",
                f"{coverage(ours[:, rows], truth[rows]):.1%}",
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
