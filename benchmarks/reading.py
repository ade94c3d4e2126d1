"""Ten million rows of CSV, beside PyArrow's reader and a pandas pivot, each as a whole process."""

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", nargs=3, help=argparse.SUPPRESS)
    if write := parser.parse_args().write:
        write_table(write[0], int(write[1]), int(write[2]))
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
