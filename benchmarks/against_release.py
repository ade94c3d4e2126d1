"""Time and memory of whole commands, beside those of an earlier release in the same run."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from common import (
    FIELDCAST,
    load_network,
    print_header,
    print_row,
    run_measured,
    simulated_tables,
)


def aqi36(data):
    table, stations = load_network(data / "aqi36")
    return table[~table["hidden"]].drop(columns="hidden"), stations


def logger(data):
    """One site's June, half-hourly, with its own gaps."""
    table = pd.read_parquet(data / "flux_tharandt" / "readings.parquet")
    return table.loc[
        table["time"].dt.month == 6, ["time", "station", "NEE", "LE", "H", "Tair"]
    ], None


def simulated(stations, steps, _data):
    return simulated_tables(stations, steps)


CASES = {
    "logger": (["fill"], logger),
    "aqi36": (["fill"], aqi36),
    "summarize": (["summarize", "--period", "month", "--above", "75"], aqi36),
    "forecast": (["forecast", "--horizon", "24"], aqi36),
    "epa_daily": (["fill"], lambda data: load_network(data / "epa_daily")),
    "wide": (["fill"], partial(simulated, 1_000, 3_650)),
    "long": (["fill"], partial(simulated, 100, 87_600)),
}
"""Each case's command, and the function that gives its readings and stations."""


def prepared_command(case, data, folder):
    words, load = CASES[case]
    readings, stations = load(data)
    readings.to_parquet(folder / "readings.parquet", index=False)
    command = [*FIELDCAST, *words, folder / "readings.parquet", "-o", folder / "result.parquet"]
    if stations is not None:
        stations.to_csv(folder / "stations.csv", index=False)
        command += ["--stations", folder / "stations.csv"]
    return command


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--release", type=Path, help="a checkout of the earlier release")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    versions = [None, arguments.release] if arguments.release else [None]
    compared = ["release: seconds", "release: peak GB", "times faster"] if arguments.release else []
    print_header("case", "seconds", "peak GB", *compared)
    with tempfile.TemporaryDirectory() as scratch:
        for version in versions:  # so that no case pays for compiling
            run_measured(prepared_command("logger", arguments.data, Path(scratch)), version)
        run_measured(prepared_command("forecast", arguments.data, Path(scratch)))
        for case in arguments.cases:
            command = prepared_command(case, arguments.data, Path(scratch))
            runs = [run_measured(command, version) for version in versions]
            cells = [text for seconds, gb in runs for text in (f"{seconds:.1f}", f"{gb:.2f}")]
            print_row(case, *cells, *(f"{other[0] / runs[0][0]:.1f}" for other in runs[1:]))


if __name__ == "__main__":
    main()
