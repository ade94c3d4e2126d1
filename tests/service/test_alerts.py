"""Each alert is raised once and cleared, however often the service restarts."""

import numpy as np
import pandas as pd
from helpers import long
from prometheus_client.parser import text_string_to_metric_families
from servers import eventually
from service_calls import forecasts, hours_of, post, settled

from fieldcast.service.silence import Pace

ODD_NAME = "a\"}\\n\n'); DROP TABLE alerts; -- %s :x"


def troubled():
    """A code at one station, silence at another, and then an episode at all."""
    values = 20 + np.random.default_rng(0).normal(0, 1, (4, 70)).round(2)
    values[:, 36:46] += 15
    values[0, 26:32], values[1, 20:32] = 65535, np.nan
    table = long(values, "pm25").dropna().sort_values("time", kind="stable")
    return table.replace("s000", ODD_NAME)


def send(client, table):
    assert client.post(
        "/readings", content=table.to_json(orient="records", date_format="iso")
    ).is_success
    settled(client)


def test_alerts_are_raised_once_and_cleared(serving, database, tmp_path):
    table, options = troubled(), {"above": {"pm25": 28}, "database": database}
    hours = hours_of(table)
    with serving(**options) as client:
        send(client, table[hours < 30])
        alerts = client.get("/alerts").json()
        found = sorted((each["kind"], each["station"], each["time"]) for each in alerts)
        assert found == [
            ("fault", ODD_NAME, "2024-01-02 02:00:00"),
            ("silent", "s001", "2024-01-01 19:00:00"),
        ]
        assert [each["flag"] for each in forecasts(client)] == ["code", "", "", ""]
        metrics = {
            each.name: each for each in text_string_to_metric_families(client.get("/metrics").text)
        }
        assert {each.labels["station"] for each in metrics["fieldcast_alert"].samples} == {
            ODD_NAME,
            "s001",
        }
        assert [each.value for each in metrics["fieldcast_alerts"].samples] == [0, 1, 1]
    early_state = (tmp_path / "service/state.npz").read_bytes()
    with serving(**options) as client:
        send(client, table[hours < 45])
        alerts = client.get("/alerts").json()
        assert [each["kind"] for each in alerts] == ["exceedance"] * 4
        assert "of being above 28 at 2024-01-02" in alerts[0]["message"]
        assert "at 2024-01-02 21:00" not in alerts[0]["message"]
        assert "at 2024-01-02 21:00" in client.get("/page/state").json()["open"][0]["message"]
    (tmp_path / "service/state.npz").write_bytes(early_state)  # as a crash would leave it
    with serving(**options) as client:
        send(client, table)
        assert client.get("/alerts").json() == []
        kinds = sorted(each["kind"] for each in client.get("/alerts?state=cleared").json())
        assert kinds == ["exceedance"] * 4 + ["fault", "silent"]


def test_a_whole_network_that_falls_silent_is_noticed_until_it_is_heard(serving):
    times = pd.date_range("2024-01-01", periods=12, freq="100ms")
    table = pd.DataFrame({"time": times, "station": "a", "x": np.arange(12) % 5})
    with serving() as client:
        post(client, table[:10])
        (alert,) = eventually(lambda: client.get("/alerts").json())
        assert (alert["kind"], alert["time"]) == ("silent", str(times[9]))
    with serving() as client:
        settled(client)
        assert client.get("/alerts").json() == [alert]
        post(client, table[10:])
        settled(client)
        assert [each["id"] for each in client.get("/alerts?state=cleared").json()] == [alert["id"]]


def test_a_slow_sensor_is_judged_by_its_own_pace():
    pace = Pace()
    for step in range(61):
        pace.take(step, np.array([0] if step % 6 else [0, 1]))
    assert [pace.silent_at(step).tolist() for step in (62, 63, 77, 78)] == [
        [False, False],
        [True, False],
        [True, False],
        [True, True],
    ]
