"""beijing12's PM2.5, hidden for days at a station, filled alone and with the other variables."""

import argparse
from pathlib import Path

import numpy as np
from common import print_header, print_row, read

from fieldcast.analysis.backtest.fill import fill_trials
from fieldcast.analysis.backtest.scores import mean_scores
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import screen

BLOCK, SHARE = 72, 0.1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds beijing12/")
    folder = parser.parse_args().data / "beijing12"
    readings = read(folder / "readings.parquet", stations=folder / "stations.csv")
    truth, (stations, steps) = readings.values["pm25"], readings.values["pm25"].shape
    blocks = np.random.default_rng(0).random((stations, steps // BLOCK + 1)) < SHARE
    hidden = np.repeat(blocks, BLOCK, axis=1)[:, :steps]
    down = {name: np.where(hidden, np.nan, each) for name, each in readings.values.items()}
    but_pm10 = {name: each for name, each in readings.values.items() if name != "pm10"}
    print_header("the station's other sensors", "MAE", "against PM2.5 alone", "90% cover")
    alone = None
    for name, others in {
        "not in the file": {},
        "working": readings.values,
        "working, without PM10": but_pm10,
        "down too": down,
    }.items():
        visible = screen(readings.with_values({**others, "pm25": down["pm25"]}))
        scores = mean_scores(fill_trials(visible, "pm25", truth, 0.9, [Choice()]))
        own = scores.pop("fieldcast")
        alone = alone or own["mae"]
        print_row(name, f"{own['mae']:.2f}", f"{own['mae'] / alone:.2f}", f"{own['coverage']:.1%}")
    for method, score in scores.items():
        print_row(f"({method})", f"{score['mae']:.2f}", f"{score['mae'] / alone:.2f}", "")


if __name__ == "__main__":
    main()
