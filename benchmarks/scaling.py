"""Time and memory of the whole `fieldcast fill` process, over tenfold ranges of size."""

import argparse
import tempfile
from pathlib import Path

from common import FIELDCAST, print_header, print_row, run_measured

from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.files import write_table
from fieldcast.io.write.tables import readings_table, stations_table

SIZES = ((100, 3_650), (1_000, 3_650), (100, 8_760), (100, 87_600))


def measure(readings, stations):
    with tempfile.TemporaryDirectory() as scratch:
        output = Path(scratch, "filled.parquet")
        seconds, memory = run_measured(
            [*FIELDCAST, "fill", readings, "--stations", stations, "-o", output]
        )
    return f"{seconds:.0f}", f"{memory:.1f}"


def simulated(stations, steps):
    with tempfile.TemporaryDirectory() as scratch:
        paths = Path(scratch, "readings.parquet"), Path(scratch, "stations.csv")
        readings = simulate_network(stations, steps)[0]
        for table, path in zip((readings_table, stations_table), paths, strict=True):
            write_table(table(readings), path)
        return measure(*paths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds epa_daily/")
    epa = parser.parse_args().data / "epa_daily"
    print_header("record", "stations", "steps", "seconds", "peak GB")
    figures = measure(epa / "readings.parquet", epa / "stations.csv")
    print_row("epa_daily, 3 variables", 862, "1,826", *figures)
    for stations, steps in SIZES:
        print_row("simulated", f"{stations:,}", f"{steps:,}", *simulated(stations, steps))


if __name__ == "__main__":
    main()
