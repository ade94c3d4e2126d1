"""`device="gpu"` beside the CPU in one run, on two large fills and on a large exact fit."""

import argparse
import time

import numpy as np
from common import print_header, print_row

import fieldcast
from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.tables import readings_table, stations_table


def fill_job(stations, steps):
    record = simulate_network(stations, steps)[0]
    readings, places = readings_table(record), stations_table(record)
    return lambda device: fieldcast.fill(readings, stations=places, device=device)


def exact_job(tasks, steps):
    values = np.log(simulate_network(tasks, steps)[1].values["pm25"]).ravel()
    names, times = np.indices((tasks, steps)).reshape(2, -1)

    def job(device):
        gp = fieldcast.MultiTaskGP().fit(times, names, values, device=device)
        return gp.predict(times[::10] + 0.5, names[::10])

    return job


def timed(job, device):
    started = time.perf_counter()
    return job(device), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shrink", type=int, default=1, help="divide the steps by this")
    shrink = parser.parse_args().shrink
    fill_job(4, 200)("gpu")  # which loads PyTorch, or says that there is no GPU
    print_header("job", "size", "CPU seconds", "GPU seconds", "times faster", "largest difference")
    for name, make, series, steps in (
        ("fill", fill_job, 1_000, 3_650 // shrink),
        ("fill", fill_job, 100, 87_600 // shrink),
        ("exact fit", exact_job, 4, 2_500 // shrink),
    ):
        job = make(series, steps)
        (usual, on_cpu), (other, on_gpu) = timed(job, "cpu"), timed(job, "gpu")
        widths = (usual["upper"] - usual["lower"]).replace(0, np.nan)
        difference = (abs(other["value"] - usual["value"]) / widths).max()
        times = f"{on_cpu:.1f}", f"{on_gpu:.1f}", f"{on_cpu / on_gpu:.1f}"
        print_row(name, f"{series:,} x {steps:,}", *times, f"{difference:.1%} of an interval")


if __name__ == "__main__":
    main()
