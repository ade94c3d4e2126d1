"""A plain table's flags, and fieldcast's own output as input."""

import numpy as np
import pandas as pd
import pytest
from helpers import network, read

import fieldcast
from fieldcast.api.stream import Stream
from fieldcast.options.verbs import StreamOptions

nan = np.nan


def table(header, *rows):
    return "\n".join(
        [f"time,station,{header}", *(f"2024-01-0{at},s,{row}" for at, row in enumerate(rows, 1))]
    )


@pytest.mark.parametrize(
    ("text", "a", "b"),
    [
        (table("a,b,status", "1,2,ok", "3,4,Invalid", "5,6,not bad"), [1, nan, 5], [2, nan, 6]),
        (table("a,b,b_flag", "1,2,", "3,4,bad"), [1, 3], [2, nan]),
        (table("a,flag,b,flag", "1,fail,2,", "3,,4,"), [nan, 3], [2, 4]),
        (table("a,b,valid", "1,2,true", "3,4,false"), [1, nan], [2, nan]),
        (table("a,b,qc,battery status", "1,2,0,ok", "3,4,1,bad"), [1, 3], [2, 4]),
    ],
)
def test_clear_flags_are_honoured(write, text, a, b):
    np.testing.assert_equal(read(write(text)).values, {"a": [a], "b": [b]})


def test_a_doubtful_reading_is_provisional(write):
    record = read(write(table("a,quality", "1,good", "2,suspect")))
    assert record.provisional["a"].tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("header", "good", "odd", "plain"),
    [
        ("a,status", "{},ok", "900,invalid", ",ok"),
        ("value,observed,reading,variable", "{},true,,a", "900,false,,a", ",true,,a"),
        ("value,observed,reading,variable", "{},true,,a", "900,false,4,a", "4,true,,a"),
    ],
)
def test_a_stream_keeps_the_same_rules(header, good, odd, plain):
    def forecasts(middle):
        rows, cells = [], [*map(good.format, (1, 3, 2)), middle, good.format(3)]
        Stream(StreamOptions(), rows.extend, len).follow(
            table(header, *cells).encode().splitlines()
        )
        return rows

    assert forecasts(odd) == forecasts(plain) != []


@pytest.fixture(scope="module")
def readings():
    return network(3, 60)[0]


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".nc"])
def test_only_the_readings_of_a_fill_are_read_back(readings, tmp_path, suffix):
    early = readings["time"] < "2024-01-03"
    fieldcast.fill(readings[early], output=(path := tmp_path / f"filled{suffix}"))
    np.testing.assert_equal(read([path, readings[~early]]).values, read(readings).values)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx"])
def test_rejected_readings_and_added_rows_are_readings(tmp_path, suffix):
    days = pd.date_range("2024-01-01", periods=5)
    filled = pd.DataFrame(
        {"time": days[:3], "station": "s", "variable": "pm25", "value": [1.0, 2, 3]}
    )
    filled = filled.assign(
        observed=[True, False, False], flag=["", "", "fail"], reading=[nan, nan, 77]
    )
    added = pd.DataFrame({"time": days[3:], "station": "s", "pm25": [4.0, 5]})
    joined = pd.concat([filled, added]).astype({"observed": "boolean"})
    writer = {".csv": joined.to_csv, ".parquet": joined.to_parquet, ".xlsx": joined.to_excel}[
        suffix
    ]
    writer(path := tmp_path / f"joined{suffix}", index=False)
    for source in (joined, path):
        np.testing.assert_equal(read(source).values, {"pm25": [[1, nan, 77, 4, 5]]})
