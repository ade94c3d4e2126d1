"""The size of aqi36's report, and how long headless Chromium takes to draw all of it."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from common import load_network, print_header, print_row
from playwright.sync_api import sync_playwright

import fieldcast


def seconds_to_open(browser, path):
    page = browser.new_page()
    page.goto(path.as_uri())
    # Playwright's `wait_for_function` needs `eval`, which the page's security policy forbids.
    seconds = page.evaluate(
        """async () => {
        while (!("ready" in document.body.dataset)) await new Promise(requestAnimationFrame);
        return performance.now() / 1000;
        }"""
    )
    page.close()
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds aqi36/")
    table, stations = load_network(parser.parse_args().data / "aqi36")
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        visible, report = table[~table["hidden"]].drop(columns="hidden"), Path(folder, "aqi36.html")
        fieldcast.fill(visible, stations=stations, report=report)
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = [seconds_to_open(chromium, report) for _ in range(5)]
        print_header("MB", "median seconds", "slowest of 5")
        print_row(
            *(
                f"{each:.1f}"
                for each in (report.stat().st_size / 1e6, statistics.median(times), max(times))
            )
        )
