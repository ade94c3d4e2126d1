"""Sites take every reading, and their sparse and dense forms agree."""

import numpy as np
from helpers import sphere_points
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.online.engine import UNNAMED, Batch
from fieldcast.online.field import sites as sites_module
from fieldcast.online.field.sites import Sites

seeds = st.integers(0, 999)


def test_sparse_neighbourhoods_equal_dense_ones(monkeypatch):
    points, fields = sphere_points(9), np.random.default_rng(0).normal(size=(2, 9))
    points[4] = np.nan
    heard, mean, results = np.arange(9) % 3 > 0, fields.mean(axis=1, keepdims=True), []
    for limit in (100, 0):
        monkeypatch.setattr(sites_module, "MOST_DENSE", limit)
        sites = Sites(points, np.arange(9))
        results.append((sites.surroundings(fields, mean), sites.witnesses(heard) @ fields.T))
    for dense, sparse in zip(*results, strict=True):
        np.testing.assert_allclose(dense, sparse, atol=1e-12)
    np.testing.assert_allclose(results[0][0][:, 0, 4], mean[:, 0])


@given(seeds)
def test_every_reading_gets_a_site_near_it(seed):
    rng, sites = np.random.default_rng(seed), Sites(np.zeros((0, 3)), np.zeros(0, int), 0.2)
    for step in range(4):
        batch = Batch(rng.integers(UNNAMED, 5, 30), sphere_points(30, seed + step), np.zeros(30))
        sites, at = sites.admit(batch)
        assert np.linalg.norm(sites.points[at] - batch.points, axis=1).max() <= 0.2 * 3**0.5
        assert np.all((sites.owners[at] == batch.stations) | (sites.owners[at] == UNNAMED))
    thinned, kept = sites.thinned(10, np.zeros(len(sites)))
    assert 0 < thinned.anchor_count <= 10
    assert set(thinned.owners) == set(sites.owners)
    np.testing.assert_array_equal(thinned.points, sites.points[kept])
