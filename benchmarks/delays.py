"""Delays: planted ones, the wind across Ireland, and a river, with what they do for a fill."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from common import fill_record, load_grid, print_header, print_row
from scipy import fft, signal

import fieldcast
from fieldcast.data.gaps import linear_in_time
from fieldcast.screening.screen import screen

PLANTED = {"a": 0, "b": 0.5, "c": 1.3, "d": 2.75, "e": 4, "f": 6}
RIVER_HOURS = {"lees_ferry": 0, "grand_canyon": 19, "diamond_creek": 44}
HOLE, HOLES = 36 * 4, 20


def planted(steps, noise, rng):
    """Red noise and a daily cycle, delayed; each station has its own noise and gaps."""

    def red(*shape):
        return signal.lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], rng.standard_normal(shape))

    length, delays = steps + 200, np.array(list(PLANTED.values()))
    common = red(length) + 0.5 * np.sin(2 * np.pi * np.arange(length) / 24)
    turns = np.exp(-2j * np.pi * fft.rfftfreq(length) * delays[:, None])
    values = fft.irfft(fft.rfft(common) * turns, length)[:, 100:-100]
    values += noise * (red(*values.shape) + rng.standard_normal(values.shape)) / np.sqrt(2)
    holes = np.repeat(rng.random((len(delays), steps // 10)) < 0.1, 10, axis=1)
    values[holes | (rng.random(values.shape) < 0.05)] = np.nan
    times = pd.date_range("2024-01-01", periods=steps, freq="h", name="time")
    order = rng.permutation(len(delays))  # so that the names' order says nothing of the sign
    names = [f"{place}{name}" for place, name in zip(order, PLANTED, strict=True)]
    return pd.DataFrame(values.T, times, names)


def score_planted():
    print_header(
        "steps", "noise", "pairs found", "median error", "largest", "right sign", "covered"
    )
    for steps, noise in ((500, 0.2), (2000, 1.0)):
        rows = []
        for seed in range(10):
            frame = planted(steps, noise, np.random.default_rng(seed))
            for lead in fieldcast.explain(frame).summary["variables"]["value"]["leads"]:
                truth = PLANTED[lead["follower"][-1]] - PLANTED[lead["leader"][-1]]
                delay, lower, upper = (lead[end]["steps"] for end in ("delay", "lower", "upper"))
                rows.append((abs(delay - truth), truth > 0, lower <= truth <= upper))
        errors, signs, covered = np.transpose(rows)
        shares = f"{signs.mean():.0%}", f"{covered.mean():.0%}"
        found = f"{len(rows)} of 150"
        print_row(steps, noise, found, f"{np.median(errors):.2f}", f"{errors.max():.2f}", *shares)


def real_delays(folder):
    stations = pd.read_csv(folder / "stations.csv", index_col="station")
    found = fieldcast.explain(folder / "readings.parquet", stations=folder / "stations.csv")
    (result,) = found.summary["variables"].values()
    print()
    print_header(folder.name, "longitude", "hours behind the first", "90% interval")
    for each in result["delays"]:
        delay, lower, upper = (f"{each[end]['hours']:.1f}" for end in ("delay", "lower", "upper"))
        name = each["follower"]
        print_row(name, f"{stations['lon'][name]:.1f}", delay, f"{lower} to {upper}")
    hours = pd.Series({each["follower"]: each["delay"]["hours"] for each in result["delays"]})
    print(f"\ncorrelation of delay and longitude: {hours.corr(stations['lon']):.2f}")


def regression(visible, row, upstream, lag):
    earlier = pd.Series(linear_in_time(visible)[upstream]).shift(lag).bfill().to_numpy()
    known = np.isfinite(visible[row])
    return np.polynomial.Polynomial.fit(earlier[known], visible[row, known], 1)(earlier)


def fill_river(folder):
    readings, truth = load_grid(folder, "discharge")
    rows = {name: readings.stations.index(name) for name in RIVER_HOURS}
    print()
    print_header("hidden gauge", "method", "MAE", "against fieldcast")
    for seed, name in enumerate(list(RIVER_HOURS)[1:]):
        row, visible, spell = rows[name], truth.copy(), truth.shape[1] // (HOLES + 1)
        offsets = np.random.default_rng(seed).integers(spell - HOLE, size=HOLES)
        for start in spell // 2 + spell * np.arange(HOLES) + offsets:
            visible[row, start : start + HOLE] = np.nan
        record = screen(readings.with_values({"discharge": visible}))
        estimates = {"fieldcast": fill_record(record, "auto")[0][row]}
        for other, hours in RIVER_HOURS.items():
            if (lag := 4 * (RIVER_HOURS[name] - hours)) > 0:
                estimates[f"regression on {other}"] = regression(visible, row, rows[other], lag)
        estimates["straight line"] = linear_in_time(visible)[row]
        hidden = np.isnan(visible[row]) & np.isfinite(truth[row])
        errors = {how: np.abs(each - truth[row])[hidden].mean() for how, each in estimates.items()}
        for method, error in errors.items():
            print_row(name, method, f"{error:.2f}", f"{error / errors['fieldcast']:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds one folder a network")
    data = parser.parse_args().data
    score_planted()
    real_delays(data / "irish_wind")
    real_delays(data / "rivers")
    fill_river(data / "rivers")
