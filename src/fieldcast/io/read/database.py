"""Read the result of an SQL query, through SQLAlchemy. No message holds the password."""

import re
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd

from fieldcast.data.errors import InputError
from fieldcast.data.wording import listed
from fieldcast.io.read.sources import check_rows

ROWS_AT_ONCE = 100_000


def read_query(text: str, query: str | None) -> tuple[pd.DataFrame, str]:
    """Return the rows that a query selects from the database at a URL, and a name for messages."""
    # Any other part of a mistyped URL may be the password.
    scheme = text.strip().partition(":")[0]
    source = f"the {scheme} database"
    try:
        import sqlalchemy
    except ImportError:
        raise InputError(f"{source}: this needs pip install 'fieldcast[sql]'.") from None
    url = parse_url(text, source)
    # SQLite would make an empty database.
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():
        raise InputError(f"{source}: there is no such file. Check the path.")
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        with engine.connect() as connection:
            if query:
                return _selected(connection, query, source), source
            tables = listed(sqlalchemy.inspect(connection).get_table_names()) or "none"
            problem = f"say what to read, like `query='SELECT * FROM readings'`. Tables: {tables}."
    except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
        problem = f"no driver for this is installed ({error}). A web address must be downloaded."
    except sqlalchemy.exc.SQLAlchemyError as error:
        problem = " ".join(str(getattr(error, "orig", None) or error).split())
    raise InputError(f"{source}: {without_secrets(problem, url)}")


def parse_url(text: str, source: str) -> Any:
    """Return SQLAlchemy's form of a URL. `source` names it in a message."""
    import sqlalchemy

    try:
        url = sqlalchemy.make_url(text.strip().replace("postgres://", "postgresql://", 1))
    except (sqlalchemy.exc.ArgumentError, ValueError):
        url = None
    if url is None or "@" in (url.host or "") + (url.database or "") * bool(url.host):
        raise InputError(
            f"{source}: this is no URL like postgresql://user:password@host/name or "
            "sqlite:///file.db. In a password, write @ as %40."
        )
    return url


def without_secrets(problem: str, url: Any) -> str:
    """Mask the URL's passwords in a driver's message."""
    secrets = [
        url.password,
        *(str(each) for key, each in url.query.items() if re.search("(?i)pass|pwd", key)),
    ]
    for secret in filter(None, secrets):
        problem = problem.replace(secret, "***").replace(quote(secret, safe=""), "***")
    return problem


def _selected(connection: Any, query: str, source: str) -> pd.DataFrame:
    """Run a query that may change nothing, and stop as soon as it has too many rows."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA query_only = ON")
    connection.execution_options(postgresql_readonly=True, no_parameters=True, stream_results=True)
    result = connection.exec_driver_sql(query)
    parts = []
    for rows in result.partitions(ROWS_AT_ONCE):
        parts.append(pd.DataFrame(rows, columns=list(result.keys())))
        check_rows(source, sum(map(len, parts)))
    return pd.concat(parts, ignore_index=True).infer_objects() if parts else pd.DataFrame()
