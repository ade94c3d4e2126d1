"""The stream's rules, in this process."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import network, roaming
from hypothesis import given, settings
from hypothesis import strategies as st

import fieldcast
from fieldcast import InputError
from fieldcast.api.stream import Stream
from fieldcast.io.live.lines import Pause
from fieldcast.io.read.numbers import read_number, read_numbers
from fieldcast.io.read.table import Table
from fieldcast.models.forecast import variable as variable_module
from fieldcast.options.verbs import StreamOptions

READINGS = network(3, 14, 4)[0].merge(network(3, 14, 4)[1])
HEADER, *ROWS = READINGS.to_csv(index=False).splitlines()


def follow(lines, **options):
    """The rows written, and the messages."""
    rows, messages = [], []
    encoded = (line.encode() if isinstance(line, str) else line for line in lines)
    Stream(StreamOptions(**options), rows.extend, messages.append).follow(encoded)
    return rows, messages


def hourly(*hours, station="a"):
    start = pd.Timestamp("2024-01-01")
    return [f"{start + pd.Timedelta(hours=hour)},{station},{10 + hour % 3}" for hour in hours]


def origins(rows):
    start = pd.Timestamp("2024-01-01")
    return [
        (pd.Timestamp(o) - start) // pd.Timedelta("1h") for o in dict.fromkeys(r[4] for r in rows)
    ]


@pytest.fixture(scope="module")
def clean():
    rows, messages = follow([HEADER, *ROWS])
    assert not messages
    return rows


@pytest.mark.parametrize(
    "table",
    [READINGS, roaming(4, 20), roaming(4, 20).assign(station=list("abcd") * 20)],
    ids=["fixed", "nameless", "moving"],
)
def test_last_forecasts_equal_those_of_the_whole_file(table):
    rows, _ = follow(table.to_csv(index=False).splitlines(), horizon="2h")
    expected = fieldcast.forecast(table, horizon=2)
    last = rows[-len(expected) :]
    assert [row[:2] for row in last] == list(
        zip(expected["time"].map(str), expected["station"], strict=True)
    )
    assert [row[3] for row in last] == expected[
        ["value", "lower", "upper", "mean"]
    ].to_numpy().tolist()


def dated(pattern):
    return READINGS.assign(time=READINGS["time"].dt.strftime(pattern))


SPELLINGS = {
    "json": READINGS.to_json(orient="records", lines=True, date_format="iso"),
    "decimal commas": READINGS.to_csv(index=False, sep=";", decimal=","),
    "tabs and capitals": READINGS.rename(columns={"time": "TIME", "lat": "Latitude"}).to_csv(
        index=False, sep="\t"
    ),
    "title and blanks": "\ufeffAir quality, hourly\n\n" + "\n,,\n".join([HEADER, *ROWS]),
    "repeated headers": f"\n{HEADER}\n".join(["", *ROWS]),
    "quotes": READINGS.to_csv(index=False, quoting=1),
    "row numbers": READINGS.to_csv(),
    "variable column": READINGS.melt(["time", "station", "lat", "lon"]).to_csv(index=False),
    "month names": dated("%d %b %Y %H:%M").to_csv(index=False),
    "date and time": dated("%H:%M").assign(date="2024/01/01").to_csv(index=False),
    "shuffled in a step": READINGS[::-1].sort_values("time", kind="stable").to_csv(index=False),
    "repeated rows": "\n".join([HEADER, *np.repeat(ROWS, 2)]),
    "missing codes": "\n".join(
        [HEADER, *ROWS, ROWS[-1][:20] + "x,-999,1,1", ROWS[-1][:20] + "y,NA,1,1"]
    ),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_spellings_give_the_same_forecasts(spelling, clean):
    assert follow(SPELLINGS[spelling].splitlines()) == (clean, [])


def test_wide_lines_equal_long_ones():
    table = READINGS[["time", "station", "pm25"]].rename(columns={"pm25": "value"})
    spread = table.pivot(index="time", columns="station", values="value")
    assert follow(spread.to_csv().splitlines()) == follow(table.to_csv(index=False).splitlines())


@pytest.mark.parametrize("at", [1, 20])
@pytest.mark.parametrize(
    "line",
    [
        "garbage",
        b"\xff\xfe\x00",
        '{"time": ',
        "[" * 10_000,
        "x" * 2_000_000,
        "2024-13-45 00:00:00,sim1,5,48,11",
        "2204-01-01 00:00:00,sim1,5,48,11",
        "2034-01-01 00:00:00,sim1,5,48,11",
        "1970-01-01 00:00:00,sim1,5,48,11",
        "{time}Z,sim1,5,48,11",
        "{time},sim1,5,95,11",
        "{time},,5,48,11",
        "{time},sim1,oops,48,11",
        "{time},sim1,1e999,48,11",
        "{time},sim1,5",
        "{time},sim1,5,48,11,7",
    ],
    ids=lambda line: repr(line[:30]),
)
def test_a_bad_line_is_reported_and_changes_nothing(line, at, clean):
    line = line.replace("{time}", ROWS[at][:19]) if isinstance(line, str) else line
    rows, messages = follow([HEADER, *ROWS[:at], line, *ROWS[at:]])
    assert rows == clean
    assert len(messages) == 1
    assert messages[0].startswith(f"line {at + 2}")


@pytest.mark.parametrize("year", ["1970", "2034"])
def test_a_mistyped_first_date_is_dropped(year, clean):
    rows, messages = follow([HEADER, year + ROWS[0][4:], *ROWS])
    assert rows == clean
    assert [message[:7] for message in messages] == ["line 2:"]


@pytest.mark.parametrize(("year", "steps"), [("2025", 1), ("2034", 1), ("2134", 3)])
def test_mistyped_steps_of_every_station_are_left_out(year, steps, clean, tmp_path):
    wrong = [f"{year}-01-01 0{h}:00,sim{s},5,48,11" for h in range(steps) for s in (1, 2, 3)]
    head, state = sum(int(row[11:13]) < 8 for row in ROWS), tmp_path / "state.npz"
    rows, messages = follow([HEADER, *ROWS[:head], *wrong, Pause.WAITED, *ROWS[head:]])
    assert rows == clean
    assert [each.endswith("its 3 rows are left out.") for each in messages] == [True] * steps
    follow([HEADER, *ROWS[:head]], state=state)
    assert follow([HEADER, *wrong], state=state)[0] == []
    assert follow([HEADER, *ROWS[head:]], state=state)[0][-3:] == clean[-3:]


def test_a_stream_resumes_after_a_long_outage():
    rows, messages = follow(["time,station,x", *hourly(*range(9), 5000, 5001)])
    assert (origins(rows)[-2:], messages) == ([5000, 5001], [])
    now = (pd.Timestamp.now() - pd.Timestamp("2024-01-01")) // pd.Timedelta("1h")
    assert origins(follow(["time,station,x", *hourly(*range(9), now)])[0])[-1] == now


def test_a_variable_that_is_behind_catches_up_in_a_later_run(tmp_path):
    whole, state = READINGS.assign(temp=-READINGS["pm25"]), tmp_path / "state.npz"
    early = whole.assign(pm25=whole["pm25"].where(whole["time"] < "2024-01-01 07:00"))
    rows, _ = follow(early.to_csv(index=False).splitlines(), state=state)
    assert max(row[0] for row in rows if row[2] == "pm25") == "2024-01-01 07:00:00"
    rows, _ = follow(whole.to_csv(index=False).splitlines(), state=state)
    assert {row[2] for row in rows} == {"pm25"}
    assert [row[3][0] for row in rows[-3:]] == list(fieldcast.forecast(READINGS)["value"])


def test_a_skipped_second_step_does_not_set_the_step():
    assert origins(follow(["time,station,x", *hourly(0, 2, 3, 4)])[0]) == [0, 2, 3, 4]


@settings(max_examples=40)
@given(st.binary(max_size=40) | st.text('0123-:, ."{}abT\t', max_size=40), st.integers(4, 20))
def test_no_line_stops_the_stream(clean, line, at):
    assert follow([HEADER, *ROWS[:at], line, *ROWS[at:]])[0] == clean


@given(st.from_regex(r"<?[-+]?[0-9]{0,4}([., ][0-9]{1,3}){0,2}(e[0-9])?|NA|x", fullmatch=True))
@settings(max_examples=150)
def test_one_cell_reads_as_in_a_table(text):
    def outcome(read):
        try:
            return str(read())
        except (InputError, KeyError):
            return "refused"

    table = Table("t", pd.DataFrame({"x": [text]}))
    expected = outcome(lambda: read_numbers(table, ["x"]).columns["x"][0])
    assert outcome(lambda: read_number(text.strip(), None)[0]) == expected


def test_late_rows_are_reported_and_skipped_steps_are_crossed():
    rows, messages = follow(["time,station,x", *hourly(0, 1, 2, 1, 5, 40, 41, 90)])
    assert origins(rows) == [0, 1, 2, 5, 40, 41, 90]
    assert messages == ["line 5: 2024-01-01 01:00:00 is late, as a later step has begun; left out."]


def test_two_values_for_one_station_give_their_mean():
    start = ["time,station,x", *hourly(*range(20))]
    rows, messages = follow([*start, "2024-01-01 20:00,a,10", "2024-01-01 20:00,a,12"])
    assert rows == follow([*start, "2024-01-01 20:00,a,11"])[0]
    assert "their mean is used" in messages[0]


def test_new_and_silent_stations_and_places_are_forecast():
    lines = [HEADER, *ROWS, "2024-01-01 14:00,new,30,48.2,11.3", "2024-01-01 15:00,new,31,,"]
    rows, _ = follow(lines, at=pd.DataFrame({"name": ["park"], "lat": [48.1], "lon": [11.1]}))
    assert [row[1] for row in rows if row[4] == "2024-01-01 15:00:00"] == [
        "new",
        "park",
        "sim1",
        "sim2",
        "sim3",
    ]
    assert rows[-5][3][0] == pytest.approx(31, rel=0.2)


def test_a_wait_completes_a_step():
    lines = ["time,station,x", *hourly(0, 1), Pause.IDLE, *hourly(1, station="b"), Pause.WAITED]
    rows, messages = follow([*lines, *hourly(1, station="c")])
    assert [row[1] for row in rows] == ["a", "a", "b"]
    assert "late" in messages[0]


def test_a_wild_reading_is_flagged_and_not_learned_from():
    lines = ["time,station,x", *hourly(*range(40))]
    rows, messages = follow([*lines, "2024-01-02 16:00,a,4000", *hourly(41)])
    assert rows[-1] == follow([*lines, *hourly(41)])[0][-1]
    assert messages == [
        "line 42: flagged x = 4000 at a, 2024-01-02 16:00:00: far outside its interval; it only "
        "widens the forecast, until another confirms it."
    ]


def test_the_repeated_hour_is_two_steps_with_a_zone():
    times = pd.date_range("2024-10-27 00:00", periods=12, freq="30min", tz="Europe/Paris")
    lines = ["time,station,x", *(f"{t:%Y-%m-%d %H:%M},{s},{t.hour}" for t in times for s in "ab")]
    rows, messages = follow(lines, timezone="Europe/Paris")
    assert [row[4] for row in rows[::2]] == list(times.map(str))
    assert not messages


def test_irregular_times_need_a_step():
    lines = [
        "time,station,x",
        "2024-01-01 00:10,a,1",
        "2024-01-01 00:50,a,2",
        "2024-01-01 02:01,a,3",
    ]
    with pytest.raises(InputError, match="`step='1h'`"):
        follow(lines)
    assert origins(follow(lines, step="1h")[0]) == [0, 2]


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["time,station,x", "01/02/2024,a,1"], "line 2: .*`date_order`"),
        (["time,station,x", *hourly(0)], "Give `step`"),
        (["a,b", "1,2"], "no readings"),
        (hourly(0, 1), "no header"),
        (
            ["time,city,x", "2024-01-01,a,1", "2024-01-01,b,2", "2024-01-02,a,1"],
            "name it 'station'",
        ),
        (["a,b"] * 300, "line 201: No header names a time column"),
        (["time,x,x", *hourly(0)], "Two columns"),
    ],
)
def test_input_that_cannot_be_followed_is_refused(lines, message):
    with pytest.raises(InputError, match=message):
        follow(lines)


@settings(max_examples=10)
@given(st.integers(2, 13))
def test_replay_and_continuation_equal_an_unbroken_run(tmp_path_factory, clean, hours):
    state, head = (
        tmp_path_factory.mktemp("state") / "s.npz",
        sum(int(r[11:13]) < hours for r in ROWS),
    )
    first, _ = follow([HEADER, *ROWS[:head]], state=state)
    saved = state.read_bytes()
    assert first + follow([HEADER, *ROWS[head:]], state=state)[0] == clean
    state.write_bytes(saved)
    rows, messages = follow([HEADER, *ROWS], state=state)
    assert first + rows == clean
    assert messages == [f"{head} rows of steps that the state has seen left out."]


@pytest.mark.parametrize(
    "option", [{"model": "var"}, {"step": "1d"}, {"horizon": "9"}, {"bounds": {"pm25": (1, 2)}}]
)
def test_options_must_agree_with_the_state(tmp_path, option):
    follow([HEADER, *ROWS], state=tmp_path / "s.npz")
    with pytest.raises(InputError, match="this state was made with"):
        follow([], state=tmp_path / "s.npz", **option)


@pytest.mark.slow
def test_memory_stops_growing(monkeypatch):
    monkeypatch.setattr(variable_module, "WARM_UP_STEPS", 32)
    held = {}

    def lines():
        for at, row in enumerate(roaming(20, 420).astype({"time": str}).to_dict("records")):
            if at == 20 * 150:
                tracemalloc.start()
            held[at // 2100] = max(held.get(at // 2100, 0), tracemalloc.get_traced_memory()[0])
            yield json.dumps(row).encode()

    Stream(StreamOptions(), len, len).follow(lines())
    tracemalloc.stop()
    assert held[3] < 1.3 * held[2]


def delayed(hours):
    """The rows as they arrive when the first station's gateway is so many hours late."""
    lag = pd.to_timedelta((READINGS["station"] == "sim1") * (hours + 0.5), "h")
    order = np.argsort(READINGS["time"] + lag, kind="stable")
    return [HEADER, *np.array(ROWS)[order]]


@pytest.mark.parametrize("late", ["2h", "90min", 2])
def test_a_late_gateway_loses_nothing(late, clean):
    assert follow(delayed(2), late=late) == (clean, [])
    waiting = [each for line in delayed(1) for each in (line, Pause.WAITED)]
    assert follow(waiting, late=late, step="1h") == follow([HEADER, *ROWS], step="1h")


def test_a_gateway_later_than_allowed_is_reported(clean):
    rows, messages = follow(delayed(2), late="1h")
    assert rows != clean
    assert all("is late" in each for each in messages)
    assert len(messages) == sum(",sim1," in row and row[11:13] < "12" for row in ROWS)


@pytest.mark.parametrize("above", [20, {"PM2.5": 20}])
def test_chances_above_a_limit_are_those_of_the_whole_file(above):
    expected = fieldcast.forecast(READINGS, above=above)[["probability_above", "limit"]]
    rows, messages = follow([HEADER, *ROWS], above=above)
    assert ([row.numbers[4:] for row in rows[-3:]], messages) == (expected.to_numpy().tolist(), [])


def test_a_limit_for_an_unknown_variable_is_named():
    rows, messages = follow([HEADER, *ROWS], above={"pm10": 20})
    assert np.isnan(rows[-1].numbers[4:]).all()
    assert messages == ["`above` names 'pm10', which has had no readings so far."]


def test_a_row_with_no_time_takes_that_of_its_arrival():
    before = pd.Timestamp.now("UTC").floor("h")
    (row,), _ = follow(['{"station": "a", "x": 1}'], step="1h")
    assert before <= pd.Timestamp(row.origin) <= pd.Timestamp.now("UTC")
    _, messages = follow([HEADER, *ROWS, '{"station": "a", "x": 1}'])
    assert "the time of its arrival needs `step`" in messages[0]


def test_devices_that_report_seconds_apart_do_not_set_a_step_of_seconds():
    lines = [f"2024-01-01 0{hour}:00:0{at},s{at},1" for hour in range(3) for at in range(4)]
    with pytest.raises(InputError, match="`step='1h'`"):
        follow(["time,station,x", *lines])


def driven(steps=150):
    """A flow that follows the rain of the same hour, which is also given for three hours more."""
    chance = np.random.default_rng(0)
    rain = chance.gamma(2, 2, steps + 3).round(1)
    times = pd.date_range("2024-01-01", periods=steps + 3, freq="h")
    flow = np.r_[(20 + 3 * rain + chance.normal(0, 0.3, steps + 3))[:steps].round(2), [np.nan] * 3]
    return pd.DataFrame({"time": times, "station": "a", "flow": flow, "rain": rain, "other": flow})


@pytest.mark.parametrize("in_two_runs", [False, True])
def test_a_driver_may_run_ahead_and_be_revised(in_two_runs, tmp_path):
    table, options = driven(), {"horizon": 3, "variables": "flow", "driver": "rain"}
    header, *lines = table.to_csv(index=False).splitlines()
    wrong = table[-3:].assign(rain=99).to_csv(index=False, header=False).splitlines()
    lines = [*lines[:20], *wrong, *lines[-3:], *lines[20:-3]]
    if in_two_runs:
        follow([header, *lines[:26]], state=tmp_path / "s", **options)
        options, lines = {"state": tmp_path / "s", "variables": "flow"}, lines[26:]
    rows, messages = follow([header, *lines], **options)
    expected = fieldcast.forecast(table, horizon=3, variables="flow", driver="rain")["value"]
    assert [row.numbers[0] for row in rows[-3:]] == list(expected)
    np.testing.assert_allclose(expected, 20 + 3 * table["rain"][-3:], atol=3)
    assert ({row.variable for row in rows}, messages) == ({"flow"}, [])
