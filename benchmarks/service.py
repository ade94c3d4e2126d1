"""The service under a steady load from 5,000 stations: its rate, its memory and its answers.

    python benchmarks/service.py [SECONDS [RATE [FORMAT [DATABASE_URL]]]]

A real `fieldcast serve` gets RATE readings a second as `csv` or `json`, in requests of 1,000, while
a second client asks for one station's forecast after another. Both clients share its two cores.
Then readings are sent as fast as it takes them. The first steps are sent before anything is timed.
"""

import http.client
import json
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing

import numpy as np
import pandas as pd
import psutil

from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.tables import stations_table

STATIONS, IN_REQUEST = 5_000, 1_000
FIRST_STEPS, FLOOD_STEPS = 40, 60


def bodies_of(record, form):
    """Yield the requests' bodies. Each is put together from texts that were made beforehand."""
    tenths = np.round(10 * record.values["pm25"]).astype(int)
    numbers = np.array([f"{each / 10}" for each in range(tenths.max() + 1)], object)
    is_csv = form == "csv"
    keys = [f",{name}," if is_csv else f'","station":"{name}","pm25":' for name in record.stations]
    for when, column in zip(record.times, tenths.T, strict=True):
        rows = (np.array(keys, object) + numbers[column]).reshape(-1, IN_REQUEST)
        for own in rows.tolist():
            if is_csv:
                yield f"\n{when}".join(["time,station,pm25", *own]).encode()
            else:
                opening = f'{{"time":"{when}'
                yield f"[{opening}{f'}},{opening}'.join(own)}}}]".encode()


def ask(connection, path, body=None):
    connection.request("POST" if body else "GET", path, body)
    answer = connection.getresponse()
    return answer.status, answer.read()


def send(connection, bodies, steps, rate=np.inf):
    """Send so many steps at a rate, and count the answers that were 429."""
    start, refused = time.perf_counter(), 0
    for number in range(steps * STATIONS // IN_REQUEST):
        body = next(bodies)
        time.sleep(max(start + number * IN_REQUEST / rate - time.perf_counter(), 0))
        while (answer := ask(connection, "/readings", body))[0] == 429:
            refused += 1
            time.sleep(0.1)
        assert answer[0] == 200, answer
    return refused


def catch_up(connection):
    """Wait until the forecasts have had every reading, and return the service's health."""
    while (health := json.loads(ask(connection, "/health")[1]))["readings_waiting"]:
        assert not health["problems"], health["problems"]
        time.sleep(0.05)
    return health


def watch(address, names, service, done, samples):
    """Ask for forecasts until told to stop, and note each answer's time and the memory."""
    chance = np.random.default_rng(0)
    with closing(http.client.HTTPConnection(address)) as connection:
        while not done.wait(0.02):
            path, start = (
                f"/forecast?station={names[chance.integers(len(names))]}",
                time.perf_counter(),
            )
            assert ask(connection, path)[0] == 200
            samples.append((1e3 * (time.perf_counter() - start), service.memory_info().rss / 1e6))


def measure(address, service, record, steps, rate, form):
    bodies, samples, done = bodies_of(record, form), [], threading.Event()
    connection = http.client.HTTPConnection(address)
    send(connection, bodies, FIRST_STEPS)
    catch_up(connection)

    watcher = threading.Thread(
        target=watch, args=(address, record.stations, service, done, samples)
    )
    watcher.start()
    start, cpu = time.perf_counter(), sum(service.cpu_times()[:2])
    refused = send(connection, bodies, steps, rate)
    sent = time.perf_counter()
    catch_up(connection)
    end, cpu = time.perf_counter(), sum(service.cpu_times()[:2]) - cpu
    done.set()
    watcher.join()
    send(connection, bodies, FLOOD_STEPS)
    health, flood = catch_up(connection), time.perf_counter() - end
    assert (health["readings_stored"], health["readings_left_out"]) == (
        record.values["pm25"].size,
        0,
    )

    waits, memory = np.transpose(samples)
    return {
        "readings a second, sustained": f"{steps * STATIONS / (sent - start):,.0f}",
        "answers that were 429": refused,
        "seconds until the forecasts had the last": f"{end - sent:.1f}",
        "µs of CPU a reading": f"{1e6 * cpu / steps / STATIONS:.1f}",
        "/forecast in ms: median, p99": f"{np.median(waits):.1f}, {np.quantile(waits, 0.99):.1f}",
        "most MB in each quarter": ", ".join(
            f"{each.max():.0f}" for each in np.array_split(memory, 4)
        ),
        "readings a second, flat out": f"{FLOOD_STEPS * STATIONS / flood:,.0f}",
    }


def main(seconds="90", rate="20000", form="csv", database=None):
    steps = int(seconds) * int(rate) // STATIONS
    record = simulate_network(STATIONS, FIRST_STEPS + steps + FLOOD_STEPS)[1]
    with tempfile.TemporaryDirectory() as folder:
        stations_table(record).to_csv(f"{folder}/stations.csv", index=False)
        options = ["--port", "0", "--stations", f"{folder}/stations.csv", "--above", "150"]
        options += ["--database", database] if database else []
        command = [sys.executable, "-m", "fieldcast", "serve", folder, *options]
        with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as service:
            try:
                address = service.stdout.readline().split("//")[1].strip()
                results = measure(address, service, record, steps, int(rate), form)
            finally:
                service.terminate()
    print(pd.Series(results).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
