"""24 hours ahead: python benchmarks/day_ahead.py DATA [--peer-python PYTHON]"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from common import load_grid, print_header, print_row
from replay import coverage, last_readings, replay

SETS = (("aqi36", "pm25"), *(("beijing12", name) for name in ("pm25", "o3", "temp")))
HORIZON = 24
PEER_ORIGINS = 48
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
    peers = ["AutoETS", "MSTL"] if arguments.peer_python else []
    print_header("data", "persistence", "yesterday", *peers, "fieldcast", "90% cover, by lead")
    for network, variable in SETS:
        readings, values = load_grid(arguments.data / network, variable)
        steps, leads = values.shape[1], np.arange(1, HORIZON + 1)[:, None]
        origins = np.arange(int(0.6 * steps), steps - HORIZON)
        ours = replay(readings, values, HORIZON, origins)
        truth = values[:, origins + leads].swapaxes(0, 1)
        covered = [coverage(ours[:, lead], truth[lead]) for lead in range(HORIZON)]

        # The peers are slow, so all are scored at origins that fall on each hour of the day twice.
        days = np.linspace(0, len(origins) // 24 - 1, PEER_ORIGINS).astype(int)
        some = 24 * days + np.arange(PEER_ORIGINS) * 7 % 24
        filled, at = last_readings(values), origins[some]
        forecasts = [filled[:, at][None], filled[:, at + leads - 24].swapaxes(0, 1)]
        if peers:
            histories = filled[:, at[:, None] + np.arange(1 - PEER_HISTORY, 1)]
            forecasts += list(peer_forecasts(arguments.peer_python, histories))
        print_row(
            f"{network} {variable}",
            *(scores(each, truth[..., some]) for each in (*forecasts, ours[0][..., some])),
            f"{min(covered):.1%} to {max(covered):.1%}",
        )


if __name__ == "__main__":
    main()
