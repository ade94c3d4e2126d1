"""Every verb rejects the same readings, and takes `reject` and `exclude`."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import column_as_grid, long, roaming, simulated

import fieldcast
from fieldcast import InputError

TRUTH = simulated(4, 240)[1]
STATIONS = pd.DataFrame(
    {
        "station": [f"s00{row}" for row in range(4)],
        "lat": [48, 48.1, 48, 48.1],
        "lon": [11, 11, 11.1, 11.1],
    }
)
SPELL = np.s_[1, 190:]
SPELLS = pd.DataFrame({"station": ["s001"], "start": ["2024-01-08 22:00"], "end": [None]})


def reading(value):
    values = TRUTH.copy()
    values[SPELL] = value
    return long(values, "pm25")


VERBS = {
    "fill": lambda data, **given: fieldcast.fill(data, **given)["upper"],
    "forecast": lambda data, **given: fieldcast.forecast(data, **given)["upper"],
    "gathered forecast": lambda data, **given: fieldcast.forecast(data, step="2h", **given)[
        "upper"
    ],
    "map": lambda data, **given: fieldcast.map(
        data, stations=STATIONS, at=STATIONS, horizon=1, **given
    )["upper"],
    "summarize": lambda data, **given: fieldcast.summarize(data, above=50, draws=20, **given)[
        "upper"
    ],
    "backtest": lambda data, **given: fieldcast.backtest(data, folds=1, **given)["mae"],
    "Filler": lambda data, **given: fieldcast.Filler().fit(data, **given).fill(data)["upper"],
    "Forecaster": lambda data, **given: (
        fieldcast.Forecaster().fit(data, **given).predict()["upper"]
    ),
}


@pytest.mark.parametrize("verb", VERBS)
def test_codes_freezes_and_excluded_spells_are_gaps(verb):
    run = VERBS[verb]
    expected = run(reading(np.nan))
    for found in (
        run(reading(65535)),
        run(reading(61.3)),
        run(reading(TRUTH[SPELL] + 1), exclude=SPELLS),
    ):
        np.testing.assert_allclose(found, expected)


def test_a_rejected_reading_is_not_lost(tmp_path):
    filled = fieldcast.fill(reading(61.3))
    flagged = filled[filled["flag"] != ""]
    assert len(flagged) == filled["reading"].count() == 50
    assert flagged[["flag", "reading", "observed"]].drop_duplicates().values.tolist() == [
        ["frozen", 61.3, False]
    ]
    assert filled.attrs["summary"]["variables"]["pm25"]["flagged"]["rejected"] == {"frozen": 50}
    assert "flag" not in fieldcast.fill(long(TRUTH, "pm25"))

    fieldcast.fill(reading(61.3), output=tmp_path / "filled.nc", reject="none")
    with xr.open_dataset(tmp_path / "filled.nc") as kept:
        assert (kept["pm25"].values[SPELL] == 61.3).all()
        meanings = kept["pm25_flag"].attrs["flag_meanings"].split()
        assert meanings[kept["pm25_flag"].values[1, -1]] == "frozen"


def test_a_saved_model_keeps_its_rules_and_judges_new_readings_with_its_own(tmp_path):
    table = reading(61.3)
    is_new = table["time"] >= "2024-01-10 20:00"
    spells = pd.DataFrame({"station": ["s000"], "start": [None], "end": ["2024-01-01"]})
    fieldcast.fill(table[~is_new], save_model=tmp_path / "model.npz", exclude=spells)
    new = fieldcast.fill(table[is_new], using=tmp_path / "model.npz")
    assert new[new["station"] == "s001"]["flag"].tolist() == ["frozen"] * 4
    assert new["value"].notna().all()
    whole = fieldcast.fill(table, using=tmp_path / "model.npz")
    assert (whole["flag"] == "excluded").sum() == 24
    filler = fieldcast.Filler().fit(table, reject="none")
    assert filler.fill(table)["observed"].all()


def test_a_code_from_a_moving_sensor_is_a_gap():
    table = roaming(steps=40)
    wrong = np.arange(len(table)) % 50 == 49
    found, expected = (
        fieldcast.map(table.assign(temp=table["temp"].mask(wrong, each)), grid="50km")["value"]
        for each in (-6999.5, np.nan)
    )
    np.testing.assert_allclose(found, expected)


def test_an_imputer_changes_no_reading():
    values = reading(61.3).pivot(index="time", columns="station", values="pm25").to_numpy().copy()
    values[5, 0] = np.nan
    assert (fieldcast.Imputer().fit_transform(values).T[SPELL] == 61.3).all()


@pytest.mark.parametrize("wet", [0, 3])
def test_a_wholly_dry_gauge_had_no_rain(wet):
    rng = np.random.default_rng(0)
    values = (rng.exponential(1, (wet + 1, 240)) * (rng.random(240) < 0.1)).round(1)
    values[0], values[0, 100:105] = 0, np.nan
    table = long(values, "rain")
    assert fieldcast.check(table).empty
    for result in (
        fieldcast.fill(table),
        fieldcast.forecast(table),
        fieldcast.summarize(table, draws=20),
    ):
        dry = result[result["station"] == "s000"]["value"]
        assert len(dry)
        np.testing.assert_allclose(dry, 0, atol=0.02)


@pytest.mark.parametrize(("stations", "event"), [(5, [550]), (5, [550, 580, 500]), (1, [550])])
def test_readings_that_bear_each_other_out_are_an_event(stations, event):
    values = simulated(stations, 400, seed=3)[1]
    values[0, 200 : 202 + len(event)] = 600, np.nan, *event
    filled = fieldcast.fill(long(values, "pm25"))
    assert "flag" not in filled
    lower, value, upper = (
        column_as_grid(filled, each)[0, 201] for each in ("lower", "value", "upper")
    )
    assert 500 < value < 650
    assert lower < 575 < upper


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_what_check_writes_can_be_excluded(tmp_path, suffix, zone):
    values = TRUTH.copy()
    values[0, 48] = 900  # at midnight
    table, path = long(values, "pm25").replace("s000", "-007"), tmp_path / f"spells.{suffix}"
    for data, count in (table, 1), (long(TRUTH, "pm25"), 0):
        fieldcast.check(data, output=path, timezone=zone)
        described = fieldcast.inspect(data, exclude=path, timezone=zone)["variables"]["pm25"]
        assert described["missing"] == count


@pytest.mark.parametrize(
    ("rows", "count"),
    [
        ("S001,PM2.5,2024-01-02,2024-01-03", 48),
        ("s001,,2024-01-02 05:00,2024-01-02 06:00\n,pm25,2024-01-10 23:00,", 6),
        ("s001,no2,,", 0),
        ("s001,,,", 240),
    ],
)
def test_spells_typed_by_a_user(write, rows, count):
    path = write(f"station,variable,start,end\n{rows}\n", "spells.csv")
    described = fieldcast.inspect(long(TRUTH, "pm25"), exclude=path)
    assert described["variables"]["pm25"]["missing"] == count
    assert any("not in the record: no2" in note for note in described["notes"]) == (not count)


def test_a_gathered_step_that_a_spell_touches_is_excluded():
    spells = pd.DataFrame(
        {"station": ["s001"], "start": ["2024-01-02 05:00"], "end": ["2024-01-03 02:00"]}
    )
    described = fieldcast.inspect(long(TRUTH, "pm25"), exclude=spells, step="1d")
    assert described["variables"]["pm25"]["missing"] == 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("station,from\ns001,2024-01-02", "needs the columns"),
        ("station,start,end\ns001,2024-01-03,2024-01-01", "row 2: the spell ends before"),
        ("station,start,end\ns001,2024-01-03,soon", "row 2.*soon"),
        ("station,start,end\ns001,2024-01-03T00:00+01:00,", "`timezone`"),
    ],
)
def test_bad_spells_are_refused(write, text, words):
    with pytest.raises(InputError, match=words):
        fieldcast.inspect(long(TRUTH, "pm25"), exclude=write(text, "spells.csv"))


def test_an_edited_list_of_spells_renews_the_parts(tmp_path, write):
    long(TRUTH[:, :60], "pm25").assign(city="east").to_parquet(archive := tmp_path / "all.parquet")
    for station in "s000", "s001":
        spells = write(f"station,start,end\n{station},2024-01-02,2024-01-02\n", "spells.csv")
        fieldcast.in_parts("fill", archive, tmp_path / "out", group_by="city", exclude=spells)
        filled = pd.read_parquet(tmp_path / "out")
        assert filled[filled["flag"] == "excluded"]["station"].tolist() == [station] * 24


def test_the_command_on_a_lone_station(run, tmp_path):
    reading(61.3).query("station == 's001'").to_csv(path := tmp_path / "lone.csv", index=False)
    code, printed, _ = run("check", path)
    assert code == 0
    assert "It reads 61.3 50 times in a row" in printed
    assert "Not tested for offset, gain, drift and clock (it takes three stations" in printed
    (row,) = json.loads(run("check", path, "--json")[1])["rows"]
    assert list(row.values())[:7] == [
        *("s001", "pm25", "2024-01-08 22:00:00", "2024-01-10 23:00:00", "frozen", "fail", 61.3)
    ]
    assert run("check", path, "--reject", "all")[0] == 2
