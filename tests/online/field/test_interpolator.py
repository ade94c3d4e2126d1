"""Stencils against textbook kriging."""

import numpy as np
import pytest
from helpers import sphere_points
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.field.interpolator import NUGGETS, make_stencil
from fieldcast.online.field.sites import Sites

seeds = st.integers(0, 999)


@given(seeds, st.booleans())
def test_stencil_equals_ordinary_kriging(seed, leave_out):
    points, noise = sphere_points(12, seed), np.random.default_rng(seed).uniform(0.5, 2, 12)
    sites, values = Sites(points, np.arange(12)), points[:, 0] ** 2
    target = points[3] if leave_out else sphere_points(1, seed + 1)[0]
    own = np.array([3]) if leave_out else None
    stencil = make_stencil(sites, np.arange(12), noise, np.zeros(12), target[None], own)
    used = np.arange(12) != 3 if leave_out else np.ones(12, bool)
    chords = np.linalg.norm(points[used, None] - np.r_[points[used], [target]], axis=2)
    found = stencil.apply(values[None])[:, 0, 0]
    for method, nugget in enumerate(NUGGETS):
        covariance = 1e6 - chords / sites.spacing
        expected = covariance[:, -1] @ np.linalg.solve(
            covariance[:, :-1] + np.diag(nugget * noise[used]), values[used]
        )
        assert found[method] == pytest.approx(expected, abs=1e-4)
    assert found[-1] == pytest.approx(values[used].mean())
    shares = np.random.default_rng(seed).random(len(found))
    assert stencil.blend(values[None], shares)[0, 0] == pytest.approx(shares @ found)
