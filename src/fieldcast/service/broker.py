"""MQTT: readings come from the broker's topics, and alerts go to one.

The session lasts, so the broker keeps what is sent while the service is away. A message is
acknowledged only once it is stored.
"""

import json
import os
import ssl
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any
from urllib.parse import unquote, urlsplit

import paho.mqtt.client as mqtt
from paho.mqtt.enums import CallbackAPIVersion

from fieldcast.data.errors import InputError
from fieldcast.options.live import ServeOptions
from fieldcast.service.alerts import SHOWN
from fieldcast.service.database import Database, Unavailable
from fieldcast.service.intake import RETRY_SECONDS, Intake
from fieldcast.service.log import Log
from fieldcast.service.messages import Message
from fieldcast.service.tables import ALERTS
from fieldcast.service.topics import Topics

PASSWORD_VARIABLE = "FIELDCAST_MQTT_PASSWORD"
PORTS = {"mqtt": 1883, "mqtts": 8883}
ALERTS_AT_ONCE = 200


class Broker:
    def __init__(
        self,
        options: ServeOptions,
        database: Database,
        intake: Intake,
        is_overloaded: Callable[[], bool],
        log: Log,
        stopping: threading.Event,
    ) -> None:
        self._database, self._intake, self._is_overloaded = database, intake, is_overloaded
        self._log, self._stopping, self._alert_topic = log, stopping, options.alert_topic
        self._connection = 0
        """It counts the connections, as a message may be acknowledged only on its own."""
        self._last = Future[Any]()
        """It is done when the last message has been stored."""
        self._last.set_result(None)
        self._confirmed: set[int] = set()
        client = self._client = mqtt.Client(
            CallbackAPIVersion.VERSION2,
            f"fieldcast{database.identity}",
            clean_session=False,
            manual_ack=True,
        )
        topic = self._prepare(str(options.mqtt))
        self._topics = Topics([*options.topic, *filter(None, [topic])] or ["#"])
        client.reconnect_delay_set(1, 4)
        client.on_connect, client.on_subscribe = self._on_connect, self._on_subscribe
        client.on_connect_fail, client.on_disconnect = self._on_failure, self._on_failure
        client.on_message = self._on_message
        client.on_publish = lambda _client, _data, number, *_: self._confirmed.add(number)

    def run(self) -> None:
        """Listen in the client's own thread, and publish the alerts in this one."""
        self._log.problems |= {"broker": "The broker has not answered yet."}
        self._client.loop_start()
        try:
            while not self._stopping.wait(RETRY_SECONDS):
                try:
                    while self._client.is_connected() and self._publish_alerts():
                        pass
                except Unavailable as error:
                    self._log.set_problem("database", str(error))
        finally:
            self._client.disconnect()
            self._client.loop_stop()
            self._client.__del__()  # paho has no other way to close its wake-up sockets

    def _prepare(self, address: str) -> str:
        """Tell the client where the broker is, and return any topic that the URL ends in."""
        try:
            url = urlsplit(address, allow_fragments=False)
            if "@" in url.path + url.query and not url.username:
                raise ValueError("a password has a slash")
            self._client.connect_async(url.hostname or "", url.port or PORTS[url.scheme], 30)
            if url.scheme not in PORTS:
                raise ValueError("another scheme")
        except (ValueError, KeyError):
            raise InputError(
                "`mqtt` must be like mqtt://host, or mqtts://user@host:8883 for TLS. Give the "
                f"password in {PASSWORD_VARIABLE}."
            ) from None
        if url.scheme == "mqtts":
            self._client.tls_set_context(ssl.create_default_context())
        if url.username:
            password = unquote(url.password or "") or os.environ.get(PASSWORD_VARIABLE)
            self._client.username_pw_set(unquote(url.username), password)
        return unquote(url.path.removeprefix("/"))

    def _on_connect(
        self, client: mqtt.Client, _: Any, _flags: Any, reason: Any, _more: Any
    ) -> None:
        self._connection += 1
        if reason.is_failure:
            self._log.set_problem("broker", f"The broker refused the connection: {reason}.")
        else:
            client.subscribe([(each, 1) for each in self._topics.filters])

    def _on_subscribe(
        self, _: mqtt.Client, _data: Any, _number: int, reasons: Any, _more: Any
    ) -> None:
        pairs = zip(self._topics.filters, reasons, strict=False)
        refused = ", ".join(topic for topic, reason in pairs if reason.is_failure)
        self._log.set_problem(
            "broker", f"The broker refused the topic {refused}." if refused else None
        )

    def _on_failure(self, *_: Any) -> None:
        self._connection += 1
        if not (self._stopping.is_set() or "refused" in self._log.problems.get("broker", "")):
            self._log.set_problem(
                "broker", "The broker cannot be reached, or its certificate is not trusted."
            )

    def _on_message(self, client: mqtt.Client, _: Any, sent: mqtt.MQTTMessage) -> None:
        # While this waits nothing more is read, so the broker holds the rest back.
        while self._is_overloaded() and not self._stopping.wait(RETRY_SECONDS):
            pass
        connection, payload = self._connection, bytes(sent.payload)

        def acknowledge(_: Future[Any]) -> None:
            if connection == self._connection:
                client.ack(sent.mid, sent.qos)

        names = None if sent.topic == self._alert_topic else self._topics.names(sent.topic, payload)
        if names is None:
            self._last.add_done_callback(acknowledge)  # MQTT wants them in the messages' order
            return
        message = Message(
            payload,
            *names,
            topic=sent.topic,
            key=f"mqtt {sent.mid}" if sent.qos else None,
            may_be_repeat=bool(sent.dup),
            is_old=bool(sent.retain),
        )
        self._last = self._intake.submit(message)
        self._last.add_done_callback(acknowledge)

    def _publish_alerts(self) -> bool:
        """Publish some events that the broker has not had, and say whether there were any."""
        query = ALERTS.select().where(ALERTS.c.untold > 0).order_by(ALERTS.c.id)
        with self._database.reading() as connection:
            rows = connection.execute(query.limit(ALERTS_AT_ONCE)).all()
        self._confirmed.clear()
        numbers = set()
        for row in rows:
            alert = {name: getattr(row, name) for name in SHOWN}
            events = [alert | {"cleared": None}, *([alert] if row.cleared else [])]
            for event in events[-row.untold :]:
                numbers.add(self._client.publish(self._alert_topic, json.dumps(event), qos=1).mid)
        # The client sends them again after a lost connection.
        while not numbers <= self._confirmed:
            if self._stopping.wait(0.01):
                return False
        for count in {row.untold for row in rows}:
            told = ALERTS.c.id.in_([row.id for row in rows if row.untold == count])
            with self._database.writing() as connection:
                connection.execute(
                    ALERTS.update().where(told).values(untold=ALERTS.c.untold - count)
                )
        return bool(rows)
