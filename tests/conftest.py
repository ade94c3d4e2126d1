import os
import shutil

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits

from fieldcast.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def one_blas_thread():
    """The tests run side by side, and more threads would only get in their way."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def write(tmp_path):
    def write_file(text, name="readings.csv"):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return path

    return write_file


@pytest.fixture
def run(monkeypatch, capsys):
    """The command line: exit code, standard output and standard error."""

    def run_command(*arguments):
        monkeypatch.setattr("sys.argv", ["fieldcast", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run_command


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        pytest.skip("needs chromium on the PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-background-networking"]
        )
