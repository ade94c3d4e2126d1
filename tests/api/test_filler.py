"""A fill model that is kept: `Filler`, `--save-model` and `--using`."""

import json

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, long, simulated, wide, with_blocks_hidden

import fieldcast
from fieldcast import Filler, InputError
from fieldcast.data.gaps import runs
from fieldcast.models.fill import model as fill_model

NUMBERS = ["value", "lower", "upper", "mean"]
OLD = 1200
SEEN, TRUTH = simulated(8, 1500, seed=2)
SEEN = with_blocks_hidden(SEEN, 0.1, 8)


@pytest.fixture(scope="module")
def filler():
    return Filler().fit(wide(SEEN[:, :OLD]))


@pytest.fixture
def fits(monkeypatch):
    """How many stations each fit takes."""
    calls, fit = [], fill_model.fit_gap_model
    monkeypatch.setattr(
        fill_model, "fit_gap_model", lambda *given: calls.append(given[2][0].sum()) or fit(*given)
    )
    return calls


def grids(table):
    return np.array([column_as_grid(table, column) for column in NUMBERS])


def new_error_and_coverage(table, rows=slice(None), first=OLD):
    value, lower, upper, _ = grids(table)[:, rows, first - 1500 :]
    truth, gaps = TRUTH[rows, first:], np.isnan(SEEN[rows, first:])
    return np.abs(value - truth)[gaps].mean(), ((lower <= truth) & (truth <= upper))[gaps].mean()


def test_a_filler_fills_its_own_record_as_fill_does(filler):
    options = {"level": 0.8, "above": 25, "max_gap": 20}
    expected = fieldcast.fill(wide(SEEN[:, :OLD]), **options)
    pd.testing.assert_frame_equal(
        filler.fill(wide(SEEN[:, :OLD]), **options), expected, check_exact=True
    )


def test_a_longer_record_keeps_the_earlier_fills_and_fills_the_rest_as_well_as_a_refit(
    filler, fits
):
    longer = filler.fill(wide(SEEN))
    assert fits == []
    np.testing.assert_array_equal(grids(longer)[..., :OLD], grids(filler.fill(wide(SEEN[:, :OLD]))))
    summary = longer.attrs["summary"]["variables"]["value"]
    assert (summary["kept_from_earlier"], summary["filled"]) == (
        np.isnan(SEEN[:, :OLD]).sum(),
        np.isnan(SEEN).sum(),
    )
    error, coverage = new_error_and_coverage(longer)
    assert error < 1.05 * new_error_and_coverage(fieldcast.fill(wide(SEEN)))[0]
    assert 0.84 < coverage < 0.96


def test_the_quick_variance_agrees_with_that_of_the_whole_record(filler):
    (part,) = filler._model.parts["value"]
    latent, times = part.model.link.transform.forward(SEEN[:, -OLD:]), np.arange(OLD)
    quick, slow = (
        part.model.gp.conditioned(latent, times, 0, wanted).predict()
        for wanted in (slice(OLD - 200, OLD), slice(None))
    )
    np.testing.assert_array_equal(quick.centre, slow.centre)
    gaps = np.isnan(latent[:, -200:])
    ratios = quick.spread[:, -200:][gaps] / slow.spread[:, -200:][gaps]
    assert np.abs(ratios - 1).mean() < 0.08
    assert ratios.mean() == pytest.approx(1, abs=0.03)


def test_the_new_readings_alone_are_filled_as_within_the_whole_record(filler):
    alone, whole = filler.fill(wide(SEEN)[OLD:]), filler.fill(wide(SEEN))
    np.testing.assert_array_equal(grids(alone), grids(whole)[..., OLD:])


def test_an_update_keeps_the_new_fills_too_and_a_fill_changes_nothing(filler, tmp_path):
    filler.save(tmp_path / "model.npz")
    monthly = Filler.load(tmp_path / "model.npz")
    first = monthly.fill(wide(SEEN[:, :1350]))
    assert "2024-02-19 23:00" in repr(monthly)
    later = monthly.update(wide(SEEN[:, :1350])).fill(wide(SEEN))
    np.testing.assert_array_equal(grids(later)[..., :1350], grids(first))


def test_a_corrected_reading_renews_only_the_fills_near_it(filler):
    row, start, length = max(
        zip(*runs(np.isnan(SEEN[:, 100:1000])), strict=True), key=lambda gap: gap[2]
    )
    start, revised = start + 100, SEEN[:, :OLD].copy()
    revised[row, start - 1] *= 1.5
    before, after = (grids(filler.fill(wide(each)))[0] for each in (SEEN[:, :OLD], revised))
    assert after[row, start] > 1.03 * before[row, start]
    moved = np.flatnonzero((after != before).any(axis=0))
    assert start - 25 <= moved.min()
    assert start + length - 1 <= moved.max() <= start + max(length, 24)


def test_readings_that_are_taken_out_do_not_come_back_from_the_model(filler):
    fewer = with_blocks_hidden(SEEN[:, :OLD], 0.1, 5, seed=7)
    taken = np.isnan(fewer) & np.isfinite(SEEN[:, :OLD])
    errors = [
        np.abs(grids(fill(wide(fewer)))[0] - TRUTH[:, :OLD])[taken].mean()
        for fill in (filler.fill, fieldcast.fill)
    ]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


def test_a_new_station_is_fitted_with_its_neighbours_and_moves_no_earlier_fill(fits, monkeypatch):
    monkeypatch.setattr("fieldcast.models.fill.groups.NEIGHBOURS", 4)
    known = Filler().fit(wide(SEEN[:7, :OLD]))
    table = known.fill(wide(SEEN), draws=2)
    assert fits == [7, 5]
    assert "new stations s007" in table.attrs["summary"]["notes"][-1]
    assert table.notna().all(axis=None)
    np.testing.assert_array_equal(
        grids(table)[:, :7, :OLD], grids(known.fill(wide(SEEN[:7, :OLD])))
    )
    own, refit = (
        new_error_and_coverage(each, [7], 0)[0] for each in (table, fieldcast.fill(wide(SEEN)))
    )
    assert own < 1.15 * refit


def test_a_station_that_is_gone_has_no_rows_and_a_silent_one_is_filled(filler):
    later = wide(SEEN)[OLD:].drop(columns="s000").assign(s001=np.nan)
    table = filler.fill(later)
    assert "s000" not in set(table["station"])
    assert np.abs(grids(table)[0, 0] - TRUTH[1, OLD:]).mean() < 0.25 * TRUTH[1, OLD:].mean()


def test_a_summer_model_does_not_clip_a_frost():
    cooling = 5 * np.log(TRUTH[:4, :600]) - np.linspace(0, 25, 600)
    seen = with_blocks_hidden(cooling, 0.1, 4)
    table = Filler().fit(wide(seen[:, :150])).fill(wide(seen))
    assert "fitted afresh" in table.attrs["summary"]["notes"][-1]
    assert np.abs(grids(table)[0] - cooling)[np.isnan(seen)].mean() < 1


def test_a_complete_record_gives_a_calibrated_model(fits):
    table = Filler().fit(wide(TRUTH[:, :OLD])).fill(wide(SEEN)[OLD:])
    assert fits == [8]
    assert 0.83 < new_error_and_coverage(table)[1] < 0.97


@pytest.mark.parametrize("stations", [2, 5])
def test_a_record_long_after_the_model_is_filled_even_across_a_longer_outage(stations):
    later = wide(SEEN[:stations, :700]).shift(500, "D")
    later[200:550] = np.nan
    table = Filler().fit(wide(SEEN[:stations, :100])).fill(later, draws=1)
    assert table.notna().all(axis=None)
    assert "A new fit may do better" in table.attrs["summary"]["notes"][-1]


def test_draws_match_the_intervals_of_old_and_new_fills(filler):
    table = filler.fill(wide(SEEN), draws=40).query("not observed")
    draws = table.filter(like="draw_")
    inside = (draws.ge(table["lower"], axis=0) & draws.le(table["upper"], axis=0)).mean(axis=1)
    for _, own in inside.groupby(table["time"] < wide(SEEN).index[OLD]):
        assert own.mean() == pytest.approx(0.9, abs=0.03)


def several_kinds():
    """A corrected variable with its companion, and a direction, in a zone with summer time."""
    table = long(SEEN[:5, :700], "pm25 (ug/m3)")
    table["pm10"] = long(1.6 * TRUTH[:5, :700], "x")["x"]
    table["wd"] = long(4 * SEEN[:5, :700] % 360, "x")["x"]
    start = table["time"].dt.tz_localize("UTC") + pd.Timedelta(days=65)
    return table.assign(time=start.dt.tz_convert("Europe/Paris"))


def irregular():
    table = long(SEEN[:2, :150], "pm25")
    return table.assign(
        time=table["time"] + pd.to_timedelta(np.tile(np.arange(150) ** 2 % 47, 2), "min")
    )


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (several_kinds, {}),
        (irregular, {}),
        (lambda: wide(SEEN[:4, :60], "MS").reset_index(), {}),
        (lambda: long(SEEN[:4, :600].astype(np.float32), "pm25"), {"step": "6h"}),
    ],
    ids=["several kinds", "irregular", "monthly", "gathered"],
)
def test_any_kind_of_record_is_saved_and_goes_on(make, options, tmp_path, fits):
    table = make()
    times = table["time"].drop_duplicates().sort_values()
    early = table[table["time"] < times.iloc[len(times) * 4 // 5]]
    first = fieldcast.fill(early, save_model=tmp_path / "model.npz", **options)
    fits.clear()
    later = fieldcast.fill(table, using=tmp_path / "model.npz")
    assert fits == []
    assert later.notna().all(axis=None)
    pd.testing.assert_frame_equal(
        later[: len(first)][["time", *NUMBERS]], first[["time", *NUMBERS]], check_exact=True
    )
    if make is several_kinds:
        assert later.attrs["summary"]["variables"]["pm25 (ug/m3)"]["model"]["helped_by"]


def test_later_readings_are_converted_to_the_models_unit():
    table = long(SEEN[:4, :300], "pm25").assign(unit="ug/m3")
    filler = Filler().fit(table[table["time"] < "2024-01-11"])
    converted = filler.fill(table.assign(pm25=table["pm25"] / 1000, unit="mg/m3"))
    np.testing.assert_allclose(converted[NUMBERS], filler.fill(table)[NUMBERS], rtol=1e-3)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (wide(SEEN, "D"), {}, "fitted to steps of 1 hour"),
        (wide(SEEN).shift(30, "min"), {}, "fitted to steps of 1 hour"),
        (wide(SEEN).tz_localize("UTC"), {}, "same `timezone`"),
        (wide(SEEN).shift(300_000, "D"), {}, "limit"),
        (wide(SEEN), {"model": "shared"}, "another `model`"),
        (wide(SEEN), {"step": "1d"}, "another `step`"),
        (wide(SEEN), {"bounds": {"value": (0, 9)}}, "another `bounds`"),
    ],
)
def test_what_does_not_suit_the_model_is_refused(filler, data, options, message):
    with pytest.raises(InputError, match=message):
        filler.fill(data, **options)


def test_the_command_saves_a_model_and_goes_on_with_it(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wide(SEEN[:4, :300]).to_csv("early.csv"), wide(SEEN[:4, :400]).to_csv("all.csv")
    _, text, _ = run("fill", "early.csv", "-o", "a.csv", "--save-model", "m.npz")
    assert "Wrote the model to m.npz." in text
    again = "--using", "m.npz", "--save-model", "m.npz"
    assert "the saved model's own" in run("fill", "all.csv", "-o", "b.csv", *again)[1]
    earlier, later = (pd.read_csv(name)[NUMBERS] for name in ("a.csv", "b.csv"))
    pd.testing.assert_frame_equal(later[: len(earlier)], earlier, check_exact=True)
    summary = json.loads(run("fill", "all.csv", "-o", "c.csv", "--using", "m.npz", "--json")[1])
    assert summary["variables"]["value"]["kept_from_earlier"] == np.isnan(SEEN[:4, :400]).sum()

    fieldcast.Forecaster().fit("all.csv").save("state.npz")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for options, message in (
        (["--save-model", "all.csv"], "overwrite an input"),
        (["--save-model", "c.csv"], "two outputs"),
        (["--using", "state.npz"], "a fill model is needed"),
        (["--using", "m.npz", "--model", "shared"], "another --model"),
    ):
        code, _, error = run("fill", "all.csv", "-o", "c.csv", *options)
        assert (code, message in error) == (2, True)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_above_gives_chances_that_come_true(filler):
    table = filler.fill(wide(SEEN), above=25).assign(truth=TRUTH.T.ravel())
    readings, gaps = table.query("observed"), table.query("not observed")
    assert (readings["probability_above"] == (readings["value"] > 25)).all()
    assert (table["limit"] == 25).all()
    assert (gaps.query("lower > 25")["probability_above"] >= 0.945).all()
    assert (gaps.query("upper < 25")["probability_above"] <= 0.055).all()
    exceeded = gaps["truth"] > 25
    assert ((gaps["probability_above"] - exceeded) ** 2).mean() < 0.3 * exceeded.var()


def test_the_imputer_fits_once(fits):
    imputer = fieldcast.Imputer().fit(SEEN.T[:OLD])
    filled = [imputer.transform(SEEN.T[start : start + 100]) for start in range(OLD, 1500, 100)]
    assert fits == [8]
    gaps = np.isnan(SEEN.T[OLD:])
    error = np.abs(np.vstack(filled) - TRUTH.T[OLD:])[gaps].mean()
    assert error < 1.2 * new_error_and_coverage(fieldcast.fill(wide(SEEN)))[0]
