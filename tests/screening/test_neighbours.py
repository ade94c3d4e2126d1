from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import column_as_grid, long, simulated, with_blocks_hidden
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import fieldcast
from fieldcast.screening import expectation
from fieldcast.screening.comparison import best_span
from fieldcast.screening.expectation import correlate, quantiles

DATA = Path(__file__).parents[3] / "shared" / "data"
STEPS = 900
FAULTS = {
    "drift": (lambda true, steps: true[steps] * np.linspace(1, 0.3, len(steps)), 0.3),
    "gain": (lambda true, steps: 3 * true[steps], 3),
    "offset": (lambda true, steps: true[steps] + 80, 80),
    "clock": (lambda true, steps: true[steps - 8], 8),
}


def with_fault(values, row, kind, start, stop):
    values = values.copy()
    values[row, start:stop] = FAULTS[kind][0](values[row], np.arange(start, stop))
    return values


def step_of(time):
    return (time - pd.Timestamp("2024-01-01")) // pd.Timedelta(hours=1)


@pytest.mark.parametrize(
    ("kind", "start", "stop"),
    [(kind, *span) for kind in FAULTS for span in [(300, 600), (400, STEPS), (0, STEPS)]],
)
def test_a_fault_is_named_with_its_spell_kind_and_size(kind, start, stop):
    values = with_fault(simulated(12, STEPS)[1], 3, kind, start, stop)
    (spell,) = fieldcast.check(long(values, "pm25")).itertuples()
    assert (spell.station, spell.kind, spell.verdict) == ("s003", kind, "suspect")
    assert spell.size == pytest.approx(FAULTS[kind][1], rel=0.35)
    # A drift's first part cannot be told from the station's own ways.
    assert abs(step_of(spell.start) - start) <= ((stop - start) / 2 if kind == "drift" else 30)
    assert abs(step_of(spell.end) - stop) <= 30


def test_sound_networks_have_no_spells():
    assert all(
        fieldcast.check(long(simulated(12, STEPS, seed)[0], "pm25")).empty for seed in range(5)
    )


def test_one_faulty_station_of_three_does_not_blame_the_others():
    values = with_fault(simulated(3, STEPS)[1], 1, "gain", 300, 500)
    assert fieldcast.check(long(values, "pm25"))["station"].tolist() == ["s001"]


def test_faults_at_three_stations_of_twelve_harm_no_fills():
    truth = faulty = simulated(12, STEPS)[1]
    for row, kind in enumerate(["gain", "offset", "clock"]):
        faulty = with_fault(faulty, row, kind, 300 + 50 * row, 650)
    hidden = np.isnan(with_blocks_hidden(truth, 0.15, 10))
    clean, filled = (
        fieldcast.fill(long(np.where(hidden, np.nan, each), "pm25")) for each in (truth, faulty)
    )
    errors = [np.abs(column_as_grid(each, "value") - truth)[3:].mean() for each in (clean, filled)]
    assert errors[1] < 1.05 * errors[0]

    # A suspect station's readings come back, and its own gaps agree with them.
    values, spell = column_as_grid(filled, "value"), np.s_[0, 330:620]
    np.testing.assert_array_equal(values[~hidden], faulty[~hidden])
    assert set(column_as_grid(filled, "flag")[spell][~hidden[spell]]) == {"gain"}
    assert np.median((values / faulty)[spell][hidden[spell]]) == pytest.approx(1, abs=0.2)


def test_rejecting_a_suspect_spell_restores_the_true_level():
    truth = simulated(6, 500)[1]
    filled = fieldcast.fill(long(with_fault(truth, 0, "gain", 200, 320), "pm25"), reject="suspect")
    ratios = (column_as_grid(filled, "value") / truth)[0, 210:310]
    assert np.median(ratios) == pytest.approx(1, abs=0.25)


def test_explain_names_the_fault():
    values = with_fault(simulated(4, 300)[1], 2, "offset", 100, 200)
    (odd,) = fieldcast.explain(long(values, "pm25")).summary["variables"]["pm25"]["odd_sensors"]
    assert (odd["station"], odd["kind"]) == ("s002", "offset")
    assert "From 2024-01-05 04:00:00 to 2024-01-09 07:00:00" in odd["detail"]


@pytest.mark.skipif(not DATA.is_dir(), reason="the real networks are not at hand")
@pytest.mark.parametrize(
    ("network", "variable"),
    [
        ("purpleair_la", "pm25"),
        ("camels_fr", "discharge"),
        ("emilia_rain", "rain"),
        ("swiss_groundwater", "head"),
        ("molene", "humidity"),
        ("rivers", "discharge"),
    ],
)
def test_real_events_and_slow_signals_are_not_rejected(network, variable):
    spells = fieldcast.check(DATA / network / "readings.parquet", variables=variable)
    failed = spells[spells["verdict"] == "fail"]
    # One gauge of camels_fr holds a low flow of 0.32 for 12 days.
    assert failed["size"].tolist() == [0.32] * (network == "camels_fr")


@given(arrays(float, st.integers(1, 20), elements=st.integers(-5, 5)), st.data())
def test_the_best_span_is_the_best_of_all(gains, data):
    first = data.draw(st.integers(0, len(gains) - 1))
    last = data.draw(st.integers(first + 1, len(gains)))
    span, total = best_span(slice(7, 7 + len(gains)), gains, slice(7 + first, 7 + last))
    sums = [gains[a:b].sum() for a in range(last) for b in range(max(a, first) + 1, len(gains) + 1)]
    assert total == gains[span.start - 7 : span.stop - 7].sum() == max(sums)


def test_quantiles_and_correlations_match_the_obvious_ones():
    values = simulated(5, 300)[0]
    expected = np.nanquantile(values, [0.25, 0.5], axis=1, method="nearest")
    np.testing.assert_array_equal(quantiles(values, (0.25, 0.5)), expected)
    found = correlate(np.nan_to_num(values), np.isfinite(values).astype(float))
    np.testing.assert_allclose(found, pd.DataFrame(values.T).corr())


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(1, 7), st.integers(2, 300), st.floats(0, 0.9))
def test_any_record_gives_well_formed_spells(seed, stations, steps, missing):
    rng = np.random.default_rng(seed)
    values = (rng.normal(size=steps).cumsum() + rng.normal(size=(stations, steps))).round(seed % 2)
    for row in values:
        row[slice(*np.sort(rng.integers(0, steps, 2)))] *= rng.choice([0, 1, -1, 30])
    values[1:][rng.random(values[1:].shape) < missing] = np.nan
    spells = fieldcast.check(long(values.clip(0) if seed % 3 else values, "level"))
    assert (spells["start"] <= spells["end"]).all()
    assert np.isfinite(spells["size"]).all()


@given(st.integers(1, 7), st.integers(0, 99))
def test_quick_medians_and_quantiles_skip_gaps_as_numpys_do(rows, seed):
    rng = np.random.default_rng(seed)
    values = np.where(rng.random((rows, 12)) < 0.4, np.nan, rng.normal(size=(rows, 12)))
    values[rng.integers(rows, size=12), np.arange(12)] = rng.normal(size=12)
    expected = [np.nanquantile(values, 0.5, 0, method=each) for each in ("lower", "higher")]
    np.testing.assert_array_equal(expectation._middle_pair(values), expected)
    expected = np.nanquantile(values, (0.2, 0.9), 0, method="nearest")
    np.testing.assert_array_equal(expectation.quantiles(values.T, (0.2, 0.9)), expected)


@given(st.integers(3, 10), st.integers(0, 99))
def test_a_batch_expects_what_each_station_would_alone(stations, seed):
    values = simulated(stations, 300, seed)[0]
    values[0] = np.random.default_rng(seed).permutation(values[0])  # so it lacks neighbours
    likeness = expectation.Likeness.of(values)
    found = expectation.expect(values, values, np.arange(stations), likeness, values)
    for row, own in enumerate(values):
        guesses = []
        for theirs in values[likeness.neighbours[row][likeness.neighbours[row] >= 0]]:
            pair = np.array([own, theirs])[:, likeness.steps]
            pair = pair[:, np.isfinite(pair).all(axis=0)]
            widths = np.ptp(np.quantile(pair, [0.25, 0.75], axis=1, method="nearest"), axis=0)
            slope = widths[0] / widths[1]
            level = np.quantile(pair[0] - slope * pair[1], 0.5, method="nearest")
            guesses.append(level + slope * theirs)
        assert (row in found) == (len(guesses) >= 2)
        for step in range(0, 300, 17) if row in found else ():
            known = [each[step] for each in guesses if np.isfinite(each[step])]
            expected = np.nan
            if len(known) >= 2:
                middle = [np.quantile(known, 0.5, method=each) for each in ("lower", "higher")]
                expected = np.mean(middle) if np.isnan(own[step]) else np.clip(own[step], *middle)
            assert found[row].centre[step] == pytest.approx(expected, nan_ok=True)
