"""Jobs in parts, here and on a real cluster on loopback."""

import json
import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import network
from hypothesis import given
from hypothesis import strategies as st

import fieldcast
from fieldcast.data.places import cut_tiles, distances_km
from fieldcast.io.read.parts import open_archive
from fieldcast.options.reading import ReadOptions

NETWORKS = {
    "007": network(4, 60, 1)[0],
    "a/../b": network(4, 70, 2)[0].assign(
        time=lambda t: t["time"] + (t["time"] - t["time"].min()) * 23
    ),
    "East": network(5, 50, 3)[0],
}
ARCHIVE = pd.concat([table.assign(network=name) for name, table in NETWORKS.items()])


def statuses(outcomes):
    return {name: each["status"] for name, each in outcomes.items()}


def assert_as_alone(folder, names=NETWORKS):
    result = pd.read_parquet(folder)
    assert set(result["network"]) == set(names)
    for name in names:
        alone = fieldcast.fill(NETWORKS[name])
        own = result[result["network"] == name].reset_index(drop=True)
        pd.testing.assert_frame_equal(
            own[alone.columns], alone, check_exact=True, check_dtype=False
        )


@pytest.mark.parametrize("form", ["csv", "parquet", "folder"])
def test_each_network_is_filled_as_it_would_be_alone(tmp_path, form):
    source = tmp_path / f"archive.{form}"
    if form == "csv":
        ARCHIVE.to_csv(source, index=False, sep=";", decimal=",")
    else:
        ARCHIVE.to_parquet(
            source, index=False, partition_cols=["network"] if form == "folder" else None
        )
    outcomes = fieldcast.in_parts(
        "fill", source, tmp_path / "out", group_by="Network" if form == "csv" else "network"
    )
    assert set(statuses(outcomes).values()) == {"done"}
    result = pd.read_parquet(tmp_path / "out").rename(columns=str.lower)
    result.to_parquet(tmp_path / "all.parquet")
    assert_as_alone(tmp_path / "all.parquet")


def test_a_bad_network_is_reported_and_a_rerun_does_only_what_changed(run, tmp_path):
    source, output = tmp_path / "archive.csv", tmp_path / "out"
    command = "forecast", source, "--group-by", "network", "-o", output, "--json"

    def rerun(table, *more):
        table.to_csv(source, index=False)
        code, out, error = run(*command, *more)
        return code, list(statuses(json.loads(out)).values()), error

    assert rerun(ARCHIVE)[:2] == (0, ["done"] * 3)
    broken = ARCHIVE.assign(pm25=ARCHIVE["pm25"].mask(ARCHIVE["network"] == "East", 5))
    code, states, error = rerun(broken)
    assert (code, states) == (2, ["skipped", "failed", "skipped"])
    assert "Error in 'East': There is nothing to learn from (stuck at 5)" in error
    assert "East" not in set(pd.read_parquet(output)["network"])
    assert len(list(output.glob("_outdated-*"))) == 1
    assert rerun(ARCHIVE)[:2] == (0, ["skipped"] * 3)
    assert "East" in set(pd.read_parquet(output)["network"])
    assert rerun(ARCHIVE[:-1])[:2] == (0, ["skipped", "done", "skipped"])
    assert rerun(ARCHIVE, "--level", 0.5)[1] == ["done"] * 3


def test_tiles_write_each_station_once_and_learn_from_their_margin(tmp_path):
    table, stations = network(9, 50)
    stations.loc[8, ["lat", "lon"]] = np.nan
    table.to_parquet(source := tmp_path / "readings.parquet")
    options = {"tiles": "30km", "stations": stations}
    outcomes = fieldcast.in_parts("forecast", source, tmp_path / "wide", margin="999km", **options)
    result = pd.read_parquet(tmp_path / "wide").sort_values("station")
    assert len(outcomes) > 2
    assert list(result["station"]) == list(stations["station"])
    assert result["tile"].iloc[8] == "no position"
    whole = fieldcast.forecast(table[table["station"] != "sim9"], stations=stations)
    np.testing.assert_array_equal(result["value"][:8], whole["value"])


def test_an_exports_flags_stay_with_their_rows(tmp_path):
    source, times = tmp_path / "export.csv", pd.date_range("2024-01-01 01:00", periods=20, freq="h")
    rows = [f"{t:%F,%T},{at},{'VP'[at % 3 == 0]} ugm-3" for at, t in enumerate(times)]
    source.write_text("\n".join(["By UK-air", "Site Name,,Quay,", "Date,Time,Ozone,Status", *rows]))
    (table,) = open_archive([source], ReadOptions()).tables()
    part = fieldcast.fill(table.take(np.arange(4, 20)))
    assert list(part["provisional"]) == [at % 3 == 0 for at in range(4, 20)]
    for status, expected in (("P", "done"), ("P", "skipped"), ("V", "done")):
        source.write_text(source.read_text().replace("P ugm", f"{status} ugm"))
        outcomes = fieldcast.in_parts("fill", source, tmp_path / "out", group_by="station")
        assert statuses(outcomes) == {"Quay": expected}


def test_groups_may_be_named_in_the_stations_table(tmp_path):
    table, stations = network(5, 30)
    table.to_parquet(source := tmp_path / "readings.parquet")
    stations = stations[:4].assign(region=["n", "n", "s", "s"])
    fieldcast.in_parts("forecast", source, tmp_path / "out", group_by="region", stations=stations)
    result = pd.read_parquet(tmp_path / "out").sort_values("station")
    assert list(result["region"]) == ["n", "n", "s", "s", "no group"]


@given(st.integers(0, 999), st.sampled_from([300, 2000, 30_000]), st.sampled_from([0, 900]))
def test_tiles_hold_every_station_once_and_all_within_the_margin(seed, side, margin):
    positions = np.random.default_rng(seed).uniform([50, -180], [90, 180], (30, 2))
    tiles, distances = cut_tiles(positions, side, margin), distances_km(positions)
    assert sorted(np.concatenate([tile.own for tile in tiles])) == list(range(30))
    assert len({tile.name for tile in tiles}) == len(tiles)
    for tile in tiles:
        assert list(tile.seen) == list(np.flatnonzero(distances[tile.own].min(axis=0) <= margin))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--workers 2", "give either --group-by"),
        ("--group-by network --tiles 5km", "give either --group-by"),
        ("--group-by region", "no column 'region'"),
        ("--tiles 5", "like 500km"),
        ("--tiles 5km", "needs the stations' coordinates"),
        ("--group-by network --wide", "no --wide"),
        ("--group-by network --workers 0", "must be 1 to"),
        ("--group-by network -o .", "apart from the input"),
        ("--group-by network -o taken", "no part of this job (notes.txt)"),
    ],
)
def test_bad_requests_are_refused(run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    ARCHIVE.to_parquet("archive.parquet")
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken/notes.txt").touch()
    code, _, error = run("fill", "archive.parquet", "-o", "out", *arguments.split())
    assert (code, message in error) == (2, True), error


def test_local_workers_listen_on_loopback_alone(tmp_path):
    ARCHIVE.to_parquet(source := tmp_path / "archive.parquet")
    addresses = set()

    def look(*_):
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            if process.pid == os.getpid() or "multiprocessing" in " ".join(process.cmdline()):
                addresses.update(
                    c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"
                )

    fieldcast.in_parts(
        "fill", source, tmp_path / "out", group_by="network", workers=1, progress=look
    )
    assert addresses == {"127.0.0.1"}
    assert_as_alone(tmp_path / "out")


@pytest.mark.slow
def test_a_killed_worker_loses_nothing_and_folds_agree(tmp_path):
    bad = NETWORKS["East"].assign(network="bad", pm25=5.0)
    pd.concat([ARCHIVE, bad]).to_parquet(source := tmp_path / "archive.parquet")
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_a_busy_worker():
            for _ in range(3000):
                for worker, tasks in client.processing().items():
                    if any(str(task).startswith("_call") for task in tasks):
                        killed.append(os.kill(pids[worker], signal.SIGKILL))
                        return
                time.sleep(0.01)

        (killer := threading.Thread(target=kill_a_busy_worker)).start()
        address = cluster.scheduler_address
        outcomes = fieldcast.in_parts(
            "fill", source, tmp_path / "out", group_by="network", scheduler=address
        )
        killer.join()
        spread = fieldcast.backtest(NETWORKS["007"], scheduler=address)
    assert killed
    assert statuses(outcomes) == dict.fromkeys(NETWORKS, "done") | {"bad": "failed"}
    assert_as_alone(tmp_path / "out")
    pd.testing.assert_frame_equal(spread, fieldcast.backtest(NETWORKS["007"]), check_exact=True)
