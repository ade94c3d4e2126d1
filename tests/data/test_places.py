import numpy as np

from fieldcast.data.places import distances_km


def test_distances_are_on_the_sphere():
    apart = distances_km(np.array([[0, 179.9], [0, -179.9], [0, 180.1], [90, 0]]))
    np.testing.assert_allclose(apart[0, 1:], [22.239, 22.239, 10_007.5], rtol=1e-4)
    assert apart[1, 2] == 0
