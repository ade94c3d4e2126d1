"""The main job on a simulated network, scored against the simulation's truth."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from fieldcast.analysis.backtest.fill import judge_fills
from fieldcast.analysis.backtest.scores import DEFAULT, mean_scores
from fieldcast.api.fill import fill_summary, with_gap_columns
from fieldcast.api.reporting import Call, own_backtest
from fieldcast.cli.summaries import fill_lines
from fieldcast.data.errors import InputError
from fieldcast.data.estimates import Request
from fieldcast.data.progress import Progress
from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.files import write_table
from fieldcast.io.write.tables import long_table, readings_table, stations_table
from fieldcast.models.fill.model import fit_for
from fieldcast.models.fill.target import Gaps
from fieldcast.models.protocol import Choice
from fieldcast.options.verbs import FillOptions
from fieldcast.report.results import draw_fill
from fieldcast.screening.screen import screen
from fieldcast.store.atomic import replacing


def run_demo(folder: Path, seed: int, progress: Progress) -> dict[str, Any]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Choose another folder.") from None
    simulated, truth = simulate_network(seed=seed)
    record, options = screen(simulated), FillOptions(seed=seed, progress=progress)
    gaps = Gaps(record)
    model = fit_for(gaps, Choice(seed=seed), progress)
    prediction = model.predict(gaps)
    filled = with_gap_columns(prediction.estimates(Request()), model, gaps, options)
    tables = {
        "simulated_readings.csv": readings_table(record),
        "simulated_stations.csv": stations_table(record),
        "simulated_filled.csv": long_table(filled),
    }
    for name, table in tables.items():
        write_table(table, folder / name)
    title = "Simulated PM2.5 network (µg/m³), filled by fieldcast"
    with replacing(folder / "simulated_filled.png") as file:
        draw_fill(filled, truth.values["pm25"], title).savefig(file, format="png")
    call, test = (
        Call.of("demo", "A simulated network", options),
        own_backtest("fill", options, "auto"),
    )
    call.write(folder / "report.html", record, Request(), test, fills=filled.columns)

    scored = prediction.estimates(Request(is_scored=True)).columns["pm25"]
    trials = judge_fills(record, "pm25", truth.values["pm25"], {DEFAULT: scored})
    scores = mean_scores(trials)
    return {
        **fill_summary(model, gaps, options.level),
        "simulated": True,
        "stations": len(record.stations),
        "steps": len(record.times),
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
