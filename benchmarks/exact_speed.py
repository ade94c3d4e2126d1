"""The exact solver's speed beside mogptk and LAPACK in one run, and its memory."""

import argparse
import sys
import tempfile
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, run_measured
from protocol import Window, fit_and_predict, paper_split, run_mogptk, windows
from scipy.linalg import lapack

from fieldcast import MultiTaskGP
from fieldcast.data.simulate import simulate_network
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.start import binned, default_start, measure

PEER_KERNELS = ("mosm", "csm", "sm-lmc")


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

    def peer_seconds(kernel):
        with tempfile.TemporaryDirectory() as scratch:
            return float(run_mogptk(python, "gradient", kernel, window, Path(scratch))["seconds"])

    timers = {kernel: gradient_timer(window, kernel) for kernel in ("gcsm-cc", *PEER_KERNELS)}
    timers["gcsm-cc, irregular times"] = gradient_timer(window, "gcsm-cc", jitter=1.0)
    timers["potrf + potri"] = lapack_seconds
    timers |= {f"mogptk {kernel}": partial(peer_seconds, kernel) for kernel in PEER_KERNELS}
    turns = pd.DataFrame([{name: timer() for name, timer in timers.items()} for _ in range(5)])
    fastest_peer = turns[turns.filter(like="mogptk").median().idxmin()]
    print_header("loss and gradient", "ms", "times faster than mogptk", "against LAPACK")
    for name, seconds in turns.items():
        gain, cost = (fastest_peer / seconds).median(), (seconds / turns["potrf + potri"]).median()
        print_row(name, f"{1000 * seconds.median():.0f}", f"{gain:.1f}", f"{cost:.2f}")


def compare_fits(python, folder, data):
    window = windows(data, "beijing12", 1)[0]
    _, tasks, truth = window.test()
    peer = run_mogptk(python, "default", "mosm", window, folder)
    fits = {kernel: fit_and_predict(window, kernel) for kernel in ("csm", "gcsm-cc")}
    print()
    print_header("whole fit", "seconds", "times faster than mogptk", "MAE")
    for name, (found, seconds) in {**fits, "mogptk mosm": (peer, peer["seconds"])}.items():
        mae = np.abs(found["value"] - truth)[tasks > 0].mean()
        print_row(name, f"{seconds:.1f}", f"{peer['seconds'] / seconds:.0f}", f"{mae:.1f}")


def fit_many_tasks(kernel, times):
    tasks, steps = np.indices((20, 100)).reshape(2, -1)
    x = steps + np.random.default_rng(0).random(2000) * (times == "irregular")
    MultiTaskGP(kernel).fit(x, tasks, simulated(20, 100).ravel()).predict(x + 0.5, tasks)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds beijing12/")
    parser.add_argument("--peer-python", default=sys.executable, help="where mogptk is installed")
    parser.add_argument("--parts", nargs="+", default=["gradient", "fit", "memory"])
    parser.add_argument("--many-tasks", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.many_tasks:
        fit_many_tasks(*arguments.many_tasks)
        return

    if "gradient" in arguments.parts:
        compare_gradients(arguments.peer_python)
    if "fit" in arguments.parts:
        with tempfile.TemporaryDirectory() as scratch:
            compare_fits(arguments.peer_python, Path(scratch), arguments.data)
    if "memory" in arguments.parts:
        print()
        print_header("20 tasks of 100 readings", "times", "seconds", "peak GB")
        for case in (("gcsm-cc", "regular"), ("mosm", "regular"), ("gcsm-cc", "irregular")):
            command = [sys.executable, __file__, arguments.data, "--many-tasks", *case]
            seconds, memory = run_measured(command)
            print_row(*case, f"{seconds:.0f}", f"{memory:.2f}")


if __name__ == "__main__":
    main()
