"""How well the screening finds faults, and what it costs.

python benchmarks/faults.py DATA [planted] [events] [fills] [logan] [speed] [--peers PYTHON]

DATA has a folder for each network. PYTHON is that of an environment with the dependency group
`fault-benchmarks`, which runs SaQC and ioos_qc for `logan`.
"""

import argparse
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from common import FIELDCAST, fill_record, print_header, print_row, read, run_measured

from fieldcast.data.gaps import linear_in_time
from fieldcast.data.rejection import FLAGS, Rejection
from fieldcast.data.simulate import simulate_network
from fieldcast.screening.neighbours import NeighbourTest
from fieldcast.screening.screen import screen

NETWORKS = {
    "aqi36": "pm25",
    "beijing12": "no2",
    "germany_pm10": "pm10",
    "trentino": "tmax",
    "irish_wind": "wind_speed",
}
KINDS = ("code", "spike", "frozen", "offset", "gain", "drift", "clock")
SEEDS = range(14)
"""The thresholds were chosen on seeds from 100 up."""
MOST_STATIONS, MOST_STEPS = 40, 4_400
STUDIED_SITES = ("BlackSmithFork", "MainStreet")
"""The Logan River's sites whose labels were looked at while the rules were written."""
EVENTS = {
    "the Fourth of July": ("purpleair_la", "pm25"),
    "floods": ("camels_fr", "discharge"),
    "storms": ("emilia_rain", "rain"),
}


def load(data, network, variable, most_stations=MOST_STATIONS, most_steps=MOST_STEPS):
    """The last steps of the stations that are at least half complete in them, unscreened."""
    record = whole(data, network, variable).as_read
    steps = slice(-most_steps, None)
    rows = np.flatnonzero(np.isfinite(record.values[variable][:, steps]).mean(axis=1) > 0.5)
    return record.with_source(record.grid.part(rows[:most_stations], steps))


def whole(data, network, variable):
    folder = data / network
    return read(folder / "readings.parquet", stations=folder / "stations.csv", variables=variable)


def plant(values, kinds, rng, lengths=(100, 500)):
    """Give each of some stations one fault. Returns the values, and each fault's row and steps."""
    planted, faults = values.astype(float), []
    is_positive = np.nanmin(values) >= 0
    for row, kind in zip(rng.permutation(len(values)), kinds, strict=False):
        steps = np.zeros(0, int)
        length = {"spike": 1, "code": rng.integers(3, 50)}.get(kind, rng.integers(*lengths))
        while len(steps) < 0.7 * length:
            start = rng.integers(10, values.shape[1] - length)
            steps = start + np.flatnonzero(np.isfinite(values[row, start : start + length]))
        true, spread = values[row, steps], np.nanstd(values[row])
        ramp = (steps - start) / length
        planted[row, steps] = {
            "code": rng.choice([65535, -32768, -6999, 999]),
            "spike": true + 10 * spread,
            "frozen": true[0],
            "offset": true + spread * (1 if is_positive else rng.choice([-1, 1])),
            "gain": true * rng.choice([0.4, 2.5]),
            "drift": true * (1 - 0.7 * ramp) if is_positive else true + 1.5 * spread * ramp,
            "clock": values[row, steps - 8],
        }[kind]
        faults.append((kind, row, steps[np.isfinite(planted[row, steps])]))
    return planted, faults


def three_sigmas(values):
    """The trivial rule: flag what lies three standard deviations from its station's mean."""
    deviations = np.abs(values - np.nanmean(values, axis=1, keepdims=True))
    return deviations > 3 * np.nanstd(values, axis=1, keepdims=True)


def planted_faults(data, seeds=SEEDS):
    """A quarter of the stations get a fault. It is found if half of its readings are flagged."""
    faults, others = [], []
    for number, (network, variable) in enumerate(NETWORKS.items()):
        record = load(data, network, variable)
        for seed in seeds:
            kinds = np.resize(np.roll(KINDS, seed), len(record.stations) // 4)
            rng = np.random.default_rng([seed, number])
            values, own = plant(record.values[variable], kinds, rng)
            flags = screen(record.with_values({variable: values})).flags[variable]
            trivial, is_other = three_sigmas(values), np.isfinite(values)
            for kind, row, steps in own:
                is_other[row, steps] = False
                cells = flags[row, steps]
                shares = cells > 0, cells == FLAGS.index(kind), trivial[row, steps]
                faults.append((network, kind, *(each.mean() >= 0.5 for each in shares)))
            rejected = Rejection().rejected(flags)
            others.append(
                (network, *(each[is_other].mean() for each in (flags > 0, rejected, trivial)))
            )
    faults = pd.DataFrame(faults, columns=["network", "kind", "found", "named", "trivial"])
    others = pd.DataFrame(others, columns=["network", "flagged", "rejected", "trivial"])

    def found(own):
        return len(own), *(f"{own[each].mean():.1%}" for each in ("found", "named", "trivial"))

    columns = "faults", "found", "named rightly", "three sigmas finds"
    print_header("network", *columns, "others flagged", "others rejected", "three sigmas flags")
    for network in [*NETWORKS, "all"]:
        own, rest = (
            each[(each["network"] == network) | (network == "all")] for each in (faults, others)
        )
        print_row(network, *found(own), *(f"{rest[each].mean():.2%}" for each in rest.columns[1:]))
    print()
    print_header("kind", *columns)
    for kind in KINDS:
        print_row(kind, *found(faults[faults["kind"] == kind]))


def real_events(data):
    """An event's readings are the highest 1% of each station's."""
    print_header("event", "readings", "rejected", "suspect", "three sigmas flags")
    for event, (network, variable) in EVENTS.items():
        record = whole(data, network, variable)
        values, flags = record.as_read.values[variable], record.flags[variable]
        rows = np.isfinite(values).any(axis=1)
        values, flags = values[rows], flags[rows]
        is_event = values > np.nanquantile(values, 0.99, axis=1, keepdims=True)
        rejected = Rejection().rejected(flags)
        counted = rejected, (flags > 0) & ~rejected, three_sigmas(values)
        print_row(
            f"{event}, {network}", is_event.sum(), *(each[is_event].sum() for each in counted)
        )


def fills_beside_faults(data):
    """Three of twelve stations get faults of 300 to 700 steps, and the others are filled."""
    print_header("network", "faults", "clean MAE", "with faults", "not screened", "straight lines")
    cases = [
        ("beijing12", "pm25", ("gain", "offset", "clock")),
        ("beijing12", "no2", ("drift", "frozen", "gain")),
        ("madrid_air", "no2", ("offset", "drift", "clock")),
        ("trentino", "tmax", ("gain", "frozen", "drift")),
        ("irish_wind", "wind_speed", ("code", "offset", "gain")),
    ]
    for seed, (network, variable, kinds) in enumerate(cases):
        record, rng = load(data, network, variable, 12, 2_000), np.random.default_rng(seed)
        truth = record.values[variable].astype(float)
        faulty, faults = plant(truth, kinds, rng, (300, 700))
        hidden = np.repeat(rng.random((12, 2_000 // 20)) < 0.15, 20, axis=1) & np.isfinite(truth)
        scored = hidden.copy()
        scored[[row for _, row, _ in faults]] = False
        clean, faulty = (
            screen(record.with_values({variable: np.where(hidden, np.nan, each)}))
            for each in (truth, faulty)
        )
        fills = [fill_record(each, "auto")[0] for each in (clean, faulty, unscreened(faulty))]
        fills.append(linear_in_time(clean.values[variable]))
        first, *errors = (np.abs(each - truth)[scored].mean() for each in fills)
        changes = (f"{each / first - 1:+.1%}" for each in errors)
        print_row(f"{network} {variable}", ", ".join(kinds), f"{first:.3g}", *changes)


def unscreened(record):
    flags = {name: np.zeros_like(each) for name, each in record.flags.items()}
    tests = dict.fromkeys(flags, NeighbourTest())
    return replace(record, source=record.as_read.source, flags=flags, neighbour_tests=tests)


def logan_river(data, peers):
    """F1 against the readings that the Logan River Observatory's technicians removed."""
    folder = data / "logan_river"
    table = pd.read_parquet(folder / "readings.parquet").merge(
        pd.read_parquet(folder / "labels.parquet"), on=["time", "station"]
    )
    record = read(folder / "readings.parquet")
    cells = record.grid.rows_of(table["station"]), record.times.get_indexer(table["time"])
    methods = {}
    for name, flags in record.flags.items():
        for method, flagged in {
            "fieldcast, rejected": Rejection().rejected(flags),
            "fieldcast, suspect too": flags > 0,
            "three sigmas": three_sigmas(record.as_read.values[name]),
        }.items():
            methods.setdefault(method, {})[name] = flagged[cells]
    if peers:
        with tempfile.TemporaryDirectory() as scratch:
            given, found = Path(scratch, "given.parquet"), Path(scratch, "found.parquet")
            table.to_parquet(given)
            subprocess.run(
                [peers, Path(__file__).with_name("fault_peers.py"), given, found], check=True
            )
            for column, flagged in pd.read_parquet(found).items():
                method, name = column.split("|")
                methods.setdefault(method, {})[name] = flagged.to_numpy()

    def scores(flagged, names, rows):
        """F1, precision and recall over the readings of these variables, in these rows."""
        known = table[names].notna().to_numpy() & rows[:, None]
        removed = table[[f"{name}_removed" for name in names]].to_numpy()[known] == 1
        raised = np.transpose([flagged[name] for name in names])[known]
        hits = np.sum(removed & raised)
        return (
            2 * hits / (raised.sum() + removed.sum()),
            hits / max(raised.sum(), 1),
            hits / removed.sum(),
        )

    names, every = list(record.flags), np.ones(len(table), bool)
    held_out = ~table["station"].isin(STUDIED_SITES).to_numpy()
    print_header(
        "method",
        "F1",
        "precision",
        "recall",
        "F1, held-out sites",
        *(f"F1, {name}" for name in names),
    )
    for method, flagged in methods.items():
        row = [*scores(flagged, names, every), scores(flagged, names, held_out)[0]]
        row += [scores(flagged, [name], every)[0] for name in names]
        print_row(method, *(f"{each:.3f}" for each in row))


def speed(data):
    print_header("job", "seconds")
    with tempfile.TemporaryDirectory() as scratch:
        source = data / "aqi36" / "readings.parquet"
        command = [*FIELDCAST, "check", source, "--variable", "pm25", "-o", f"{scratch}/spells.csv"]
        print_row(
            "the command, 36 stations by 8,759 hours",
            f"{min(run_measured(command)[0] for _ in range(3)):.1f}",
        )
    for record in (whole(data, "aqi36", "pm25").as_read, simulate_network(1_000, 3_650)[0]):
        started = time.process_time()
        screen(record)
        size = f"{len(record.stations):,} by {len(record.times):,}"
        print_row(f"screening alone, {size}", f"{time.process_time() - started:.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--peers")
    arguments = parser.parse_args()
    parts = {
        "planted": planted_faults,
        "events": real_events,
        "fills": fills_beside_faults,
        "logan": lambda data: logan_river(data, arguments.peers),
        "speed": speed,
    }
    for name in arguments.parts or parts:
        parts[name](arguments.data)
        print()


if __name__ == "__main__":
    main()
