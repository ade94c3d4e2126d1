"""Time and memory of `fieldcast fill` on a simulated record, and on one ten times as long."""

import argparse
import tempfile
from pathlib import Path

from common import FIELDCAST, print_header, print_row, run_measured

from fieldcast.data.simulate import simulate_network
from fieldcast.io.write import write_table
from fieldcast.tasks.tables import readings_table


def measure(stations, steps):
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "readings.parquet")
        write_table(readings_table(simulate_network(stations, steps)[0]), source)
        return run_measured([*FIELDCAST, "fill", source, "-o", Path(scratch, "filled.parquet")])


def main():
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_header("stations", "steps", "seconds", "peak GB", "time ratio", "memory ratio")
    for stations, steps in ((36, 8760), (200, 2000)):
        short, long = measure(stations, steps), measure(stations, 10 * steps)
        print_row(stations, f"{steps:,}", f"{short[0]:.1f}", f"{short[1]:.2f}", "", "")
        ratios = (f"{after / before:.1f}" for before, after in zip(short, long, strict=True))
        print_row(stations, f"{10 * steps:,}", f"{long[0]:.1f}", f"{long[1]:.2f}", *ratios)


if __name__ == "__main__":
    main()
