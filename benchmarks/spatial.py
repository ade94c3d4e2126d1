"""`MultiTaskGP` in the plane: co-kriging on jura, and the 105,569 points of heaton."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row
from scipy.spatial import KDTree

from fieldcast import MultiTaskGP


def timed(kernel, problem):
    started = time.perf_counter()
    gp = MultiTaskGP(kernel).fit(problem["x"], problem["tasks"], problem["y"])
    found = gp.predict(problem["new_x"], problem["new_tasks"])
    return {**found, "seconds": time.perf_counter() - started}


def baselines(problem):
    own = problem["tasks"] == 0
    values = problem["y"][own]
    distances, nearest = KDTree(problem["x"][own]).query(problem["new_x"], 12)
    weights = 1 / (distances**2 + 1e-12)
    return {
        "inverse distance": {"value": (weights * values[nearest]).sum(1) / weights.sum(1)},
        "the mean": {"value": values.mean()},
    }


def peer(python, name, problem):
    with tempfile.TemporaryDirectory() as scratch:
        given, found = Path(scratch, "given.npz"), Path(scratch, "found.npz")
        np.savez(given, **problem)
        script = Path(__file__).with_name("spatial_peers.py")
        subprocess.run([python, "-W", "ignore", script, name, given, found], check=True)
        return dict(np.load(found))


def compare(problem, truth, kernels, peers, python):
    methods = {f"fieldcast, {kernel}": timed(kernel, problem) for kernel in kernels}
    methods |= {name: peer(python, name, problem) for name in peers if python}
    ours = methods[f"fieldcast, {kernels[0]}"]["seconds"]
    print_header("method", "MAE", "RMSE", "90% cover", "seconds", "time against the first")
    for name, found in (methods | baselines(problem)).items():
        errors, rest = found["value"] - truth, ["", "", ""]
        if "seconds" in found:
            covered = np.mean((found["lower"] <= truth) & (truth <= found["upper"]))
            rest = f"{covered:.0%}", f"{found['seconds']:.1f}", f"{found['seconds'] / ours:.1f}"
        print_row(name, f"{np.abs(errors).mean():.3f}", f"{np.mean(errors**2) ** 0.5:.3f}", *rest)
    print()


def problem_of(seen, test, columns):
    """`seen` pairs each task's table with its column. The first task is the one to predict."""
    return {
        "x": np.vstack([table[columns] for table, _ in seen]),
        "tasks": np.repeat(range(len(seen)), [len(table) for table, _ in seen]),
        "y": np.concatenate([table[name].astype(float) for table, name in seen]),
        "new_x": test[columns].to_numpy(),
        "new_tasks": np.zeros(len(test), int),
    }


def jura(data, python):
    table = pd.read_parquet(data / "jura/points.parquet")
    train, test = (table[table["split"] == each] for each in ("train", "test"))
    problem = problem_of([(train, "Cd"), (table, "Ni"), (table, "Zn")], test, ["Xloc", "Yloc"])
    compare(problem, test["Cd"].to_numpy(), ["csm"], ["mogptk", "GPyTorch"], python)


def heaton(data, python):
    table = pd.read_parquet(data / "heaton/points.parquet")
    train, test = (table[table["split"] == each] for each in ("train", "test"))
    problem = problem_of([(train, "temp")], test, ["lon", "lat"])
    compare(problem, test["temp"].to_numpy(), ["csm"], ["GPBoost"], python)


def main():
    parts = {"jura": jura, "heaton": heaton}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds jura/ and heaton/")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--peer-python", help="where the peers are installed")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data, arguments.peer_python)


if __name__ == "__main__":
    main()
