"""Every layout agrees with the dense matrix."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from kernel_cases import NAMES, dense_covariance, random_kernel, random_points

from fieldcast.gp.exact.layout import AllAtOnce, EveryPair, Layouts
from fieldcast.gp.exact.tables import LagTable, Lattice, SiteLags
from fieldcast.kernels.terms import multiply_out, pull_back


@given(st.sampled_from(NAMES), st.integers(0, 10**6), st.sampled_from(["step", "line", "plane"]))
def test_every_layout_gives_the_dense_matrix_and_the_same_gradient(name, seed, inputs):
    dimensions = 1 + (inputs == "plane")
    kernel = random_kernel(name, seed, dimensions=dimensions)
    terms = multiply_out(kernel.components)
    rows = random_points(20, seed, 3, dimensions, inputs == "step", span=4)
    columns = (
        rows if seed % 2 else random_points(13, seed + 1, 3, dimensions, inputs == "step", span=4)
    )
    layouts = [EveryPair(rows, columns), EveryPair(rows, columns[:])]
    if terms.is_shared:
        layouts.append(AllAtOnce(rows, columns, 3))
    both = np.r_[rows.inputs, columns.inputs]
    spacing = np.full(dimensions, {"step": 0.5, "line": 0.004, "plane": 0.025}[inputs])
    layouts.append(LagTable(rows, columns, 3, SiteLags(np.unique(both, axis=0))))
    if inputs == "step" or not terms.heavy_tails:
        lattice = Lattice(np.ptp(both, axis=0), spacing, between=inputs != "step")
        layouts.append(LagTable(rows, columns, 3, lattice))
    weights = np.random.default_rng(seed).normal(size=(len(rows), len(columns)))
    gradients = [
        pull_back(kernel.components, terms, each.gradient(terms, weights)) for each in layouts
    ]
    for layout, gradient in zip(layouts, gradients, strict=True):
        expected = dense_covariance(kernel, rows, columns)
        np.testing.assert_allclose(layout.matrix(terms), expected, atol=1e-6)
        for field, entries in gradient.items():
            np.testing.assert_allclose(entries, gradients[0][field], atol=1e-5, rtol=1e-6)


@pytest.mark.parametrize(("is_fitted", "error"), [(True, 1e-4), (False, 1e-8)])
def test_irregular_times_use_a_table_that_is_fine_enough(is_fitted, error):
    kernel, points = random_kernel("gcsm-cc"), random_points(200)
    terms = multiply_out(kernel.components)
    layout = Layouts(points, points, is_fitted).suiting(terms)
    assert isinstance(layout, LagTable)
    expected = EveryPair(points, points).matrix(terms)
    assert np.abs(np.triu(layout.matrix(terms) - expected)).max() < error * expected.max()
