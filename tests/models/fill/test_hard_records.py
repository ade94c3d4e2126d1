"""Records that break a plain Gaussian process."""

import numpy as np
import pandas as pd
import pytest
from helpers import (
    column_as_grid,
    filled_values,
    gap_mae,
    long,
    simulated,
    wide,
    with_blocks_hidden,
)

import fieldcast
from fieldcast.data.gaps import linear_in_time
from fieldcast.data.transforms import wrap_degrees

SEEN, TRUTH = simulated()


def estimates(result):
    return result[~result["observed"]].filter(regex="value|lower|upper|mean|draw")


def test_two_identical_noise_free_sines_mostly_missing():
    truth = np.tile(np.sin(np.arange(600) / 4), (2, 1))
    seen = with_blocks_hidden(truth, 0.8, 1)
    assert gap_mae(filled_values(seen), truth, seen) < 0.02


def test_one_station_alone():
    truth = np.sin(2 * np.pi * np.arange(1000) / 24)[None] + np.random.default_rng(0).normal(
        0, 0.1, 1000
    )
    seen = with_blocks_hidden(truth, 0.15, 12)
    assert gap_mae(filled_values(seen), truth, seen) < 0.12


@pytest.mark.parametrize("lon", [[11.0] * 5, [11.0, 11.0, 11.1, 11.2, np.nan]])
def test_stations_at_one_place_on_one_line_or_nowhere(lon):
    stations = pd.DataFrame({"station": wide(SEEN).columns, "lat": 48.0, "lon": lon})
    error = gap_mae(filled_values(SEEN, stations=stations), TRUTH, SEEN)
    assert error < 0.8 * gap_mae(linear_in_time(SEEN), TRUTH, SEEN)


def test_rain_is_never_negative_and_dry_spells_stay_dry():
    rng = np.random.default_rng(0)
    truth = np.where(rng.random((6, 3000)) < 0.08, rng.gamma(0.7, 6, (6, 3000)), 0).round(1)
    seen = with_blocks_hidden(truth, 0.1, 3)
    gaps = estimates(fieldcast.fill(long(seen, "rain"), draws=3))
    assert gaps.min(axis=None) >= 0
    assert gaps["value"].median() == 0
    assert gaps["mean"].mean() == pytest.approx(truth.mean(), rel=0.3)


def test_a_spike_beside_a_gap_is_returned_but_harms_nothing():
    seen, truth = SEEN / 20, TRUTH / 20
    spiked = seen.copy()
    step = np.flatnonzero(np.isfinite(seen[0, :-1]) & np.isnan(seen[0, 1:]))[2]
    spiked[0, step] = 300
    result = fieldcast.fill(wide(spiked), draws=3)
    values = column_as_grid(result, "value")
    assert values[0, step] == 300
    assert estimates(result).min(axis=None) >= 0
    assert gap_mae(values, truth, seen) < 1.1 * gap_mae(filled_values(seen), truth, seen)


def test_unusable_stations_are_named_left_empty_and_harmless():
    extra = np.full((3, SEEN.shape[1]), np.nan)
    extra[1, 7], extra[2, :300] = 12, 5
    result = fieldcast.fill(wide(np.vstack([SEEN, extra])))
    assert result.attrs["summary"]["variables"]["value"]["not_filled"] == {
        "s005": "no readings",
        "s006": "fewer than 3 readings",
        "s007": "stuck at 5",
    }
    np.testing.assert_array_equal(column_as_grid(result, "reading")[7], extra[2])
    extra[2] = np.nan  # the stuck readings are rejected
    np.testing.assert_array_equal(
        column_as_grid(result, "value"), np.vstack([filled_values(SEEN), extra])
    )


def test_a_station_that_reports_every_other_hour():
    seen = TRUTH.copy()
    seen[0, 1::2] = np.nan
    assert gap_mae(filled_values(seen), TRUTH, seen) < 1.1 * gap_mae(
        linear_in_time(seen), TRUTH, seen
    )


def test_too_few_times_is_said():
    with pytest.raises(fieldcast.InputError, match="A longer record is needed"):
        fieldcast.fill(wide(np.random.default_rng(0).random((144, 2))))


def test_wind_direction_goes_the_short_way_round():
    truth = (40 * np.log(TRUTH / 20)) % 360
    seen = np.where(np.isnan(SEEN), np.nan, truth)
    result = fieldcast.fill(long(seen, "wind_dir"), draws=2)
    errors = wrap_degrees(column_as_grid(result, "value") - truth)[np.isnan(seen)]
    assert np.abs(errors).mean() < 10
    assert result["value"].between(result["lower"], result["upper"]).all()
    assert result[["value", "draw_1"]].stack().between(0, 360).all()


def test_humidity_stays_under_100_and_bounds_can_be_set():
    humidity = long(np.minimum(70 + SEEN, 100), "rh")
    assert estimates(fieldcast.fill(humidity, draws=3)).max(axis=None) == 100
    bounded = estimates(fieldcast.fill(humidity, bounds={"RH": (85, None)}))
    assert bounded.min(axis=None) == 85
    assert bounded.max(axis=None) > 100


def test_small_negative_readings_are_kept_but_never_estimated():
    seen = SEEN - np.nanquantile(SEEN, 0.03)
    result = fieldcast.fill(long(seen, "so2"))
    assert result["value"].min() == np.nanmin(seen) < 0
    assert estimates(result).min(axis=None) == 0


def test_a_brief_slope_is_not_carried_over_a_long_record():
    seen = np.full((1, 300), np.nan)
    seen[0, 150:156] = [1, 3, 2, 4, 6, 5]
    assert np.abs(filled_values(seen) - 3.5).max() < 5


def test_sensors_that_move_in_steps_get_no_wild_estimates():
    truth = np.repeat(np.random.default_rng(2).integers(-3, 4, (40, 4)), 50, axis=1).astype(float)
    result = fieldcast.fill(wide(with_blocks_hidden(truth, 0.6, 30)), draws=1)
    assert estimates(result).abs().max(axis=None) <= 3 + 2 * 6


def test_a_rise_is_not_carried_with_confidence_into_a_season_that_was_never_seen():
    days = np.arange(365 * 4) / 4
    weather = np.convolve(np.random.default_rng(0).normal(size=len(days)), np.ones(12) / 4, "same")
    truth = 9 - 8 * np.cos(2 * np.pi * (days - 25) / 365) + weather
    seen = np.where(days < 250, truth, np.nan)[None]
    filled = fieldcast.fill(wide(seen, "6h"))
    lower, upper = (column_as_grid(filled, each)[0] for each in ("lower", "upper"))
    assert np.mean(((lower <= truth) & (truth <= upper))[days >= 250]) > 0.7
