"""Who is answered."""

import pytest

from fieldcast import InputError
from fieldcast.options.live import ServeOptions
from fieldcast.service.guard import read_token

TOKEN = "correct-horse-battery"
ROW = {"time": "2024-01-01 00:00", "station": "a", "pm25": 1}
PATHS = ["/", "/forecast", "/alerts", "/health", "/metrics", "/page/state", "/page/charts"]


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "sensors.example"])
def test_any_address_but_loopback_needs_a_token(host, monkeypatch):
    monkeypatch.delenv("FIELDCAST_TOKEN", raising=False)
    with pytest.raises(InputError, match="needs a token"):
        read_token(ServeOptions(host=host))
    monkeypatch.setenv("FIELDCAST_TOKEN", TOKEN)
    assert read_token(ServeOptions(host=host)) == TOKEN


def test_an_empty_or_missing_token_file_is_refused_and_not_named(write):
    with pytest.raises(InputError, match="needs 16"):
        read_token(ServeOptions(token_file=write("\n")))
    with pytest.raises(InputError, match="cannot be read") as caught:
        read_token(ServeOptions(token_file=TOKEN))
    assert TOKEN not in str(caught.value)


def test_a_token_is_needed_for_reading_too(start, write):
    client = start(token_file=write(f"{TOKEN}\r\n"))
    for wrong in ("", "Bearer", f"Bearer {TOKEN}x", "Basic !", "Basic Og==", b"Bearer \xe9"):
        headers = {"Authorization": wrong}
        assert {client.get(path, headers=headers).status_code for path in PATHS} == {401}
        assert client.post("/readings", json=ROW, headers=headers).status_code == 401
    named = {"Authorization": f"Bearer {TOKEN}", "Host": "sensors.example"}
    assert client.post("/readings", json=ROW, headers=named).json()["stored"] == 1
    answers = [client.get(path, auth=("anyone", TOKEN)) for path in PATHS]
    assert {each.status_code for each in answers} == {200}
    assert TOKEN not in "".join([*client.log, *(each.text for each in answers)])
    # A browser would add its remembered password to another site's form.
    assert client.post("/readings", json=ROW, headers=named | {"Origin": "null"}).status_code == 403


def test_another_sites_page_can_neither_post_nor_rebind(start):
    client = start()
    own = {"Origin": str(client.base_url), "Sec-Fetch-Site": "same-origin"}
    assert client.post("/readings", content="hello", headers=own).status_code == 400
    origins = [{"Origin": each} for each in ("https://other.example", "http://127.0.0.1", "null")]
    for headers in (*origins, {"Sec-Fetch-Site": "same-site"}):
        assert client.post("/readings", json=ROW, headers=headers).status_code == 403
    for host in ("other.example", "localhost.other.example:80", "127.0.0.1.other.example", "["):
        assert {client.get(path, headers={"Host": host}).status_code for path in PATHS} == {403}
        assert client.post("/readings", json=ROW, headers={"Host": host}).status_code == 403
    for host in ("localhost:8000", "[::1]:8000"):
        assert client.get("/health", headers={"Host": host}).json()["readings_stored"] == 0
