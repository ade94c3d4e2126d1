"""100,000 readings at irregular times by Vecchia's solver, and a part of them by the exact one."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import FIELDCAST, print_header, print_row, run_measured
from threadpoolctl import threadpool_limits

from fieldcast.data.simulate import simulate_network
from fieldcast.gp.exact.fit import ExactFit, Recipe
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.vecchia.posterior import VecchiaPosterior

START, SUBSET = pd.Timestamp("2020-01-01"), 5_000


def irregular_network(stations, count, rng):
    """Each station is read about hourly, at its own moments. The truth is between hourly values."""
    steps = count // stations
    readings, whole = (each.values["pm25"] for each in simulate_network(stations, steps))

    def truth(rows, hours):
        below = np.minimum(hours.astype(int), steps - 2)
        return whole[rows, below] + (hours - below) * (whole[rows, below + 1] - whole[rows, below])

    rows, hours = np.nonzero(np.isfinite(readings[:, :-1]))
    chosen = rng.integers(len(rows), size=count)
    rows, hours = rows[chosen], hours[chosen] + rng.random(count)
    return rows, hours, truth


def observe(values, rng):
    return values * np.exp(rng.normal(0, 0.05, len(values)))


def fill(stations, count):
    rng = np.random.default_rng(0)
    rows, hours, truth = irregular_network(stations, count, rng)
    values = observe(truth(rows, hours), rng)
    times = (START + pd.to_timedelta(hours, "h")).round("ms")
    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "readings.parquet"), Path(scratch, "filled.parquet")
        pd.DataFrame({"time": times, "station": rows.astype(str), "pm25": values}).to_parquet(
            source
        )
        seconds, memory = run_measured([*FIELDCAST, "fill", source, "-o", output])
        gaps = pd.read_parquet(output).query("not observed")
    at = ((gaps["time"] - START) / pd.Timedelta(hours=1)).to_numpy()
    who = gaps["station"].astype(int).to_numpy()
    new, line = observe(truth(who, at), rng), np.empty(len(at))
    for row in range(stations):
        order = np.argsort(hours[rows == row])
        line[who == row] = np.interp(
            at[who == row], hours[rows == row][order], values[rows == row][order]
        )
    errors = (f"{np.abs(each - new).mean():.2f}" for each in (gaps["value"], line))
    covered = np.mean((gaps["lower"] <= new) & (new <= gaps["upper"]))
    print_row(stations, f"{count:,}", f"{seconds:.0f}", f"{memory:.1f}", *errors, f"{covered:.1%}")


def against_exact(stations):
    """With one fitted kernel, on the same readings."""
    rng = np.random.default_rng(0)
    rows, hours, truth = irregular_network(stations, SUBSET, rng)
    points, values = Points(hours[:, None], rows), np.log(observe(truth(rows, hours), rng))
    process = ExactFit.from_recipe(Recipe(), points, values).learn(points, values, 40, True)
    new = Points(rng.uniform(0, hours.max(), (2_000, 1)), rng.integers(stations, size=2_000))
    (mean, variance), (near, its_variance) = (
        solver(process, points, values).moments(new)
        for solver in (ExactPosterior, VecchiaPosterior)
    )
    spread = np.sqrt(variance + process.noise[new.tasks])
    apart, wider = (
        np.abs(near - mean) / spread,
        np.sqrt(its_variance + process.noise[new.tasks]) / spread,
    )
    print_row(
        stations,
        *(f"{each:.3f}" for each in (apart.mean(), apart.max(), wider.mean(), wider.max())),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stations", nargs="+", type=int, default=[5, 20])
    parser.add_argument("--readings", type=int, default=100_000)
    arguments = parser.parse_args()
    print_header("stations", "readings", "seconds", "peak GB", "MAE", "linear", "90% cover")
    for stations in arguments.stations:
        fill(stations, arguments.readings)
    print()
    print_header("stations", "means apart, in SDs", "at most", "SD against exact", "at most")
    with threadpool_limits(1):
        for stations in arguments.stations:
            against_exact(stations)
