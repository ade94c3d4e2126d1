"""Pictures and reprs, for a notebook."""

import numpy as np
import polars as pl
import pytest
from helpers import network

import fieldcast

TABLE, STATIONS = network(5, 60)
TABLE = TABLE.replace({"station": {"sim1": "$a_$"}})
STATIONS = STATIONS.replace({"station": {"sim1": "$a_$"}})
ARRAY = TABLE.set_index(["station", "time"])["pm25"].to_xarray()


def titles(figure):
    assert figure._repr_png_().startswith(b"\x89PNG")
    return [axes.get_title("left") or axes.get_title() for axes in figure.axes]


@pytest.mark.parametrize(
    "data", [TABLE, pl.from_pandas(TABLE), ARRAY], ids=["pandas", "polars", "xarray"]
)
def test_a_fill_is_drawn_from_any_container(data):
    figure = fieldcast.plot(fieldcast.fill(data), stations=["SIM2", "$a_$"], end="2024-01-02")
    assert sorted(titles(figure)) == [r"\$a_\$", "sim2"]
    readings = figure.axes[titles(figure).index("sim2")].lines[0].get_ydata()
    np.testing.assert_array_equal(
        readings, ARRAY.loc["sim2", :"2024-01-02"].resample(time="h").mean()
    )


@pytest.mark.parametrize("data", [TABLE, ARRAY], ids=["pandas", "xarray"])
def test_every_other_result_is_drawn(data):
    assert len(titles(fieldcast.plot(fieldcast.forecast(data, horizon=3)))) == 4
    figure = fieldcast.plot(fieldcast.map(data, stations=STATIONS, grid="5km", above=20))
    assert titles(figure)[0] == "pm25, 3 Jan 2024 11:00"
    assert figure.axes[0].images
    summary = fieldcast.summarize(data, period="day", above=20, draws=20)
    assert set(titles(fieldcast.plot(summary, stations="sim3"))) == {
        "sim3: mean",
        "sim3: days above",
    }
    scores = fieldcast.backtest(data, task="forecast", folds=5)
    assert titles(fieldcast.plot(scores)) == ["by horizon", "by station"]


def test_what_cannot_be_drawn_is_refused():
    result = fieldcast.forecast(TABLE)
    for given, options, message in (
        (TABLE, {}, "not a long table"),
        ([1], {}, "not a long table"),
        (result, {"variable": "no2"}, "There are: pm25"),
        (result, {"stations": "x"}, "no station 'x'"),
        (result, {"start": "2030"}, "no value"),
        (result, {"start": "soon"}, "like 2024"),
    ):
        with pytest.raises(fieldcast.InputError, match=message):
            fieldcast.plot(given, **options)


def test_reprs_say_what_an_object_holds():
    model = fieldcast.Forecaster(3)
    assert repr(model) == "<Forecaster auto: not fitted>"
    assert repr(model.fit(TABLE)) == (
        "<Forecaster auto: pm25 at 5 stations, up to 2024-01-03 11:00:00; 3 steps of 1 hour ahead>"
    )
    gp = fieldcast.MultiTaskGP("mosm", components=2, iterations=1)
    assert repr(gp) == "<MultiTaskGP mosm: not fitted>"
    assert "8 readings of 2 tasks" in repr(gp.fit(range(8), ["a", "b"] * 4, np.sin(range(8))))
    explanation = fieldcast.explain(TABLE, model="csm")
    assert repr(explanation).startswith("Explanation of 5 stations, from 1 Jan 2024")
    assert fieldcast.plot(explanation).axes
