import numpy as np
import pytest

import fieldcast
from fieldcast.data.errors import InputError
from fieldcast.data.variables import Bounds, Variable, by_variable

SKEWED = np.random.default_rng(0).gamma(1.5, 5, 2000) - 0.7
SYMMETRIC = np.random.default_rng(0).normal(8, 6, 2000)


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("value", SKEWED, Bounds(0)),
        ("value", SYMMETRIC, Bounds()),
        ("O3 (ppb)", SYMMETRIC, Bounds(0)),
        ("air_temp", np.abs(SYMMETRIC), Bounds()),
        ("RH", np.linspace(20, 99, 50), Bounds(0, 100)),
        ("value", np.minimum(np.linspace(20, 120, 50), 100), Bounds(0, 100)),
        ("WindDir", np.linspace(0, 360, 50), "direction"),
        ("value", np.arange(0, 9000, 7.0) % 360, "direction"),
        ("value", np.random.default_rng(0).gamma(4, 2.5, 2000) - 3.3, Bounds()),
        ("vertical speed", SYMMETRIC - 7, Bounds()),
        ("dir_radiation", np.linspace(0, 900, 50), Bounds(0)),
    ],
)
def test_bounds_follow_the_name_and_the_values(name, values, expected):
    variable = Variable(name).judged_by(values)
    assert (variable.kind if variable.is_direction else variable.bounds) == expected


def test_rain_is_an_amount_and_given_bounds_are_kept():
    assert Variable("Rain (mm)").judged_by(SKEWED).kind == "amount"
    given = Variable("wd", bounds=Bounds(-1, 400), has_given_bounds=True)
    assert given.judged_by(np.linspace(0, 360, 50)) == given


def test_one_rule_picks_variables_for_every_option():
    table = fieldcast.example_network(steps=60).rename(columns={"pm25": "PM2.5 (ug/m3)"})
    named = {"variables": "pm25", "above": {"pm25": 20}, "bounds": {"pm25": (19, 21)}}
    for result in (fieldcast.fill(table, **named), fieldcast.forecast(table, **named)):
        estimated = result[~result["observed"]] if "observed" in result else result
        assert estimated["upper"].between(19, 21).all()
        assert (estimated["limit"] == 20).all()


def test_an_exact_name_comes_before_another_spelling():
    names = ["T (C)", "T (F)"]
    assert by_variable({"t": 1, "T (F)": 2}, names, "above") == {"T (C)": 1, "T (F)": 2}
    with pytest.raises(InputError, match="`above` names 'rh'"):
        by_variable({"rh": 1}, names, "above")
