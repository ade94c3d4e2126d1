"""Options that say what a file cannot."""

import json

import pytest
from sample_tables import CSV, LONG, TIMES

import fieldcast
from fieldcast import InputError


def test_options_say_what_the_file_cannot(run, tmp_path):
    table = (
        LONG.assign(time=LONG["time"].dt.strftime("%y%j %Hh"), id=5).astype(object).fillna("défaut")
    )
    path = tmp_path / "a.csv"
    table.set_axis(["Quand", "Où", "pm25", "site"], axis=1).replace(7, -7).assign(
        Où=lambda t: t["Où"].replace("=b", "8")
    ).to_csv(path, index=False, encoding="cp1252")
    options = [
        ("--encoding", "cp1252"),
        ("--column", "time=Quand"),
        ("--date-format", "%y%j %Hh"),
    ]
    for count, (option, _) in enumerate(options):  # each message names the option that is lacking
        code, _, error = run("inspect", path, *sum(options[:count], ()))
        assert (code, option in error) == (2, True)
    options += [("--missing", "défaut"), ("--column", "station=où"), ("--missing", "-7")]
    found = json.loads(run("inspect", path, *sum(options, ()), "--json")[1])
    assert (found["stations"], found["first_time"]) == (["007", "8"], str(TIMES[0]))
    assert found["variables"]["pm25"]["readings"] == 4


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"encoding": "nope"}, "not an encoding"),
        ({"columns": {"where": "a"}}, "not a column's role"),
        ({"columns": {"time": "when"}}, "no column 'when'"),
        ({"columns": {"lat": "pm25"}}, "both the lat and the lon"),
        ({"date_format": "%d.%m.%Y"}, "row 2.*does not fit `date_format"),
        ({"date_format": "%Q"}, "`date_format='%Q'"),
        ({"stamps": "middle"}, "start or end"),
    ],
)
def test_a_bad_option_is_named(write, options, words):
    with pytest.raises(InputError, match=words):
        fieldcast.inspect(write(CSV), **options)
