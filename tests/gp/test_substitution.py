"""The compiled tridiagonal solve beside dense algebra."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.gp import backend


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@given(size=st.integers(2, 70), seed=st.integers(0, 1000))
def test_it_agrees_with_a_dense_solve(dtype, size, seed):
    rng = np.random.default_rng(seed)
    diagonal, rows = rng.uniform(2, 3, size), rng.normal(size=(3, size)).astype(dtype)
    off_diagonal = np.r_[rng.uniform(-1, 1, size - 1), 0]
    upper = np.diag(off_diagonal[:-1], 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(backend, "FEWEST_COMPILED_UNKNOWNS", 0)
        solved = backend.HOST.tridiagonal_inverse(diagonal, off_diagonal, dtype)(rows)
    assert solved.dtype == dtype
    expected = np.linalg.solve(np.diag(diagonal) + upper + upper.T, rows.T).T
    np.testing.assert_allclose(solved, expected, atol=100 * np.finfo(dtype).eps)
