import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fieldcast.models.fill.driven.choice import Selection
from fieldcast.models.fill.driven.inputs import completed
from fieldcast.models.fill.driven.regression import (
    FOLDS,
    LAGS,
    Filters,
    Folds,
    half_lives,
    slow_part,
)

quick = settings(max_examples=10, deadline=None, derandomize=True)


def trace_by_steps(series, half_life):
    kept, trace, found = 0.5 ** (1 / half_life), 0.0, []
    for value in series:
        trace = kept * trace + (1 - kept) * value
        found.append(trace)
    return found


@quick
@given(st.integers(0, 99), st.integers(20, 200), st.floats(1, 40))
def test_filters_are_lags_and_decaying_traces(seed, steps, memory):
    rng, filters = np.random.default_rng(seed), Filters(LAGS, half_lives(1, memory, 5))
    inputs = rng.normal(size=(2, steps))
    lags = [[np.pad(each, 2, "edge")[2 - lag :][:steps] for each in inputs] for lag in LAGS]
    traces = [[trace_by_steps(each, life) for each in inputs] for life in filters.half_lives]
    found = np.array(list(filters.each(inputs, np.arange(steps))))
    np.testing.assert_allclose(found, [*lags, *traces], atol=0.02)
    slopes = rng.normal(size=found.shape[:2])
    np.testing.assert_allclose(
        filters.combined(inputs, slopes), np.einsum("fi,fis->s", slopes, found), atol=1e-5
    )


@quick
@given(st.integers(0, 99), st.floats(0.3, 30))
def test_the_slow_part_is_the_posterior_of_a_random_walk(seed, reach):
    rng = np.random.default_rng(seed)
    steps, readings = np.sort(rng.choice(100, 30, replace=False)), rng.normal(size=30)
    covariance = np.minimum.outer(steps, steps) / reach**2 + 1e6
    expected = covariance @ np.linalg.solve(covariance + np.eye(30), readings)
    np.testing.assert_allclose(slow_part(readings, steps, reach), expected, atol=1e-4)


def test_the_loss_of_folds_is_that_of_refitting_without_each():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(3, 120))
    target = features[0] - features[2] + rng.normal(size=120)
    folds, kept, misses = np.arange(120) // 10 % FOLDS, features[[0, 2]], []
    for fold in range(FOLDS):
        seen = folds != fold
        square = kept[:, seen] @ kept[:, seen].T + 2 * np.eye(2)
        slopes = np.linalg.solve(square, kept[:, seen] @ target[seen])
        misses += list((target - slopes @ kept)[~seen])
    loss = Folds.of(features, target).only(np.array([0, 2])).loss(np.full(2, 2.0))
    assert loss == pytest.approx(np.sum(np.square(misses)) / np.sum(target**2), rel=1e-4)


def test_a_gap_in_one_driver_follows_the_others():
    rng = np.random.default_rng(0)
    sun, rain = rng.normal(size=(2, 300))
    drivers = np.array([sun, 0.5 * sun, rain])
    drivers[1:, 100:150] = np.nan
    whole = completed(drivers, [False, False, True], np.zeros((0, 300)))
    np.testing.assert_allclose(whole[1], 0.5 * sun, atol=1e-9)
    assert np.abs(whole[2, 100:150]).mean() < 0.15


def test_a_gain_is_shared_by_what_each_driver_adds():
    def credits(worth):
        return Selection(["one", "other"], None, np.array(worth)).credits()

    np.testing.assert_allclose(credits([0, 0.7, 0.3, 1]), [0.7, 0.3])
    np.testing.assert_allclose(credits([0, 1, 1, 1]), [0.5, 0.5])
    np.testing.assert_allclose(credits([0, 0.8, 0, 1]), [0.9, 0.1])
