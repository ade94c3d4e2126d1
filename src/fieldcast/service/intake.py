"""Store each message's readings, and only then let it be acknowledged.

One thread does this. The messages that came while it was busy share the next transaction.
"""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from itertools import groupby

import sqlalchemy as sa

from fieldcast.api.stream_follower import are_drivers
from fieldcast.data.clock import Clock
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.payloads import BadLine
from fieldcast.io.live.readings import no_arrival
from fieldcast.options.live import ServeOptions
from fieldcast.service.database import Database, Replaced, Unavailable, now_as_text
from fieldcast.service.log import Log
from fieldcast.service.messages import MOST_READINGS, Message, MessageReader, Parsed
from fieldcast.service.tables import ARRIVALS, REFUSED, VARIABLES

MOST_WAITING_BYTES = 64_000_000
BYTES_A_MESSAGE = 3_000
"""A waiting message takes this much memory besides its content."""
BYTES_A_TRANSACTION = MOST_READINGS
ARRIVALS_KEPT = timedelta(days=7)
MOST_REFUSED, LONGEST_REFUSED = 10_000, 100_000
RETRY_SECONDS = 0.2

Waiting = tuple[Message, Future[Parsed]]


class Intake:
    def __init__(
        self, database: Database, options: ServeOptions, log: Log, stopping: threading.Event
    ) -> None:
        self._database, self._options, self._log, self._stopping = database, options, log, stopping
        self.clock: Callable[[], Clock | None] = lambda: None
        """Gives the forecasts' clock, once there is one."""
        self.unusable: Callable[[Readings], dict[str, int]] = lambda _: {}
        """Counts the readings that the forecasts cannot take, by the reason."""
        self.has_news = threading.Event()
        """It is set whenever readings have been stored."""
        status = database.status()
        self.stored: int = status.readings
        self.last_id: int = status.last_id
        self.refused = 0
        self.has_failed = False
        """Whether the last write failed. A database may answer, and yet be full."""
        self._units = database.units()
        self._reader: MessageReader | None = None
        self._arrivals: dict[str, dict[str, str]] = {}
        self._waiting = deque[Waiting]()
        self._waiting_bytes = 0
        self._changed = threading.Condition()

    @property
    def is_full(self) -> bool:
        return self._waiting_bytes > MOST_WAITING_BYTES

    def submit(self, message: Message) -> Future[Parsed]:
        """Queue a message. A request fails with `Unavailable`, where the broker's message waits."""
        future = Future[Parsed]()
        future.set_running_or_notify_cancel()
        with self._changed:
            self._waiting.append((message, future))
            self._waiting_bytes += _size(message)
            self._changed.notify()
        return future

    def run(self) -> None:
        while not self._stopping.is_set():
            if not (batch := self._next_batch()):
                continue
            try:
                results = self._store([message for message, _ in batch])
            except Unavailable as error:
                self.has_failed = True
                self._log.set_problem("database", str(error))
                self._put_back(batch, error)
                self._stopping.wait(RETRY_SECONDS)
                continue
            except Replaced as error:
                self._put_back(batch, Unavailable(error))
                raise
            self.has_failed = False
            self._log.set_problem("database", None)
            self.has_news.set()
            for (_, future), parsed in zip(batch, results, strict=True):
                future.set_result(parsed)

    def _next_batch(self) -> list[Waiting]:
        batch, size = [], 0
        with self._changed:
            if not self._waiting:
                self._changed.wait(RETRY_SECONDS)
            while self._waiting and size < BYTES_A_TRANSACTION:
                batch.append(self._waiting.popleft())
                size += _size(batch[-1][0])
            self._waiting_bytes -= size
        return batch

    def _put_back(self, batch: list[Waiting], error: Unavailable) -> None:
        """Fail every waiting request, and keep the broker's messages in their order."""
        self._reader = None  # it may have learned units that were never stored
        with self._changed:
            waiting = [*batch, *self._waiting]
            self._waiting = deque(each for each in waiting if each[0].topic is not None)
            self._waiting_bytes = sum(_size(message) for message, _ in self._waiting)
        for message, future in waiting:
            if message.topic is None:
                future.set_exception(error)

    def _store(self, messages: list[Message]) -> list[Parsed]:
        if not self._reader:
            self._units = self._database.units()
            self._reader = MessageReader(self._options, self._units)
        self._arrivals = {}
        results = list(map(self._parse, messages))
        pairs = list(zip(messages, results, strict=True))
        refused = [pair for pair in pairs if pair[1].problems]
        with self._database.writing() as connection:
            # Only a request is told its own count, so the broker's messages go in together.
            for _, group in groupby(pairs, lambda pair: pair[0].topic is None and id(pair)):
                own = [parsed for _, parsed in group]
                if len(readings := Readings.joined([each.readings for each in own])):
                    is_driver = are_drivers(readings, self._options.driver)
                    own[0].stored = self._database.add_readings(connection, readings, is_driver)
            self._store_units(connection, self._reader.units)
            self._store_arrivals(connection)
            self._store_refused(connection, [pair for pair in refused if pair[0].topic is not None])
            status = connection.exec_driver_sql("SELECT readings, last_id FROM fieldcast").one()
        self._units = dict(self._reader.units)
        self.stored, self.last_id = status
        self.refused += len(refused)
        for message, parsed in refused:
            self._log.say(f"{message.topic or 'A request'}: {parsed.problems[0]}")
        return results

    def _parse(self, message: Message) -> Parsed:
        """Parse a message. A request with any problem leaves no trace, as it can be sent again."""
        assert self._reader
        units = dict(self._reader.units)
        parsed = self._reader.read(message, partial(self._arrival, message))
        if parsed.problems and message.topic is None:
            parsed = replace(parsed, readings=parsed.readings[:0])
        if message.topic is None:
            parsed.unusable = self.unusable(parsed.readings)
        if parsed.problems and not len(parsed.readings) and units != self._reader.units:
            self._reader = MessageReader(self._options, units)
        return parsed

    def _arrival(self, message: Message) -> datetime:
        """Return the time of a message's rows that have none: when it first came."""
        if not self._options.step:
            return no_arrival()
        if message.is_old:
            raise BadLine("it has no time, and the broker has retained it since an unknown one")
        time = message.received
        if key := message.key:
            known = self._arrivals.get(key)
            if message.may_be_repeat and not known:
                with self._database.reading() as connection:
                    row = connection.execute(ARRIVALS.select().where(ARRIVALS.c.key == key)).first()
                known = row._asdict() if row else None
            if message.may_be_repeat and known and known["digest"] == message.digest:
                time = datetime.fromisoformat(known["time"])
            self._arrivals[key] = {"key": key, "digest": message.digest, "time": time.isoformat()}
        clock = self.clock()
        return time.astimezone().replace(tzinfo=None) if clock and not clock.zone else time

    def _store_units(self, connection: sa.Connection, units: dict[str, str]) -> None:
        if units != self._units:
            connection.execute(VARIABLES.delete())
            rows = [{"name": name, "unit": unit} for name, unit in units.items()]
            connection.execute(VARIABLES.insert(), rows)

    def _store_arrivals(self, connection: sa.Connection) -> None:
        if self._arrivals:
            oldest = (datetime.fromisoformat(now_as_text()) - ARRIVALS_KEPT).isoformat()
            is_stale = ARRIVALS.c.key.in_(self._arrivals) | (ARRIVALS.c.time < oldest)
            connection.execute(ARRIVALS.delete().where(is_stale))
            connection.execute(ARRIVALS.insert(), list(self._arrivals.values()))

    def _store_refused(
        self, connection: sa.Connection, refused: list[tuple[Message, Parsed]]
    ) -> None:
        if not refused:
            return
        rows = [
            {
                "time": now_as_text(),
                "topic": message.topic,
                "problem": " ".join(parsed.problems).replace("\0", " "),
                "payload": message.content[:LONGEST_REFUSED],
            }
            for message, parsed in refused
        ]
        connection.execute(REFUSED.insert(), rows)
        newest = sa.select(sa.func.max(REFUSED.c.id)).scalar_subquery()
        connection.execute(REFUSED.delete().where(REFUSED.c.id <= newest - MOST_REFUSED))


def _size(message: Message) -> int:
    return len(message.content) + BYTES_A_MESSAGE
