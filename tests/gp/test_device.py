"""The solvers on a second back end, against NumPy's.

array-api-strict allows nothing beyond the standard, and its arrays on `device1` refuse to meet
NumPy's. Where PyTorch is installed the tests run on it too, and on its GPU if it has one.
"""

import pickle
from importlib.util import find_spec

import array_api_strict
import numpy as np
import pytest
from gp_cases import noise_values
from helpers import simulated, wide
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import random_kernel, random_points
from scipy import sparse

import fieldcast
from fieldcast.data.errors import InputError
from fieldcast.gp import device
from fieldcast.gp.backend import Backend, TorchBackend
from fieldcast.gp.exact import likelihood
from fieldcast.gp.exact.points import Points
from fieldcast.gp.exact.posterior import ExactPosterior
from fieldcast.gp.grid.cells import Gaps
from fieldcast.gp.grid.model import GridGP
from fieldcast.gp.grid.posterior import Effort, Posterior
from fieldcast.gp.network import Process
from fieldcast.gp.parameters import free_parameters

BACKENDS = [Backend("array_api_strict", array_api_strict.Device("device1"))]
HAS_GPU = False
if find_spec("torch"):
    import torch

    HAS_GPU = torch.cuda.is_available()
    BACKENDS.append(device.find_gpu() if HAS_GPU else TorchBackend("array_api_compat.torch", "cpu"))
NOWHERE = np.full((6, 6), np.nan)


@pytest.fixture(params=BACKENDS, ids=lambda each: each.library)
def backend(request, monkeypatch):
    """A back end that stands in for the GPU."""
    monkeypatch.setattr(device, "find_gpu", lambda: request.param)
    monkeypatch.setattr(likelihood, "SMALLEST_SENT", 0)
    return request.param


@pytest.fixture
def fetched(backend, monkeypatch):
    """A list that gains the shape of each array that comes back from the device."""
    shapes, get = [], type(backend).get
    monkeypatch.setattr(
        type(backend), "get", lambda self, each: shapes.append(tuple(each.shape)) or get(self, each)
    )
    return shapes


def on_both(job):
    with device.on_device("gpu"):
        other = job()
    return other, job()


@pytest.mark.parametrize("backend", BACKENDS, ids=lambda each: each.library)
@given(size=st.integers(0, 70), seed=st.integers(0, 1000))
def test_cyclic_reduction_and_sparse_products_agree_with_dense_algebra(backend, size, seed):
    rng = np.random.default_rng(seed)
    diagonal, rows = rng.uniform(2, 3, size), rng.normal(size=(2, size))
    off_diagonal = rng.uniform(-1, 1, size) * (np.arange(size) < size - 1)
    upper = np.eye(size, k=1) * off_diagonal[:, None]
    solve = backend.tridiagonal_inverse(backend.put(diagonal), backend.put(off_diagonal), float)
    solved = backend.get(solve(backend.put(rows)))
    np.testing.assert_allclose(solved @ (np.diag(diagonal) + upper + upper.T), rows, atol=1e-12)
    matrix = rng.normal(size=(9, size)) * (rng.random((9, size)) < rng.random((9, 1)) ** 3)
    product = backend.sparse_product(sparse.csr_array(matrix))
    np.testing.assert_allclose(backend.get(product(backend.put(rows))), rows @ matrix.T, atol=1e-12)


@pytest.mark.parametrize(
    ("coupling", "stations", "dtype"),
    [("shared", 6, np.float32), ("coupled", 6, np.float64), ("coupled", 1, np.float32)],
)
def test_each_iteration_of_the_grid_solver_agrees(backend, monkeypatch, coupling, stations, dtype):
    gp = GridGP(simulated(stations, 100)[0], 0, NOWHERE[:stations, :stations], coupling)
    gp.learn(), gp.learn()
    spectrum, missing = gp._posterior.spectrum, gp._posterior.gaps.chosen
    monkeypatch.setattr(type(spectrum), "needs_double", lambda _: dtype is np.float64)
    for effort in (Effort(0, 1), Effort(0, 3)):
        usual = Posterior(spectrum, gp._posterior.gaps).errors(2, np.random.default_rng(0), effort)
        posterior = Posterior(spectrum, Gaps(backend, missing))
        other = backend.get(posterior.errors(2, np.random.default_rng(0), effort))
        assert other.dtype == dtype
        np.testing.assert_allclose(other, usual, atol=1e-9 if dtype is np.float64 else 1e-4)


@pytest.mark.parametrize("coupling", ["shared", "coupled"])
def test_a_grid_fit_agrees_and_its_rounds_fetch_only_summaries(fetched, monkeypatch, coupling):
    values = np.log(simulated(6, 60)[0])
    # Each iteration is checked above, and is slow on the strict arrays.
    solve = Posterior._solve
    monkeypatch.setattr(Posterior, "_solve", lambda self, pull, _: solve(self, pull, Effort(0, 1)))

    def fit():
        gp = GridGP(values, 0, NOWHERE, coupling)
        gp.learn(), gp.learn(), gp.update(values + 0.1), gp.learn()
        knots = len(gp.frequencies)
        assert set(fetched) <= {(6, 6), (6, knots), (knots, 6, 6)}
        results = *vars(gp.predict()).values(), gp.errors(2), *gp.probe(values)
        counts.append(len(fetched))
        fetched.clear()
        return results

    counts = []
    for other, usual in zip(*on_both(fit), strict=True):
        np.testing.assert_allclose(other, usual, atol=2e-3)
    assert counts[0] > counts[1] == 0


@pytest.mark.parametrize("is_tabled", [True, False])
def test_the_exact_solver_agrees(fetched, is_tabled):
    points = Points(np.arange(90.0)[:, None] // 3, np.arange(90) % 3)
    points = points if is_tabled else random_points(40)
    kernel, values = random_kernel("csm" if is_tabled else "matern-lmc"), noise_values(points)
    parameters = free_parameters(kernel, np.full(3, 0.3))
    new = points.shifted(np.full((3, 1), 0.4))[:7]

    def results():
        loss = parameters.objective(parameters.start(), likelihood.Likelihood(points, values))
        sizes.append(max(map(np.prod, fetched)))
        process = Process(kernel, np.full(3, 0.3), np.zeros(3), np.zeros((3, 1)))
        posterior = ExactPosterior(process, points, values)
        return *loss, *posterior.moments(new), posterior.joint(new), posterior.leave_one_out()

    sizes = []
    for other, usual in zip(*on_both(results), strict=True):
        np.testing.assert_allclose(other, usual, atol=1e-9)
    assert (sizes[0] < len(points) ** 2 / 10) == is_tabled


@pytest.mark.parametrize("stations", [4, 2])
@pytest.mark.slow
def test_a_whole_fill_agrees(fetched, stations):
    frame = wide(simulated(stations, 110 if stations > 3 else 40, seed=2)[0] - 30)
    usual = fieldcast.fill(frame)
    assert not fetched
    other = fieldcast.fill(frame, device="gpu")
    assert fetched
    for column in ("value", "lower", "upper"):
        assert (
            abs(other[column] - usual[column]) <= 0.03 * (usual["upper"] - usual["lower"])
        ).all()


def test_a_failed_factorisation_is_noticed(backend):
    assert backend.cholesky(backend.put(np.array([[1.0, 2], [2, 1]]))) is None
    with pytest.raises(InputError, match="no covariance"):
        likelihood.factorise(lambda: backend.put(np.full((2, 2), np.nan)), np.ones(2), backend)


def test_a_back_end_is_pickled_with_the_model_that_holds_it(backend):
    assert pickle.loads(pickle.dumps(backend)).xp is backend.xp


@pytest.mark.skipif(HAS_GPU, reason="there is a GPU")
@pytest.mark.parametrize("command", ["fill", "map", "explain", "summarize"])
def test_the_lack_of_a_gpu_is_told_before_any_work(run, tmp_path, command):
    options = ["--device", "gpu", *(["--grid", "1km"] if command == "map" else [])]
    code, _, error = run(command, "absent.csv", "-o", tmp_path / "out.csv", *options)
    assert code == 2
    assert ("finds no GPU" if find_spec("torch") else 'pip install ".[gpu]"') in error
