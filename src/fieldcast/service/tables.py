"""The database's tables. A change to them needs a new `VERSION`, and a way to upgrade the last."""

import sqlalchemy as sa

VERSION = 1

METADATA = sa.MetaData()


def _serial() -> sa.Column[int]:
    return sa.Column("id", sa.BigInteger().with_variant(sa.Integer, "sqlite"), primary_key=True)


def _texts(names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names.split()]


def _numbers(names: str) -> list[sa.Column[float]]:
    return [sa.Column(name, sa.Double) for name in names.split()]


SERVICE = sa.Table(
    "fieldcast",
    METADATA,
    sa.Column("version", sa.Integer, nullable=False),
    # `identity` ties a state file to this database, and `writer` is the one run that may write.
    *_texts("identity writer"),
    sa.Column("readings", sa.BigInteger, nullable=False),
    sa.Column("last_id", sa.BigInteger, nullable=False),
    # The time of the latest step that alerts were judged at, in microseconds from 1970.
    sa.Column("judged", sa.BigInteger),
)
READINGS = sa.Table(
    "readings",
    METADATA,
    _serial(),
    # A time that has a `utc_offset`, in seconds, is in UTC. Any other is as it was written.
    sa.Column("time", sa.DateTime, nullable=False),
    sa.Column("utc_offset", sa.Double),
    *_texts("station variable"),
    *_numbers("lat lon value"),
    # A driver's value may be revised, and back again. So it has the microsecond of its storing.
    sa.Column("issued", sa.BigInteger, nullable=False),
    sqlite_autoincrement=True,
)
sa.Index(
    "each_reading_once",
    *(READINGS.c[name] for name in ("time", "station", "variable", "value", "issued")),
    # Only a sensor with no name is told from others by its position.
    *(sa.text(f"(CASE WHEN station = '' THEN {name} ELSE 0 END)") for name in ("lat", "lon")),
    unique=True,
)
VARIABLES = sa.Table("variables", METADATA, *_texts("name unit"))
FORECASTS = sa.Table(
    "forecasts",
    METADATA,
    *_texts("time station variable"),
    *_numbers("value lower upper mean probability_above limit"),
    *_texts("origin flag"),
)
ALERTS = sa.Table(
    "alerts",
    METADATA,
    _serial(),
    *_texts("kind station variable message time raised"),
    sa.Column("cleared", sa.Text),
    sa.Column("tick", sa.BigInteger, nullable=False),
    # How many of its two events, the raising and the clearing, the broker has yet to be told.
    sa.Column("untold", sa.Integer, nullable=False, index=True),
    sqlite_autoincrement=True,
)
sa.Index(
    "each_alert_once",
    ALERTS.c.kind,
    ALERTS.c.variable,
    ALERTS.c.station,
    unique=True,
    sqlite_where=ALERTS.c.cleared.is_(None),
    postgresql_where=ALERTS.c.cleared.is_(None),
)
ARRIVALS = sa.Table(
    "arrivals",
    METADATA,
    sa.Column("key", sa.Text, primary_key=True),
    *_texts("digest"),
    sa.Column("time", sa.Text, nullable=False, index=True),
)
"""When each recent message with no time of its own came, so that a repeat gets the same time."""
REFUSED = sa.Table(
    "refused",
    METADATA,
    _serial(),
    *_texts("time topic problem"),
    sa.Column("payload", sa.LargeBinary, nullable=False),
)
"""The broker's messages that could not be read whole. Nobody can be asked to send them again."""
