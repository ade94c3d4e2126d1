"""Gaps within a spell in which a sensor is suspect."""

import numpy as np
import pytest
from helpers import column_as_grid, long, simulated, with_blocks_hidden

import fieldcast
from fieldcast.models.fill import simple

SPELL = np.s_[0, 450:880]


@pytest.mark.parametrize("is_kept", [False, True])
def test_they_follow_the_faulty_sensor_with_honest_intervals(is_kept, tmp_path):
    faulty = simulated(8, 900)[1]
    faulty[0, 430:] *= 3
    seen, saved = with_blocks_hidden(faulty, 0.2, 6), {}
    if is_kept:
        fieldcast.fill(long(seen[:, :400], "pm25"), save_model=tmp_path / "model")
        saved = {"using": tmp_path / "model"}
    filled = fieldcast.fill(long(seen, "pm25"), **saved)
    gaps = np.isnan(seen[SPELL])
    value, lower, upper = (
        column_as_grid(filled, each)[SPELL][gaps] for each in ("value", "lower", "upper")
    )
    truth, steps = faulty[SPELL][gaps], np.arange(len(gaps))
    line = np.interp(steps[gaps], steps[~gaps], seen[SPELL][~gaps])
    assert np.abs(value - truth).mean() < 0.9 * np.abs(line - truth).mean()
    assert np.mean((lower <= truth) & (truth <= upper)) > 0.8


@pytest.mark.parametrize("fades", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_a_bridge_that_tests_only_the_distances_it_needs_is_the_same(monkeypatch, fades, seed):
    rng = np.random.default_rng(seed)
    series = with_blocks_hidden(rng.normal(size=(1, 600)).cumsum(axis=1), 0.2, 1 + 2 * seed)[0]
    times, wanted = rng.uniform(0.5, 1.5, 600).cumsum(), np.flatnonzero(np.isnan(series))
    quick, tested = simple.bridge(series, times, wanted, fades), simple._tested
    monkeypatch.setattr(simple, "_tested", lambda *given: tested(*given[:2], np.inf, *given[3:]))
    np.testing.assert_allclose(quick, simple.bridge(series, times, wanted, fades))
