"""The functional DyBM paper's experiment: python benchmarks/dybm_paper.py DATA [--figure PNG]"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_grid, print_header, print_row, step_rmse
from threadpoolctl import threadpool_limits

import fieldcast
from fieldcast.data.places import unit_vectors
from fieldcast.online.paper.dybm import Dybm, View, draw_anchors, view_from
from fieldcast.online.paper.kernel import Rbf

MODELS = {"VAR": "var", "FAR": "far", "G-DyBM": "gdybm", "F-DyBM": "fdybm"}
RATES = 2.0 ** -np.arange(19, 24)
NOISES = (1, 0.5, 0.25)
GAMMAS = 2.0 ** np.arange(6)
EXTRA_GAMMAS_FOR_VAR = 2.0 ** np.arange(-3, 0)
DRAWS, ANCHORS = 10, 25
TABLE_1 = {
    ("global_temp", "anomaly"): (1.164, 1.158, 1.155, 1.131),
    ("epa_daily", "co"): (2.184, 1.880, 1.872, 1.768),
    ("epa_daily", "no2"): (1.723, 1.668, 1.604, 1.520),
    ("epa_daily", "so2"): (3.931, 3.888, 3.852, 3.750),
}


def load(data, network, variable):
    """Points and values, on the paper's scale."""
    readings, values = load_grid(data / network, variable)
    if network == "epa_daily":
        values = np.log(values.clip(0) + 1e-5)
    return unit_vectors(readings.positions), values


def split(steps):
    return slice(int(0.3 * steps), int(0.6 * steps)), slice(int(0.6 * steps), None)


def run_kernel(points, values, kernel, models, draws):
    """Each step's RMSE: models by draws by rates by steps. One factorisation serves them all."""
    machines = [[Dybm.start(name, each, kernel, RATES) for each in draws] for name in models]
    errors = np.full((len(models), len(draws), len(RATES), values.shape[1]), np.nan)
    for step, column in enumerate(values.T):
        seen = np.isfinite(column)
        whole = view_from(np.concatenate(draws), kernel, points[seen], exact=True)
        parts = zip(
            *(np.split(each, len(draws)) for each in (whole.cross, whole.gain)), strict=True
        )
        for draw, (cross, gain) in enumerate(parts):
            for model, row in enumerate(machines):
                forecast = row[draw].learn(View(cross, gain, None), column[seen])
                errors[model, draw, :, step] = np.sqrt(
                    ((forecast - column[seen]) ** 2).mean(axis=1)
                )
    return errors


def test_scores(points, values):
    """For each model and draw of anchors, the test RMSE of the instance that validates best."""
    draws = [draw_anchors(ANCHORS, np.random.default_rng(seed)) for seed in range(DRAWS)]
    found = {name: [] for name in MODELS.values()}
    for noise, gamma in itertools.product(NOISES, [*EXTRA_GAMMAS_FOR_VAR, *GAMMAS]):
        models = list(found) if gamma in GAMMAS else ["var"]
        errors = run_kernel(points, values, Rbf(gamma, noise), models, draws)
        for name, each in zip(models, errors, strict=True):
            found[name].append([each[..., part].mean(axis=-1) for part in split(values.shape[1])])
    scores = {}
    for name, results in found.items():
        validation, test = np.concatenate(results, axis=-1)
        scores[name] = test[np.arange(DRAWS), validation.argmin(axis=1)]
    return scores


def trivial_scores(values):
    """Of each station's last reading, and of its mean so far."""
    past = pd.DataFrame(values.T).shift()
    test = split(values.shape[1])[1]
    return [
        step_rmse(forecast.to_numpy().T[:, test], values[:, test])
        for forecast in (past.ffill(), past.expanding().mean())
    ]


def gains(table):
    """Mean reductions of the error, from rows of VAR, FAR, G-DyBM and F-DyBM."""
    var, far, gdybm, fdybm = np.transpose(table)
    pairs = ([gdybm / var, fdybm / far], [far / var, fdybm / gdybm])
    return [f"{1 - np.mean(ratios):.1%}" for ratios in pairs]


def draw_figure(data, path):
    readings, values = load_grid(data / "global_temp", "anomaly")
    model = fieldcast.FunctionalDyBM(sphere=True, anchors=100, lags=1, decays=(0.5, 0.9))
    fieldcast.plot(model.fit(readings.positions, values.T)).savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--figure", type=Path, help="Only draw the lags and traces, to this file.")
    arguments = parser.parse_args()
    if arguments.figure:
        draw_figure(arguments.data, arguments.figure)
        return
    print_header("data", *(f"{name} (paper)" for name in MODELS), "persistence", "station's mean")
    means = []
    for (network, variable), published in TABLE_1.items():
        points, values = load(arguments.data, network, variable)
        scores = list(test_scores(points, values).values())
        means.append([each.mean() for each in scores])
        cells = [
            f"{each.mean():.3f} ± {each.std(ddof=1):.3f} ({figure:.3f})"
            for each, figure in zip(scores, published, strict=True)
        ]
        print_row(f"{network} {variable}", *cells, *(f"{s:.3f}" for s in trivial_scores(values)))
    print()
    print_header("mean gain", "from traces", "from the functional form")
    print_row("here", *gains(means))
    print_row("paper, same four sets", *gains(list(TABLE_1.values())))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
