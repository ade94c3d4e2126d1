"""Readings in and forecasts out, by HTTP."""

import gzip
import json
import time

import pandas as pd
import pytest
from servers import eventually
from service_calls import forecasts, hours_of, post, settled, stored, whole_network

import fieldcast
from fieldcast.service import messages, parts, web

TABLE = whole_network()
ROW = {"time": "2024-01-01 00:00", "station": "a", "pm25": 1}


def as_rows(forecast):
    return forecast.astype({"time": str, "origin": str}).assign(flag="").to_dict("records")


def test_forecasts_are_those_of_a_file_of_the_readings_so_far(start, database, monkeypatch):
    options = {"horizon": 2, "above": 20}
    client = start(database=database, **options)
    assert client.get("/forecast").json() == []
    assert post(client, TABLE[:9]) == {"stored": 9, "repeats": 0, "notes": []}
    assert forecasts(client) == as_rows(fieldcast.forecast(TABLE[:9], **options))
    assert post(client, TABLE.sample(frac=1, random_state=0))["repeats"] == 9
    expected = as_rows(fieldcast.forecast(TABLE, **options))
    assert client.get("/forecast?wait=60").json() == expected
    assert forecasts(client, station="sim2", variable="PM2.5") == expected[1::3]
    monkeypatch.setattr(web, "ROWS_WITHOUT_THREAD", 1)
    assert forecasts(client) == expected
    kept = [(each["time"], each["station"], each["value"]) for each in expected]
    query = "SELECT time, station, value FROM forecasts ORDER BY time, station"
    eventually(lambda: stored(client, query) == kept)


def test_every_format_stores_the_same_readings(start):
    client, rows = start(), TABLE.astype({"time": str}).to_dict("records")
    post(client, TABLE)
    bodies = [
        json.dumps(rows, indent=2),
        "\r\n".join(map(json.dumps, rows)),
        json.dumps({"readings": rows}),
        "\ufeffA title\n\n" + TABLE.to_csv(index=False, sep=";", decimal=","),
        TABLE.to_csv(index=False),  # the last sender's decimal comma is forgotten
    ]
    for body in bodies:
        answer = client.post("/readings", content=body).json()
        assert (answer["stored"], answer["repeats"]) == (0, len(rows))
    packed = gzip.compress(
        TABLE[TABLE["station"] == "sim1"].drop(columns="station").to_csv().encode()
    )
    answer = client.post(
        "/readings?station=sim1", content=packed, headers={"Content-Encoding": "gzip"}
    )
    assert answer.json()["repeats"] == len(rows) // 3


def test_bad_requests_name_their_cause_and_store_nothing(start, monkeypatch):
    monkeypatch.setattr(web, "MOST_BYTES", 10_000)
    monkeypatch.setattr(messages, "MOST_READINGS", 50)
    client = start()
    client.post("/readings", json=ROW)
    good = "time,station,pm25,new (m)\n2024-01-02,a,1,1\n"
    zipped = {"Content-Encoding": "gzip"}
    for request, status, cause in [
        ({"content": ""}, 400, "no readings"),
        ({"content": "hello"}, 400, "header that names a time column"),
        ({"content": b"\xff\xfe"}, 400, "not UTF-8"),
        ({"content": '{"time": '}, 400, "not a JSON object"),
        ({"json": [1, 2]}, 400, "not a JSON object"),
        ({"content": good + "2024-13-45,a,1,1"}, 400, "line 3: '2024-13-45' is not a date"),
        ({"content": good + "2024-01-03,a,oops,1"}, 400, "column 'pm25': 'oops' is not a number"),
        ({"content": good + "2024-01-03,a"}, 400, "2 cells"),
        ({"content": good + "01/02/2024,a,1,1"}, 400, "--date-order"),
        ({"content": good * 30}, 400, "may have 50 readings"),
        ({"json": [ROW, ROW | {"station": ""}]}, 400, "row 2: the name in 'station' is missing"),
        ({"json": ROW | {"lat": 95, "lon": 0}}, 400, "not a latitude"),
        ({"json": {"time": "2024-01-02", "station": "a", "x": "on"}}, 400, "'on' is not a number"),
        ({"json": {"station": "a", "pm25": 1}}, 400, "needs --step"),
        ({"json": ROW, "params": {"sensor": "a"}}, 400, "'sensor' is not a parameter"),
        ({"content": b" " * 10_001}, 413, "10,000 bytes"),
        ({"content": iter([b" " * 6_000] * 2)}, 413, "10,000 bytes"),
        ({"content": gzip.compress(b" " * 10_001), "headers": zipped}, 413, "10,000 bytes"),
        ({"content": gzip.compress(good.encode())[:-9], "headers": zipped}, 400, "whole gzip"),
        ({"content": good, "headers": {"Content-Encoding": "br"}}, 415, "gzip"),
    ]:
        answer = client.post("/readings", **request)
        assert (answer.status_code, cause in answer.json()["error"]) == (status, True), answer.text
    client.post("/readings", json=ROW | {"time": "2024-01-01 01:00"})
    assert stored(client, "SELECT name FROM variables") == [("pm25",)]
    assert settled(client)["readings_stored"] == 2
    for path in (
        "/forecast?station=b",
        "/forecast?variable=x",
        "/forecast?wait=x",
        "/alerts?state=x",
    ):
        assert client.get(path).status_code in (400, 404)
        assert "'" in client.get(path).json()["error"]


def test_overload_gets_a_429_until_the_learner_has_caught_up(start, monkeypatch):
    monkeypatch.setattr(parts, "MOST_UNLEARNED", 5)
    client = start()
    with monkeypatch.context() as patch:
        patch.setattr(client.parts.learner, "_take_next", lambda: False)
        eventually(lambda: client.parts.learner.is_following)
        post(client, TABLE[:9])
        answer = client.post("/readings", json=ROW)
        assert (answer.status_code, answer.headers["Retry-After"]) == (429, "1")
    assert settled(client)["readings_stored"] == 9
    assert client.post("/readings", json=ROW).status_code == 200


def test_a_reading_with_no_time_counts_once_if_its_request_has_a_key(start, database):
    client, before = start(step="1h", database=database), pd.Timestamp.now("UTC").floor("h")
    counts = []
    for key in "aab":
        path, headers = "/readings?station=a&variable=rain", {"Idempotency-Key": key}
        counts.append(client.post(path, content="0.2", headers=headers).json()["stored"])
        time.sleep(0.002)
    assert counts == [1, 0, 1]
    assert before <= pd.Timestamp(forecasts(client)[0]["origin"]) <= pd.Timestamp.now("UTC")


@pytest.mark.parametrize("hours", [3, 14, 9_000, 900_000])
def test_a_mistyped_future_time_holds_nothing_up(start, hours):
    client, table = start(), whole_network(3, 13)
    early = hours_of(table) < 10
    wrong = table[early][-1:].assign(time=table["time"].max() + pd.Timedelta(hours=hours))
    post(client, table[early])
    post(client, wrong)
    assert forecasts(client)[0]["origin"] == "2024-01-01 09:00:00"
    post(client, table[~early])
    assert forecasts(client) == as_rows(fieldcast.forecast(table))
    assert settled(client)["readings_stored"] == len(table) + 1
