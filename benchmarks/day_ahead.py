"""24 hours ahead: python benchmarks/day_ahead.py DATA [--peer-python PYTHON]"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import load_grid, print_header, print_row
from replay import coverage, replay

from fieldcast.analysis.backtest.forecast import trivial_forecasts
from fieldcast.analysis.baselines import last_readings

SETS = (
    ("aqi36", "pm25", (48,)),
    ("beijing12", "pm25", (48, 240)),
    ("beijing12", "o3", (48,)),
    ("beijing12", "temp", (48,)),
)
"""With the numbers of origins at which the peers, which are slow, are run."""
HORIZON = 24
PEER_HISTORY = 28 * 24


def peer_forecasts(python, histories):
    """AutoETS and MSTL by leads by stations by origins."""
    with tempfile.TemporaryDirectory() as folder:
        given, made = Path(folder, "histories.npy"), Path(folder, "forecasts.npy")
        np.save(given, histories)
        script = Path(__file__).with_name("forecast_peers.py")
        subprocess.run([python, script, given, made, str(HORIZON)], check=True)
        return np.load(made)


def scores(forecast, truth):
    """RMSE and MAE over all leads, and the RMSE at the last."""
    errors = forecast - truth
    rmse = [np.sqrt(np.nanmean(each**2)) for each in (errors, errors[-1])]
    return f"{rmse[0]:.2f} / {np.nanmean(np.abs(errors)):.2f} / {rmse[1]:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", help="A Python that has statsforecast.")
    arguments = parser.parse_args()
    print_header(
        "data",
        "origins",
        "persistence",
        "yesterday",
        "AutoETS",
        "MSTL",
        "fieldcast",
        "90% cover, by lead",
    )
    for network, variable, samples in SETS:
        readings, values = load_grid(arguments.data / network, variable)
        steps, leads = values.shape[1], np.arange(1, HORIZON + 1)[:, None]
        origins = np.arange(int(0.6 * steps), steps - HORIZON)
        ours, filled = replay(readings, values, HORIZON, origins), last_readings(values)
        truth = values[:, origins + leads].swapaxes(0, 1)
        simple = trivial_forecasts(values, readings.step, origins, leads[:, 0])
        trivial = [np.moveaxis(simple[name], 0, -1) for name in ("persistence", "yesterday")]
        covered = [coverage(ours[:, lead], truth[lead]) for lead in range(HORIZON)]
        print_row(
            f"{network} {variable}",
            f"all {len(origins):,}",
            *(scores(each, truth) for each in trivial),
            *("", ""),
            scores(ours[0], truth),
            f"{min(covered):.1%} to {max(covered):.1%}",
        )
        for count in samples if arguments.peer_python else ():
            # Spread evenly over the days, and over the hours of the day.
            days = np.linspace(0, len(origins) // 24 - 1, count).astype(int)
            some = 24 * days + np.arange(count) * 7 % 24
            histories = filled[:, origins[some, None] + np.arange(1 - PEER_HISTORY, 1)]
            peers = peer_forecasts(arguments.peer_python, histories)
            forecasts = *(each[..., some] for each in trivial), *peers, ours[0][..., some]
            print_row("", count, *(scores(each, truth[..., some]) for each in forecasts), "")


if __name__ == "__main__":
    main()
