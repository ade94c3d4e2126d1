"""Levels, scales and trends are found in the readings."""

import numpy as np
from gp_cases import red_noise
from helpers import filled_values, gap_mae, simulated

from fieldcast.gp.grid.start import levels_and_scales


def test_levels_allow_for_stations_that_ran_in_different_seasons():
    values = np.linspace(0, 10, 600) + np.array([[0.0], [1.0], [2.0]])
    values[1, 300:] = values[2, :300] = np.nan
    levels, _ = levels_and_scales(values)
    np.testing.assert_allclose(levels[:, 0], [5, 6, 7], atol=0.3)


def test_gauges_that_differ_a_hundredfold_are_each_filled_well():
    seen, truth = simulated()
    sizes = np.array([[1], [100], [1], [0.01], [1]])
    alike = gap_mae(filled_values(seen), truth, seen)
    assert gap_mae(filled_values(seen * sizes) / sizes, truth, seen) < 1.15 * alike


def test_a_rising_record_is_not_pulled_back_to_its_start():
    truth = np.linspace(0, 50, 1000) + 0.3 * red_noise(3, 1000, memory=0)
    seen = truth.copy()
    seen[:, -20:] = np.nan
    assert gap_mae(filled_values(seen), truth, seen) < 0.35


def test_a_spread_that_rests_on_a_few_storms_leans_on_the_networks():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(10, 500)) * np.where(rng.random((10, 500)) < 0.004, 60, 1)
    stormy = values.std(axis=1) > 2
    scales = levels_and_scales(values)[1][stormy]
    assert np.ptp(np.log(scales)) < 0.5 * np.ptp(np.log(values.std(axis=1)[stormy]))
    calm = rng.normal(size=(3, 2000)) * np.array([[1], [1.2], [1.5]])
    np.testing.assert_allclose(levels_and_scales(calm)[1][:, 0], [1, 1.2, 1.5], rtol=0.05)


def test_a_gauge_that_has_been_dry_so_far_gets_the_networks_spread():
    values = np.random.default_rng(0).normal(size=(5, 500))
    values[0] = -0.3
    np.testing.assert_allclose(levels_and_scales(values)[1], 1, rtol=0.15)
