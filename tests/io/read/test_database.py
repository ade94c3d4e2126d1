"""Readings from SQLite, and from a PostgreSQL server that is started on loopback."""

import traceback

import numpy as np
import pytest
import sqlalchemy
from helpers import network, read
from sample_tables import LONG, assert_record
from servers import PASSWORD, PostgreSQL

from fieldcast import InputError
from fieldcast.io.read import sources

QUERY = "SELECT * FROM readings WHERE station LIKE '%' AND station <> ':x'"


@pytest.fixture(scope="module")
def postgresql():
    with PostgreSQL() as server:
        yield filled(server.url())


@pytest.fixture(scope="module")
def sqlite(tmp_path_factory):
    return filled(f"sqlite:///{tmp_path_factory.mktemp('sql') / 'a.db'}")


def filled(url):
    engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
    LONG.to_sql("readings", engine, index=False)
    network(2, 40)[0].assign(city="a").to_sql("network", engine, index=False)
    return url


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request):
    return request.getfixturevalue(request.param)


def test_a_query_is_a_table(url):
    assert_record(read(url, query=QUERY))


@pytest.mark.parametrize(
    ("query", "words"),
    [
        (None, "`query=.*network"),
        ("SELECT * FROM nothing", "nothing"),
        ("SELECT * FROM readings WHERE 1 = 0", "no rows"),
        ("DELETE FROM readings RETURNING *", "readonly|read-only|syntax"),
    ],
)
def test_a_bad_query_is_named_and_changes_nothing(url, query, words):
    with pytest.raises(InputError, match=words):
        read(url, query=query)
    assert_record(read(url, query=QUERY))


def test_a_url_for_java_is_not_echoed_as_a_path():
    with pytest.raises(InputError, match="this is no URL") as caught:
        read(f"jdbc:postgresql://127.0.0.1/air?password={PASSWORD}")
    assert "lily" not in str(caught.value)


def test_too_many_rows_are_refused(sqlite, monkeypatch):
    monkeypatch.setattr(sources, "MOST_ROWS", 4)
    with pytest.raises(InputError, match="the limit is 4 rows"):
        read(sqlite, query=QUERY)


def test_a_mistyped_path_makes_no_database(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read(f"sqlite:///{tmp_path / 'b.db'}", query=QUERY)
    assert not any(tmp_path.iterdir())


def test_postgresqls_own_types(postgresql):
    query = "SELECT time AT TIME ZONE 'UTC' AS time, station, pm25::numeric FROM readings"
    record = read(postgresql, query=query)
    assert (record.times[0], record.values["pm25"][0, 0]) == (
        LONG["time"][0].tz_localize("UTC"),
        1.234,
    )


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (PASSWORD, f"{PASSWORD}x"),
        (PASSWORD, f"a@{PASSWORD}"),
        (PASSWORD, f"a?b/{PASSWORD}"),
        ("postgresql", "postgresql+nothing"),
        ("://", ":/"),
        ("@127.0.0.1", ""),
        ("/postgres", f"/absent?password={PASSWORD}"),
    ],
)
def test_no_message_holds_the_password(postgresql, old, new):
    with pytest.raises(InputError) as caught:
        read(new.join(postgresql.rsplit(old, 1)), query=QUERY)
    assert "lily" not in "".join(traceback.format_exception(caught.value))


def test_no_output_holds_the_password(postgresql, run, tmp_path):
    given = postgresql, "--query", "SELECT * FROM network"
    results = [
        run("inspect", *given, "--json", "--report", tmp_path / "a.html"),
        run("fill", *given, "-o", tmp_path / "a.csv", "--save-model", tmp_path / "a.npz"),
        run("fill", *given, "-o", tmp_path / "parts", "--group-by", "city", "--workers", "1"),
        run("inspect", *given, "--stations", postgresql),
    ]
    assert [code for code, *_ in results] == [0, 0, 0, 2]
    with np.load(tmp_path / "a.npz") as state:
        contents = [state[name].tobytes() for name in state]
    contents += [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(b"lily" in each for each in [repr(results).encode(), *contents])


@pytest.mark.parametrize(
    "url",
    ["postgresql://me:hun@ter2@127.0.0.1/air.csv", "postgresql://127.0.0.1/air?password=hunter2"],
)
@pytest.mark.parametrize(
    "words", ["URL", "stream URL", "fill in.csv -o URL", "fill in.csv -o out.csv --using URL"]
)
def test_a_url_in_the_wrong_place_keeps_its_password(run, url, words):
    code, out, error = run(*words.replace("URL", url).split())
    assert code == 2
    assert "ter2" not in out + error
