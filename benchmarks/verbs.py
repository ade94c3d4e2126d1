"""Seconds for every verb, by the command and from Python, without and with a report."""

import argparse
import tempfile
import time
from pathlib import Path

from common import FIELDCAST, print_header, print_row, run_measured, simulated_tables

import fieldcast

RECORDS = {"small": (6, 240, 1), "long": (3, 2_400, 1), "wide": (100, 100, 1), "many": (4, 240, 6)}
"""Stations, steps and variables."""
VERBS = {
    "inspect": {},
    "check": {},
    "fill": {},
    "summarize": {"period": "day"},
    "explain": {},
    "map": {"grid": "5km"},
    "forecast": {"horizon": 6},
    "stream": {"horizon": 6},
    "backtest": {"task": "fill"},
}
WRITE_NO_TABLE = ("inspect", "explain", "stream")


def by_command(verb, readings, keywords):
    flags = [word for key, value in keywords.items() for word in (f"--{key}", value)]
    if verb == "stream":
        with readings.open() as lines:
            return run_measured([*FIELDCAST, verb, *flags], stdin=lines)[0]
    return run_measured([*FIELDCAST, verb, readings, *flags])[0]


def from_python(verb, readings, keywords):
    started = time.perf_counter()
    getattr(fieldcast, verb)(readings, **keywords)
    return time.perf_counter() - started


def timings(verb, folder):
    """A cell of the table: the command, and in brackets Python; then both with a report."""
    keywords = VERBS[verb] | {"stations": folder / "stations.csv"}
    if verb not in WRITE_NO_TABLE:
        keywords["output"] = folder / "result.parquet"
    cells = []
    report = {"output" if verb == "explain" else "report": folder / "report.html"}
    with_report = [] if verb == "check" else [keywords | report]
    for own in (keywords, *with_report):
        cells.append(f"{by_command(verb, folder / 'readings.csv', own):.1f}")
        if verb != "stream":  # which is a command alone
            cells[-1] += f" ({from_python(verb, folder / 'readings.csv', own):.1f})"
    return " / ".join(cells)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbs", nargs="+", choices=VERBS, default=list(VERBS))
    parser.add_argument("--records", nargs="+", choices=RECORDS, default=list(RECORDS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, name) for name in arguments.records]
        for folder in folders:
            folder.mkdir()
            readings, stations = simulated_tables(*RECORDS[folder.name])
            readings.to_csv(folder / "readings.csv", index=False)
            stations.to_csv(folder / "stations.csv", index=False)
        timings("inspect", folders[0])  # so that no cell pays for compiling or importing
        print_header("verb", *arguments.records)
        for verb in arguments.verbs:
            getattr(fieldcast, verb, None)
            print_row(f"`{verb}`", *(timings(verb, folder) for folder in folders))


if __name__ == "__main__":
    main()
