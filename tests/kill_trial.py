"""Kill a service again and again while readings pour in, and compare it with an unbroken stream.

Run as a program, this file is the launcher. It imports and compiles everything once, and then forks
a service for each line of options that it reads, so that a restart costs little.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import pandas as pd
import sqlalchemy
from servers import eventually, free_port

from fieldcast.api.stream import Stream
from fieldcast.data.simulate import simulate_network
from fieldcast.io.write.tables import readings_table, stations_table
from fieldcast.options.live import ServeOptions
from fieldcast.options.verbs import StreamOptions
from fieldcast.service.server import serve

STATIONS, STEPS_A_KILL, FEWEST_STEPS = 12, 3, 60
LATE_STEPS = 4
"""The sender never runs further ahead of what is stored, so no reading is late."""
FAULT = slice(30, 45)


def network_with_a_fault(steps):
    record = simulate_network(STATIONS, steps)[1]
    values = record.values["pm25"].copy()
    values[0, FAULT] = 65535
    table = readings_table(record.with_values({"pm25": values})).merge(stations_table(record))
    return table.astype({"time": str})


def unbroken_forecasts(table):
    last, lines = deque(maxlen=1), table.to_csv(index=False).encode().splitlines()
    Stream(StreamOptions(horizon=2), last.append, len).follow(lines)
    return last[0].records()


@contextmanager
def launcher():
    """Give a function that kills the service, if there is one, and starts another."""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, __file__], env=environment, **pipes) as process:

        def restart(folder, options):
            print(json.dumps([folder, options]), file=process.stdin, flush=True)
            assert process.stdout.readline() == "started\n"

        yield restart


class Sender(threading.Thread):
    """Sends half of each step by HTTP until that is answered, and half through any broker."""

    def __init__(self, table, url, publisher):
        super().__init__(daemon=True)
        self.table, self.publisher, self.step = table, publisher, 0
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=120)

    def ask(self, path, **request):
        def attempt():
            with suppress(httpx.TransportError):
                answer = self.http.request("POST" if request else "GET", path, **request)
                assert answer.status_code in (200, 503), answer.text
                return answer.status_code == 200 and [answer.json()]

        return eventually(attempt)[0]

    def wait_for(self, steps):
        eventually(lambda: self.ask("/health")["readings_stored"] >= steps * STATIONS)

    def run(self):
        for step, (_, rows) in enumerate(self.table.groupby("time")):
            self.step = step
            if self.step % LATE_STEPS == 0:
                self.wait_for(self.step)
            rows = rows.to_dict("records")
            for row in rows[::2] if self.publisher else ():
                self.publisher.publish(f"air/{row['station']}", json.dumps(row), qos=1)
            self.ask("/readings", json=rows[1::2] if self.publisher else rows)


def trial(restart, kills, postgresql=None, broker=None, outage_every=20, seed=0):
    """Return what went wrong, counted by kind. The servers restart at every so many kills."""
    steps, chance = max(STEPS_A_KILL * kills, FEWEST_STEPS), random.Random(seed)
    table, port = network_with_a_fault(steps), free_port()
    options = {"port": port, "horizon": 2, "late": LATE_STEPS}
    with ExitStack() as stack:
        folder, publisher = stack.enter_context(tempfile.TemporaryDirectory()), None
        if postgresql:
            options["database"] = postgresql.new_database()
        if broker:
            options |= {"mqtt": broker.url(), "topic": "air/#"}
            publisher = stack.enter_context(broker.client())
        sender = Sender(table, f"http://127.0.0.1:{port}", publisher)
        stack.callback(sender.http.close)
        restart(folder, options)
        stack.callback(restart, None, None)
        sender.ask("/health")  # the broker keeps nothing until the first subscription
        sender.start()
        for kill in range(1, kills + 1):
            # A tenth of the kills come at once, while the service is starting.
            due = kill * (steps - 1) // (kills + 1) if chance.random() < 0.9 else 0
            eventually(lambda due=due: sender.step >= due)
            time.sleep(chance.uniform(0, 0.05))
            for at, server in enumerate(filter(None, [postgresql, broker])):
                if kill % outage_every == at * outage_every // 2:
                    sender.ask("/health")
                    with server.stopped():
                        time.sleep(chance.uniform(0, 0.3))
                    sender.ask("/health")
            restart(folder, options)
        sender.join()
        sender.wait_for(steps)
        forecasts, alerts = sender.ask("/forecast?wait=60"), sender.ask("/alerts?state=all")
        url = options.get("database", f"sqlite:///{folder}/fieldcast.db")
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        stored = pd.read_sql("SELECT time, station, value AS pm25 FROM readings", engine)

    stored["time"] = pd.to_datetime(stored["time"]).astype(str)
    faults = [bool(each["cleared"]) for each in alerts if each["kind"] == "fault"]
    found = len(stored.drop_duplicates().merge(table))
    pairs = zip(forecasts, unbroken_forecasts(table), strict=True)
    return {
        "readings lost": len(table) - found,
        "readings stored twice": len(stored) - found,
        "forecasts that differ": sum(own != unbroken for own, unbroken in pairs),
        "faults not raised once and cleared": int(faults != [True]),
    }


def launch():
    unbroken_forecasts(network_with_a_fault(FEWEST_STEPS))
    child = None
    try:
        for line in sys.stdin:
            if child:
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)
            folder, options = json.loads(line)
            if (child := folder and os.fork()) == 0:
                serve(Path(folder), ServeOptions(**options), len, lambda _: None)
                os._exit(0)
            print("started", flush=True)
    finally:
        if child:
            os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    launch()
