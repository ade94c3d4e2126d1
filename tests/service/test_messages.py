"""Messages from many senders, one after another."""

import json
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.options.live import ServeOptions
from fieldcast.service.messages import Message, MessageReader

KEYS = "time Time station lat lon value unit variable x fields tags name StatusSNS TempUnit"
CELLS = st.sampled_from(["2024-01-01", "", "a", 1, -2.5, 1e300, 1714564800, None, True])
DOCUMENTS = st.recursive(
    CELLS,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner)
    ),
    max_leaves=12,
)


def read(reader, content, **facts):
    return reader.read(Message(content.encode(), **facts), lambda: datetime.now(UTC))


@settings(max_examples=100)
@given(DOCUMENTS.map(json.dumps) | st.text('ab1 ,="\\\n.{[i', max_size=30))
def test_any_message_is_read_or_refused_with_a_cause(content):
    parsed = read(MessageReader(ServeOptions(), {}), content)
    assert not any("could not be read" in each for each in parsed.problems)


def test_a_later_senders_unit_and_spelling_are_converted_unless_one_row_has_both():
    reader = MessageReader(ServeOptions(), {})
    rows = [{"level (m)": 1}, {"Level (cm)": 250}, {"level (m)": 3, "level (ft)": 4}]
    found = [read(reader, json.dumps(row), station="a").readings for row in rows]
    assert [dict(zip(each.variables, each.values, strict=True)) for each in found] == [
        {"level (m)": 1},
        {"level (m)": 2.5},
        {"level (m)": 3, "level (ft)": 4},
    ]


def test_a_time_that_the_clock_repeats_is_the_one_nearer_to_its_arrival():
    reader, offsets = MessageReader(ServeOptions(timezone="Europe/Paris"), {}), []
    for hour in (0, 0, 1):
        received = datetime(2024, 10, 27, hour, 31, tzinfo=UTC)
        parsed = read(
            reader, '{"time": "2024-10-27 02:30", "x": 1}', station="a", received=received
        )
        offsets += parsed.readings.offsets.tolist()
    assert offsets == [7200, 7200, 3600]


def test_a_broken_document_is_refused_with_the_place():
    parsed = read(MessageReader(ServeOptions(), {}), '{\n"x": 1\n"y": 2}')
    assert parsed.problems == [
        "this is not a JSON object (Expecting ',' delimiter: line 3, column 1)."
    ]
