"""The AQI-36 benchmark: error, coverage, time and memory, beside peers in the same run."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import FIELDCAST, load_network, print_header, print_row, read, run_measured

from fieldcast.analysis.backtest.fill import judge_fills
from fieldcast.analysis.backtest.scores import mean_scores

TEST_MONTHS = (3, 6, 9, 12)
PEERS = {"saits": "SAITS (PyPOTS)", "iterative": "IterativeImputer (scikit-learn)"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds aqi36/")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--peer-python", default=sys.executable, help="where peers are installed")
    parser.add_argument("--model", default="auto", help="of fieldcast fill")
    arguments = parser.parse_args()

    folder = arguments.data / "aqi36"
    table, stations = load_network(folder)
    visible = table[~table["hidden"]].drop(columns="hidden")
    hidden = table[table["hidden"]]
    test = hidden[hidden["time"].dt.month.isin(TEST_MONTHS)]

    with tempfile.TemporaryDirectory() as scratch:
        source, output = Path(scratch, "visible.parquet"), Path(scratch, "filled.parquet")
        visible.to_parquet(source, index=False)
        ours = [*FIELDCAST, "fill", source, "--stations", folder / "stations.csv", "-o", output]
        ours += ["--model", arguments.model]
        runs = {"fieldcast": (*run_measured(ours), pd.read_parquet(output))}
        for peer in arguments.peers:
            command = [arguments.peer_python, Path(__file__).with_name("peers.py"), peer]
            runs[PEERS[peer]] = (*run_measured([*command, source, output]), pd.read_parquet(output))

    print(f"{len(test):,} test cells\n")
    print_header("method", "MAE", "seconds", "time against fieldcast", "peak GB")
    for name, (seconds, memory, filled) in runs.items():
        cells = test.merge(filled, on=["time", "station"])
        mae = (cells["value"] - cells["pm25"]).abs().mean(skipna=False)
        ratio = seconds / runs["fieldcast"][0]
        print_row(name, f"{mae:.2f}", f"{seconds:.1f}", f"{ratio:.1f}", f"{memory:.2f}")
    print_baselines(read(visible, stations=stations), test)
    print()
    print_coverage(runs["fieldcast"][2], {"test cells": test, "all hidden cells": hidden})


def print_baselines(readings, test):
    truth = np.full(readings.values["pm25"].shape, np.nan)
    rows = pd.Index(readings.stations).get_indexer(test["station"])
    truth[rows, readings.times.get_indexer(test["time"])] = test["pm25"]
    for name, score in mean_scores(judge_fills(readings, "pm25", truth, {})).items():
        print_row(name, f"{score['mae']:.2f}", "", "", "")


def print_coverage(filled, groups):
    filled["outage"] = ~filled.groupby("time")["observed"].transform("any")
    print_header(
        "90% intervals cover", "all", "network outages", "gaps over a day", "highest tenth"
    )
    for name, truth in groups.items():
        cells = truth.merge(filled, on=["time", "station"])
        covered = cells["pm25"].between(cells["lower"], cells["upper"])
        high = cells["value"] >= cells["value"].quantile(0.9)
        parts = covered, covered[cells["outage"]], covered[cells["gap_steps"] > 24], covered[high]
        print_row(name, *(f"{part.mean():.1%}" for part in parts))


if __name__ == "__main__":
    main()
