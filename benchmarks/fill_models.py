"""Which kernel and which solver `fill` should default to, by validation on visible readings."""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from common import fill_record, load_grid, load_network, print_header, print_row, read
from networks import hide_blocks

from fieldcast.data.gaps import linear_in_time
from fieldcast.data.record import Record
from fieldcast.kernels.components import FORMS
from fieldcast.models.fill import solvers
from fieldcast.screening.screen import screen

WHOLE = {"irish_wind": "wind_speed", "stockholm_daily": "no2", "rivers": "discharge"}
SAMPLED = [
    *WHOLE.items(),
    *(("beijing12", name) for name in ("pm25", "no2", "o3")),
    *(("tides", name) for name in ("tide_height", "air_temp")),
]


def compare_kernels(data):
    """`fill`'s own validation error, which sees none of any benchmark's hidden cells."""
    table, stations = load_network(data / "aqi36")
    records = {"aqi36": read(table[~table["hidden"]].drop(columns="hidden"), stations=stations)}
    for network, variable in WHOLE.items():
        readings, values = load_grid(data / network, variable)
        records[network] = screen(readings.with_values({variable: hide_blocks(values, 100)}))
    print_header("model", *records, "seconds on aqi36")
    for model in ("coupled", "shared", *FORMS):
        scores, seconds = [], []
        for readings in records.values():
            started = time.perf_counter()
            _, found = fill_record(readings, model)
            scores.append(found["validation"])
            seconds.append(time.perf_counter() - started)
        print_row(model, *(f"{each['mae']:.4g}" for each in scores), f"{seconds[0]:.0f}")
    print_row("linear interpolation", *(f"{each['linear_mae']:.4g}" for each in scores), "")


def small_record(readings, values, stations, steps, rng):
    while True:
        rows, start = rng.permutation(len(values))[:stations], rng.integers(values.shape[1] - steps)
        truth = values[rows, start : start + steps]
        visible = hide_blocks(truth, rng)
        if np.isfinite(truth).mean(axis=1).min() > 0.85 and np.nansum(truth) != np.nansum(visible):
            grid = readings.grid.part(rows, slice(start, start + steps))
            return truth, screen(Record.of(replace(grid, values={"value": visible})))


def compare_solvers(data):
    """The geometric mean of the error against linear interpolation's, over windows of records."""
    grids = [load_grid(data / network, variable) for network, variable in SAMPLED]
    # Past the defaults, to show why they stop where they do.
    solvers.EXACT_STATIONS, solvers.EXACT_READINGS = 10, 1_000
    print()
    print_header("stations", "steps", "exact", "grid", "seconds, exact", "seconds, grid")
    for stations, steps in ((3, 50), (3, 120), (3, 300), (6, 60), (10, 90)):
        rng, rows = np.random.default_rng(100), []
        for readings, values in grids * 3:
            truth, record = small_record(readings, values, stations, steps, rng)
            visible = record.values["value"]
            hidden = np.isnan(visible) & np.isfinite(truth)
            line = np.abs(linear_in_time(visible) - truth)[hidden].mean()
            for model in ("auto", "coupled" if steps >= 30 * len(truth) else "shared"):
                started = time.perf_counter()
                filled, _ = fill_record(record, model)
                error = np.abs(filled - truth)[hidden].mean()
                rows.append((np.log(error / line), time.perf_counter() - started))
        logs, seconds = np.nanmean(np.reshape(rows, (-1, 2, 2)), axis=0).T
        print_row(stations, steps, *np.exp(logs).round(3), *seconds.round(1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--parts", nargs="+", default=["kernels", "solvers"])
    arguments = parser.parse_args()
    if "kernels" in arguments.parts:
        compare_kernels(arguments.data)
    if "solvers" in arguments.parts:
        compare_solvers(arguments.data)
