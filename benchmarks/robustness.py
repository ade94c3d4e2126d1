"""Every variable of every fixed network, under six kinds of gap, beside three simple methods."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row, read
from threadpoolctl import threadpool_limits

from fieldcast.analysis.backtest.fill import fill_trials
from fieldcast.analysis.backtest.scores import DEFAULT, mean_scores
from fieldcast.data.record import Record
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import screen

STATIONS, STEPS = 8, 1_000
RIVALS = ("linear interpolation", "inverse distance", "regression on the best neighbour")
NOT_VARIABLES = ("hidden", "n_stations")
WORST = 10


def blocks(shape, rng, share, length):
    chosen = rng.random((shape[0], shape[1] // length + 1)) < share
    return np.repeat(chosen, length, axis=1)[:, : shape[1]]


def station_cut_short(shape, rng):
    """One station keeps only its last fifth."""
    hidden = np.zeros(shape, bool)
    hidden[rng.integers(shape[0]), : 4 * shape[1] // 5] = True
    return hidden


def last_stretch(shape, rng):
    """A third of the stations lose their last tenth."""
    hidden = np.zeros(shape, bool)
    hidden[rng.permutation(shape[0])[: max(shape[0] // 3, 1)], -shape[1] // 10 :] = True
    return hidden


GAPS = {
    "short blocks": lambda shape, rng: blocks(shape, rng, 0.15, 3),
    "long blocks": lambda shape, rng: blocks(shape, rng, 0.15, max(shape[1] // 20, 4)),
    "85% at random": lambda shape, rng: rng.random(shape) < 0.85,
    "a station cut short": station_cut_short,
    "outages": lambda shape, rng: np.tile(blocks((1, shape[1]), rng, 0.1, 8), (shape[0], 1)),
    "the last stretch": last_stretch,
}


def quick_part(record, name, rng):
    """The best covered of some random windows, and its best covered stations."""
    observed = np.isfinite(record.values[name]) & record.usable(name)[:, None]
    steps = min(STEPS, observed.shape[1])
    windows = [slice(at, at + steps) for at in rng.integers(observed.shape[1] - steps + 1, size=3)]
    window = max(windows, key=lambda each: np.sort(observed[:, each].sum(axis=1))[-STATIONS:].sum())
    covered = observed[:, window].mean(axis=1)
    candidates = rng.permutation(np.flatnonzero(covered >= 0.8 * covered.max()))
    grid = record.grid.part(np.sort(candidates[:STATIONS]), window)
    return Record.of(replace(grid, values={name: grid.values[name]}))


def cases(data, seed, only):
    """Each case's names, the record that is seen, and the truth."""
    for folder in sorted(data.iterdir()):
        source, stations = folder / "readings.parquet", folder / "stations.csv"
        if (
            not source.exists()
            or folder.name == "moving_argo"
            or (only and folder.name not in only)
        ):
            continue
        table = pd.read_parquet(source).drop(columns=list(NOT_VARIABLES), errors="ignore")
        record = read(table, stations=stations if stations.exists() else None)
        for number, name in enumerate(record.variables):
            rng = np.random.default_rng([seed, number, len(record.times)])
            whole = screen(quick_part(record, name, rng))
            truth = whole.values[name]
            for kind, choose in GAPS.items():
                visible = np.where(choose(truth.shape, rng), np.nan, truth)
                yield (folder.name, name, kind), screen(whole.with_values({name: visible})), truth


def score(visible, name, truth):
    trials = fill_trials(visible, name, truth, 0.9, [Choice()]).answered()
    if not len(trials.steps):
        return None
    scores = mean_scores(trials)
    rival = min((each for each in RIVALS if each in scores), key=lambda each: scores[each]["mae"])
    ours, theirs = scores[DEFAULT]["mae"], scores[rival]["mae"]
    rounding = 1e-6 * np.nanstd(truth)  # a twin station can be matched exactly
    ratio = (ours + rounding) / (theirs + rounding)
    return {"mae": ours, "rival": rival, "ratio": ratio, "coverage": scores[DEFAULT]["coverage"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    parser.add_argument("--seed", type=int, default=0, help="settings were chosen on other seeds")
    parser.add_argument("--only", nargs="+", help="names of networks")
    arguments = parser.parse_args()
    rows = [
        dict(zip(("network", "variable", "gaps"), names, strict=True)) | found
        for names, visible, truth in cases(arguments.data, arguments.seed, arguments.only)
        if (found := score(visible, names[1], truth))
    ]
    table = pd.DataFrame(rows)
    print_header("gaps", "cases", "median ratio", "worst ratio", "cases over 1.1", "90% cover")
    for kind, own in table.groupby("gaps", sort=False):
        ratios = own["ratio"]
        print_row(
            kind,
            len(own),
            f"{ratios.median():.2f}",
            f"{ratios.max():.2f}",
            int((ratios > 1.1).sum()),
            f"{own['coverage'].mean():.1%}",
        )
    print()
    print_header("network", "variable", "gaps", "ratio", "to", "90% cover")
    for row in table.nlargest(WORST, "ratio").itertuples():
        print_row(
            row.network,
            row.variable,
            row.gaps,
            f"{row.ratio:.2f}",
            row.rival,
            f"{row.coverage:.0%}",
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
