"""Steps depend on the order of the readings alone, and one wrong clock cannot hold them up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.io.live.columns import Readings
from fieldcast.io.live.steps import Gatherer, Position, Rules

START, HOUR = pd.Timestamp("2024-01-01").value // 1000, 3_600_000_000
QUORUM = Rules(needs_quorum=True)


def readings_of(rows):
    return Readings.of(
        [
            (line, START + hour * HOUR, np.nan, station, "x", np.nan, np.nan, 1.0)
            for line, (hour, station) in enumerate(rows)
        ]
    )


def steady(hours, stations="abc"):
    return [(hour, station) for hour in hours for station in stations]


def sizes(rows, rules):
    gatherer = Gatherer(rules, Position(), None, len)
    return {each.step: each.size for each in [*gatherer.add(readings_of(rows)), *gatherer.close()]}


@settings(max_examples=30)
@given(
    st.lists(st.tuples(st.sampled_from([0, 0, 0, 0, -1, -3, 4, 15]), st.sampled_from("abcd"))),
    st.integers(0, 2),
    st.booleans(),
)
def test_one_batch_equals_single_readings_with_a_restart_after_each(later, late, needs_quorum):
    rows = steady(range(7)) + [(7 + at // 3 + leap, name) for at, (leap, name) in enumerate(later)]
    readings, rules = readings_of(rows), Rules(late=late, needs_quorum=needs_quorum)
    whole = Gatherer(rules, Position(), None, len)
    expected = [*whole.add(readings), *whole.finish()]

    gatherer, found = Gatherer(rules, Position(), None, len), []
    for at in range(len(readings)):
        found += gatherer.add(readings[at : at + 1])
        held = np.sort(gatherer.held().lines)
        gatherer = Gatherer(rules, gatherer.position, None, len)
        gatherer.hold(readings[held])
    found += gatherer.finish()
    assert [(each.step, list(each.readings.lines)) for each in found] == [
        (each.step, list(each.readings.lines)) for each in expected
    ]


@pytest.mark.parametrize("lead", [2, 7, 11, 15, 500, 200_000])
def test_a_fast_clock_costs_the_others_nothing(lead):
    rows = [row for hour in range(30) for row in [(hour + lead, "fast"), *steady([hour])]]
    assert sizes(rows, QUORUM) == {hour: 3 + (hour >= lead and lead <= 10) for hour in range(30)}


def test_one_stations_backlog_from_the_future_costs_the_others_nothing():
    rows = steady(range(10)) + steady(range(900_000, 900_050), "a") + steady(range(10, 20))
    assert sizes(rows, QUORUM) == dict.fromkeys(range(20), 3)


def test_a_lone_survivor_goes_on():
    found = sizes(steady(range(10)) + steady(range(10, 40), "a"), QUORUM)
    assert found == {hour: 3 if hour < 10 else 1 for hour in range(40)}


@pytest.mark.parametrize("alone", [3, 15])
def test_in_a_live_network_a_lone_survivor_counts_at_once_up_to_the_present(alone):
    now = (pd.Timestamp.now() - pd.Timestamp("2024-01-01")) // pd.Timedelta("1h")
    end = now + 1 - alone
    rows = steady(range(end - 10, end)) + steady([*range(end, now + 1), now + 3], "a")
    assert list(sizes(rows, QUORUM).values()) == [3] * 10 + [1] * alone


def test_stations_that_take_turns_move_the_steps_on_together():
    assert sizes([(hour, "abc"[hour % 3]) for hour in range(15)], QUORUM) == dict.fromkeys(
        range(15), 1
    )
