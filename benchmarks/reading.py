"""Ten million rows of CSV beside PyArrow and a pivot, or 5,000 columns, as whole processes."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import print_header, print_row, run_measured

READERS = {
    "fieldcast": "from fieldcast.io.read.record import read; read(sys.argv[1])",
    "PyArrow and a pivot": "import pyarrow.csv; pyarrow.csv.read_csv(sys.argv[1]).to_pandas()"
    ".pivot(index='time', columns='station', values='pm25')",
}


def write_table(path, stations, decimals):
    import pandas as pd
    import pyarrow as pa
    import pyarrow.csv

    steps = 10_000_000 // stations
    rng = np.random.default_rng(0)
    values = rng.lognormal(3, 0.7, stations * steps).round(decimals)
    times = pd.date_range("2010-01-01", periods=steps, freq="10min", unit="s")
    names = pa.array([f"S{number:04}" for number in range(stations)])
    columns = {
        "time": times.repeat(stations),
        "station": names.take(np.tile(np.arange(stations), steps)),
        "pm25": pa.array(values, mask=rng.random(len(values)) < 0.05),
    }
    pyarrow.csv.write_csv(pa.table(columns), path, pyarrow.csv.WriteOptions(quoting_style="none"))


def time_wide_tables(scratch):
    """Read 5,000 stations side by side, as decimals and as whole numbers."""
    import pandas as pd

    print_header("columns", "rows", "decimals", "seconds", "peak GB")
    rng, path = np.random.default_rng(0), Path(scratch, "wide.csv")
    for rows, decimals in ((48, 1), (720, 1), (720, 0)):
        values = rng.lognormal(3, 0.7, (rows, 5000)).round(decimals)
        times = pd.date_range("2024-01-01", periods=rows, freq="h", name="time")
        frame = pd.DataFrame(values if decimals else values.astype(int), times).add_prefix("S")
        frame.to_csv(path)
        command = [sys.executable, "-c", f"import sys; {READERS['fieldcast']}", path]
        seconds, memory = np.median([run_measured(command) for _ in range(3)], axis=0)
        print_row(5000, rows, decimals, f"{seconds:.1f}", f"{memory:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs=3, help=argparse.SUPPRESS)
    parser.add_argument("--wide", action="store_true", help="Time the tables of 5,000 columns.")
    arguments = parser.parse_args()
    if write := arguments.write:
        write_table(write[0], int(write[1]), int(write[2]))
        return
    if arguments.wide:
        with tempfile.TemporaryDirectory() as scratch:
            time_wide_tables(scratch)
        return
    print_header("stations", "decimals", "reader", "seconds", "against PyArrow", "peak GB")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "long.csv")
        for shape in ((1000, 1), (100, 6), (10, 2)):
            # In its own process, as a child's peak memory starts from its parent's.
            subprocess.run(
                [sys.executable, __file__, "--write", path, *map(str, shape)], check=True
            )
            commands = [
                [sys.executable, "-c", f"import sys; {code}", path] for code in READERS.values()
            ]
            runs = np.array([[run_measured(command) for command in commands] for _ in range(3)])
            ratios = np.median(runs[:, :, 0] / runs[:, 1:, 0], axis=0)
            for name, (seconds, memory), ratio in zip(
                READERS, np.median(runs, axis=0), ratios, strict=True
            ):
                print_row(*shape, name, f"{seconds:.1f}", f"{ratio:.2f}", f"{memory:.2f}")


if __name__ == "__main__":
    main()
