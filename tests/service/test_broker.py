"""Readings from a real broker, and alerts to it."""

import json
import threading

import pytest
from servers import PASSWORD, eventually
from service_calls import forecasts, stored

from fieldcast import InputError
from fieldcast.service.topics import Topics


def subscribed(client):
    eventually(lambda: client.get("/health").is_success)
    return client


def has_stored(client, count):
    eventually(lambda: client.parts.intake.stored >= count)


def tasmota(minute, temperature):
    sensors = {"BME280": {"Temperature": temperature}, "TempUnit": "C"}
    return json.dumps({"Time": f"2024-01-01T00:{minute:02}:03"} | sensors)


def test_devices_are_followed_through_an_absence_and_alerts_are_published(serving, broker):
    options = {"mqtt": broker.url(), "step": "1min", "above": 15}
    with broker.client("fieldcast/alerts") as device:
        with serving(**options) as client:
            subscribed(client)
            device.publish("tele/shed/STATE", '{"Time": "2024-01-01T00:00:00", "Heap": 25}', 1)
            device.publish("tele/shed/SENSOR", b"\xff", 1)
            for minute in range(3):
                device.publish("tele/shed/SENSOR", tasmota(minute, 20 + minute % 2), 1)
            has_stored(client, 3)
            assert [(row["station"], row["variable"]) for row in forecasts(client)] == [
                ("shed", "Temperature")
            ]
            assert stored(client, "SELECT topic, payload FROM refused") == [
                ("tele/shed/SENSOR", b"\xff")
            ]
            eventually(lambda: stored(client, "SELECT untold FROM alerts") == [(0,)])
        for minute in range(3, 25):
            device.publish("tele/shed/SENSOR", tasmota(minute, minute % 3), 1).wait_for_publish()
        with serving(**options) as client:
            has_stored(client, 25)
            eventually(lambda: len(device.received) >= 2)
    raised, cleared = map(json.loads, device.received)
    assert (raised["kind"], raised["station"], raised["cleared"]) == ("exceedance", "shed", None)
    assert cleared == raised | {"cleared": cleared["cleared"] or "never"}


def test_a_message_that_was_stored_but_never_acknowledged_counts_once(serving, broker, monkeypatch):
    options = {"mqtt": broker.url() + "/rain/{station}/{variable}", "step": "1h"}
    with broker.client() as device:
        device.publish("rain/old/tips", "7", 1, retain=True).wait_for_publish()
        with serving(**options) as client, monkeypatch.context() as patch:
            subscribed(client)
            patch.setattr("paho.mqtt.client.Client.ack", lambda *_: None)
            device.publish("rain/a/tips", "1", 1)
            has_stored(client, 1)
        with serving(**options) as client:
            device.publish("rain/a/tips", "2", 1)
            eventually(lambda: (2,) in stored(client, "SELECT value FROM readings"))
            query = "SELECT station, variable, value FROM readings ORDER BY id"
            assert stored(client, query) == [("a", "tips", 1), ("a", "tips", 2)]
        device.publish("rain/old/tips", "", 1, retain=True).wait_for_publish()


def test_a_message_is_not_acknowledged_before_it_is_stored(serving, broker, monkeypatch):
    options, has_come = {"mqtt": broker.url(), "topic": "air/#"}, threading.Event()
    with broker.client() as device:
        with serving(**options) as client:
            intake = subscribed(client).parts.intake
            monkeypatch.setattr(intake, "_next_batch", lambda: client.parts.stopping.wait() and [])
            submit = intake.submit
            monkeypatch.setattr(
                intake, "submit", lambda message: (has_come.set(), submit(message))[1]
            )
            client.parts.stopping.wait(0.3)  # the intake leaves its last real wait
            device.publish("air/a", '{"time": "2024-01-01", "x": 1}', 1)
            assert has_come.wait(60)
        with serving(**options) as client:
            has_stored(client, 1)
            assert stored(client, "SELECT station FROM readings") == [("a",)]


def test_a_wrong_password_shows_as_a_problem_and_nowhere_else(start, broker):
    client = start(mqtt=broker.url(f"{PASSWORD}x"))
    eventually(lambda: "refused the connection: Not authorized" in client.get("/health").text)
    assert PASSWORD not in client.get("/health").text + "".join(client.log)


@pytest.mark.parametrize(
    ("pattern", "topic", "payload", "names"),
    [
        ("#", "tele/shed/SENSOR", b"{}", ("shed", None)),
        ("#", "shed/tele/SENSOR", b"{}", ("shed", None)),
        ("#", "tele/shed/LWT", b"Online", None),
        ("#", "home/sensor/shed/pm25/state", b"12.5", ("shed", "pm25")),
        ("#", "readings", b"{}", (None, None)),
        ("{station}/+/#", "a b/c/d", b"{}", ("a b", None)),
        ("air/{station}", "air/7", b"1", ("7", "value")),
        ("{variable}/at/{station}", "rh/at/data", b"1", ("data", "rh")),
    ],
)
def test_a_topic_names_the_station(pattern, topic, payload, names):
    assert Topics([pattern]).names(topic, payload) == names


@pytest.mark.parametrize("pattern", ["", "a/#/b", "a+", "{site}", "{station}/{station}"])
def test_a_bad_topic_is_refused(pattern):
    with pytest.raises(InputError, match="is not a topic"):
        Topics([pattern])
