"""The GPU's code, on JAX's CPU back end, against the default path."""

import jax
import numpy as np
import pytest
from helpers import simulated, wide

import fieldcast
from fieldcast.gp import accelerated, device
from fieldcast.gp.exact import likelihood
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.grid.posterior import Effort, Posterior


@pytest.fixture
def calls(monkeypatch):
    """JAX's CPU stands in for a GPU. The list gains the name of each step that reaches it."""
    monkeypatch.setattr(device, "find_gpu", lambda: jax.devices("cpu")[0])
    monkeypatch.setattr(likelihood, "SMALLEST_SENT", 0)
    names = []
    for owner, name in (
        (accelerated, "_solve"),
        *((accelerated, n) for n in ("cholesky", "lower_inverse", "whitened")),
    ):
        step = getattr(owner, name)
        monkeypatch.setattr(
            owner, name, lambda *given, n=name, s=step: names.append(n) or s(*given)
        )
    return names


@pytest.mark.parametrize(("coupling", "dtype"), [("shared", np.float32), ("coupled", np.float64)])
def test_each_iteration_of_the_grid_solver_agrees(calls, monkeypatch, coupling, dtype):
    gp = GridGP(
        simulated(6, 2400 if coupling == "coupled" else 100)[0],
        0,
        np.full((6, 6), np.nan),
        coupling,
    )
    gp.learn(), gp.learn()
    spectrum, missing = gp._posterior.spectrum, gp._posterior.missing
    monkeypatch.setattr(type(spectrum), "needs_double", lambda _: dtype is np.float64)
    for effort in (Effort(0, 1), Effort(0, 3), Effort(0.01, 60)):
        usual = Posterior(spectrum, missing).errors(2, np.random.default_rng(0), effort)
        with device.on_device("gpu"):
            other = Posterior(spectrum, missing).errors(2, np.random.default_rng(0), effort)
        assert other.dtype == dtype
        np.testing.assert_allclose(other, usual, atol=1e-9 if dtype is np.float64 else 2e-3)
    assert calls == ["_solve"] * 3


@pytest.mark.parametrize(
    ("stations", "steps"), [(4, {"_solve"}), (2, {"cholesky", "lower_inverse", "whitened"})]
)
@pytest.mark.slow
def test_a_whole_fill_agrees(calls, stations, steps):
    frame = wide(simulated(stations, 110 if stations > 3 else 40, seed=2)[0] - 30)
    usual = fieldcast.fill(frame)
    assert not calls
    other = fieldcast.fill(frame, device="gpu")
    assert set(calls) == steps
    for column in ("value", "lower", "upper"):
        assert (
            abs(other[column] - usual[column]) <= 0.03 * (usual["upper"] - usual["lower"])
        ).all()


def test_a_failed_factorisation_is_noticed(calls):
    with device.on_device("gpu"):
        assert likelihood.cholesky(np.array([[1.0, 2], [2, 1]]))[1]
        assert not likelihood.cholesky(np.eye(2))[1]


@pytest.mark.skipif(jax.default_backend() == "gpu", reason="there is a GPU")
@pytest.mark.parametrize("command", ["fill", "map", "explain", "summarize"])
def test_the_lack_of_a_gpu_is_told_before_any_work(run, tmp_path, command):
    options = ["--device", "gpu", *(["--grid", "1km"] if command == "map" else [])]
    code, _, error = run(command, "absent.csv", "-o", tmp_path / "out.csv", *options)
    assert code == 2
    assert "finds no GPU" in error
