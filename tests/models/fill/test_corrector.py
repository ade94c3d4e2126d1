"""The network that corrects fills, and variables that help each other."""

import numpy as np
import pytest
from helpers import with_blocks_hidden
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from fieldcast.analysis.inspection import describe_fills
from fieldcast.data.estimates import Request
from fieldcast.data.simulate import simulate_network
from fieldcast.gp.grid.model import GridGP
from fieldcast.models.fill import evidence, perceptron
from fieldcast.models.fill.companions import choose_companions
from fieldcast.models.fill.features import Cells
from fieldcast.models.fill.holdout import choose_holdout, practice_gaps
from fieldcast.models.fill.model import fit_for
from fieldcast.models.fill.target import Gaps
from fieldcast.models.protocol import Choice
from fieldcast.screening.screen import screen

WHOLE = simulate_network(5, 1500)[1]
RNG = np.random.default_rng(0)
OWN = signal.lfilter([0.15], [1, -0.9], RNG.normal(size=(5, 1500)))
FINE = WHOLE.values["pm25"] * np.exp(OWN)
COARSE = 1.6 * FINE * np.exp(RNG.normal(0, 0.05, FINE.shape))
SEEN = with_blocks_hidden(FINE, 0.15, 20)


def test_the_gradient_matches_finite_differences():
    rng, sizes = np.random.default_rng(0), (3, 5, 4, 1)
    vector, inputs = rng.normal(size=4 * 5 + 6 * 4 + 5), rng.normal(size=(30, 3))
    network, weights = perceptron.Perceptron(sizes, vector), rng.random(30)
    targets = network.predict(inputs) + rng.normal(0, 0.15, 30)

    examples = perceptron.Examples(inputs, targets, weights, rng.random(30) < 0.3)

    def loss(changed):
        errors = perceptron.Perceptron(sizes, changed).predict(inputs) - targets
        size = np.where(examples.is_at_floor, np.maximum(errors, 0), np.abs(errors))
        return np.mean(weights * np.where(size < 0.1, size**2 / 0.2, size - 0.05))

    steps = 1e-6 * np.eye(len(vector))
    numeric = [(loss(vector + step) - loss(vector - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(network.gradient(examples), numeric, atol=1e-6)


def test_the_network_learns_a_median():
    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((5000, 2), np.float32)
    targets = (np.abs(inputs[:, 0]) + 20 * (rng.random(5000) < 0.05)).astype(np.float32)
    examples = perceptron.Examples(inputs, targets, np.ones(5000, np.float32), targets < 0)
    network = perceptron.train(examples, 50_000, rng)
    assert np.abs(network.predict(inputs) - np.abs(inputs[:, 0])).mean() < 0.1


@given(st.integers(0, 999))
def test_the_readings_around_a_gap_are_found(seed):
    rng = np.random.default_rng(seed)
    observed, field = rng.random((2, 30)) < 0.5, rng.normal(size=(2, 30))
    observed[:, [0, -1]] = True
    cells = Cells(observed, *np.nonzero(~observed))
    for at, (row, step) in enumerate(zip(cells.rows, cells.steps, strict=True)):
        readings = np.flatnonzero(observed[row])
        before, after = readings[readings < step][::-1], readings[readings > step]
        expected = before[0], after[0], before[:2][-1], after[:2][-1]
        assert tuple(end[at] for end in cells.ends) == expected
        assert cells.line(field)[at] == pytest.approx(
            np.interp(step, readings, field[row, readings])
        )


def test_a_probe_knows_nothing_of_the_readings_that_it_lacks():
    gp = GridGP(np.log(FINE), 0, np.full((5, 5), np.nan), "shared")
    gp.learn()
    first = gp.probe(np.log(SEEN))[0]
    gp.update(np.log(np.where(np.isnan(SEEN), 9 * FINE, FINE)))
    np.testing.assert_array_equal(gp.probe(np.log(SEEN))[0], first)


@given(st.integers(1, 40), st.floats(0.5, 20))
def test_remembered_sums_fall_off_exponentially(steps, memory):
    values = np.random.default_rng(steps).normal(size=(2, 4 * steps + 3))
    sums = np.add.reduceat(values, np.arange(0, values.shape[1], evidence.BLOCK), axis=1)
    weights = np.exp(-np.abs(np.arange(steps + 1) - np.arange(steps + 1)[:, None]) / memory)
    found = evidence._remembered(evidence._in_blocks(values), memory)
    np.testing.assert_allclose(found, sums @ weights, atol=2e-3, rtol=1e-3)


def test_a_local_regression_finds_the_neighbour_that_matters_for_the_time_being():
    field = 5 * np.random.default_rng(0).standard_normal((3, 2000), np.float32)
    field[0] = np.where(np.arange(2000) // 250 % 2, field[1], field[2])
    observed, kinship = np.ones(field.shape, bool), evidence.Kinship.of(field)
    observed[0, ::5] = False
    cells = Cells(observed, *np.nonzero(~observed))
    lack = cells.here(field - kinship.weights @ field)
    *_, by_second_neighbour = evidence._local_regressions(cells, field * observed, kinship)
    assert np.abs(lack - by_second_neighbour).mean() < 0.6 * np.abs(lack).mean()


@pytest.mark.parametrize("hide", [choose_holdout, practice_gaps])
def test_a_copied_gap_hides_what_failed_with_it_and_nothing_else(hide):
    observed = np.isfinite(SEEN)
    holdout = hide(observed, np.random.default_rng(0), [observed, observed | True])
    assert holdout.hidden.any()
    assert observed[holdout.hidden].all()
    assert holdout.withheld[0][holdout.hidden].all()
    assert not holdout.withheld[1].any()


def test_only_related_variables_become_companions():
    others = {"pm10": COARSE, "noise": RNG.normal(size=FINE.shape), "empty": FINE * np.nan}
    readings = screen(WHOLE.with_values({"pm25": SEEN, **others}))
    assert list(choose_companions(readings, "pm25", (np.ones(5, bool), slice(None)))) == ["pm10"]


def fill_pm25(record, model):
    """The columns, and the summary's account of the model."""
    gaps = Gaps(record, only=["pm25"])
    fitted = fit_for(gaps, Choice(model))
    columns = fitted.predict(gaps).estimates(Request()).columns["pm25"]
    return columns, describe_fills(fitted, gaps, "pm25")["model"]


def filled(model="auto", **others):
    columns, account = fill_pm25(screen(WHOLE.with_values({"pm25": SEEN, **others})), model)
    gaps = np.isnan(SEEN)
    value, lower, upper = (columns[name] for name in ("value", "lower", "upper"))
    return np.abs(value - FINE), (lower <= FINE) & (upper >= FINE), gaps, account


@pytest.mark.slow
def test_a_twin_sensors_exact_fills_are_left_alone():
    truth, coarse = (each[[0, 0, 1, 2, 3]] for each in (FINE, COARSE))
    seen = with_blocks_hidden(truth, 0.15, 20)
    seen[0] = truth[0]
    # The plain GP gets no pm10, which it would take as a driver.
    corrected, plain = (
        np.abs(fill_pm25(screen(WHOLE.with_values(values)), model)[0]["value"] - truth).sum(axis=1)
        for model, values in (("auto", {"pm25": seen, "pm10": coarse}), ("coupled", {"pm25": seen}))
    )
    assert corrected[1] < 1.2 * plain[1]
    assert corrected[2:].sum() < 0.6 * plain[2:].sum()


def test_a_working_sensor_helps_and_a_failed_one_leaves_the_intervals_honest():
    alone, covered_alone, gaps, model = filled("coupled")
    assert not model["corrected"]
    failed = gaps & (np.arange(1500) // 20 % 2 == 0)
    errors, covered, _, model = filled(pm10=np.where(failed, np.nan, COARSE))
    assert model["helped_by"] == ["pm10"]
    assert errors[gaps & ~failed].mean() < 0.6 * alone[gaps & ~failed].mean()
    assert errors[failed].mean() < 1.1 * alone[failed].mean()
    assert covered[failed].mean() > covered_alone[failed].mean() - 0.05
    assert covered[gaps & ~failed].mean() > 0.8


def test_rain_is_modelled_with_zero_set_apart_and_keeps_its_total():
    truth = np.maximum(WHOLE.values["pm25"] - 30, 0).round(1)
    seen = with_blocks_hidden(truth, 0.15, 5)
    columns, account = fill_pm25(screen(WHOLE.with_values({"pm25": seen})), "auto")
    gaps = np.isnan(seen)
    assert account["transform"] == "square root, with zero set apart"
    assert np.mean(columns["value"][gaps & (truth == 0)] == 0) > 0.9
    assert columns["mean"][gaps].sum() == pytest.approx(truth[gaps].sum(), rel=0.15)
