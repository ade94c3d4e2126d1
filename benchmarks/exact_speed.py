"""The exact solver's speed beside mogptk and LAPACK in one run, and its memory."""

import argparse
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, run_measured
from protocol import Window, paper_split, run_mogptk
from scipy.linalg import lapack

from fieldcast import MultiTaskGP
from fieldcast.data.simulate import simulate_network
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.start import binned, default_start, measure


def simulated(tasks, steps):
    values = np.log(simulate_network(tasks, steps)[1].values["pm25"])
    return (values - values.mean()) / values.std()


def gradient_timer(window, kernel, jitter=0.0):
    x, tasks, y = window.training()
    points = Points(x[:, None] + np.random.default_rng(0).uniform(0, jitter, (len(x), 1)), tasks)
    extent = measure(points)
    parameters = default_start(kernel, binned(points, y, extent), extent, 10, pool=True)
    loss, vector = Likelihood(points, y), parameters.start() + 0.1
    return lambda: min(timeit.repeat(lambda: parameters.objective(vector, loss), number=1))


def lapack_seconds():
    seconds = []
    for _ in range(5):
        work, started = np.eye(1500, order="F") + 0.5, time.perf_counter()
        factor, _ = lapack.dpotrf(work, lower=True, overwrite_a=True, clean=False)
        lapack.dpotri(factor, lower=True, overwrite_c=True)
        seconds.append(time.perf_counter() - started)
    return min(seconds)


def compare_gradients(python):
    """The methods take turns, and each ratio is the median over the turns: machines drift."""
    seen = paper_split(1000, np.random.default_rng(0))
    window = Window("simulated", np.arange(1000.0), simulated(3, 1000), seen)

    def peer_seconds():
        """MOSM is mogptk's fastest kernel."""
        with tempfile.TemporaryDirectory() as scratch:
            return float(run_mogptk(python, "gradient", "mosm", window, Path(scratch))["seconds"])

    timers = {kernel: gradient_timer(window, kernel) for kernel in ("csm", "gcsm-cc")}
    timers["gcsm-cc, irregular times"] = gradient_timer(window, "gcsm-cc", jitter=1.0)
    timers |= {"potrf + potri": lapack_seconds, "mogptk mosm": peer_seconds}
    turns = pd.DataFrame([{name: timer() for name, timer in timers.items()} for _ in range(3)])
    peer = turns["mogptk mosm"]
    print_header("loss and gradient", "ms", "times faster than mogptk", "against LAPACK")
    for name, seconds in turns.items():
        gain, cost = (peer / seconds).median(), (seconds / turns["potrf + potri"]).median()
        print_row(name, f"{1000 * seconds.median():.0f}", f"{gain:.1f}", f"{cost:.2f}")


def fit_many_tasks():
    tasks, x = np.indices((20, 100)).reshape(2, -1)
    MultiTaskGP("gcsm-cc").fit(x, tasks, simulated(20, 100).ravel()).predict(x + 0.5, tasks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", default=sys.executable, help="where mogptk is installed")
    parser.add_argument("--many-tasks", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.many_tasks:
        fit_many_tasks()
        return
    compare_gradients(arguments.peer_python)
    seconds, memory = run_measured([sys.executable, __file__, "--many-tasks"])
    print(f"\n20 tasks of 100 readings: {seconds:.0f} s, {memory:.2f} GB")


if __name__ == "__main__":
    main()
