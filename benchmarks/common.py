"""What the benchmarks share: data folders, whole-process timing, and tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

FIELDCAST = [sys.executable, "-m", "fieldcast"]
OTHER_VARIABLES = ("pm10", "no2", "o3", "so2", "co")


def run_measured(command, checkout: Path | None = None, stdin=None):
    """Wall seconds and peak memory in GB of a whole process (Linux).

    With a `checkout`, the process imports that version of fieldcast. Python may keep its compiled
    modules, as it does for a user.
    """
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    if checkout:
        environment["PYTHONPATH"] = str(checkout.resolve() / "src")
    words, started = [str(part) for part in command], time.perf_counter()
    with subprocess.Popen(
        words, stdin=stdin, stdout=subprocess.DEVNULL, env=environment
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def simulated_tables(stations, steps, variables=1):
    """A simulated network's readings, as a long table, and its stations.

    Further variables follow the first in part, and have gaps of their own.
    """
    from fieldcast.data.simulate import simulate_network
    from fieldcast.io.write.tables import stations_table

    record, whole = simulate_network(stations, steps)
    columns = {"pm25": record.values["pm25"]}
    for seed, name in enumerate(OTHER_VARIABLES[: variables - 1], start=1):
        own = simulate_network(stations, steps, seed)[0].values["pm25"]
        columns[name] = ((own * whole.values["pm25"]) ** 0.5).round(1)
    cells = pd.MultiIndex.from_product([record.times, record.stations], names=["time", "station"])
    table = pd.DataFrame({name: each.T.ravel() for name, each in columns.items()}, cells)
    return table.dropna(how="all").reset_index(), stations_table(record)


def load_network(folder: Path):
    """The long table of readings, and the stations."""
    stations = pd.read_csv(folder / "stations.csv", dtype={"station": str})
    return pd.read_parquet(folder / "readings.parquet"), stations


def print_header(*names):
    print_row(*names)
    print("|" + "---|" * len(names))


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def read(data, **options):
    """A screened record."""
    # Imported here, as the peers' own environments lack fieldcast.
    from fieldcast.io.read import record
    from fieldcast.options.reading import RecordOptions
    from fieldcast.screening.screen import screen

    return screen(record.read(data, RecordOptions(**options)))


def load_grid(folder: Path, variable: str):
    """One variable of a network: its record, and its values as stations by steps."""
    readings = read(
        folder / "readings.parquet", stations=folder / "stations.csv", variables=variable
    )
    return readings, readings.values[variable].astype(float)


def fill_record(record, model):
    """A screened record's one variable filled, as stations by steps, and its summary."""
    from fieldcast.analysis.inspection import describe_fills
    from fieldcast.data.estimates import Request
    from fieldcast.models.fill.model import fit_for
    from fieldcast.models.fill.target import Gaps
    from fieldcast.models.protocol import Choice

    (name,), gaps = record.variables, Gaps(record)
    fitted = fit_for(gaps, Choice(model))
    columns = fitted.predict(gaps).estimates(Request()).columns[name]
    return columns["value"], describe_fills(fitted, gaps, name)


def step_rmse(forecast, truth):
    """The mean over steps of each step's RMSE. Both are stations by steps."""
    errors = pd.DataFrame((forecast - truth) ** 2)
    return float((errors.mean() ** 0.5).mean())
