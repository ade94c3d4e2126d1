import numpy as np
import pandas as pd
import pytest

import fieldcast
from fieldcast import kernels
from fieldcast.gp.exact.fit import ExactFit, Recipe
from fieldcast.gp.exact.likelihood import Likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior, covariance
from fieldcast.gp.network import Process
from fieldcast.gp.vecchia import in_space, in_time
from fieldcast.gp.vecchia.posterior import VecchiaPosterior, vecchia_likelihood
from fieldcast.gp.vecchia.table import KernelTable
from fieldcast.models.fill import solvers


def record(count, seed=0):
    """Three tasks, one of them delayed and with a long hole."""
    rng = np.random.default_rng(seed)
    times, tasks = rng.uniform(0, count / 3, count), rng.integers(3, size=count)
    kept = (tasks < 2) | (abs(times - count / 6) > count / 30)
    points = Points(times[kept, None], tasks[kept])
    return points, signal(points) + rng.normal(0, 0.1, kept.sum())


def signal(points):
    at = points.inputs[:, 0] - 2 * (points.tasks == 2)
    return (
        np.sin(at / 17)
        + 0.5 * np.sin(at / 3.1)
        + 0.3 * np.sin(np.abs(at) ** 1.1 / 2)
        + points.tasks
    )


def fitted(points, values, kernel="csm", iterations=5):
    fit = ExactFit.from_recipe(Recipe(kernel, 4), points, values)
    return fit.learn(points, values, iterations, approximate=True)


@pytest.mark.parametrize("kernel", ["csm", "mosm", "gcsm-cc", "matern-lmc"])
def test_the_table_gives_the_kernel_within_its_reach_and_beyond(kernel):
    points, values = record(90)
    made = fitted(points, values, kernel, 3).kernel
    exact = covariance(made, points[:40], points[30:])
    for reach in (100, 12, 0):
        table = KernelTable(made, reach).matrix(points[:40], points[30:])
        np.testing.assert_allclose(table, exact, atol=1e-4 * exact.max())


def test_predictions_agree_with_the_exact_solver():
    points, values = record(1200)
    process, rng = fitted(points, values), np.random.default_rng(1)
    new = Points(rng.uniform(-5, 405, (500, 1)), rng.integers(3, size=500))
    exact, near = (each(process, points, values) for each in (ExactPosterior, VecchiaPosterior))
    assert np.abs(near.leave_one_out() - exact.leave_one_out()).mean() < 0.15
    (mean, variance), (its_mean, its_variance) = exact.moments(new), near.moments(new)
    spread = np.sqrt(variance + process.noise[new.tasks])
    assert np.mean(np.abs(its_mean - mean) / spread) < 0.15
    assert (its_variance > variance - 1e-4).all()  # it conditions on fewer readings
    assert np.mean((its_variance - variance) / spread**2) < 0.05
    np.testing.assert_allclose(near.mean(new), its_mean)


def test_with_every_earlier_reading_as_a_neighbour_the_likelihood_is_exact(monkeypatch):
    points, values = record(21)
    monkeypatch.setattr(in_time, "FITTED_READINGS", 7)
    process = fitted(points, values, iterations=0)
    loss, gradient, by_noise = vecchia_likelihood(points, values, process.kernel)(
        process.kernel, process.noise
    )
    exact = Likelihood(points, values)(process.kernel, process.noise)
    assert loss == pytest.approx(exact[0], rel=1e-3)
    np.testing.assert_allclose(by_noise, exact[2], rtol=1e-2)
    for name, own in gradient.items():
        np.testing.assert_allclose(
            own, exact[1][name], atol=1e-2 * np.abs(exact[1][name]).max() + 1e-9
        )


def test_a_long_irregular_record_is_filled_by_vecchia(monkeypatch):
    monkeypatch.setattr(solvers, "MOST_EXACT_READINGS", 100)
    (points, values), start = record(330), pd.Timestamp("2024-01-01")
    times = (start + pd.to_timedelta(points.inputs[:, 0], "h")).round("s")
    table = pd.DataFrame({"time": times, "station": points.tasks, "temp": values})
    filled = fieldcast.fill(table, draws=20)
    assert filled.attrs["summary"]["variables"]["temp"]["model"]["solver"] == "vecchia"
    gaps = filled[~filled["observed"]]
    hours = ((gaps["time"] - start) / pd.Timedelta(hours=1)).to_numpy()
    truth = signal(Points(hours[:, None], gaps["station"].astype(int).to_numpy()))
    assert np.abs(gaps["value"] - truth).mean() < 0.1
    assert np.mean((gaps["lower"] < truth) & (truth < gaps["upper"])) > 0.85
    draws = gaps.filter(like="draw_")
    inside = draws.ge(gaps["lower"], axis=0) & draws.le(gaps["upper"], axis=0)
    assert inside.mean(axis=None) == pytest.approx(0.9, abs=0.03)
    with pytest.raises(fieldcast.InputError, match="Average the readings"):
        fieldcast.explain(table)


def with_a_hole(dimensions):
    """Two tasks drawn from a sum of kernels, and points to ask for in and around a hole."""
    rng, factor = np.random.default_rng(0), [[1, 0], [0.8, 0.6]]
    side = {1: 300, 2: 20, 3: 8}[dimensions]
    kernel = kernels.matern_lmc(1, 4, factor, dimensions) + kernels.se_lmc(
        0.2, 1.5, factor, dimensions
    )
    process = Process(kernel, np.array([0.05, 0.1]), np.zeros(2), np.zeros((2, dimensions)))
    inputs = rng.uniform(-side / 2, side / 2, (700, dimensions))
    inputs = inputs[np.abs(inputs).max(axis=1) > 3]
    points = Points(inputs, rng.integers(2, size=len(inputs)), rng.uniform(0, 0.1, len(inputs)))
    whole = covariance(kernel, points, points) + np.diag(points.noise_variances(process.noise))
    values = np.linalg.cholesky(whole) @ rng.normal(size=len(points))
    return process, points, values, Points(rng.uniform(-5, 5, (60, dimensions)), np.arange(60) % 2)


@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_in_any_dimension_it_agrees_with_the_exact_solver(dimensions, monkeypatch):
    monkeypatch.setattr(in_space, "NEAR_READINGS", 150)
    monkeypatch.setattr(in_space, "FAR_READINGS", 100)
    monkeypatch.setattr("fieldcast.gp.vecchia.posterior.TARGETS_AT_ONCE", 20)
    *given, new = with_a_hole(dimensions)
    exact, near = ExactPosterior(*given), VecchiaPosterior(*given)
    (mean, variance), (its_mean, its_variance) = exact.moments(new), near.moments(new)
    assert np.mean(np.abs(its_mean - mean) / np.sqrt(variance)) < 0.15
    np.testing.assert_allclose(its_variance, variance, rtol=0.15)
    np.testing.assert_allclose(near.mean(new[7:8]), its_mean[7:8], atol=1e-5)
    assert near.log_likelihood == pytest.approx(exact.log_likelihood, abs=6)
    joint = exact.joint(new)
    np.testing.assert_allclose(near.joint(new), joint, atol=0.1 * joint.max())
    joint += np.diag(given[0].noise[new.tasks])
    draws = near.errors(new, 5_000, np.random.default_rng(0), noisy=True)
    np.testing.assert_allclose(np.cov(draws), joint, atol=0.15 * joint.max())


def test_many_irregular_stations_are_filled_in_groups(monkeypatch):
    for name, count in {
        "MOST_IRREGULAR_STATIONS": 4,
        "GROUP_STATIONS": 3,
        "GROUP_HELPERS": 1,
    }.items():
        monkeypatch.setattr(f"fieldcast.models.fill.groups.{name}", count)
    rng = np.random.default_rng(0)
    hours, stations = rng.uniform(0, 100, 150), np.arange(150) % 6

    def truth(hours, stations):
        return np.sin(hours / np.where(stations % 2, 4, 7))

    start = pd.Timestamp("2024-01-01")
    times = (start + pd.to_timedelta(hours, "h")).round("s")
    values = truth(hours, stations) + rng.normal(0, 0.03, 150)
    filled = fieldcast.fill(pd.DataFrame({"time": times, "station": stations, "temp": values}))
    expected = truth(
        (filled["time"] - start) / pd.Timedelta(hours=1), filled["station"].astype(int)
    )
    assert np.abs(filled["value"] - expected).to_numpy().mean() < 0.07
