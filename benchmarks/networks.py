"""Every network with fixed stations, with a tenth of its readings hidden in blocks of 7 steps."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_network, print_header, print_row, read

from fieldcast.analysis.backtest.fill import fill_trials
from fieldcast.analysis.backtest.scores import mean_scores
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import screen

NETWORKS = [
    "irish_wind",
    "germany_pm10",
    "ozone_midwest",
    "colorado_tmax",
    "stockholm_daily",
    "rivers",
    "global_temp",
    "epa_daily",
    "beijing12",
    "tides",
]
NOT_READINGS = ("time", "station", "n_stations")
BLOCK, SHARE = 7, 0.1


def hide_blocks(values, seed):
    stations, steps = values.shape
    blocks = np.random.default_rng(seed).random((stations, -(-steps // BLOCK))) < SHARE
    return np.where(np.repeat(blocks, BLOCK, axis=1)[:, :steps], np.nan, values)


def score(readings, variable, seed):
    truth = readings.values[variable]
    visible = screen(readings.with_values({variable: hide_blocks(truth, seed)}))
    trials = fill_trials(visible, variable, truth, 0.9, [Choice()])
    scores = mean_scores(answered := trials.answered())
    return {
        "not_filled": len(trials.steps) - len(answered.steps),
        "coverage": scores["fieldcast"]["coverage"],
        **{method: each["mae"] for method, each in scores.items()},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--networks", nargs="+", default=NETWORKS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    arguments = parser.parse_args()

    print_header(
        "network", "variable", "fieldcast", "linear", "inverse distance", "against the better",
        "coverage", "not filled",
    )  # fmt: skip
    for network in arguments.networks:
        table, stations = load_network(arguments.data / network)
        variables = [name for name in table.columns if name not in NOT_READINGS]
        readings = read(table, stations=stations, variables=variables)
        for variable in variables:
            mean = pd.DataFrame(
                [score(readings, variable, seed) for seed in arguments.seeds]
            ).mean()
            errors = mean[["fieldcast", "linear interpolation", "inverse distance"]].to_list()
            print_row(
                network,
                variable,
                *(f"{error:.4g}" for error in errors),
                f"{errors[0] / min(errors[1:]):.3f}",
                f"{mean['coverage']:.1%}",
                f"{mean['not_filled']:.0f}",
            )


if __name__ == "__main__":
    main()
