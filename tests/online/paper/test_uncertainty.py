"""The variance of later steps, and the score of a trial, against slow ways to find them."""

from copy import deepcopy

import numpy as np
import pytest

from fieldcast.online.paper.dybm import Dybm, view_from
from fieldcast.online.paper.kernel import Rbf
from fieldcast.online.paper.trials import _scored_step
from fieldcast.online.paper.uncertainty import Uncertainty

ANCHORS = np.linspace(0, 1, 4)[:, None]


def trained(model):
    machine = Dybm.start(model, ANCHORS, Rbf(5.0, 0.1), np.array([0.05]), optimizer="rls")
    for step in range(20):
        machine.observe(ANCHORS, np.sin(3 * ANCHORS[:, 0] - step / 2))
    return machine


@pytest.mark.parametrize("model", ["fdybm", "var"])
def test_later_variances_are_those_of_a_surprise_at_each_unseen_step(model):
    machine, points, surprise = trained(model), np.array([[0.0], [0.45]]), np.array([1, 2, 0, -1])
    uncertainty = Uncertainty.start(4)
    uncertainty.surprises = np.outer(surprise, surprise).astype(float)
    surprised = deepcopy(machine)
    surprised.memory[0, [0, *range(machine.lags, machine.memory.shape[1])]] += surprise
    changes = machine.field(surprised.outputs_ahead(5) - machine.outputs_ahead(5), points)[:, 0]
    variances = uncertainty.variances(machine, points, 6, bound=1e3)
    np.testing.assert_allclose(variances[1:] - variances[0], np.cumsum(changes**2, axis=0))
    uncertainty.silence = 2
    np.testing.assert_allclose(uncertainty.variances(machine, points, 4, 1e3), variances[2:])


def test_a_trial_scores_each_anchor_left_out_too():
    machine, values = trained("fdybm"), np.array([0.3, -0.2, 0.5, 1.0])
    forecast, covariance = (
        machine.pattern_of(machine.output(machine.memory))[0],
        machine.anchor_covariance,
    )
    left_out = [
        covariance[at, rest] @ np.linalg.solve(covariance[np.ix_(rest, rest)], forecast[rest])
        for at, rest in enumerate(~np.eye(4, dtype=bool))
    ]
    errors = [np.sqrt(np.mean((each - values) ** 2)) for each in (forecast, left_out)]
    score = _scored_step(machine, view_from(ANCHORS, machine.kernel, ANCHORS, exact=True), values)
    np.testing.assert_allclose(score, np.sqrt(np.prod(errors)))
