"""Every variable of every fixed network, on a slice with a tenth of its readings hidden."""

import argparse
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, read, run_measured

from fieldcast.analysis.backtest.fill import judge_fills
from fieldcast.analysis.backtest.scores import ERROR, judge_point
from fieldcast.data.record import Record
from fieldcast.io.write.tables import readings_table, stations_table
from fieldcast.screening.screen import screen

NOT_VARIABLES = ["hidden", "n_stations"]
RAIN = ("rain", "precip")
RAIN_NETWORKS = "camels_fr emilia_rain molene nyc_weather swiss_groundwater trentino"
SLICE, RAIN_SLICE = (30, 4_000, 16_000), (100, 9_000, 70_000)
"""The most stations, steps and cells. Rain's error lies in a few storms, so it needs more."""
BLOCK, SHARE = 7, 0.1
FILL_ALL = """
import pathlib, sys, fieldcast
for folder in map(pathlib.Path, sys.argv[2:]):
    places = folder / "stations.csv"
    stations, output = places if places.exists() else None, folder / f"{sys.argv[1]}.parquet"
    fieldcast.fill(folder / "seen.parquet", stations=stations).to_parquet(output)
"""
"""A program that any release can run."""


def hide_blocks(values, seed, share=SHARE):
    stations, steps = values.shape
    blocks = np.random.default_rng(seed).random((stations, -(-steps // BLOCK))) < share
    return np.where(np.repeat(blocks, BLOCK, axis=1)[:, :steps], np.nan, values)


def sliced(folder, rng, is_rain):
    """The best covered of some random windows, at a random few of its well covered stations."""
    table = pd.read_parquet(folder / "readings.parquet")
    if "hidden" in table:  # aqi36's test cells stay unseen
        table = table[~table["hidden"]]
    places = folder / "stations.csv"
    table = table.drop(columns=NOT_VARIABLES, errors="ignore")
    if is_rain:
        table = table.filter(["time", "station", *RAIN])
    record = read(table, stations=places if places.exists() else None)
    most_stations, most_steps, most_cells = RAIN_SLICE if is_rain else SLICE
    covered = np.mean([np.isfinite(each) for each in record.values.values()], axis=0)
    steps = min(most_cells // min(len(covered), most_stations), most_steps, covered.shape[1])
    windows = [slice(at, at + steps) for at in rng.integers(covered.shape[1] - steps + 1, size=3)]
    window = max(windows, key=lambda each: covered[:, each].sum())
    shares = covered[:, window].mean(axis=1)
    rows = rng.permutation(np.flatnonzero(shares >= shares.max() / 2))[:most_stations]
    grid = record.grid.part(np.sort(rows), window)
    values = {name: each for name, each in grid.values.items() if np.isfinite(each).mean() > 0.1}
    return Record.of(replace(grid, values=values))


def with_gaps(whole, seed):
    """Half of the gaps take all of a station's variables, and the others take one."""
    values = {
        name: hide_blocks(hide_blocks(each, [seed, 0], SHARE / 2), [seed, number], SHARE / 2)
        for number, (name, each) in enumerate(whole.values.items(), start=1)
    }
    return screen(whole.with_values(values))


def scores(whole, seen, name, tables):
    """Each method's mean absolute error on the cells that all filled, and the coverage."""
    truth, is_direction = whole.values[name], seen.variables[name].is_direction
    rows, steps = np.nonzero(np.isnan(seen.values[name]) & np.isfinite(truth))
    wanted = pd.DataFrame({"station": np.take(seen.stations, rows), "time": seen.times[steps]})
    trials, known = judge_fills(seen, name, truth, {}), truth[rows, steps]
    found = {
        version: wanted.merge(table[table["variable"] == name], how="left")
        for version, table in tables.items()
    }
    for version, cells in found.items():
        trials.outcomes[version] = judge_point(cells["value"].to_numpy(), known, is_direction)
    errors = {key: np.abs(each[ERROR]).mean() for key, each in trials.answered().outcomes.items()}
    cells = found["fieldcast"].assign(known=known).dropna(subset="value")
    above, width = cells["known"] - cells["lower"], cells["upper"] - cells["lower"]
    ours, theirs = errors.pop("fieldcast"), errors.pop("release", np.nan)
    return {
        "mae": ours,
        "against the best simple fill": (ours + 1e-9) / (min(errors.values()) + 1e-9),
        "against the release": (ours + 1e-9) / (theirs + 1e-9),
        "90% cover": (above % 360 if is_direction else above).between(0, width).mean(),
    }


def print_groups(table, groups):
    print_header("", "variables", *table.columns[3:])
    for name, own in groups:
        simple, release, cover = own.iloc[:, 3:].mean()
        print_row(name, len(own), f"{simple:.2f}", f"{release:.3f}", f"{cover:.1%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--release", type=Path, help="a checkout of an earlier release")
    parser.add_argument("--only", nargs="+", help="names of networks")
    parser.add_argument("--rain", action="store_true", help="rain alone, on larger slices")
    parser.add_argument("--seed", type=int, default=0, help="settings were chosen on other seeds")
    parser.add_argument("--keep", type=Path, help="a folder for all scores and the release's fills")
    arguments = parser.parse_args()
    names = [each.parent.name for each in sorted(arguments.data.glob("*/readings.parquet"))]
    names = RAIN_NETWORKS.split() if arguments.rain else names
    versions = {"fieldcast": None} | ({"release": arguments.release} if arguments.release else {})
    with tempfile.TemporaryDirectory() as scratch:
        cases, root = {}, arguments.keep or Path(scratch)
        for network in arguments.only or [each for each in names if each != "moving_argo"]:
            rng = np.random.default_rng(arguments.seed)
            whole = sliced(arguments.data / network, rng, arguments.rain)
            seen = with_gaps(whole, arguments.seed)
            folder = root / f"{network}{'-rain' * arguments.rain}-{arguments.seed}"
            folder.mkdir(parents=True, exist_ok=True)
            readings_table(seen).to_parquet(folder / "seen.parquet")
            if np.isfinite(seen.positions).any():
                stations_table(seen).to_csv(folder / "stations.csv", index=False)
            cases[folder] = network, whole, seen
        for version, checkout in versions.items():
            due = [at for at in cases if not (checkout and (at / "release.parquet").exists())]
            run_measured([sys.executable, "-c", FILL_ALL, version, *due], checkout)
        rows = []
        for folder, (network, whole, seen) in cases.items():
            tables = {each: pd.read_parquet(folder / f"{each}.parquet") for each in versions}
            rows += [
                {"network": network, "variable": name} | scores(whole, seen, name, tables)
                for name in seen.variables
            ]
        table = pd.DataFrame(rows)
        table.to_csv(root / "scores.csv", index=False)
    print_groups(table, [("all", table), *table.groupby("network")])


if __name__ == "__main__":
    main()
