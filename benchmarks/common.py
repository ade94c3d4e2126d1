"""What the benchmarks share: data folders, whole-process timing, and tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

FIELDCAST = [sys.executable, "-m", "fieldcast"]


def run_measured(command):
    """Wall seconds and peak memory in GB of a whole process (Linux)."""
    started = time.perf_counter()
    with subprocess.Popen([str(part) for part in command], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def load_network(folder: Path):
    """The long table of readings, and the stations."""
    stations = pd.read_csv(folder / "stations.csv", dtype={"station": str})
    return pd.read_parquet(folder / "readings.parquet"), stations


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def load_grid(folder: Path, variable: str):
    """One variable of a network: its `Readings`, and its values as stations by steps."""
    from fieldcast.io.read.record import read

    readings = read(
        folder / "readings.parquet", stations=folder / "stations.csv", variables=variable
    )
    return readings, readings.values[variable].astype(float)


def step_rmse(forecast, truth):
    """The mean over steps of each step's RMSE. Both are stations by steps."""
    errors = pd.DataFrame((forecast - truth) ** 2)
    return float((errors.mean() ** 0.5).mean())
