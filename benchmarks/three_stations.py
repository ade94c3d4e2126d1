"""The GCSM-CC paper's three-station protocol on real records, beside mogptk."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row
from protocol import VARIABLES, draw_comparison, fit_and_predict, own_series, run_mogptk, windows

from fieldcast.kernels.components import FORMS

COUNTS = {"beijing12": 20, "stockholm_daily": 9, "tides": 9}
COPY = "copy the first station, interpolated"


def copies(window):
    x, tasks, y = window.training()
    new_x, new_tasks, _ = window.test()
    first, second, third = (np.interp(new_x, x[tasks == t], y[tasks == t]) for t in range(3))
    return {
        COPY: first,
        "copy the station that is running": np.where(new_tasks == 1, third, second),
        "hold the station's own nearest reading": own_series(window),
    }


def scores(window, arguments, network):
    """A row for each method and each of the two half-seen stations."""
    estimates = {name: ({"value": each}, np.nan) for name, each in copies(window).items()}
    for kernel in arguments.kernels:
        estimates[kernel] = fit_and_predict(window, kernel)
    if network == "beijing12":
        for kernel in arguments.paper_kernels:
            estimates[f"{kernel}, paper's recipe"] = fit_and_predict(window, kernel, start="paper")
        for kernel in ("mosm", "csm", "sm-lmc") if arguments.peer_python else ():
            found = run_mogptk(
                arguments.peer_python, arguments.peer_job, kernel, window, arguments.cache
            )
            estimates[f"mogptk {kernel}"] = found, float(found["seconds"])
    _, tasks, truth = window.test()
    for method, (columns, seconds) in estimates.items():
        covered = np.full(len(truth), np.nan)
        if "lower" in columns:
            covered = (columns["lower"] <= truth) & (truth <= columns["upper"])
        for task, part in ((1, "ahead"), (2, "behind")):
            yield {
                "method": method,
                "case": f"{window.variable} {part}",
                "mae": np.abs(columns["value"] - truth)[tasks == task].mean(),
                "coverage": covered[tasks == task].mean(),
                "seconds": seconds,
            }


def report(network, table):
    by_window = table.pivot_table("mae", "window", "method", sort=False)
    means = table.groupby("method", sort=False)[["mae", "coverage", "seconds"]].mean()
    print(f"\n{network}, {len(by_window)} windows\n")
    print_header("method", "MAE", "against the copy", "mean ratio", "wins", "coverage", "seconds")
    for method, (mae, coverage, seconds) in means.iterrows():
        ratios = by_window[method] / by_window[COPY]
        print_row(
            method,
            f"{mae:.4g}",
            f"{mae / means['mae'][COPY]:.3f}",
            f"{ratios.mean():.3f}",
            (ratios < 1).sum(),
            f"{coverage:.0%}" * bool(np.isfinite(coverage)),
            f"{seconds:.1f}" * bool(np.isfinite(seconds)),
        )
    cases = table.pivot_table("mae", "method", "case", sort=False)
    print()
    print_header("method", *cases.columns)
    for method, row in cases.iterrows():
        print_row(method, *(f"{mae:.3g}" for mae in row))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--networks", nargs="+", choices=VARIABLES, default=["beijing12"])
    parser.add_argument("--kernels", nargs="*", choices=FORMS, default=["csm", "gcsm-cc"])
    parser.add_argument("--paper-kernels", nargs="*", choices=FORMS, default=["se-lmc", "gcsm-cc"])
    parser.add_argument("--peer-python", help="where mogptk is installed")
    parser.add_argument("--peer-job", choices=["quick", "default"], default="quick")
    parser.add_argument("--windows", type=int, help="only the first so many")
    parser.add_argument("--cache", type=Path, help="a folder that keeps mogptk's results")
    parser.add_argument("--development", action="store_true", help="the unscored windows")
    parser.add_argument("--figure", help="only draw the first window, to this file")
    arguments = parser.parse_args()
    if arguments.figure:
        draw_comparison(windows(arguments.data, arguments.networks[0], 1)[0], arguments.figure)
        return

    with tempfile.TemporaryDirectory() as scratch:
        arguments.cache = arguments.cache or Path(scratch)
        for network in arguments.networks:
            chosen = windows(
                arguments.data, network, arguments.windows or COUNTS[network], arguments.development
            )
            rows = [
                {"window": number, **row}
                for number, window in enumerate(chosen)
                for row in scores(window, arguments, network)
            ]
            report(network, pd.DataFrame(rows))


if __name__ == "__main__":
    main()
