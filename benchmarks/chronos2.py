"""Forecasts beside Chronos-2: python benchmarks/chronos2.py DATA --peer-python PYTHON"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from common import print_header, print_row, read
from series import PROBABILITIES, SCORED, crps, origins_in, scored_table
from threadpoolctl import threadpool_limits

from fieldcast.data.estimates import Request
from fieldcast.models.forecast.layout import Leads
from fieldcast.models.forecast.model import ForecastModel
from fieldcast.models.protocol import Choice

TIMED_STEPS, TIMED_ORIGINS = 256, 2


def chronos(python, table, origins, horizon, made):
    """Quantiles by origins by stations by leads, and the CPU seconds of one forecast."""
    if not made.exists():
        with tempfile.TemporaryDirectory() as folder:
            given, script = Path(folder, "given.npz"), Path(__file__).with_name("chronos_peer.py")
            np.savez(given, values=table.to_numpy().T, origins=origins, horizon=horizon)
            subprocess.run([python, script, given, made], check=True, stderr=subprocess.DEVNULL)
    with np.load(made) as found:
        return found["quantiles"], float(found["seconds"])


def record_of(data, series, table):
    long = table.stack().dropna().rename(series.variable).reset_index()
    stations = data / series.network / "stations.csv"
    # A whole record's screening would look at the future, so no reading is rejected.
    return read(long, stations=stations if stations.exists() else None, reject="none")


def ours(record, table, origins, horizon):
    """As `chronos` gives them, after the 5% and before the 95% quantile."""
    model = ForecastModel.for_record(record, Choice(), horizon, learns_maps=False)
    stops = record.clock.steps_at(table.index[origins])[0].tolist()
    found, wanted = [], np.r_[0.05, PROBABILITIES, 0.95]
    for step in model.run(record.rows, stops=stops):
        if step in stops:
            prediction = model.predict(Leads(horizon))
            ((_, _, distribution),) = prediction.blocks()
            found.append(np.full((len(wanted), table.shape[1], horizon), np.nan))
            rows = table.columns.get_indexer(prediction.places.names)
            found[-1][:, rows] = distribution.quantiles(wanted)
    return np.stack(found, axis=1)


def seconds_a_step(record, horizon):
    """The CPU time of an update and a forecast, as a stream makes them, over the last steps."""
    model, rows = ForecastModel.for_record(record, Choice(), horizon), record.rows
    last = rows.since(rows.last_step - TIMED_STEPS + 1)
    for _ in model.run(rows[: len(rows) - len(last)]):
        pass
    started = time.process_time()
    with threadpool_limits(1):
        for step, own in last.by_step():
            model.observe(step, own, judge=True, monitors=True)
            model.predict(Leads(horizon)).estimates(Request())
    return (time.process_time() - started) / len(np.unique(last.steps))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", required=True, help="A Python that has Chronos.")
    parser.add_argument("--keep", type=Path, help="A folder that keeps Chronos's forecasts.")
    parser.add_argument("--no-times", action="store_true", help="Score, and time nothing.")
    arguments = parser.parse_args()
    names = "persistence", "seasonal naive", "Chronos-2", "fieldcast", "MAE ratio", "CRPS ratio"
    print_header("series", "horizon", *names, "90% cover", "CPU ms", "times less than Chronos-2")
    ratios = []
    for series in SCORED:
        table, horizon = scored_table(arguments.data, series), series.horizon
        origins, leads = origins_in(table, horizon), np.arange(1, horizon + 1)
        record, cost = record_of(arguments.data, series, table), ["", ""]
        with tempfile.TemporaryDirectory() as folder:
            made = Path(arguments.keep or folder, f"{series.network}-{series.variable}.npz")
            theirs, _ = chronos(arguments.peer_python, table, origins, horizon, made)
            if not arguments.no_times:
                few, made = origins[-TIMED_ORIGINS:], Path(folder, "timed.npz")
                _, peer_seconds = chronos(arguments.peer_python, table, few, horizon, made)
                seconds = seconds_a_step(record, horizon)
                cost = [f"{1000 * seconds:.1f}", f"{peer_seconds / seconds:.0f}"]
        own, filled = ours(record, table, origins, horizon), table.ffill().to_numpy()
        truth = table.to_numpy()[origins[:, None] + leads].swapaxes(1, 2)
        truth[np.isnan(own[0])] = np.nan  # a station that has not yet begun
        seasonal = filled[origins[:, None] - -leads % series.season].swapaxes(1, 2)
        points = filled[origins, :, None], seasonal, theirs[4], own[5]
        errors = [np.nanmean(np.abs(each - truth)) for each in points]
        ratios.append([errors[3] / errors[2], crps(own[1:-1], truth) / crps(theirs, truth)])
        covered = ((own[0] <= truth) & (truth <= own[-1]))[np.isfinite(truth)].mean()
        cells = [f"{each:.4g}" for each in errors] + [f"{each:.3f}" for each in ratios[-1]]
        label = f"{series.network} {series.variable}", f"{horizon} of {series.step}"
        print_row(*label, *cells, f"{covered:.0%}", *cost)
    means = np.exp(np.log(ratios).mean(axis=0))
    print_row("geometric mean", *[""] * 5, *(f"{each:.3f}" for each in means), "", "", "")


if __name__ == "__main__":
    main()
