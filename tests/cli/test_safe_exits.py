"""Whatever goes wrong, there is one message and the stated exit code, and no file is lost."""

import errno
import gc
import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from helpers import long, simulated

from fieldcast import Forecaster
from fieldcast.io.write.workbook import write_workbook

TEXT = long(simulated(3, 40)[0], "pm25").sort_values("time").to_csv(index=False)
COMMAND = [sys.executable, "-m", "fieldcast"]
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.mark.parametrize("verb", ["fill", "forecast", "summarize"])
def test_the_file_behind_standard_input_is_not_overwritten(run, write, monkeypatch, verb):
    source = write(TEXT)
    with source.open() as redirected:
        monkeypatch.setattr(sys, "stdin", redirected)
        code, _, error = run(verb, "-", "-o", source)
    assert (code, "would overwrite an input" in error) == (2, True)
    assert source.read_text() == TEXT


def test_a_report_does_not_replace_the_state(run, write, tmp_path):
    Forecaster().fit(write(TEXT)).save(state := tmp_path / "state.html")
    before = state.read_bytes()
    code, _, error = run("stream", "--state", state, "--report", state)
    assert (code, "two outputs have this path" in error) == (2, True)
    assert state.read_bytes() == before


def test_the_table_outlives_a_report_that_cannot_be_written(run, write, tmp_path, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("fieldcast.api.reporting.Call.write", full)
    output = tmp_path / "next.csv"
    code, _, error = run("forecast", write(TEXT), "-o", output, "--report", tmp_path / "r.html")
    assert (code, error.count("\n"), "No space left" in error) == (2, 1, True)
    assert len(pd.read_csv(output)) == 3


@needs_full_device
@pytest.mark.parametrize("arguments", ["inspect - --json", "--help"])
def test_a_full_standard_output_is_one_message(arguments):
    with Path("/dev/full").open("w") as full:
        command = [*COMMAND, *arguments.split()]
        done = subprocess.run(command, input=TEXT, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "No space left" in done.stderr


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_workbook_on_a_full_disk_raises_only_that():
    class Full(io.BytesIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    with Full() as file, pytest.raises(OSError, match="No space left"):
        write_workbook(pd.DataFrame({"x": [1.0]}), file)
    gc.collect()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_while_a_library_loads_is_one_message():
    program = """
import signal, sys
class Interrupting:
    def find_spec(self, name, *_):
        if name == "typer":
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise ImportError("as an extension module reports it")
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Interrupting())
from fieldcast.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted.\n")
