"""The main job on a simulated network, scored against the simulation's truth."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fieldcast.analysis.backtest.fill import judge_fills
from fieldcast.analysis.backtest.options import BacktestOptions
from fieldcast.analysis.backtest.scores import DEFAULT, mean_scores
from fieldcast.api.reporting import Call, survey_of
from fieldcast.cli.messages import fill_lines
from fieldcast.data.atomic import replacing
from fieldcast.data.errors import InputError
from fieldcast.data.progress import Progress
from fieldcast.data.question import Question
from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.files import write_table
from fieldcast.report.picture import draw_fill
from fieldcast.tasks.fill import fill_readings
from fieldcast.tasks.fill_variable import FillOptions
from fieldcast.tasks.tables import readings_table, stations_table


def run_demo(folder: Path, seed: int, progress: Progress) -> dict[str, Any]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    readings, truth = simulate_network(seed=seed)
    filled = fill_readings(readings, FillOptions(seed=seed, is_scored=True), progress)
    tables: dict[str, pd.DataFrame] = {
        "simulated_readings.csv": readings_table(readings),
        "simulated_stations.csv": stations_table(readings),
        "simulated_filled.csv": filled.table,
    }
    for name, table in tables.items():
        write_table(table, folder / name)
    title = "Simulated PM2.5 network (µg/m³), filled by fieldcast"
    with replacing(folder / "simulated_filled.png") as file:
        draw_fill(filled.table, truth.values["pm25"], filled.summary["level"], title).savefig(
            file, format="png"
        )
    call = Call.of(
        "demo", {"data": "A simulated network", "seed": seed, "report": folder / "report.html"}
    )
    test = BacktestOptions.brief("fill", 0.9, {}, seed)
    call.write(survey_of(readings, Question(), test, fills=filled.results), progress)
    trials = judge_fills(readings, "pm25", truth.values["pm25"], {DEFAULT: filled.results["pm25"]})
    scores = mean_scores(trials)
    return {
        **filled.summary,
        "simulated": True,
        "stations": len(readings.stations),
        "steps": len(readings.times),
        "against_truth": {
            "cells": len(trials.steps),
            "mae": scores[DEFAULT]["mae"],
            "linear_mae": scores["linear interpolation"]["mae"],
            "inverse_distance_mae": scores["inverse distance"]["mae"],
            "coverage": scores[DEFAULT]["coverage"],
        },
        "files": [str(folder / name) for name in (*tables, "simulated_filled.png", "report.html")],
    }


def demo_lines(summary: Mapping[str, Any]) -> Iterator[str]:
    score = summary["against_truth"]
    yield (
        f"A simulated network of {summary['stations']} stations, with {summary['steps']:,} hours "
        "of PM2.5."
    )
    yield from fill_lines(summary)
    yield (
        f"Mean absolute error against the simulated truth: {score['mae']:.2f} (linear "
        "interpolation: "
        f"{score['linear_mae']:.2f}, inverse distance: {score['inverse_distance_mae']:.2f})."
    )
    yield f"The {summary['level']:.0%} intervals hold {score['coverage']:.0%} of the true values."
    yield from (f"Wrote {path}" for path in summary["files"])
