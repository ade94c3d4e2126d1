"""The default forecaster's parts against their slow twins."""

import numpy as np
import pandas as pd
import pytest
from helpers import sphere_points
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.data.clock import Clock
from fieldcast.data.timegrid import Step, find_grid
from fieldcast.online.calibration import OnlineCalibration, size_factor
from fieldcast.online.engine import UNNAMED, Batch, ladder
from fieldcast.online.field import sites as sites_module
from fieldcast.online.field.cycles import Cycles
from fieldcast.online.field.interpolator import NUGGETS, make_stencil
from fieldcast.online.field.journal import IssuedStep, Journal
from fieldcast.online.field.regression import MEMORY_STEPS, Regression
from fieldcast.online.field.sites import Sites

seeds = st.integers(0, 999)


@given(seeds)
def test_regression_in_blocks_equals_weighted_ridge(seed):
    rng = np.random.default_rng(seed)
    features, targets, sizes = rng.normal(size=(4, 60)), rng.normal(size=60), rng.uniform(1, 2, 60)
    prior, stiffness, errors = rng.normal(size=(1, 4)), rng.uniform(1, 5, 4), np.full(60, 0.5)
    regression = Regression.start(np.array([1]), prior)
    for block in np.split(np.arange(60), 3):
        regression.learn(
            0, features[:, block], targets[block], errors[block], sizes[block], 500, 1e9
        )
    regression.solve(prior, stiffness)

    faded = np.exp(-500 / MEMORY_STEPS) ** np.array([2, 1, 0])
    weights = np.repeat(faded, 20) / sizes
    penalty = np.diag(np.sqrt(stiffness * (weights @ errors**2) / (500 * faded.sum())))
    design = np.vstack([(features * np.sqrt(weights)).T, penalty])
    expected = np.linalg.lstsq(design, np.r_[targets * np.sqrt(weights), penalty @ prior[0]])[0]
    np.testing.assert_allclose(regression.weights[0], expected, atol=1e-6)


def test_calibration_takes_a_newton_step_of_the_gamma_likelihood():
    rng = np.random.default_rng(0)
    risks, errors, start = (
        rng.normal(size=(3, 50)),
        rng.uniform(0.1, 2, 50),
        np.array([0.1, -0.1, 0.2]),
    )
    calibration = OnlineCalibration.start(np.array([1]), start[None].copy())
    calibration.learn(0, errors, risks, 1)

    def log_likelihood(weights):
        return np.sum(-weights @ risks - np.abs(errors) * np.exp(-weights @ risks))

    slope = [
        (log_likelihood(start + d) - log_likelihood(start - d)) / 2e-6 for d in 1e-6 * np.eye(3)
    ]
    curvature = risks @ risks.T + 3 * 51 / 2 * np.eye(3)
    np.testing.assert_allclose(curvature @ (calibration.weights[0] - start), slope, rtol=1e-5)


@pytest.mark.parametrize("size", [0.2, 30])
def test_calibration_finds_the_size_and_shape_of_errors(size):
    rng, calibration = (
        np.random.default_rng(0),
        OnlineCalibration.start(np.array([1]), np.zeros((1, 2))),
    )
    for _ in range(600):
        risks = np.array([np.ones(40), rng.normal(size=40)])
        calibration.learn(
            0, size * np.exp(0.5 * risks[1]) * (rng.exponential(size=40) - 1), risks, 1
        )
    probabilities = np.array([0.05, 0.5, 0.95])
    found = calibration.quantiles(np.array([1]), probabilities)[:, 0]
    found *= size_factor(calibration.weights[0], np.array([1, 0])) / size
    np.testing.assert_allclose(found, -np.log(1 - probabilities) - 1, atol=0.2)
    assert calibration.weights[0, 1] == pytest.approx(0.5, abs=0.05)


@given(seeds, st.booleans())
def test_stencil_equals_ordinary_kriging(seed, leave_out):
    points, noise = sphere_points(12, seed), np.random.default_rng(seed).uniform(0.5, 2, 12)
    sites, values = Sites(points, np.arange(12)), points[:, 0] ** 2
    target = points[3] if leave_out else sphere_points(1, seed + 1)[0]
    own = np.array([3]) if leave_out else None
    stencil = make_stencil(sites, np.arange(12), noise, np.zeros(12), target[None], own)
    used = np.arange(12) != 3 if leave_out else np.ones(12, bool)
    chords = np.linalg.norm(points[used, None] - np.r_[points[used], [target]], axis=2)
    found = stencil.apply(values[None])[:, 0, 0]
    for method, nugget in enumerate(NUGGETS):
        covariance = 1e6 - chords / sites.spacing
        expected = covariance[:, -1] @ np.linalg.solve(
            covariance[:, :-1] + np.diag(nugget * noise[used]), values[used]
        )
        assert found[method] == pytest.approx(expected, abs=1e-4)
    assert found[-1] == pytest.approx(values[used].mean())
    shares = np.random.default_rng(seed).random(len(found))
    assert stencil.blend(values[None], shares)[0, 0] == pytest.approx(shares @ found)


def test_sparse_neighbourhoods_equal_dense_ones(monkeypatch):
    points, fields = sphere_points(9), np.random.default_rng(0).normal(size=(2, 9))
    points[4] = np.nan
    heard, mean, results = np.arange(9) % 3 > 0, fields.mean(axis=1, keepdims=True), []
    for limit in (100, 0):
        monkeypatch.setattr(sites_module, "MOST_DENSE", limit)
        sites = Sites(points, np.arange(9))
        results.append((sites.surroundings(fields, mean), sites.witnesses(heard) @ fields.T))
    for dense, sparse in zip(*results, strict=True):
        np.testing.assert_allclose(dense, sparse, atol=1e-12)
    np.testing.assert_allclose(results[0][0][:, 0, 4], mean[:, 0])


@given(seeds)
def test_every_reading_gets_a_site_near_it(seed):
    rng, sites = np.random.default_rng(seed), Sites(np.zeros((0, 3)), np.zeros(0, int), 0.2)
    for step in range(4):
        batch = Batch(rng.integers(UNNAMED, 5, 30), sphere_points(30, seed + step), np.zeros(30))
        sites, at = sites.admit(batch)
        assert np.linalg.norm(sites.points[at] - batch.points, axis=1).max() <= 0.2 * 3**0.5
        assert np.all((sites.owners[at] == batch.stations) | (sites.owners[at] == UNNAMED))
    thinned, kept = sites.thinned(10, np.zeros(len(sites)))
    assert 0 < thinned.anchor_count <= 10
    assert set(thinned.owners) == set(sites.owners)
    np.testing.assert_array_equal(thinned.points, sites.points[kept])


def test_cycle_filters_equal_lags_traces_and_leads():
    def signal(times):
        return np.cos(2 * np.pi * times / 24 + 1) + 0.5 * np.sin(2 * np.pi * times / 8)

    cycles, times = Cycles.start(1.0), np.arange(480)
    cycles.learn(times, signal(times)[:, None], signal(times)[:, None])
    found = cycles.read(cycles.filters(np.array([5]), 2, [0.2]), 479)[:, 0, 0]
    trace = pd.Series(signal(times)).ewm(alpha=0.2).mean().iloc[-1]
    expected = [signal(479) - signal(478), signal(479) - trace, signal(484) - signal(479)]
    np.testing.assert_allclose(found, expected, atol=0.01)


def test_journal_pairs_each_origin_with_its_target_in_bounded_memory():
    leads, journal, seen, largest = ladder(700), Journal(), set(), 0
    for time in range(1, 1500):
        stamp = np.full((len(leads), 1), float(time))
        journal.add(time, IssuedStep(stamp[0], *[stamp] * 6))
        if time % 7 == 0:
            for verification in journal.verifications(leads):
                np.testing.assert_array_equal(
                    verification.truth - verification.issued.centre, leads[verification.row]
                )
                seen.add(verification.row)
            journal.close(leads)
            largest = max(largest, len(journal.issued))
    assert len(seen) == len(leads)
    assert largest < 120


@given(
    st.sampled_from(["10min", "h", "D", "7D", "MS", "ME", "QS", "YS"]),
    st.sampled_from([None, "UTC", "Europe/Paris", "Australia/Lord_Howe", "+05:30"]),
    st.integers(0, 400),
)
def test_clock_carries_a_record_on(frequency, zone, day):
    start = pd.Timestamp("2023-01-01") + pd.Timedelta(days=day)
    times = pd.date_range(start, periods=60, freq=frequency, tz=zone)
    clock = Clock.through(times[:20], find_grid(times[:20]).step)
    assert list(clock.times(np.arange(60))) == list(times)
    steps, fits = clock.steps_at(times)
    assert fits.all()
    np.testing.assert_array_equal(steps, np.arange(60))


@given(st.sampled_from(["10min", "1h", "6h", "1d"]), st.sampled_from([None, "Asia/Kolkata"]), seeds)
def test_binning_floors_times(step, zone, seed):
    offsets = pd.to_timedelta(np.sort(np.random.default_rng(seed).integers(0, 10**6, 20)), "s")
    times = pd.Timestamp("2024-03-05", tz=zone) + offsets
    clock = Clock.binning(times[0], Step.parse(step))
    assert list(clock.times(clock.steps_at(times)[0])) == list(
        times.floor(Step.parse(step).duration)
    )
