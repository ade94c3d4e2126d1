"""What holds for every kernel of the family."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import NAMES, dense_covariance, random_kernel, random_points

LAGS = np.linspace(-6, 6, 25)


@pytest.mark.parametrize("dimensions", [1, 2])
@pytest.mark.parametrize("name", NAMES)
def test_the_covariance_is_the_fourier_transform_of_the_spectrum(name, dimensions):
    kernel = random_kernel(name, dimensions=dimensions)
    heavy = name == "matern-lmc"
    step = 0.005 if dimensions == 1 else 0.025
    reach = (40, 4)[dimensions - 1] if heavy else 1.6
    axes = np.meshgrid(*[np.arange(-reach, reach, step)] * dimensions)
    frequencies = np.stack(axes, axis=-1).reshape(-1, dimensions)
    lags = np.random.default_rng(0).uniform(-3, 3, (6, dimensions))
    waves = np.exp(2j * np.pi * lags @ frequencies.T) * step**dimensions
    transformed = np.tensordot(waves, kernel.spectrum(frequencies), 1)
    np.testing.assert_allclose(kernel.covariance(lags), transformed, atol=1e-4 if heavy else 1e-8)


@given(st.sampled_from(NAMES), st.integers(0, 10**6), st.integers(1, 3), st.integers(1, 4))
def test_any_parameters_give_a_positive_semidefinite_covariance(name, seed, dimensions, tasks):
    kernel = random_kernel(name, seed, 4, tasks, dimensions)
    points = random_points(40, seed, tasks, dimensions, span=4)
    matrix = dense_covariance(kernel, points, points)
    np.testing.assert_allclose(matrix, matrix.T, atol=1e-12)
    assert np.linalg.eigvalsh(matrix).min() > -1e-12 * np.trace(matrix)


@pytest.mark.parametrize(("q", "m", "p"), [(10, 3, 1), (4, 5, 2), (1, 2, 3)])
def test_parameter_counts_are_those_of_the_papers_table(q, m, p):
    triangle = (m**2 + m) // 2
    expected = {
        "sm": q * (2 * p + 1),
        "gcsm": q * (4 * p + 1),
        "se-lmc": 2 + triangle,
        "matern-lmc": 2 + triangle,
        "sm-lmc": q * (2 * p + 1 + triangle),
        "csm": 2 * q * p + q * (2 * m - 1),  # the paper prints Q in place of M
        "mosm": q * m * (3 * p + 2),
        "gcsm-c": q * (4 * p + 1) + triangle,
        "gcsm-cc": q * (4 * p + 1 + triangle),
    }
    assert {n: random_kernel(n, 0, q, m, p).parameter_count for n in NAMES} == expected


def test_cross_terms_matter_where_components_overlap():
    kernel = random_kernel("gcsm-cc")
    without = sum(kernel.only(np.array([each])).covariance(LAGS) for each in range(3))
    np.testing.assert_allclose(without, replace(kernel, name="sm-lmc").covariance(LAGS), atol=1e-12)
    assert np.abs(kernel.covariance(LAGS) - without).max() > 0.1
