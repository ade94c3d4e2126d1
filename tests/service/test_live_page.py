"""The live page in Chromium, at a desk and on a phone."""

import subprocess
import sys

import httpx
import numpy as np
import pandas as pd
import pytest
from charts import Chart, wait_until
from playwright.sync_api import expect
from servers import eventually
from service_calls import forecasts, hours_of, post, whole_network

ODD_NAME = "<img src=x onerror=alert(1)> $$a$$"
TOKEN = "correct-horse-battery"


@pytest.mark.parametrize("width", [1200, 390])
def test_the_page_follows_the_network(serving, browser, write, tmp_path, width):
    table = whole_network(4, 40).replace("sim3", ODD_NAME)
    hours = hours_of(table)
    table["pm25"] = np.where((table["station"] == ODD_NAME) & (hours == 37), 65535, table["pm25"])
    is_phone, faults = width < 640, []
    page = browser.new_page(
        viewport={"width": width, "height": 800},
        has_touch=is_phone,
        is_mobile=is_phone,
        http_credentials={"username": "me", "password": TOKEN},
    )
    page.on("pageerror", faults.append), page.on("dialog", faults.append)
    page.on("console", lambda said: said.type == "error" and faults.append(said.text))
    page.add_init_script(
        "const later = setTimeout; setTimeout = (job, ms) => later(job, Math.min(ms, 400))"
    )
    with serving(horizon=6, above=300, token_file=write(TOKEN)) as client:
        client.auth, url = ("me", TOKEN), str(client.base_url)
        page.on("request", lambda sent: sent.url.startswith((url, "data:")) or faults.append(sent))
        page.goto(url)
        expect(page.locator("#empty")).to_be_visible(timeout=60_000)

        post(client, table[hours < 38])
        ahead = forecasts(client, station=ODD_NAME)[2]
        alert = page.locator("#open button")
        expect(alert).to_contain_text(f"The pm25 sensor at {ODD_NAME} is faulty", timeout=60_000)
        expect(page.locator("#figures")).to_contain_text("Readings stored152")
        page.wait_for_selector("#series .stage")
        (alert.tap if is_phone else alert.click)()
        wait_until(page, "charts.variable?.series[0] && scrollY > 0")
        expect(page.locator("select[name=station]")).to_have_value(ODD_NAME)
        series = Chart(page, "#series .chart")
        series.pick(pd.Timestamp(ahead["time"]).value // 10**6, ahead["value"])
        expect(series.readout).to_contain_text(f"2024-01-02 16:00: forecast {int(ahead['value'])}")
        expect(series.readout).to_be_in_viewport()
        expect(page.locator(".map-value .stage")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        page.screenshot(path=tmp_path / "page.png", full_page=True)

        post(client, table[hours >= 38])
        expect(page.locator("#status")).to_contain_text("2024-01-02 15:00", timeout=60_000)
        expect(page.locator("#cleared li")).to_have_count(1)
        expect(page.locator("select[name=station]")).to_have_value(ODD_NAME)
        assert faults == []
    expect(page.locator("#status")).to_contain_text("does not answer")
    page.close()


def test_the_live_demo_serves_a_fault_and_stops_when_told():
    command = [sys.executable, "-m", "fieldcast", "demo", "--live", "--port", "0"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, text=True, **pipes) as process:
        try:
            url = process.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, trust_env=False, timeout=240) as client:
                eventually(lambda: client.get("/health").json()["stations"] == 12)
                assert "sim12 is faulty" in client.get("/alerts").text
        finally:
            process.terminate()
    assert process.returncode == 0
