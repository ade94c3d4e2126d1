"""SaQC's and ioos_qc's standard tests on the Logan River's readings. `faults.py` runs this.

Neither has default thresholds. Each is run with the middle one of each list below, and again with
the thresholds that give the best F1 on the other four sites' labels.
"""

import itertools
import sys
import warnings

import numpy as np
import pandas as pd
import saqc
from ioos_qc import qartod

RANGES = {
    "temp": [(-5, 50), (-2, 30), (-0.5, 22)],
    "cond": [(0, 100_000), (50, 2_500), (150, 1_000)],
    "ph": [(0, 14), (6, 10), (7.5, 9.3)],
    "do": [(0, 50), (3, 20), (6, 15)],
}
"""The sensor's span, what a river can have, and what this river usually has."""
JUMPS = {"temp": 1.0, "cond": 50.0, "ph": 0.2, "do": 0.5}
JUMP_FACTORS, FLAT_HOURS, LOF_THRESHOLDS = (0.3, 1, 3), (3, 8, 24), (1.5, 2, 3)


def ioos_tests(series, name):
    """Return each test's flags, for each of its three settings."""
    values, times, jumps = (
        series.to_numpy(),
        series.index.to_numpy(),
        np.multiply(JUMP_FACTORS, JUMPS[name]),
    )
    results = [
        [qartod.gross_range_test(values, span) for span in RANGES[name]],
        [qartod.flat_line_test(values, times, 3600 * h, 3600 * h, 1e-6) for h in FLAT_HOURS],
        [qartod.spike_test(values, jump, 2 * jump) for jump in jumps],
        [qartod.rate_of_change_test(values, times, 2 * jump / 900) for jump in jumps],
    ]
    raised = qartod.QartodFlags.SUSPECT, qartod.QartodFlags.FAIL
    return np.array([[np.isin(each, raised) for each in test] for test in results])


def saqc_tests(series, name):
    qc = saqc.SaQC(series.rename("x").to_frame())
    results = [
        [qc.flagRange("x", min=low, max=high) for low, high in RANGES[name]],
        [qc.flagConstants("x", thresh=1e-6, window=f"{h}h", min_periods=4 * h) for h in FLAT_HOURS],
        [qc.flagUniLOF("x", thresh=threshold) for threshold in LOF_THRESHOLDS],
    ]
    return np.array([[each.flags["x"].to_numpy() > 0 for each in test] for test in results])


def f1(flagged, removed):
    return 2 * np.sum(flagged & removed) / max(flagged.sum() + removed.sum(), 1)


def main(given, found):
    warnings.simplefilter("ignore")
    table, columns = pd.read_parquet(given), {}
    for (peer, run), name in itertools.product(
        {"SaQC": saqc_tests, "ioos_qc": ioos_tests}.items(), RANGES
    ):
        sites = [own.sort_values("time") for _, own in table.dropna(subset=name).groupby("station")]
        rows = pd.concat(sites)
        tests = np.concatenate(
            [run(own.set_index("time")[name].astype(float), name) for own in sites], axis=2
        )
        # A fourth setting turns a test off.
        tests = np.pad(tests, [(0, 0), (0, 1), (0, 0)])
        choices = itertools.product(range(4), repeat=len(tests))
        unions = [tests[range(len(tests)), choice].any(axis=0) for choice in choices]
        removed, tuned = (rows[f"{name}_removed"] == 1).to_numpy(), np.zeros(len(rows), bool)
        for site in rows["station"].unique():
            own = (rows["station"] == site).to_numpy()
            tuned[own] = unions[np.argmax([f1(each[~own], removed[~own]) for each in unions])][own]
        for way, flagged in {
            "fixed thresholds": tests[:, 1].any(axis=0),
            "tuned on other sites": tuned,
        }.items():
            columns[f"{peer}, {way}|{name}"] = pd.Series(flagged, rows.index).reindex(
                table.index, fill_value=False
            )
    pd.DataFrame(columns).to_parquet(found)


if __name__ == "__main__":
    main(*sys.argv[1:])
