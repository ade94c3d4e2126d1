import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_cases import NAMES, dense_covariance, random_kernel, random_points
from scipy import stats

from fieldcast import Forecaster, InputError, MultiTaskGP, kernels

STORED = Path(__file__).parents[1] / "states"


def wave(x):
    return np.sin(x / 2) + 0.6 * np.sin(1.3 * x + 1)


def two_tasks(count=50, seed=0, noise=0.05):
    """Each at its own irregular times; `b` stops halfway."""
    rng = np.random.default_rng(seed)
    x = np.r_[rng.uniform(0, 30, 2 * count), rng.uniform(0, 15, count)]
    tasks = np.repeat(["a", "b"], [2 * count, count])
    return x, tasks, wave(x) * np.where(tasks == "a", 1, 1.2) + rng.normal(0, noise, len(x))


@pytest.fixture(scope="module")
def fitted():
    return MultiTaskGP("gcsm-cc", components=4, iterations=30).fit(*two_tasks())


@pytest.mark.parametrize("start", ["ladder", "paper"])
@pytest.mark.parametrize("name", NAMES)
def test_every_kernel_learns_and_the_coupled_ones_borrow(name, start):
    options = {"components": 4, "start": start}
    gp = MultiTaskGP(name, iterations=40, **options).fit(*two_tasks())
    unfitted = MultiTaskGP(name, iterations=0, **options).fit(*two_tasks())
    assert gp.log_marginal_likelihood() > unfitted.log_marginal_likelihood() + 10
    new = np.linspace(16, 29, 40)
    assert np.abs(gp.predict(new, "a")["value"] - wave(new)).mean() < 0.06
    if name not in ("sm", "gcsm"):
        error = np.abs(gp.predict(new, "b")["value"] - 1.2 * wave(new)).mean()
        assert error < 0.4 * np.abs(1.2 * wave(new)).mean()


def test_inputs_of_two_dimensions_in_any_units():
    rng = np.random.default_rng(0)
    x, new = rng.random((120, 2)), rng.random((30, 2))

    def field(at):
        return np.sin(5 * at[:, 0]) * np.cos(4 * at[:, 1])

    def predicted(unit):
        gp = MultiTaskGP("gcsm-cc", components=3, iterations=15)
        return gp.fit(x * unit, np.arange(120) % 2, field(x)).predict(new * unit, 1)["value"]

    assert np.abs(predicted(1) - field(new)).mean() < 0.03
    np.testing.assert_allclose(predicted([1024, 1 / 64]), predicted(1), atol=1e-3)


def test_a_given_kernel_is_used_as_it_is_or_as_a_start():
    kernel, points = random_kernel("gcsm-cc"), random_points(60, regular=True, span=100)
    covariance = dense_covariance(kernel, points, points) + 0.1 * np.eye(60)
    values = np.linalg.cholesky(covariance) @ np.random.default_rng(0).normal(size=60)
    gp = MultiTaskGP(kernel, noise=0.1).fit(points.inputs, points.tasks, values)
    expected = stats.multivariate_normal(cov=covariance).logpdf(values)
    assert gp.kernel is kernel
    assert gp.log_marginal_likelihood() == pytest.approx(expected)
    tuned = MultiTaskGP(kernel, noise=0.1, iterations=10).fit(points.inputs, points.tasks, values)
    assert tuned.log_marginal_likelihood() > expected + 1


def test_moments_intervals_and_draws_agree_under_a_transform():
    x, tasks, y = two_tasks(noise=0.3)
    gp = MultiTaskGP(components=3, iterations=20).fit(x, tasks, np.exp(y))
    assert gp.transform == "square root"
    new = [20, 20.001, 50]
    found, draws = gp.predict(new, "b", level=0.8), gp.sample(new, "b", 40_000)
    np.testing.assert_allclose(draws.mean(axis=0), found["mean"], rtol=0.03)
    np.testing.assert_allclose(draws.var(axis=0), found["variance"], rtol=0.06)
    quantiles = np.quantile(draws, [0.1, 0.5, 0.9], axis=0).T
    np.testing.assert_allclose(quantiles, found[["lower", "value", "upper"]], rtol=0.05, atol=0.02)
    assert draws.min() >= 0
    smooth = gp.sample(new, "b", 2000, noise=False)
    assert np.corrcoef(smooth.T)[0, 1] > 0.99 > 0.9 > np.corrcoef(draws.T)[0, 1]


def test_the_likelihood_counts_the_transform_and_the_unit():
    x, tasks, y = two_tasks()
    small, large = (
        MultiTaskGP(components=2, iterations=5).fit(x, tasks, np.exp(y) * unit)
        for unit in (1, 1000)
    )
    expected = small.log_marginal_likelihood() - len(y) * np.log(1000)
    assert large.log_marginal_likelihood() == pytest.approx(expected)


@pytest.mark.parametrize("start", ["default", "paper"])
def test_a_fit_is_the_same_on_every_run_and_in_any_row_order(start):
    x, tasks, y = two_tasks(20)
    fits = [
        MultiTaskGP("gcsm-cc", components=3, start=start, iterations=10).fit(
            x[at], tasks[at], y[at]
        )
        for at in (np.arange(60), np.random.default_rng(0).permutation(np.r_[:60, :5]))
    ]
    assert fits[0].predict(x, "b").equals(fits[1].predict(x, "b"))


def test_readings_one_at_a_time_or_all_at_once():
    x, tasks, y = two_tasks(8)
    numbers, kernel = (tasks == "b").astype(int), random_kernel("mosm", tasks=2)
    whole = MultiTaskGP(kernel, noise=[0.1, 0.2]).fit(x, numbers, y)
    growing = MultiTaskGP(kernel, noise=[0.1, 0.2]).fit(x[:1], 0, y[:1])
    for row in zip(x, numbers, y, strict=True):
        growing.update(*row)
    assert growing.predict(x, 1).equals(whole.predict(x, 1))


def test_an_update_narrows_the_interval_and_a_refused_one_changes_nothing(fitted, tmp_path):
    fitted.save(tmp_path / "gp.npz")
    gp = MultiTaskGP.load(tmp_path / "gp.npz")
    before = gp.predict(40, "b")
    with pytest.raises(InputError, match="'c' is not one of the GP's tasks"):
        gp.update([40, 41], ["b", "c"], [1, 1])
    assert gp.predict(40, "b").equals(before)
    after = gp.update(40, "b", 0.5).predict(40, "b")
    assert after["variance"][0] < before["variance"][0] / 2
    assert abs(after["value"][0] - 0.5) < abs(before["value"][0] - 0.5)


def test_a_saved_gp_predicts_identically_in_a_new_process(fitted, tmp_path):
    fitted.save(tmp_path / "gp.npz")
    program = (
        "import fieldcast, numpy, threadpoolctl; gp = fieldcast.MultiTaskGP.load('gp.npz');"
        "threadpoolctl.threadpool_limits(1);"
        "numpy.save('out', numpy.c_[gp.predict(range(40), 'b'), gp.sample(range(40), 'b', 2).T])"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    expected = np.c_[fitted.predict(range(40), "b"), fitted.sample(range(40), "b", 2).T]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_a_gp_saved_in_format_2_still_opens():
    gp = MultiTaskGP.load(STORED / "format-2-multitask.npz")
    found = gp.predict(pd.Timestamp("2024-01-01 20:00", tz="UTC"), "b").iloc[0]
    np.testing.assert_allclose(
        found, [0.98911898, 0.49937405, 1.63791375, 1.01851231, 0.12150725], rtol=1e-5
    )


def test_a_gp_and_a_forecaster_do_not_open_each_other(fitted, tmp_path):
    fitted.save(tmp_path / "gp.npz")
    with pytest.raises(InputError, match="is a MultiTaskGP, and a forecaster"):
        Forecaster.load(tmp_path / "gp.npz")
    with pytest.raises(InputError, match="and a MultiTaskGP is needed"):
        MultiTaskGP.load(STORED / "format-1-auto.npz")


def test_times_in_any_unit_or_zone_count_as_hours():
    x, tasks, y = two_tasks(15)
    times = pd.Timestamp("2024-03-31", tz="Europe/Paris") + pd.to_timedelta(np.round(x * 60), "min")
    hours = (times - times.min()) / pd.Timedelta(hours=1)
    by_time, by_number = (MultiTaskGP(iterations=5).fit(at, tasks, y) for at in (times, hours))
    asked = pd.Series(times.tz_convert("UTC").as_unit("s"))
    np.testing.assert_allclose(
        by_time.predict(asked, "b"), by_number.predict(hours, "b"), atol=1e-6
    )
    with pytest.raises(InputError, match="zone"):
        by_time.predict(times.tz_localize(None), "b")
    with pytest.raises(InputError, match="must be times"):
        by_time.predict(hours, "b")


@pytest.mark.parametrize("start", ["default", "paper"])
def test_identical_noise_free_sines_with_most_readings_missing(start):
    rng = np.random.default_rng(0)
    tasks, x = np.nonzero(rng.random((2, 200)) < 0.2)
    gp = MultiTaskGP("gcsm-cc", components=4, start=start, iterations=60).fit(
        x, tasks, np.sin(x / 4)
    )
    new = np.arange(10, 190, 0.25)
    found = gp.predict(new, 0)
    assert np.abs(found["value"] - np.sin(new / 4)).max() < 0.02
    assert (np.diff(found[["lower", "value", "upper"]]) >= 0).all()
    np.testing.assert_allclose(gp.predict(new[41], 0).iloc[0], found.iloc[41], atol=1e-6)


def test_tasks_a_hundredfold_apart_with_a_long_delay():
    rng = np.random.default_rng(0)
    series = np.cumsum(rng.normal(size=330))
    x, tasks = np.r_[:300, :300], np.repeat([0, 1], 300)
    y = np.r_[series[20:320], 100 * series[:300] + 5000] + rng.normal(0, 0.05, 600) * 100**tasks
    hidden = (tasks == 1) & (x > 150) & (x < 190)
    gp = MultiTaskGP(iterations=40).fit(x, tasks, np.where(hidden, np.nan, y))
    assert gp.tasks["shift"].tolist() == [0, 20]
    assert np.abs(gp.predict(x[hidden], 1)["value"] - y[hidden]).mean() < 25


def test_unrelated_tasks_are_not_pooled_so_a_derivative_follows_its_signal():
    x = np.linspace(0, 40, 120)
    slope = (wave(x + 1e-4) - wave(x)) / 1e-4
    tasks, y = np.repeat([0, 1], [120, 60]), np.r_[wave(x), slope[:60]]
    y += np.random.default_rng(0).normal(0, 0.02, 180)
    gp = MultiTaskGP().fit(np.r_[x, x[:60]], tasks, y)
    assert gp.tasks["level"].nunique() == 2
    assert np.abs(gp.predict(x[60:], 1)["value"] - slope[60:]).mean() < 0.05


@settings(max_examples=60)
@given(
    st.sampled_from(NAMES),
    st.sampled_from(["default", "paper"]),
    st.integers(1, 5),
    st.lists(
        st.tuples(
            st.sampled_from([0, 1, 2, 2.5, 1e-9, 1e6]) | st.floats(-50, 50),
            st.integers(0, 2),
            st.sampled_from([0, 1, 1e12]) | st.floats(-1e3, 1e3),
        ),
        min_size=1,
        max_size=12,
    ),
)
def test_any_few_readings_give_finite_ordered_answers(name, start, components, rows):
    x, tasks, y = map(np.array, zip(*rows, strict=True))
    gp = MultiTaskGP(name, components=components, start=start, iterations=25).fit(x, tasks, y)
    found = gp.predict(np.r_[x, 3, 1e7], tasks[0])
    assert np.isfinite(found).all(axis=None)
    assert (np.diff(found[["lower", "value", "upper"]]) >= 0).all()
    assert np.isfinite(gp.sample(x, tasks, 2, noise=False)).all()
    assert np.isfinite(gp.log_marginal_likelihood())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: MultiTaskGP("rbf"), "not a kernel"),
        (lambda: MultiTaskGP(start="random"), "`start`"),
        (lambda: MultiTaskGP(components=0), "`components`"),
        (lambda: MultiTaskGP(noise=1), "goes with a Kernel"),
        (lambda: MultiTaskGP(kernels.sm(1, 0, 1)), "needs `noise`"),
        (lambda: MultiTaskGP().predict([1], "a"), "Call fit first"),
        (lambda: MultiTaskGP().fit([1, 2], "a", [np.nan, np.nan]), "no readings"),
        (lambda: MultiTaskGP().fit([1, 2], "a", [1, 2, 3]), "for each row"),
        (lambda: MultiTaskGP().fit([1, 2], "a", [[1, 2], [3, 4]]), "for each row"),
        (lambda: MultiTaskGP().fit([1, 2], "a", [1, np.inf]), "finite"),
        (lambda: MultiTaskGP().fit([1, np.nan], "a", [1, 2]), "nothing missing"),
        (lambda: MultiTaskGP().fit(["x", "y"], "a", [1, 2]), "must be numbers"),
        (lambda: MultiTaskGP().fit([1, 2], ["a"], [1, 2]), "one name"),
        (lambda: MultiTaskGP().fit([1, 2], ["a", None], [1, 2]), "none missing"),
        (lambda: MultiTaskGP().fit(range(101), range(101), np.ones(101)), "100 tasks"),
        (lambda: MultiTaskGP(kernels.sm(1, 0, 1), noise=1).fit([[1, 2]], 0, [1]), "2 column"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()
