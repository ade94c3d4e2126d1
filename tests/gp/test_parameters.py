"""The optimiser's early end."""

import numpy as np
from scipy import optimize

from fieldcast.gp.parameters import minimise


def descend(to_beat):
    calls = []

    def objective(vector):
        calls.append(vector)
        return optimize.rosen(vector), optimize.rosen_der(vector)

    return minimise(objective, np.zeros(12), 100, to_beat=to_beat), len(calls)


def test_a_descent_gives_up_only_on_a_value_that_is_out_of_reach():
    (usual, calls), (winning, _), (_, hopeless_calls) = map(descend, (np.inf, 0.1, -1000))
    np.testing.assert_array_equal(winning, usual)
    assert hopeless_calls < calls / 3
