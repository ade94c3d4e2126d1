"""Fills of one station with and without its drivers, beside a straight line and the peers."""

import argparse
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from common import print_header, print_row

import fieldcast

HIDDEN_SHARE = 0.15
WEATHER = ("Rg", "Tair", "VPD")


@dataclass(frozen=True)
class Case:
    folder: str
    variable: str
    drivers: tuple[str, ...]
    gap: int
    peer: str | None = None


CASES = {
    "rivers": Case("camels_fr", "discharge", ("precip",), 20),
    "wells": Case("swiss_groundwater", "head", ("precip", "temp"), 60, "pastas"),
    **{flux: Case("flux_tharandt", flux, WEATHER, 240, "hesseflux") for flux in ("NEE", "LE", "H")},
}


def choose_gaps(steps, length, rng):
    """Hide blocks of one length, which never touch each other or the record's ends."""
    slots, hidden = np.arange(length, steps - 2 * length, 2 * length), np.zeros(steps, bool)
    for slot in rng.choice(slots, int(HIDDEN_SHARE * steps / length), replace=False):
        hidden[slot + rng.integers(length // 2 + 1) :][:length] = True
    return hidden


def peer_fills(python, peer, table):
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(folder, "in.parquet"), Path(folder, "out.parquet")
        table.to_parquet(source)
        script = Path(__file__).with_name("driver_peers.py")
        subprocess.run([python, script, peer, source, target], check=True)
        return dict(pd.read_parquet(target).reindex(table.index).items())


def score(case, station, rng, peer_python):
    """Return each method's MAE at one station, and the cover of fieldcast's 90% intervals."""
    table = station.set_index("time")[[case.variable, *case.drivers]]
    truth = table[case.variable].copy()
    hidden = choose_gaps(len(table), case.gap, rng) & truth.notna()
    table.loc[hidden, case.variable] = np.nan

    def filled(drivers):
        data = table.reset_index().assign(station="alone")
        return fieldcast.fill(data, variables=case.variable, driver=drivers).set_index("time")

    driven = filled(case.drivers)
    fills = {
        "straight line": table[case.variable].interpolate(),
        "fieldcast without drivers": filled(())["value"],
        "fieldcast": driven["value"],
    }
    if case.peer and peer_python:
        fills |= peer_fills(peer_python, case.peer, table)
    errors = pd.DataFrame(fills).sub(truth, axis=0)[hidden].dropna().abs().mean()
    return errors, truth.between(driven["lower"], driven["upper"])[hidden].mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds the data sets")
    parser.add_argument("--peer-python", help="a Python that has the group driver-benchmarks")
    parser.add_argument("--case", action="append", choices=CASES, help="run only these")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print_header("case", "method", "MAE", "against the line", "fieldcast wins", "90% cover")
    for name in arguments.case or CASES:
        case, rng = CASES[name], np.random.default_rng(arguments.seed)
        readings = pd.read_parquet(arguments.data / case.folder / "readings.parquet")
        stations = [each for _, each in readings.groupby("station")]
        # The method was developed on the other stations. A lone tower gets three masks instead.
        scores = [
            score(case, each, rng, arguments.peer_python) for each in stations[1::2] or stations * 3
        ]
        errors = pd.DataFrame([each for each, _ in scores])
        for method, own in errors.items():
            ratio, is_ours = (own / errors["straight line"]).mean(), method == "fieldcast"
            wins = "" if is_ours else f"{(errors['fieldcast'] < own).sum()} of {len(own)}"
            cover = f"{np.mean([each for _, each in scores]):.1%}" if is_ours else ""
            print_row(name, method, f"{own.mean():.3g}", f"{ratio:.3f}", wins, cover)


if __name__ == "__main__":
    main()
