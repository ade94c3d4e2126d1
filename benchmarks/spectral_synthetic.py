"""The GCSM-CC paper's synthetic experiment: a signal, its integral and its derivative."""

import argparse

import numpy as np
import pandas as pd
from common import print_header, print_row
from protocol import draw_comparison, fit_and_predict, own_series, synthetic
from scipy import stats

from fieldcast.kernels.components import FORMS

KERNELS = ("sm-lmc", "csm", "mosm", "gcsm-cc")
PUBLISHED = {
    "se-lmc": ".155 / .270 / .190",
    "matern-lmc": ".107 / .263 / .194",
    "sm-lmc": ".114 / .338 / .076",
    "csm": ".111 / .138 / .184",
    "mosm": ".124 / .098 / .073",
    "gcsm-cc": ".100 / .063 / .047",
}


def oracle(window):
    """The posterior under the covariance that made the data: no fit can expect to do better."""
    seen, covariance = window.seen.ravel(), window.covariance
    gain = np.linalg.solve(covariance[seen][:, seen], covariance[seen][:, ~seen]).T
    variance = np.diag(covariance[~seen][:, ~seen] - gain @ covariance[seen][:, ~seen])
    return pd.DataFrame({"mean": gain @ window.truth.ravel()[seen], "variance": variance})


def score(window, prediction):
    _, tasks, truth = window.test()
    errors, spread = truth - prediction["mean"], np.sqrt(prediction["variance"])
    z = errors / spread
    crps = spread * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - np.pi**-0.5)
    reach = stats.norm.ppf(0.95)
    maes = errors.abs().groupby(tasks).mean()
    return [*maes, 2 * reach * spread.mean(), np.mean(np.abs(z) < reach), crps.mean()]


def print_scores(name, start, scores, published=""):
    *maes, width, coverage, crps = np.mean(scores, axis=0)
    errors = " / ".join(f"{mae:.3f}" for mae in maes)
    print_row(name, start, errors, published, f"{width:.2f}", f"{coverage:.0%}", f"{crps:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--kernels", nargs="+", choices=FORMS, default=KERNELS)
    parser.add_argument("--figure", help="only draw the first problem, to this file")
    arguments = parser.parse_args()
    problems = [synthetic(seed) for seed in range(arguments.seeds)]
    if arguments.figure:
        draw_comparison(problems[0], arguments.figure)
        return

    print_header("kernel", "start", "MAE", "in the paper", "width", "coverage", "CRPS")
    for start in ("paper", "default"):
        for kernel in arguments.kernels:
            fits = [fit_and_predict(each, kernel, start=start)[0] for each in problems]
            published = PUBLISHED.get(kernel, "") if start == "paper" else ""
            print_scores(kernel, start, list(map(score, problems, fits)), published)
    print_scores("the true covariance", "", [score(each, oracle(each)) for each in problems])
    lines = [pd.DataFrame({"mean": own_series(each), "variance": 1.0}) for each in problems]
    maes = np.mean(list(map(score, problems, lines)), axis=0)[:3]
    print_row("straight lines", "", " / ".join(f"{mae:.3f}" for mae in maes), "", "", "", "")


if __name__ == "__main__":
    main()
