"""How many readings a second `fieldcast stream` takes from 1,000 stations, in each format.

    python benchmarks/stream_speed.py [STEPS]

The whole stream runs in this process, from a file's descriptor to written lines. The CPU time is
split between the model and the rest, which is parsing, gathering and writing.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from fieldcast.api.stream import stream
from fieldcast.api.stream_follower import Follower
from fieldcast.data.simulate import simulate_network
from fieldcast.io.live.lines import read_lines
from fieldcast.io.live.output import RowWriter
from fieldcast.io.write.tables import readings_table, stations_table
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.options.verbs import StreamOptions

STATIONS = 1_000


def as_text(table, form):
    if form == "CSV":
        return table.to_csv(index=False)
    if form == "JSON Lines":
        return table.to_json(orient="records", lines=True, date_format="iso")
    stamps = table["time"].dt.as_unit("ns").astype(int).astype(str)
    return "\n".join(
        "air,station=" + table["station"] + " pm25=" + table["pm25"].astype(str) + " " + stamps
    )


def follow(path, stations, as_json):
    """Return the seconds on the clock, those of the CPU, and those of the CPU in the model."""
    in_model = 0.0

    def timed(method):
        def call(*arguments):
            nonlocal in_model
            start = time.thread_time()
            result = method(*arguments)
            in_model += time.thread_time() - start
            return result

        return call

    with ExitStack() as stack, path.open() as file, Path(os.devnull).open("wb") as sink:
        for owner, name in ((ForecastModel, "observe"), (Follower, "forecast")):
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        wall, cpu = time.perf_counter(), time.process_time()
        lines = read_lines(file.fileno(), None)
        stream(StreamOptions(stations=stations), lines, RowWriter(sink, as_json).write, len)
        return time.perf_counter() - wall, time.process_time() - cpu, in_model


def main(steps):
    record = simulate_network(STATIONS, steps)[0]
    table, stations, rows = readings_table(record).dropna(), stations_table(record), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "readings")
        path.write_text(as_text(table[: 20 * STATIONS], "CSV"))
        follow(path, stations, False)  # so that nothing is compiled or imported while it is timed
        for form in ("CSV", "JSON Lines", "Influx line protocol"):
            path.write_text(as_text(table, form))
            wall, cpu, in_model = follow(path, stations, form == "JSON Lines")
            rows.append(
                {
                    "input": form,
                    "readings a second": round(len(table) / wall),
                    "µs a reading: model": round(1e6 * in_model / len(table), 2),
                    "the rest": round(1e6 * (cpu - in_model) / len(table), 2),
                }
            )
    print(f"{len(table):,} readings of {STATIONS:,} stations")
    print(pd.DataFrame(rows).to_string(index=False))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000)
