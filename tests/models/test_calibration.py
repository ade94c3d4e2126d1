import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special

from fieldcast.data.gaps import runs
from fieldcast.models.calibration import _fit_log_scale, calibrate
from fieldcast.models.fill.blend import SHARES, classify_gaps, fit_shares, snap
from fieldcast.models.fill.holdout import choose_holdout


@given(arrays(bool, st.tuples(st.integers(1, 4), st.integers(3, 40))), st.integers(0, 99))
def test_holdout_takes_only_readings_and_leaves_each_station_half(observed, seed):
    observed[:, :3] = True
    hidden = choose_holdout(observed, np.random.default_rng(seed)).hidden
    assert not (hidden & ~observed).any()
    assert np.all((observed & ~hidden).sum(axis=1) >= np.maximum(3, observed.sum(axis=1) / 2))


def test_holdout_copies_lengths_and_outages():
    observed = np.ones((6, 5000), bool)
    observed[:, 1000:1005] = observed[2, 3000:3030] = False
    hidden = choose_holdout(observed, np.random.default_rng(0)).hidden
    assert np.isin(runs(hidden)[2], [5, 30]).mean() > 0.75
    assert hidden.all(axis=0).sum() * 6 == pytest.approx(hidden.sum() / 2, rel=0.2)


def calibrated(errors, features, group=None):
    """Fitted on the first half of the cells, and applied to the second."""
    half = len(errors) // 2
    group = np.zeros(len(errors), int) if group is None else group
    calibration = calibrate(errors[:half], features[:half], group[:half], np.arange(half), half)
    return calibration.apply(np.zeros(half), np.ones(half), features[half:], group[half:])


def test_calibration_covers_in_calm_and_in_storm():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((40_000, 2))
    errors = 3 * np.exp(0.8 * features[:, 0]) * rng.standard_t(4, 40_000)
    cells, unseen = calibrated(errors, features), errors[20_000:]
    covered = (cells.quantile(0.05) < unseen) & (unseen < cells.quantile(0.95))
    stormy = features[20_000:, 0] > 0
    assert [covered[stormy].mean(), covered[~stormy].mean()] == pytest.approx([0.9, 0.9], abs=0.03)


def test_expectation_gives_the_mean_of_a_lognormal():
    cells = calibrated(np.random.default_rng(0).normal(0, 0.7, 80_000), np.zeros((80_000, 1)))
    assert cells.expectation(np.exp)[0] == pytest.approx(np.exp(0.245), rel=0.015)


def test_only_a_skewed_group_has_its_median_moved():
    rng = np.random.default_rng(0)
    group = np.arange(20_000) % 2
    errors = np.where(group, rng.exponential(1, 20_000) - 1, rng.standard_normal(20_000))
    medians = calibrated(errors, np.zeros((20_000, 1)), group).median()
    assert medians[0] == 0
    assert medians[1] == pytest.approx(np.log(2) - 1, abs=0.04)


def test_scale_fit_stops_where_finite_differences_see_no_slope():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((500, 3))
    sizes = np.exp(features @ [0.5, 0, -0.3]) * rng.uniform(0.1, 2, 500)
    at = _fit_log_scale(sizes, features, ridge=10)

    def loss(coefficients):  # with the constant at its best
        logs = features @ coefficients
        return (
            logs.sum()
            + 500 * np.log(np.mean(sizes / np.exp(logs)))
            + 5 * coefficients @ coefficients
        )

    assert max(abs(loss(at + step) - loss(at - step)) / 2e-5 for step in 1e-5 * np.eye(3)) < 1e-3


def test_gaps_are_told_apart_by_their_ends():
    gaps = classify_gaps(np.array([[np.nan, 1, np.nan, 1, np.nan, 2]]))
    assert gaps.kind[0, ::2].tolist() == [0, 2, 1]


def test_the_line_gets_a_share_only_where_it_helps():
    rng = np.random.default_rng(0)
    kinds, towards_line = np.repeat([1, 2], 500), rng.standard_normal(1000)
    errors = np.where(kinds == 1, 0.6 * towards_line, 0) + 0.1 * rng.standard_normal(1000)
    leaning = errors - SHARES[:, None] * towards_line
    assert fit_shares(leaning, kinds, np.ones(1000))[1:3] == pytest.approx([0.6, 0])


def test_snapping_does_not_cross_a_range_with_no_readings():
    assert snap(np.array([1.4, 2.6, 30, 70]), np.array([1, 2, 3, 4, 50.0])).tolist() == [
        1,
        3,
        30,
        70,
    ]


@pytest.mark.parametrize("errors", [[], [-1.0, 1.0], [-2.0, -0.5, 0.5, 2.0]])
def test_few_balanced_errors_give_a_balanced_interval(errors):
    count = len(errors)
    zeros = np.zeros(count, int)
    calibration = calibrate(np.array(errors), np.zeros((count, 1)), zeros, zeros, count)
    cell = calibration.apply(np.zeros(1), np.ones(1), np.zeros((1, 1)), np.zeros(1, int))
    assert cell.quantile(0.95) == pytest.approx(-cell.quantile(0.05))
    assert cell.quantile(0.95) > 1.64


def test_a_draw_from_the_table_is_the_quantile_at_its_score():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=4000)
    cells = calibrated(rng.standard_t(4, 4000) * (1 + 3 * group), rng.normal(size=(4000, 1)), group)
    scores = np.r_[-9, 9, rng.normal(size=1998)]
    np.testing.assert_allclose(
        cells.at_scores(scores), cells.quantile(special.ndtr(scores)), rtol=0.01, atol=0.01
    )
