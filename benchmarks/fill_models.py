"""Which model `fill` should default to, by validation on visible readings."""

import argparse
import time
from pathlib import Path

from common import fill_record, load_grid, load_network, print_header, print_row, read
from networks import hide_blocks

from fieldcast.screening.screen import screen

WHOLE = {"irish_wind": "wind_speed", "rivers": "discharge"}


def compare_models(data, models):
    """`fill`'s own validation error, which sees none of any benchmark's hidden cells."""
    table, stations = load_network(data / "aqi36")
    records = {"aqi36": read(table[~table["hidden"]].drop(columns="hidden"), stations=stations)}
    for network, variable in WHOLE.items():
        readings, values = load_grid(data / network, variable)
        records[network] = screen(readings.with_values({variable: hide_blocks(values, 100)}))
    print_header("model", *records, "seconds on aqi36")
    for model in models:
        scores, seconds = [], []
        for readings in records.values():
            started = time.perf_counter()
            _, found = fill_record(readings, model)
            scores.append(found["validation"])
            seconds.append(time.perf_counter() - started)
        print_row(model, *(f"{each['mae']:.4g}" for each in scores), f"{seconds[0]:.0f}")
    print_row("linear interpolation", *(f"{each['linear_mae']:.4g}" for each in scores), "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--models", nargs="+", default=["coupled", "shared", "csm", "gcsm-cc"])
    arguments = parser.parse_args()
    compare_models(arguments.data, arguments.models)
