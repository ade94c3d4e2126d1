"""Sites take every reading."""

import numpy as np
from helpers import sphere_points
from hypothesis import given
from hypothesis import strategies as st

from fieldcast.data.places import unit_vectors
from fieldcast.online.engine import UNNAMED, Batch
from fieldcast.online.field.sites import Sites

seeds = st.integers(0, 999)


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


def test_an_anchor_follows_its_readings_and_a_station_stays():
    home, there, near, nearer = unit_vectors(np.array([[0, 0], [40, 0], [40, 2], [40, 1]]))
    sites = Sites(np.array([home, there]), np.array([0, UNNAMED]), 0.2)
    batch = Batch(np.array([0, UNNAMED, UNNAMED]), np.array([home, there, near]), np.zeros(3))
    moved, at = sites.admit(batch)
    assert at.tolist() == [0, 1, 1]
    np.testing.assert_allclose(moved.points, [home, nearer], atol=1e-4)
    assert moved.admit(batch)[0] is moved
