"""Lines that are read in bulk give what they give one by one."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.io.live.lines import LineSplitter
from fieldcast.io.live.parser import Parser
from fieldcast.io.live.readings import ReadingsReader
from fieldcast.options.reading import ReadOptions

FORMS = {
    "time,station,x (m),y": "{time},{name},{x},{y}",
    ",time,station,lat,lon,x,status": ",{time},{name},48,11.5,{x},{y}",
    '"time";"variable";"value";"unit"': '"{time}";"{name}";{x};"cm"',
    "time|a|b": "{time}|{x}|{y}",
    "": '{{"time": "{time}", "site": "{name}", "air": {{"x": {x}, "y": "{y}"}}}}',
    "# Influx": "air,station={name} x={x},y={y}i {unix}",
}
ODD_CELLS = ["", "7", "-999", "9999", "1e3", "1,5", "1.234", "<2", "bad", '"', " 3", "007", "é"]


def parsed(lines, block):
    """The readings, the messages, and how many rows were read one by one."""
    options, messages, alone = ReadOptions(missing="7"), [], []
    reader = ReadingsReader(None, [], options, {"value": "m"}, messages.append)
    read_alone = reader.read
    reader.read = lambda *row: (alone.append(row), read_alone(*row))
    parser = Parser(LineSplitter(options), reader, messages.append)
    for part in (lines[:20], lines[20:]):
        for start in range(0, len(part), block):
            parser.read([line.encode() for line in part[start : start + block]])
    return parser.take().columns, messages, len(alone)


@pytest.mark.parametrize("header", FORMS)
@settings(max_examples=8)
@given(
    st.lists(
        st.tuples(
            st.integers(25, 139), st.sampled_from(["name", "x", "y"]), st.sampled_from(ODD_CELLS)
        ),
        max_size=6,
    )
)
def test_bulk_equals_line_by_line(header, changes):
    rows = [
        {
            "time": f"2024-01-01 {at // 6:02}:00",
            "unix": 1704067200 + at // 6 * 3600,
            "name": "abc"[at % 3],
            "x": at % 5 * 2.5,
            "y": at % 3 * 5,
        }
        for at in range(140)
    ]
    for at, key, cell in changes:
        rows[at][key] = cell
    lines = [header, *(FORMS[header].format(**row) for row in rows), header, "2024-13-01,a,1,1"]
    *found, alone = parsed(lines, 1_000)
    np.testing.assert_equal(found, list(parsed(lines, 1)[:2]))
    assert changes or alone < 40
