"""What a researcher does with a `MultiTaskGP` beyond a plain fit."""

import numpy as np
import pandas as pd
import pytest
from kernel_cases import assert_gradient
from scipy import optimize
from sklearn.base import clone

import fieldcast
from fieldcast import InputError, MultiTaskGP, kernels

RNG = np.random.default_rng(0)
X, TASK = RNG.uniform(0, 30, 80), np.tile(["north", "south"], 40)
Y = np.sin(X) + X / 15 + RNG.normal(0, 0.1, 80)
FACTOR = [[1, 0], [0.8, 0.6]]
SUM = kernels.matern_lmc(1, 10, FACTOR) + kernels.sm_lmc([0.5], [0.155], [1e-4], [FACTOR])


def dense(kernel, x, task, other_x, other_task):
    table = kernel.covariance((x[:, None] - other_x).ravel()).reshape(len(x), len(other_x), 2, 2)
    rows, columns = np.indices(table.shape[:2])
    return table[rows, columns, (task == "south")[rows] * 1, (other_task == "south")[columns] * 1]


def test_a_sum_with_noise_for_each_reading_has_the_textbook_covariance(tmp_path):
    own, new, tasks = np.linspace(0, 0.5, 80), np.array([3.0, 3.5, 40]), TASK[:3]
    gp = MultiTaskGP(SUM, noise=0.01).fit(X[:50], TASK[:50], Y[:50], noise=own[:50])
    gp.update(X[50:], TASK[50:], Y[50:], noise=own[50:]).save(tmp_path / "gp.npz")
    gp = MultiTaskGP.load(tmp_path / "gp.npz")
    across = dense(SUM, new, tasks, X, TASK)
    gain = across @ np.linalg.inv(dense(SUM, X, TASK, X, TASK) + np.diag(0.01 + own))
    np.testing.assert_allclose(gp.predict(new, tasks)["value"], gain @ Y, atol=1e-5)
    expected = dense(SUM, new, tasks, new, tasks) - gain @ across.T
    np.testing.assert_allclose(gp.covariance(new, tasks, noise=False), expected, atol=1e-5)


def test_a_covariance_under_a_transform_is_that_of_the_draws():
    gp = MultiTaskGP(components=2, iterations=5).fit(X, TASK, np.exp(Y))
    assert gp.transform == "square root"
    new = [31, 31.3, 33]
    expected = np.cov(gp.sample(new, "north", 20_000).T)
    np.testing.assert_allclose(gp.covariance(new, "north"), expected, atol=0.06 * expected.max())


def test_fixed_parameters_stay_and_a_sums_parts_keep_their_forms():
    gp = MultiTaskGP(SUM, noise=0.02, fixed=["means", "noise"], iterations=20).fit(X, TASK, Y)
    smooth, cycle = gp.kernel.parts
    assert (smooth.name, cycle.means.item()) == ("matern-lmc", 0.155)
    assert cycle.variances.item() != 1e-4
    np.testing.assert_allclose(gp.tasks["noise"], 0.02)
    held = MultiTaskGP(SUM, noise=0.02).fit(X, TASK, Y)
    assert gp.log_marginal_likelihood() > held.log_marginal_likelihood() + 5


def test_another_optimiser_can_take_the_loss_and_its_gradient():
    gp = MultiTaskGP(SUM, noise=0.02).fit(X, TASK, Y, noise=np.linspace(0, 0.01, 80))
    objective, start = gp.objective()
    assert objective(start)[0] == pytest.approx(-gp.log_marginal_likelihood(), abs=0.01)
    assert_gradient(objective, start)
    found = optimize.minimize(objective, start, jac=True, method="CG", options={"maxiter": 5})
    assert gp.move(found.x).log_marginal_likelihood() == pytest.approx(-found.fun, abs=0.01)


def test_a_refit_goes_on_from_the_kernel_with_its_names():
    gp = MultiTaskGP(components=3, iterations=3, start="ladder").fit(X[:40], TASK[:40], Y[:40])
    before = gp.update(X[40:], TASK[40:], Y[40:]).log_marginal_likelihood()
    assert gp.refit().log_marginal_likelihood() > before + 3
    again = MultiTaskGP(gp.kernel, noise=gp.tasks["noise"]).fit(X, TASK, Y)
    assert list(again.tasks.index) == list(gp.tasks.index) == ["north", "south"]


def test_a_clone_has_the_options_and_no_fit():
    gp = MultiTaskGP(SUM, noise=[0.1, 0.2]).fit(X, TASK, Y)
    copy = clone(gp.set_params(iterations=7))
    assert (copy.get_params()["iterations"], repr(copy)) == (
        7,
        "<MultiTaskGP matern-lmc + sm-lmc: not fitted>",
    )
    with pytest.raises(InputError, match="`size` is not an option"):
        gp.set_params(size=1)


def test_many_readings_in_a_plane_go_to_vecchias_solver(monkeypatch):
    monkeypatch.setattr("fieldcast.gp.exact.estimator.MOST_EXACT", 500)
    monkeypatch.setattr("fieldcast.api.multitask_settings.LARGEST_BLOCK", 500)
    monkeypatch.setattr("fieldcast.gp.vecchia.in_space.FEWEST_SETS", 2)
    x = np.indices((30, 30)).reshape(2, -1).T * [1, 1000]
    truth = np.sin(x[:, 0] / 4) * np.cos(x[:, 1] / 6000)
    seen, y = (
        np.abs(x / [1, 1000] - 15).max(axis=1) > 3,
        truth + np.random.default_rng(0).normal(0, 0.05, 900),
    )
    gp = MultiTaskGP(components=3, iterations=15, start="ladder").fit(x[seen], "a", y[seen])
    found = gp.predict(x[~seen], "a")
    assert np.abs(found["value"] - truth[~seen]).mean() < 0.04
    np.testing.assert_allclose(
        gp.sample(x[~seen], "a", 2000).var(axis=0), found["variance"], rtol=0.2
    )


def test_it_is_drawn_as_curves_or_as_maps():
    times = pd.Timestamp("2024") + pd.to_timedelta(X, "h")
    figure = fieldcast.plot(MultiTaskGP(SUM, noise=0.01).fit(times, TASK, Y), stations="south")
    assert [axes.get_ylabel() for axes in figure.axes] == ["south"]
    plane = MultiTaskGP(kernels.se_lmc(1, 5, FACTOR, 2), noise=0.01).fit(np.c_[X, X[::-1]], TASK, Y)
    assert len(fieldcast.plot(plane).axes) == 8  # four maps, each with its colours


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: MultiTaskGP(fixed="mean"), "`fixed` takes"),
        (lambda: MultiTaskGP(fixed="means").fit(X, TASK, Y), "no values for `fixed`"),
        (lambda: MultiTaskGP().fit(X, TASK, Y, noise=-1), "variance of 0 or more"),
        (lambda: MultiTaskGP().fit(X, TASK, Y, noise=[1, 2]), "for each row"),
        (lambda: MultiTaskGP(SUM, noise=0.1).fit(X, "north", Y), "has 2 tasks"),
        (lambda: MultiTaskGP(SUM, noise=0.1).fit(X, TASK, Y).move([0]), "`vector` must have"),
        (lambda: SUM + kernels.sm([1], [0], [1]), "same tasks"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()
