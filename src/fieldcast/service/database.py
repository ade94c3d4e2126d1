"""The service's database, in SQLite or PostgreSQL: connections, transactions and bulk rows."""

import secrets
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path
from time import time_ns
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from fieldcast.data.arrays import Array, Indices, Mask
from fieldcast.data.errors import InputError
from fieldcast.data.wording import listed
from fieldcast.io.live.columns import Readings
from fieldcast.io.live.output import ForecastTable, Labels
from fieldcast.io.read.database import parse_url, without_secrets
from fieldcast.service.tables import FORECASTS, METADATA, READINGS, SERVICE, VARIABLES, VERSION

FILE_NAME = "fieldcast.db"
ROWS_IN_STATEMENT = 1_000
POSTGRESQL_SETTINGS = {"connect_timeout": "5", "tcp_user_timeout": "30000", "keepalives_idle": "30"}
"""With these, a server that has gone is noticed. The URL may give others."""


class Unavailable(Exception):
    """The database did not answer, or refused. It may do better later."""


class Replaced(InputError):
    """A later service has taken the database over."""


class Database:
    """One service's connection. Opening it makes this the database's only writer."""

    def __init__(self, folder: Path, address: str | None) -> None:
        self._url = sa.URL.create("sqlite", database=str(folder.resolve() / FILE_NAME))
        if address:
            self._url = parse_url(address, "`database`")
        self._is_sqlite = self._url.get_backend_name() == "sqlite"
        self._engine = self._new_engine()
        self._lock = threading.Lock()
        self._writer = secrets.token_hex(8)
        try:
            with self._transaction() as connection:
                self.identity = self._take_over(connection)
        except (Unavailable, InputError) as error:
            self.close()
            raise InputError(error) from None

    def close(self) -> None:
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except sa.exc.SQLAlchemyError as error:
            problem = " ".join(str(getattr(error, "orig", None) or error).split())
            raise Unavailable(
                f"The database failed: {without_secrets(problem, self._url)}"
            ) from None

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Give a transaction. They take turns, so ids are in the order of their commits."""
        with self._transaction() as connection:
            own = SERVICE.update().where(SERVICE.c.writer == self._writer)
            if not connection.execute(own.values(writer=self._writer)).rowcount:
                raise Replaced("Another service has taken over this database, so this one stops.")
            yield connection

    def insert_new(self, table: sa.Table) -> Any:
        """Return an insert that passes over any row that is there already."""
        return (sqlite if self._is_sqlite else postgresql).insert(table).on_conflict_do_nothing()

    def status(self) -> Any:
        """Return the service's one row."""
        with self.reading() as connection:
            return connection.execute(SERVICE.select()).one()

    def units(self) -> dict[str, str]:
        with self.reading() as connection:
            return {row.name: row.unit for row in connection.execute(VARIABLES.select())}

    def add_readings(self, connection: sa.Connection, readings: Readings, is_driver: Mask) -> int:
        """Store the readings that are not stored yet, and count them."""
        codes, ticks = pd.factorize(readings.ticks)
        columns = {
            "time": _as_stored(ticks)[codes],
            "utc_offset": readings.offsets,
            "station": readings.stations,
            "variable": readings.variables,
            "lat": readings.latitudes,
            "lon": readings.longitudes,
            "value": readings.values,
            "issued": np.where(is_driver, time_ns() // 1_000, 0),
        }
        if count := self._insert(connection, READINGS, columns):
            last = sa.select(sa.func.max(READINGS.c.id)).scalar_subquery()
            connection.execute(
                SERVICE.update().values(readings=SERVICE.c.readings + count, last_id=last)
            )
        return count

    def readings_after(self, last: int, count: int) -> Readings:
        """Return the next readings in the order of their storing, with their ids as `lines`."""
        return self._readings("id > :last ORDER BY id", count, last=last)

    def readings_by_time(self, after: tuple[int, int], last: int, count: int) -> Readings:
        """Return the readings up to the id `last` that follow a tick and an id, in that order."""
        where = "time >= :time AND (time > :time OR id > :id) AND id + 0 <= :last ORDER BY time, id"
        time = _as_stored(np.array(after[:1]))[0]
        return self._readings(where, count, time=time, id=after[1], last=last)

    def readings_with(self, ids: Indices, count: int) -> Readings:
        """Return the readings with these ids, in the same order. `count` are read at a time."""
        parts, rest = [], np.sort(ids)
        while len(rest) and len(found := self.readings_after(int(rest[0]) - 1, count)):
            parts.append(found[np.isin(found.lines, rest)])
            rest = rest[rest > found.lines[-1]]
        readings = Readings.joined(parts)
        rows = pd.Index(readings.lines).get_indexer(pd.Index(ids))
        return readings[rows[rows >= 0]]

    def readings_at(self, station: str, start: int, end: int, count: int) -> Readings:
        """Return a station's latest readings from one tick up to another."""
        where = "time >= :start AND time < :end AND station = :station ORDER BY time DESC"
        first, last = _as_stored(np.array([start, end]))
        return self._readings(where, count, station=station, start=first, end=last)

    def replace_forecasts(self, table: ForecastTable) -> None:
        columns = {
            name: np.array(each.texts, object)[each.codes] if isinstance(each, Labels) else each
            for name, each in table.columns.items()
        }
        with self.writing() as connection:
            connection.execute(FORECASTS.delete())
            self._insert(connection, FORECASTS, columns)

    def _new_engine(self) -> sa.Engine:
        url = self._url
        if not (url.get_backend_name() == "postgresql" or (self._is_sqlite and url.database)):
            raise InputError("`database` must be like postgresql://user@host/name.")
        if not self._is_sqlite:
            query = {**POSTGRESQL_SETTINGS, **url.query}
            url = url.set(drivername="postgresql+psycopg", query=query)
            return sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        # The driver is told to leave transactions to `_transaction`.
        engine = sa.create_engine(url, connect_args={"timeout": 20, "isolation_level": None})

        @sa.event.listens_for(engine, "connect")
        def make_commits_last(connection: Any, _: Any) -> None:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = FULL")

        return engine

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with self._lock, self.reading() as connection, connection.begin():
            if self._is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def _take_over(self, connection: sa.Connection) -> str:
        """Make the tables if the database is new, and return its identity."""
        present = sa.inspect(connection).get_table_names()
        if SERVICE.name not in present:
            if taken := sorted(set(present) & set(METADATA.tables)):
                raise InputError(
                    f"The database has tables that fieldcast did not make: {listed(taken)}. Give "
                    "the service a database of its own."
                )
            METADATA.create_all(connection)
            first = {"version": VERSION, "identity": secrets.token_hex(6), "writer": ""}
            connection.execute(SERVICE.insert().values(**first, readings=0, last_id=0))
        if (version := connection.scalar(sa.select(SERVICE.c.version))) != VERSION:
            raise InputError(
                f"A newer fieldcast made this database (version {version}; this one reads "
                f"{VERSION}). It was left as it is. Upgrade fieldcast."
            )
        connection.execute(SERVICE.update().values(writer=self._writer))
        return str(connection.scalar(sa.select(SERVICE.c.identity)))

    def _insert(
        self, connection: sa.Connection, table: sa.Table, columns: Mapping[str, Array]
    ) -> int:
        """Insert the rows that conflict with none, in their order, and count them.

        The drivers' own loops over rows are slow, above all while another thread is at work.
        """
        names = ", ".join(f'"{name}"' for name in columns)
        start, end = f"INSERT INTO {table.name} ({names}) ", " ON CONFLICT DO NOTHING"
        lists = [_with_nulls(each) for each in columns.values()]
        if not self._is_sqlite:
            kinds = (table.c[name].type.compile(connection.dialect) for name in columns)
            arrays = ", ".join(f"%s::{kind}[]" for kind in kinds)
            statement = f"{start}SELECT * FROM unnest({arrays}){end}"
            options = {"preserve_rowcount": True}
            return connection.exec_driver_sql(statement, [tuple(lists)], options).rowcount
        count, row = 0, f"({', '.join('?' * len(lists))})"
        cells = chain.from_iterable(zip(*lists, strict=True))
        remaining = len(lists[0])
        while remaining:
            # Statements come in few sizes, as the driver keeps each size compiled.
            size = min(ROWS_IN_STATEMENT, 10 ** (len(str(remaining)) - 1))
            statement = f"{start}VALUES {', '.join([row] * size)}{end}"
            parameters = tuple(islice(cells, size * len(lists)))
            count += connection.exec_driver_sql(statement, parameters).rowcount
            remaining -= size
        return count

    def _readings(self, where: str, count: int, **parameters: Any) -> Readings:
        columns = "id, time, utc_offset, station, variable, lat, lon, value"
        query = sa.text(f"SELECT {columns} FROM readings WHERE {where} LIMIT :count")
        with self.reading() as connection:
            rows = connection.execute(query, parameters | {"count": count}).fetchall()
        if not rows:
            return Readings.of([])
        ids, times, offsets, stations, variables, *numbers = zip(*rows, strict=True)
        codes, distinct = pd.factorize(np.array(times, object))
        return Readings(
            np.array(ids),
            np.array(distinct.tolist(), "datetime64[us]").astype(np.int64)[codes],
            np.array(offsets, float),
            _shared(stations),
            _shared(variables),
            *(np.array(each, float) for each in numbers),
        )


def now_as_text() -> str:
    return datetime.now(UTC).isoformat(" ", "seconds")


def _as_stored(ticks: Indices) -> Array:
    """Return times as the text that SQLite keeps and orders, and that PostgreSQL reads."""
    texts = np.datetime_as_string(ticks.astype("datetime64[us]")).tolist()
    return np.array([text.replace("T", " ") for text in texts], object)


def _with_nulls(column: Array) -> list[Any]:
    if column.dtype.kind == "f" and (is_missing := np.isnan(column)).any():
        column = column.astype(object)
        column[is_missing] = None
    return column.tolist()


def _shared(names: Sequence[str]) -> Array:
    """Return names as an array that holds each distinct one once."""
    codes, distinct = pd.factorize(np.array(names, object))
    return distinct[codes]
