"""Kills, outages, and states and databases that do not belong together."""

import sqlite3
import traceback
from contextlib import closing

import numpy as np
import pytest
from kill_trial import launcher, trial
from servers import PASSWORD, eventually
from service_calls import forecasts, hours_of, post, settled, whole_network

import fieldcast
from fieldcast import InputError

TABLE = whole_network()


def values(client):
    return [each["value"] for each in forecasts(client)]


def test_kills_and_restarts_do_no_harm(postgresql, broker):
    with launcher() as restart:
        harm = [trial(restart, 3), trial(restart, 3, postgresql, broker, outage_every=3)]
    assert [{what for what, count in each.items() if count} for each in harm] == [set(), set()]


def test_readings_that_were_too_late_are_kept_and_can_be_learned_afresh(
    serving, database, tmp_path
):
    is_late = (TABLE["station"] == "sim1") & (hours_of(TABLE) < 9)
    with serving(database=database) as client:
        post(client, TABLE[~is_late]), settled(client)
        assert "leave out 9 stored readings" in post(client, TABLE[is_late])["notes"][0]
        without = values(client)
    with serving(database=database) as client:
        assert values(client) == without == list(fieldcast.forecast(TABLE[~is_late])["value"])
        health = settled(client)
        assert (health["readings_stored"], health["readings_left_out"]) == (len(TABLE), 9)
    (tmp_path / "service/state.npz").write_bytes(b"damaged")
    with serving(database=database) as client:
        assert values(client) == list(fieldcast.forecast(TABLE)["value"])
        assert settled(client)["readings_left_out"] == 0


def test_irregular_times_are_stored_until_a_restart_gives_their_step(serving):
    table = TABLE.assign(time=TABLE["time"] + (TABLE.index**2 % 59).astype("timedelta64[s]"))
    with serving() as client:
        post(client, table[:30])
        eventually(lambda: client.parts.learner.has_failed)
        assert "--step 1h" in post(client, table[30:])["notes"][0]
        assert {client.get(path).status_code for path in ("/health", "/forecast")} == {503}
    with serving(step="1h") as client:
        assert values(client) == list(fieldcast.forecast(table, step="1h")["value"])


def test_while_the_database_is_away_requests_are_refused_and_forecasts_served(start, postgresql):
    client = start(database=postgresql.new_database())
    post(client, TABLE[:30])
    before = forecasts(client)
    with postgresql.stopped():
        answers = [client.post("/readings", content=TABLE.to_csv()), client.get("/health")]
        assert [each.status_code for each in answers] == [503, 503]
        assert client.get("/forecast").json() == before
        assert 'fieldcast_problem{part="database"} 1' in client.get("/metrics").text
    assert post(client, TABLE)["stored"] == 6
    assert values(client) == list(fieldcast.forecast(TABLE)["value"])
    assert PASSWORD not in "".join([*client.log, *(each.text for each in answers)])


def test_a_folder_and_a_database_have_one_service(serving, postgresql):
    url = postgresql.new_database()

    def run_two():
        with serving(database=url) as first:
            with pytest.raises(InputError, match="another process"), serving():
                pass
            with serving("other", database=url) as second:
                assert first.post("/readings", content=TABLE.to_csv()).status_code == 503
                assert post(second, TABLE)["stored"] == len(TABLE)

    with pytest.raises(InputError, match="Another service has taken over"):
        run_two()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE fieldcast SET version = 2", "newer fieldcast"),
        ("DROP TABLE fieldcast", "did not make"),
    ],
)
def test_a_foreign_or_newer_database_is_refused(serving, tmp_path, change, cause):
    with serving():
        pass
    with closing(sqlite3.connect(tmp_path / "service/fieldcast.db")) as connection, connection:
        connection.execute(change)
    with pytest.raises(InputError, match=cause), serving():
        pass


def test_no_error_at_the_start_holds_a_password(serving, postgresql):
    for options in (
        {"database": postgresql.url("absent")},
        {"database": postgresql.url().replace(PASSWORD, f"{PASSWORD}x")},
        {"database": postgresql.url().replace(PASSWORD, f"a@{PASSWORD}")},
        {"database": postgresql.url().replace("postgresql", "mysql")},
        {"mqtt": f"mqtt://me:{PASSWORD}/x@127.0.0.1"},
        {"mqtt": f"mqtt://me:{PASSWORD}"},
        {"mqtt": f"http://me:{PASSWORD}@127.0.0.1:1"},
    ):
        with pytest.raises(InputError) as caught, serving(**options):
            pass
        assert "lily" not in "".join(traceback.format_exception(caught.value))


def test_a_drivers_last_revision_counts_after_a_restart_and_when_learned_afresh(serving, tmp_path):
    table = whole_network(1, 103).assign(wind=np.random.default_rng(0).gamma(4, 1, 103).round(1))
    table["pm25"] = (60 - 4 * table["wind"] + table["pm25"] / 50).round(1).where(table.index < 100)
    options = {"driver": "wind", "horizon": 3}
    expected = list(fieldcast.forecast(table, **options)["value"])
    with serving(**options) as client:
        post(client, table), post(client, table[100:].assign(wind=12))
        assert values(client)[0] < expected[0] - 5
        post(client, table[100:])
    with serving(**options) as client:
        assert values(client) == expected
    (tmp_path / "service/state.npz").unlink()
    with serving(**options) as client:
        assert values(client) == expected
