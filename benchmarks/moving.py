"""Nameless, moving floats, a day ahead: python benchmarks/moving.py DATA"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row
from replay import coverage
from scipy.spatial import KDTree

import fieldcast
from fieldcast.data.places import unit_vectors

VARIABLES = ("temp100", "temp150", "temp200")


def forecasts(floats, variable, days):
    """For each reading of those days, at its position: ours, and two from the ten days before."""
    table = floats[["time", "lat", "lon", variable]].dropna()
    dates = table["time"].dt.floor("D")
    model = fieldcast.Forecaster(step="1d").fit(table[dates < days[0]])
    for day in days:
        today = table[dates == day]
        recent = table[(dates < day) & (dates >= day - pd.Timedelta(days=10))]
        chords, nearest = KDTree(unit_vectors(recent[["lat", "lon"]].to_numpy())).query(
            unit_vectors(today[["lat", "lon"]].to_numpy()), 8
        )
        near = recent[variable].to_numpy()[nearest]
        yield model.predict(at=today[["lat", "lon"]]).assign(
            truth=today[variable].to_numpy(),
            nearest=near[:, 0],
            weighted=np.average(near, axis=1, weights=1 / (chords**2 + 1e-12)),
        )
        model.update(today)


def report(floats, days):
    print_header(
        "variable",
        "nearest reading",
        "inverse distance",
        "fieldcast",
        "gain on nearest",
        "90% cover",
    )
    for variable in VARIABLES:
        table = pd.concat(forecasts(floats, variable, days))
        squares = table[["nearest", "weighted", "value"]].sub(table["truth"], axis=0) ** 2
        errors = (squares.groupby(table["time"]).mean() ** 0.5).mean().to_numpy()
        covered = coverage(
            table[["value", "lower", "upper"]].to_numpy().T, table["truth"].to_numpy()
        )
        gain = 1 - errors[2] / errors[0]
        print_row(variable, *(f"{error:.3f}" for error in errors), f"{gain:.1%}", f"{covered:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    floats = pd.read_parquet(parser.parse_args().data / "moving_argo" / "readings.parquet")
    days = np.sort(floats["time"].dt.floor("D").unique())
    report(floats, days[int(0.6 * len(days)) :])


if __name__ == "__main__":
    main()
