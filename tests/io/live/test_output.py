"""The bulk writers, beside the standard library's."""

import csv
import io
import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.io.live.output import ForecastTable, Labels, RowWriter
from fieldcast.io.write.files import inert


@given(st.lists(st.tuples(st.text('a=,"\n\\é', min_size=1), st.floats(allow_infinity=False))))
def test_names_and_numbers_come_back_as_they_were(rows):
    names, numbers = tuple(name for name, _ in rows), np.array([number for _, number in rows])
    labels = Labels(names, np.arange(len(rows)))
    table = ForecastTable(labels, labels, labels, {"value": numbers}, labels, labels)
    as_csv, as_json = io.BytesIO(), io.BytesIO()
    RowWriter(as_csv, False).write(table)
    RowWriter(as_json, True).write(table)

    expected = [(name, None if np.isnan(number) else number) for name, number in rows]
    objects = map(json.loads, as_json.getvalue().splitlines())
    found = [(each["station"], each["value"] and float(each["value"])) for each in objects]
    assert found == expected
    lines = csv.DictReader(io.StringIO(as_csv.getvalue().decode()))
    found = [(each["flag"], float(each["value"]) if each["value"] else None) for each in lines]
    assert found == [(inert(name), number) for name, number in expected]
