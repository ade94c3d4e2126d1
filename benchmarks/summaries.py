"""Monthly means and days above a limit on beijing12, with 30% hidden in long gaps."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import load_grid, print_header, print_row

from fieldcast.analysis.summarize import summarize_record
from fieldcast.options.verbs import SummarizeOptions
from fieldcast.screening.screen import screen

CASES = {"pm25": ("mean", 75), "o3": ("max-8h", 160)}
"""China's daily limits (GB 3095-2012, grade II), in µg/m³."""
SHARE, SHORTEST, LONGEST = 0.3, 24, 14 * 24
LEAST_CAPTURE = 0.95


def hide_long_gaps(values, rng):
    hidden = np.zeros(values.shape, bool)
    for row in hidden:
        while row.mean() < SHARE:
            start = rng.integers(len(row))
            row[start : start + rng.integers(SHORTEST, LONGEST + 1)] = True
    return np.where(hidden, np.nan, values)


def compare(readings, variable, seed):
    """The estimates beside the whole record's, in months that had few gaps and lost some."""
    daily, limit = CASES[variable]
    options = SummarizeOptions(period="month", daily=daily, above=limit)
    truth = pd.DataFrame(readings.values[variable].T).interpolate(limit_direction="both")
    whole = screen(readings.with_values({variable: truth.to_numpy().T}))
    visible = hide_long_gaps(readings.values[variable], np.random.default_rng(seed))
    tables = [
        summarize_record(each, options).table.set_index(["statistic", "station", "time"])
        for each in (screen(readings.with_values({variable: visible})), whole)
    ]
    capture = pd.DataFrame(
        np.isfinite(readings.values[variable].T), readings.times, list(readings.stations)
    )
    capture = capture.resample("MS").mean().T.stack().rename_axis(["station", "time"])
    table = tables[0].assign(truth=tables[1]["value"]).join(capture.rename("own_capture"))
    kept = (table["own_capture"] >= LEAST_CAPTURE) & (
        table["capture"] < table["own_capture"] - 0.02
    )
    return table[kept]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds beijing12/")
    parser.add_argument("--variables", nargs="+", default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_header(
        "variable", "statistic", "months", "MAE", "observed only", "ratio", "90% cover",
    )  # fmt: skip
    for variable in arguments.variables:
        readings, _ = load_grid(arguments.data / "beijing12", variable)
        for statistic, rows in compare(readings, variable, arguments.seed).groupby("statistic"):
            truth, known = rows["truth"], rows["observed_only"].notna()
            ours, theirs = (
                (rows[column] - truth)[known].abs().mean() for column in ("value", "observed_only")
            )
            covered = truth.between(rows["lower"], rows["upper"])
            print_row(
                variable,
                statistic,
                len(rows),
                f"{ours:.2f}",
                f"{theirs:.2f}",
                f"{ours / theirs:.2f}",
                f"{covered.mean():.1%}",
            )


if __name__ == "__main__":
    main()
