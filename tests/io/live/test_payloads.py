"""What devices send, read into readings."""

import json

import pytest

from fieldcast.io.live.lines import LineSplitter
from fieldcast.io.live.payloads import BadLine
from fieldcast.io.live.readings import ReadingsReader
from fieldcast.options.reading import ReadOptions

NOON, SECONDS = "2024-05-01 12:00:00+00:00", 1714564800


def parsed(*messages, **options):
    options = ReadOptions(**options)
    splitter, reader = LineSplitter(options), ReadingsReader(None, [], options, {}, len)
    for message in messages:
        text = message if isinstance(message, str) else json.dumps(message)
        for row in splitter.read(text.encode()):
            reader.read(row, 1)
    return reader.take(), reader.units


def found(*messages, **options):
    each, _ = parsed(*messages, **options)
    assert {str(each.time(at).floor("s")) for at in range(len(each))} <= {NOON}
    return list(zip(each.stations, each.variables, each.values.round(6), strict=True))


def point(**fields):
    return {"name": "air", "tags": {"host": "pi", "site": "a"}, "timestamp": SECONDS} | fields


UPLINK = {
    "end_device_ids": {"device_id": "a", "application_ids": {"application_id": "air"}},
    "received_at": "2024-05-01T12:00:01.014773143Z",
    "uplink_message": {
        "f_cnt": 7,
        "decoded_payload": {"temp": 1.5, "air": {"rh": 60}, "mode": "slow", "is_on": True},
        "rx_metadata": [{"rssi": -35, "location": {"latitude": 1, "longitude": 2}}],
        "locations": {"user": {"latitude": 51.5, "source": "SOURCE_REGISTRY"}},
        "received_at": "2024-05-01T12:00:00.789585559Z",
    },
}
SPELLINGS = {
    "flat": {"time": NOON, "station": "a", "temp": 1.5, "rh": 60},
    "nested": {"ts": SECONDS * 1000, "device": {"id": "a"}, "data": {"temp": 1.5, "rh": "60"}},
    "array": [
        {"time": NOON, "station": "a", "variable": "temp", "value": 1.5},
        {"time": NOON, "station": "a", "variable": "rh", "value": 60},
    ],
    "inner list": {"station": "a", "readings": [{"time": NOON, "temp": 1.5, "rh": 60}]},
    "values": {"time": NOON, "site": "a", "temp": {"value": 1.5}, "rh": {"value": 60}},
    "telegraf": point(fields={"temp": 1.5, "rh": 60, "state": "ok", "is_on": False}),
    "telegraf's batch": {"metrics": [point(fields={"temp": 1.5}), point(fields={"rh": 60})]},
    "the things network": UPLINK,
    "influx": f'air,host=pi,site=a temp=15e-1,note="x=1, \\"y\\"",rh=60i,on=t {SECONDS}000000123',
    "influx in seconds": f"air,room=a temp=1.5,rh=60u {SECONDS}",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_every_payload_gives_the_same_readings(name):
    assert found(SPELLINGS[name]) == [("a", "temp", 1.5), ("a", "rh", 60)]


def test_an_uplink_has_its_devices_position_and_a_join_has_nothing():
    readings, _ = parsed(UPLINK, {"end_device_ids": {"device_id": "a"}, "join_accept": {}})
    assert (list(readings.latitudes), list(readings.longitudes)) == ([51.5] * 2, [0] * 2)


def test_tasmotas_chips_share_variables_and_their_units_are_converted():
    time = {"Time": "2024-05-01T12:00:00"}
    messages = [
        time | {"DS18B20": {"Id": "031234567890", "Temperature": 20}, "TempUnit": "C"},
        {"StatusSNS": time | {"AM2301": {"Temperature": 50, "Humidity": None}, "TempUnit": "F"}},
        time | {"A": {"Humidity": 1}, "B": {"Humidity": 2}, "ENERGY": {"Power": [3, 4]}},
    ]
    assert [each[1:] for each in found(*messages, timezone="UTC")] == [
        ("Temperature", 20),
        ("Temperature", 10),
        ("A.Humidity", 1),
        ("B.Humidity", 2),
        ("Power.1", 3),
        ("Power.2", 4),
    ]
    assert parsed(*messages)[1]["Temperature"] == "C"


def test_influxs_escapes_tags_and_lone_values():
    lines = [rf"pm\ 10,room=a\,b\=c,floor=2 value=3 {SECONDS}", "#comment"]
    assert found(*lines) == [("2 a,b=c", "pm 10", 3)]
    assert found(*lines, columns={"station": "floor"}) == [("2", "pm 10", 3)]


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([SPELLINGS["influx"], "air,site=a temp="], "not Influx line protocol"),
        ([UPLINK | {"uplink_message": {"frm_payload": "AQ=="}}], "payload formatter"),
        (['{"a":' * 50 + "1" + "}" * 50], "nested too deeply"),
        (['{"a":[' * 50 + "1" + "]}" * 50], "nested too deeply"),
        ([SPELLINGS["flat"] | {"station": "a\0b"}], "null byte"),
        ([SPELLINGS["flat"] | {"station": "a" * 201}], "over 200 characters"),
        ([SPELLINGS["flat"] | {"station": "\ud800"}], "not a JSON object"),
        ([SPELLINGS["flat"] | {"time": None}], "not a date"),
        ([SPELLINGS["flat"] | {f"x{n}": 1 for n in range(99)}], "limit of 100 variables"),
    ],
)
def test_a_bad_payload_is_refused_with_its_cause(messages, cause):
    with pytest.raises(BadLine, match=cause):
        parsed(*messages)
