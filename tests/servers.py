"""A real PostgreSQL and a real Mosquitto, each on a free port of loopback."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import paho.mqtt.client as mqtt
import psycopg
import pytest

PASSWORD = "tiger-lily-42"


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]


def eventually(condition, seconds=180):
    """Return the condition's first true value. The time allows for compiling on a busy machine."""
    end = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < end, "It never came true."
        time.sleep(0.02)
    return found


class Server:
    def __enter__(self):
        self.folder, self.port = Path(tempfile.mkdtemp()), free_port()
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()


class PostgreSQL(Server):
    def __init__(self):
        debians = Path("/usr/lib/postgresql").glob("*/bin/initdb")
        if not (found := shutil.which("initdb") or max(debians, default="")):
            pytest.skip("PostgreSQL is not installed")
        self.programs, self.databases = Path(found).parent, 0
        self.user = "postgres" if os.geteuid() == 0 else None  # the server will not run as root

    def prepare(self):
        (self.folder / "password").write_text(PASSWORD)
        if self.user:
            shutil.chown(self.folder, self.user)
        self.call(
            "initdb", "-N", "-U", "reader", "-E", "UTF8", "-A", "scram-sha-256", "--pwfile=password"
        )

    def start(self):
        self.call("pg_ctl", "-l", "log", "-o", f"-F -h 127.0.0.1 -p {self.port} -k ''", "start")

    def stop(self):
        """Stop as a crash does, so that the next start must recover."""
        self.call("pg_ctl", "-m", "immediate", "stop")

    def url(self, name="postgres"):
        return f"postgresql://reader:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def new_database(self):
        self.databases += 1
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE own{self.databases}")
        return self.url(f"own{self.databases}")

    def call(self, program, *arguments):
        command = [self.programs / program, "-D", "data", *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )


class Mosquitto(Server):
    def __init__(self):
        if not (found := shutil.which("mosquitto") or shutil.which("/usr/sbin/mosquitto")):
            pytest.skip("Mosquitto is not installed")
        self.program = found

    def prepare(self):
        passwords = self.folder / "passwords"
        subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, "reader", PASSWORD], check=True)
        settings = [
            f"listener {self.port} 127.0.0.1",
            f"password_file {passwords}",
            "persistence true",
            f"persistence_location {self.folder}/",
            "set_tcp_nodelay true",
            "user root",  # it applies only to a broker that root starts
            "log_dest none",
        ]
        (self.folder / "settings").write_text("\n".join(settings))

    def start(self):
        def is_listening():
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        self.process = subprocess.Popen(
            [self.program, "-c", self.folder / "settings"], stderr=subprocess.DEVNULL
        )
        eventually(is_listening)

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def url(self, password=PASSWORD):
        return f"mqtt://reader:{password}@127.0.0.1:{self.port}"

    @contextmanager
    def client(self, topic="nothing"):
        """A connected client, whose `received` has the payloads of a topic."""
        name = f"test{free_port()}"
        client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, name, clean_session=False)
        client.received, subscribed = [], []
        client.username_pw_set("reader", PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_message = lambda _client, _data, message: client.received.append(message.payload)
        client.on_subscribe = lambda *_: subscribed.append(True)
        client.connect("127.0.0.1", self.port)
        client.subscribe(topic, 1)
        client.loop_start()
        try:
            eventually(lambda: subscribed)
            yield client
        finally:
            client.disconnect()
            client.loop_stop()
            client.__del__()  # paho has no other way to close its wake-up sockets
