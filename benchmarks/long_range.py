"""Forecasts far ahead, of tides and of running totals: python benchmarks/long_range.py DATA"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row

import fieldcast
from fieldcast.online.field.cycles import TIDES

WEEK, THREE_MONTHS = 168, 2160
TOTALS = (
    ("trentino", "precip"),
    ("irish_wind", "wind_speed"),
    ("navarra_solar", "radiation"),
    ("camels_fr", "discharge"),
    ("madrid_air", "no2"),
    ("stockholm_daily", "no2"),
)


def load_wide(folder, variable):
    readings = pd.read_parquet(folder / "readings.parquet")
    return readings.pivot(index="time", columns="station", values=variable)


def scored(seen, truth):
    """The forecast's errors, and whether its intervals hold. Both are NaN with no truth."""
    table = fieldcast.forecast(seen, horizon=len(truth))
    value, lower, upper = (
        table.pivot(index="time", columns="station", values=each).reindex_like(truth)
        for each in ("value", "lower", "upper")
    )
    holds = ((lower <= truth) & (truth <= upper)).astype(float).where(truth.notna())
    return (value - truth).abs().to_numpy(), holds.to_numpy()


def harmonics(seen, steps):
    """Least squares on the forecaster's own constituents, as hours by stations."""
    angles = 2 * np.pi * np.arange(len(seen) + steps)[:, None] / [24, 12, 8, 6, *TIDES.values()]
    waves = np.column_stack([np.ones(len(angles)), np.cos(angles), np.sin(angles)])
    past, ahead = np.split(waves, [len(seen)])
    fits = [np.linalg.lstsq(past[y == y], y[y == y])[0] for y in seen.to_numpy().T]
    return ahead @ np.transpose(fits)


def tides(data):
    levels = load_wide(data / "tides", "tide_height").asfreq("h")
    print_header("week from", "least squares", "fieldcast", "90% cover")
    weeks = []
    for end in range(THREE_MONTHS, len(levels) - WEEK, WEEK):
        seen, truth = levels[end - THREE_MONTHS : end], levels[end : end + WEEK]
        baseline = np.abs(harmonics(seen, WEEK) - truth.to_numpy())
        weeks.append([np.nanmean(each) for each in (baseline, *scored(seen, truth))])
        print_row(truth.index[0].date(), *"{:.3f} {:.3f} {:.0%}".format(*weeks[-1]).split())
    print_row("all", *"{:.3f} {:.3f} {:.0%}".format(*np.mean(weeks, axis=0)).split())


def totals(data):
    print_header("total of", "persistence", "straight line", "fieldcast", "90% cover")
    for network, variable in TOTALS:
        table = load_wide(data / network, variable)
        table = table[table.count().nlargest(4).index].interpolate().fillna(0).clip(lower=0)
        days, trials = table.resample("D").sum(), []
        for start in np.linspace(0, len(days) - 150, 8).astype(int):
            total = days[start : start + 150].cumsum()
            seen, truth = total[:60], total[60:]
            rise = (truth - seen.iloc[-1]).to_numpy()
            line = np.outer(np.arange(1, 91), (seen.iloc[-1] - seen.iloc[0]) / 59)
            trials.append(
                [np.mean(each) for each in (rise, abs(rise - line), *scored(seen, truth))]
            )
        *errors, cover = np.mean(trials, axis=0)
        print_row(f"{network} {variable}", *(f"{each:,.0f}" for each in errors), f"{cover:.0%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    folder = parser.parse_args().data
    tides(folder)
    print()
    totals(folder)
