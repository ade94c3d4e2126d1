"""Forecasts with and without drivers: python benchmarks/driven_forecasts.py DATA"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row

import fieldcast

ORIGINS = 400
CASES = (
    ("camels_fr", "discharge", ["precip"], 3),
    ("camels_fr", "discharge", ["precip", "temp"], 3),
    ("swiss_groundwater", "head", ["precip"], 14),
    ("flux_tharandt", "LE", ["Rg"], 48),
    ("melbourne_pedestrians", "count", ["holidays:AU-VIC"], 24),
)


def last_lead(readings, variable, drivers, horizon):
    """The scores of each method at the furthest lead."""
    options = {"task": "forecast", "horizon": horizon, "folds": ORIGINS}
    table = fieldcast.backtest(readings, variables=variable, driver=drivers, **options)
    table = table[table["by"] == "horizon"]
    return table[table["group"] == table["group"].iloc[-1]].set_index("method")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    names = "persistence", "no driver", "with drivers", "gain", "90% cover"
    print_header("series", "drivers", "steps ahead", *names)
    for network, variable, drivers, horizon in CASES:
        readings = pd.read_parquet(data / network / "readings.parquet")
        alone, driven = (last_lead(readings, variable, each, horizon) for each in ([], drivers))
        errors = np.r_[alone["mae"][["persistence", "fieldcast"]], driven["mae"]["fieldcast"]]
        cells = [f"{each:.4g}" for each in errors]
        scores = f"{1 - errors[2] / errors[1]:.0%}", f"{driven['coverage']['fieldcast']:.0%}"
        print_row(f"{network} {variable}", ", ".join(drivers), horizon, *cells, *scores)


if __name__ == "__main__":
    main()
