"""A million steps: python benchmarks/endurance.py [--steps N] [--model NAME]"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row
from scipy import signal
from threadpoolctl import threadpool_limits

from fieldcast.data.clock import Clock
from fieldcast.data.estimates import Request
from fieldcast.data.record import Rows
from fieldcast.data.timegrid import Step
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice
from fieldcast.store.archive import write_state
from fieldcast.store.forecast_model import FORECAST_MODEL

STATIONS, REPORTS, SCORED_EVERY = 8, 5, 100
CLOCK = Clock.through(pd.date_range("2000", periods=2, freq="h"), Step.parse("1h"))


def stretches(count):
    """Episodes over a daily cycle, with gaps, wild readings, and one often silent station.

    Each stretch of `SCORED_EVERY` hours comes as rows, and as its truth.
    """
    rng = np.random.default_rng(0)
    names, positions = np.array(list("abcdefgh"), object), rng.uniform(48, 49, (STATIONS, 2))
    regional = signal.lfilter([1], [1, -0.97], rng.normal(0, 0.12, count))
    local = np.zeros((1, STATIONS))
    for hours in np.arange(count).reshape(-1, SCORED_EVERY):
        noise = rng.normal(0, 0.1, (len(hours), STATIONS))
        own, local = signal.lfilter([1], [1, -0.8], noise, axis=0, zi=local)
        truth = np.exp(3 + own + (regional[hours] + 0.3 * np.sin(np.pi * hours / 12))[:, None])
        values = np.where(rng.random(truth.shape) < 0.05, np.nan, truth)
        values[rng.random(truth.shape) < 1e-4] = 1e5
        values[hours // 20_000 % 2 == 1, 0] = np.nan
        sensors = np.tile(names, len(hours)), np.tile(positions, (len(hours), 1))
        yield Rows(CLOCK, hours.repeat(STATIONS), *sensors, {"pm25": values.ravel()}), truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1_000_000)
    parser.add_argument("--model", default="auto")
    arguments = parser.parse_args()
    network = ForecastModel.start(CLOCK, Choice(arguments.model), {})
    print_header(
        "steps", "MAE against persistence", "90% cover", "peak MB", "state kB", "ms a step"
    )
    scores, issued, started = [], None, time.perf_counter()
    for rows, truth in stretches(arguments.steps):
        if issued:
            (value, lower, upper, _), last = issued
            now = truth[0, 1:]
            scores.append([abs(value - now), abs(last - now), (lower <= now) & (now <= upper)])
        *_, hour = network.run(rows)
        columns = network.predict(Leads(1)).estimates(Request()).columns["pm25"]
        issued = [column[1:, 0] for column in columns.values()], truth[-1, 1:]
        if (hour + 1) % (stretch := arguments.steps // REPORTS) == 0:
            with tempfile.TemporaryDirectory() as folder:
                write_state(state := Path(folder, "state.npz"), FORECAST_MODEL, network)
                size = state.stat().st_size
            ours, persistence, covered = np.mean(scores, axis=(0, 2))
            print_row(
                f"{hour + 1:,}",
                f"{ours / persistence:.3f}",
                f"{covered:.1%}",
                f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f}",
                f"{size / 1000:.0f}",
                f"{1000 * (time.perf_counter() - started) / stretch:.2f}",
            )
            scores, started = [], time.perf_counter()


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
