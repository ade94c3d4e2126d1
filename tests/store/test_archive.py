"""The state file, and the stream as a process."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import network, roaming
from hypothesis import given
from hypothesis import strategies as st

from fieldcast import Forecaster, InputError
from fieldcast.io.live import lines as lines_module
from fieldcast.store import archive

STREAM = [sys.executable, "-m", "fieldcast", "stream"]
STORED = Path(__file__).parents[1] / "states"


def start(*arguments, stdin=subprocess.PIPE):
    command = [*STREAM, *map(str, arguments)]
    return subprocess.Popen(
        command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("state") / "state.npz"
    Forecaster().fit(network(2, 10)[0]).save(path)
    return path.read_bytes()


@pytest.mark.parametrize("model", ["auto", "fdybm"])
@pytest.mark.parametrize("moving", [False, True])
def test_a_warm_state_goes_on_exactly(model, moving, tmp_path):
    readings = roaming(3, 600) if moving else pd.merge(*network(3, 600))
    early = readings["time"] < "2024-01-23 07:00"
    unbroken = Forecaster(60, model=model).fit(readings[early])
    unbroken.save(tmp_path / "state.npz")
    results = [
        each.update(readings[~early]).predict(at=readings[:2])
        for each in (Forecaster.load(tmp_path / "state.npz"), unbroken)
    ]
    pd.testing.assert_frame_equal(*results, check_exact=True)


@pytest.mark.parametrize(("version", "model"), [(1, "auto"), (1, "fdybm"), (2, "auto")])
def test_each_format_still_opens(version, model):
    """The files hold the first 30 steps of this network. They must never be rewritten."""
    readings, stations = network(3, 40)
    loaded = Forecaster.load(STORED / f"format-{version}-{model}.npz")
    assert str(loaded.predict()["origin"][0]) == "2024-01-02 05:00:00"
    fresh = Forecaster(2, model=model).fit(readings, stations=stations)
    np.testing.assert_allclose(
        loaded.update(readings).predict()["value"], fresh.predict()["value"], rtol=0.01
    )


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_damage_is_refused_or_harmless(tmp_path_factory, saved, where, cut):
    path, at = tmp_path_factory.mktemp("damaged") / "state.npz", int(where * len(saved))
    path.write_bytes(saved)
    expected = Forecaster.load(path).predict()
    path.write_bytes(
        saved[:at] if cut else saved[:at] + bytes([saved[at] ^ 0x55]) + saved[at + 1 :]
    )
    try:
        loaded = Forecaster.load(path)
    except InputError:
        return
    assert not cut
    pd.testing.assert_frame_equal(loaded.predict(), expected)


@pytest.mark.parametrize(
    "kind", ["empty", "truncated", "text", "arrays", "pickle", "class", "newer"]
)
def test_a_bad_state_is_refused_and_untouched(run, tmp_path, saved, kind, monkeypatch):
    path = tmp_path / "state.npz"
    path.write_bytes({"empty": b"", "truncated": saved[:-9]}.get(kind, b"time,station\n"))
    if kind == "arrays":
        np.savez(path, values=np.ones(3))
    if kind == "pickle":
        np.savez(path, header=np.array([{}], object))
    if kind == "class":
        header = {"format": archive.FORMAT, "version": 3, "tree": {"kind": "os.system"}}
        np.savez(path, header=np.frombuffer(json.dumps(header).encode(), np.uint8))
    if kind == "newer":
        with monkeypatch.context() as patch:
            patch.setattr(archive, "VERSION", archive.VERSION + 1)
            Forecaster().fit(network(2, 10)[0]).save(path)
    before = path.read_bytes()
    code, _, error = run("stream", "--state", path)
    assert code == 2
    assert ("a newer fieldcast" if kind == "newer" else "not a whole fieldcast state") in error
    assert path.read_bytes() == before


def test_a_failed_save_keeps_the_earlier_state(tmp_path, saved, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "state.npz").write_bytes(saved)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(InputError, match="No space left"):
        Forecaster().fit(network(2, 20)[0]).save(path)
    assert path.read_bytes() == saved


def test_live_steps_are_flushed_and_the_state_has_one_writer(tmp_path, run):
    state = tmp_path / "state.npz"
    with start("--state", state, "--wait", "0.1", "--step", "1h", "--json") as process:
        for hour in range(2):
            print(
                json.dumps({"time": f"2024-01-01T0{hour}:00", "site": "=a", "x": hour}),
                file=process.stdin,
                flush=True,
            )
            assert json.loads(process.stdout.readline())["time"] == f"2024-01-01 0{hour + 1}:00:00"
        code, _, error = run("stream", "--state", state)
        assert (code, "another process" in error) == (2, True)
        assert process.communicate() == ("", "")
    assert process.returncode == 0
    assert Forecaster.load(state).predict()["station"].tolist() == ["=a"]


@pytest.mark.slow
def test_after_kills_a_replay_gives_the_unbroken_forecasts(tmp_path):
    readings, state = tmp_path / "readings.csv", tmp_path / "state.npz"
    pd.merge(*network(3, 700)).replace("sim1", "=1+1").to_csv(readings, index=False)
    with readings.open() as file, start("--horizon", 2, stdin=file) as process:
        header, *unbroken = process.communicate()[0].splitlines()
    assert header == "time,station,variable,value,lower,upper,mean,origin,flag"
    assert ",'=1+1," in unbroken[-3]

    written = []
    for delay in (0.0, 0.013, 0.2, None):
        with (
            readings.open() as file,
            start("--horizon", 2, "--state", state, stdin=file) as process,
        ):
            before = state.exists() and state.stat().st_mtime_ns
            while delay is not None and (state.exists() and state.stat().st_mtime_ns) == before:
                if not (line := process.stdout.readline()):
                    break
                written.append(line)
            if delay is not None:
                time.sleep(delay)
                process.kill()
            written += process.stdout.readlines()
        Forecaster.load(state)
    assert {line[:-1] for line in written if line.endswith("\n")} == {header, *unbroken}


def test_stream_imports_neither_torch_nor_plotting():
    command = [sys.executable, "-X", "importtime", *STREAM[1:]]
    text = "time,station,x\n2024-01-01,a,1\n2024-01-02,a,2\n"
    done = subprocess.run(command, input=text, capture_output=True, text=True, check=True)
    assert "fieldcast.store.forecast_model" in done.stderr
    assert not {"torch", "matplotlib", "xarray"} & set(done.stderr.split())


@given(
    st.lists(st.tuples(st.text("ab", min_size=1), st.sampled_from(["\n", "\r\n", "\r"]))),
    st.integers(1, 5),
)
def test_lines_do_not_depend_on_chunks_or_endings(tmp_path_factory, lines, chunk):
    path = tmp_path_factory.mktemp("lines") / "input"
    path.write_bytes("".join(text + end for text, end in lines).encode())
    with pytest.MonkeyPatch.context() as patch, path.open() as file:
        patch.setattr(lines_module, "CHUNK", chunk)
        found = [
            line for line in lines_module.read_lines(file.fileno(), None) if isinstance(line, bytes)
        ]
    assert found == [text.encode() for text, _ in lines]
