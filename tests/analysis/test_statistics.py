import numpy as np
import pandas as pd
import pytest

import fieldcast
from fieldcast.analysis.limits import Limit
from fieldcast.data.variables import Variable


def test_each_statistic_of_a_whole_record_is_the_plain_one():
    times = pd.date_range("2024-01-01", "2024-02-29 23:00", freq="h", name="time")
    series = pd.Series(
        np.random.default_rng(0).gamma(4, 10, len(times)).round(1), times, name="no2"
    )
    wanted = ["total", "max", "P99.8", "steps-above"]
    table = fieldcast.summarize(series.reset_index(), period="month", statistic=wanted, above=90)
    found, months = table.groupby("statistic")["value"].agg(list), series.resample("MS")
    assert found["total"] == pytest.approx(months.sum().tolist())
    assert found["max"] == months.max().tolist()
    assert found["p99.8"] == [np.quantile(own, 0.998, method="inverted_cdf") for _, own in months]
    assert found["steps_above"] == (series > 90).resample("MS").sum().tolist()


@pytest.mark.parametrize(("rounding", "days"), [("none", 3), ("eu", 3), ("us", 1)])
def test_the_rounding_is_applied_and_stated(rounding, days):
    times = pd.date_range("2024-01-01", periods=4)
    readings = pd.DataFrame({"time": times, "pm10": [151, 154.9, 155, 40]})
    table = fieldcast.summarize(readings, above=150, rounding=rounding)
    assert table.set_index("statistic").loc["days_above", "value"] == days
    assert any("rounded" in note for note in table.attrs["summary"]["notes"])


@pytest.mark.parametrize(
    ("name", "rounding", "limit", "under", "over"),
    [
        ("pm10", "none", 50, 50, 50.01),
        ("pm10", "eu", 50, 50.49, 50.5),
        ("pm25", "us", 35, 35.49, 35.5),
        ("ozone", "us", 0.070, 0.0709, 0.071),
        ("ozone", "us", 70, 70.9, 71),
        ("co", "eu", 0.5, 0.549, 0.55),
    ],
)
def test_where_a_limit_is_first_exceeded(name, rounding, limit, under, over):
    exceeded = Limit.of(limit, Variable(name), rounding).is_exceeded(
        np.array([under, over, np.nan])
    )
    assert exceeded.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("statistic", "message"), [("p100", "not a stat"), ("steps_above", "needs")]
)
def test_a_statistic_that_cannot_be_made_is_refused(statistic, message):
    with pytest.raises(fieldcast.InputError, match=message):
        fieldcast.summarize(fieldcast.example_network(), statistic=statistic)
