"""`step` makes totals of amounts, and estimates a partly read step from its parts."""

import numpy as np
import pandas as pd
import pytest
from helpers import read
from hypothesis import given
from hypothesis import strategies as st

import fieldcast
from fieldcast.data.gathering import Gathering
from fieldcast.data.timegrid import Step


def hourly(name, values, start="2024-03-01", freq="h"):
    return pd.DataFrame(
        {"time": pd.date_range(start, periods=len(values), freq=freq), name: values}
    )


def rain():
    """A month with six days of 24 mm."""
    days = np.zeros((30, 24))
    days[2::5] = np.tile([0.5, 1.5, 0.8, 1.2], 6)
    return hourly("rain (mm)", days.ravel())


def ozone(days=40):
    hours, rng = np.arange(24 * days), np.random.default_rng(0)
    return hourly(
        "o3", 160 - 90 * np.cos(2 * np.pi * (hours - 3) / 24) + rng.normal(0, 4, len(hours))
    )


def test_rain_is_summed_by_every_verb():
    days = fieldcast.fill(rain(), step="1d")
    assert days["value"].sum() == pytest.approx(144)
    assert days["observed"].all()
    assert np.sum(*read(rain(), step="1d").values.values()) == pytest.approx(144)
    for step in (None, "1d"):
        table = fieldcast.summarize(rain(), step=step, above=10).set_index("statistic")
        assert table.loc[["total", "days_above"], "value"].tolist() == pytest.approx([144, 6])


def test_the_kind_can_be_given_either_way():
    unnamed = rain().rename(columns={"rain (mm)": "tipped"})
    unknown = fieldcast.fill(unnamed, step="1d")
    assert unknown["value"].sum() == pytest.approx(6)
    assert "value: averaged over each step" in " ".join(unknown.attrs["summary"]["notes"])
    summed = fieldcast.fill(unnamed, step="1d", kinds={"value": "amount"})
    assert summed["value"].sum() == pytest.approx(144)
    averaged = fieldcast.fill(rain(), step="1d", kinds={"rain": "level"})
    assert averaged["value"].sum() == pytest.approx(6)


def test_a_repeated_row_is_not_added_twice():
    twice = pd.concat([rain(), rain()[40:100]])
    assert fieldcast.fill(twice, step="1d")["value"].sum() == pytest.approx(144)


def test_a_gauge_that_reports_less_often_lacks_nothing():
    rng = np.random.default_rng(0)
    fast = hourly("rain", rng.gamma(0.5, size=24 * 60).round(1)).assign(station="fast")
    slow = fast.set_index("time")["rain"].resample("3h").sum().reset_index().assign(station="slow")
    changed = pd.concat([slow[:240], fast[720:]]).assign(station="changed")
    days = fieldcast.fill(pd.concat([fast, slow, changed]), step="1d")
    assert days["observed"].all()
    assert days.groupby("station")["value"].sum().tolist() == pytest.approx(
        [fast["rain"].sum()] * 3
    )


def test_tips_of_a_bucket_are_added_as_they_come():
    seconds = np.sort(np.random.default_rng(0).choice(10 * 86_400, 300, replace=False))
    tips = pd.DataFrame({"time": pd.Timestamp("2024") + pd.to_timedelta(seconds, "s"), "rain": 0.2})
    assert fieldcast.fill(tips, step="1d", reject="none")["value"].sum() == pytest.approx(60)


@pytest.mark.parametrize("day", [20, pytest.param(39, marks=pytest.mark.slow)])
def test_a_day_with_only_its_night_is_estimated(day):
    whole = ozone()
    truth = whole["o3"][24 * day :][:24].mean()
    seen = whole.drop(range(24 * day + 6, 24 * day + 24))
    days = fieldcast.fill(seen, step="1d", draws=2)
    row = days.iloc[day]
    assert len(days) == 40
    assert days["observed"].sum() == 39
    assert not row["observed"]
    assert row["lower"] < row["upper"]
    assert abs(row["value"] - truth) < 3
    assert abs(row["draw_1"] - truth) < 10
    assert days.attrs["summary"]["variables"]["o3"]["filled"] == 1
    assert np.isnan(read(seen, step="1d").values["o3"][0, day])


def test_a_kept_model_gathers_later_readings_alike(tmp_path):
    seen = ozone().drop(range(24 * 35 + 6, 24 * 36))
    fieldcast.fill(seen[:720], step="1d", save_model=tmp_path / "model.npz")
    days = fieldcast.fill(seen, using=tmp_path / "model.npz")
    assert len(days) == 40
    assert abs(days["value"][35] - 160) < 5


def test_max_gap_counts_the_longer_steps():
    seen = ozone().drop([*range(24 * 5, 24 * 6), *range(24 * 20, 24 * 23)])
    days = fieldcast.fill(seen, step="1d", max_gap=2)
    assert np.flatnonzero(days["value"].isna()).tolist() == [20, 21, 22]


def test_a_year_is_a_step_and_starts_in_january():
    values = np.random.default_rng(0).normal(10, 1, 1401)
    years = fieldcast.fill(hourly("no2", values, "2020-03-01", "D"), step="1y")
    assert years["time"].tolist() == list(pd.date_range("2020", periods=4, freq="YS"))
    assert years["observed"].tolist() == [False, True, True, True]
    assert years["value"].between(9.8, 10.2).all()


def test_a_step_far_finer_than_the_readings_is_refused():
    with pytest.raises(fieldcast.InputError, match="1 hour apart"):
        fieldcast.fill(ozone(), step="1s")


@given(st.integers(0, 99), st.integers(2, 6), st.sampled_from(["level", "amount"]))
def test_gathering_agrees_with_a_loop(seed, parts, kind):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((2, 5 * parts)) < 0.1, np.nan, rng.random((2, 5 * parts)))
    steps = Step.parse(f"{parts}h"), Step.parse("1h")
    gathering = Gathering(*steps, pd.date_range("2024", periods=5), np.arange(5) * parts)
    combine = np.sum if kind == "amount" else np.mean
    expected = [[combine(row[at : at + parts]) for at in gathering.firsts] for row in values]
    np.testing.assert_allclose(
        gathering.gather(values, np.ones(values.shape, bool), kind), expected
    )
