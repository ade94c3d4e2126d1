"""A saved fill model on a record with one new month, beside a refit of the whole record."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import FIELDCAST, load_network, print_header, print_row, run_measured

import fieldcast

SETS = {"aqi36": ("pm25", 365), "germany_pm10": ("pm10", 3 * 365)}
"""Each network's variable, and how many of its last days are used."""
MONTH = pd.Timedelta(days=30)
BLOCK, SHARE = 12, 0.15


def with_hidden_blocks(table, variable):
    """The readings that are seen, and those that are not. aqi36 has its own mask."""
    if "hidden" not in table:
        steps, stations = (pd.factorize(table[key], sort=True)[0] for key in ("time", "station"))
        blocks = np.random.default_rng(0).random((stations.max() + 1, steps.max() // BLOCK + 1))
        table = table.assign(hidden=blocks[stations, steps // BLOCK] < SHARE)
    table = table[["time", "station", variable, "hidden"]].dropna()
    return (table[table["hidden"] == each].drop(columns="hidden") for each in (False, True))


def timed(source, stations, output, **model):
    """The command's seconds."""
    flags = [word for key, path in model.items() for word in (f"--{key.replace('_', '-')}", path)]
    command = [*FIELDCAST, "fill", source, "--stations", stations, "-o", output, *flags]
    return run_measured(command)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", default=list(SETS))
    arguments = parser.parse_args()
    print_header(
        "network", "time against a refit", "MAE against a refit", "against a straight line",
        "90% cover", "earlier fills changed",
    )  # fmt: skip
    for network in arguments.only:
        (variable, days), folder = SETS[network], arguments.data / network
        table, stations = load_network(folder)[0], folder / "stations.csv"
        end = table.dropna(subset=variable)["time"].max()
        table = table[table["time"].between(end - pd.Timedelta(days=days), end, "right")]
        seen, hidden = with_hidden_blocks(table, variable)
        with tempfile.TemporaryDirectory() as scratch:
            whole, output, model = (
                Path(scratch, name) for name in ("a.parquet", "b.parquet", "m.npz")
            )
            seen.to_parquet(whole)
            first = fieldcast.fill(
                seen[seen["time"] <= end - MONTH], stations=stations, save_model=model
            )
            refit_seconds, refit = timed(whole, stations, output), pd.read_parquet(output)
            seconds, kept = timed(whole, stations, output, using=model), pd.read_parquet(output)
        keys, test = ["time", "station"], hidden[hidden["time"] > end - MONTH]
        line = kept["value"].where(kept["observed"]).groupby(kept["station"])
        kept["line"] = line.transform(lambda own: own.interpolate(limit_direction="both"))
        cells = (
            test.merge(kept)
            .merge(refit[[*keys, "value"]], on=keys, suffixes=("", "_refit"))
            .dropna(subset=["value", "value_refit"])
        )
        ours, theirs, straight = (
            (cells[column] - cells[variable]).abs().mean()
            for column in ("value", "value_refit", "line")
        )
        earlier = first.query("not observed").dropna(subset="value").merge(kept, on=keys)
        print_row(
            f"{network} {variable}",
            f"{seconds / refit_seconds:.2f}",
            f"{ours / theirs:.3f}",
            f"{ours / straight:.2f}",
            f"{cells[variable].between(cells['lower'], cells['upper']).mean():.1%}",
            f"{(earlier['value_x'] != earlier['value_y']).mean():.0%}",
        )


if __name__ == "__main__":
    main()
