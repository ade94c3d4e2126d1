"""The paper's models against its equations, written out slowly."""

from copy import deepcopy

import numpy as np
import pytest
from helpers import sphere_points

from fieldcast.online.paper.dybm import DECAYS, Dybm, view_from
from fieldcast.online.paper.kernel import Rbf

MODELS = ("fdybm", "far", "gdybm", "var")


def covariance(left, right, gamma):
    return np.exp(-gamma * ((left[:, None] - right) ** 2).sum(axis=2))


class Textbook:
    def __init__(self, model, anchors, gamma, noise, rate):
        self.functional = model in ("fdybm", "far")
        self.decays = DECAYS if model.endswith("dybm") else ()
        self.anchors, self.gamma, self.noise, self.rate = anchors, gamma, noise, rate
        size = len(anchors)
        self.parameters = [np.zeros((size, size)) for _ in range(3 + len(self.decays))]
        self.parameters.append(np.zeros((size, 1)))
        self.squares = [np.zeros_like(each) for each in self.parameters]
        self.patterns = [np.zeros(size)] * 3

    def with_noise(self, points):
        same = (points[:, None] == self.anchors).all(axis=2)
        return covariance(points, self.anchors, self.gamma) + self.noise * same

    def observe(self, points, values):
        traces = [
            sum(decay**age * pattern for age, pattern in enumerate(self.patterns))
            for decay in self.decays
        ]
        inputs = [*self.patterns[:3], *traces, np.ones(1)]
        bracket = sum(weight @ each for weight, each in zip(self.parameters, inputs, strict=True))
        precision = np.linalg.inv(
            covariance(points, points, self.gamma) + self.noise * np.eye(len(points))
        )
        cross = covariance(self.anchors, points, self.gamma)
        if self.functional:
            forecast = self.with_noise(points) @ bracket
            slope = self.with_noise(points).T @ precision @ (values - forecast)
            pattern = self.with_noise(self.anchors) @ bracket + cross @ precision @ (
                values - forecast
            )
        else:
            forecast = cross.T @ np.linalg.solve(self.with_noise(self.anchors), bracket)
            pattern = cross @ precision @ values
            slope = pattern - bracket
        for weight, square, each in zip(self.parameters, self.squares, inputs, strict=True):
            gradient = np.outer(slope, each)
            square[:] = 0.9 * square + 0.1 * gradient**2
            weight += self.rate * gradient / (np.sqrt(square) + 1e-8)
        self.patterns.insert(0, pattern)
        return forecast


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("sites", ["fixed", "moving", "on anchors"])
def test_each_model_follows_the_equations(model, sites):
    anchors, rng, rates = sphere_points(6), np.random.default_rng(0), np.array([0.01, 0.003])
    machine = Dybm.start(model, anchors, Rbf(2.0, 0.5), rates)
    twins = [Textbook(model, anchors, 2.0, 0.5, rate) for rate in rates]
    for step in range(25):
        points = sphere_points(9 + step % 3, step + 1) if sites == "moving" else sphere_points(9, 1)
        if sites == "on anchors":
            points[:3] = anchors[[0, 0, 4]]
        values = points[:, 0] + rng.normal(0, 0.3, len(points))
        expected = [twin.observe(points, values) for twin in twins]
        np.testing.assert_allclose(machine.observe(points, values), expected, atol=1e-8)
    assert np.abs(expected).max() > 0.1


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("on_anchors", [False, True])
def test_gradient_matches_finite_differences(model, on_anchors, monkeypatch):
    rng, anchors, points = np.random.default_rng(1), sphere_points(4), sphere_points(7, 1)
    if on_anchors:
        points[:3] = anchors[[0, 0, 2]]
    machine = Dybm.start(model, anchors, Rbf(1.5, 0.3), np.ones(1))
    machine.memory, machine.rule.weights = (
        rng.normal(size=a.shape) for a in (machine.memory, machine.weights)
    )
    view, values = view_from(anchors, machine.kernel, points, exact=True), rng.normal(size=7)
    precision = np.linalg.inv(covariance(points, points, 1.5) + 0.3 * np.eye(7))

    def log_likelihood():
        if machine.functional:
            errors = values - machine.field(machine.output(machine.memory)[0], points)
            return -errors @ precision @ errors / 2
        pattern = covariance(anchors, points, 1.5) @ precision @ values
        return -np.sum((pattern - machine.output(machine.memory)) ** 2) / 2

    numerical = np.zeros_like(machine.weights)
    for at in np.ndindex(numerical.shape):
        for change, sign in ((1e-5, 1), (-2e-5, -1), (1e-5, 0)):
            machine.rule.weights[at] += change
            numerical[at] += sign * log_likelihood() / 2e-5
    gradients = []
    monkeypatch.setattr(
        machine.rule, "update", lambda inputs, slope: gradients.append(np.outer(slope, inputs))
    )
    machine.learn(view, values)
    np.testing.assert_allclose(gradients, numerical, rtol=1e-5, atol=1e-6)


def test_many_fixed_stations_get_the_exact_gain_from_their_second_step():
    machine = Dybm.start("fdybm", sphere_points(5), Rbf(1.0, 0.5), np.array([0.01]))
    points = sphere_points(400, 1)
    machine.observe(points, points[:, 2])
    view = view_from(machine.anchors, machine.kernel, points, exact=True)
    twin = deepcopy(machine)
    twin.learn(view, points[:, 1])
    machine.observe(points, points[:, 1])
    np.testing.assert_allclose(machine.memory, twin.memory, atol=1e-12)


@pytest.mark.parametrize("model", MODELS)
def test_steps_ahead_equal_steps_without_readings(model):
    machine = Dybm.start(model, sphere_points(5), Rbf(1.0, 0.5), np.array([0.01]))
    for step in range(10):
        machine.observe(points := sphere_points(8, step), points[:, 0])
    for output in machine.outputs_ahead(4):
        np.testing.assert_allclose(machine.output(machine.memory), output)
        machine.observe(np.zeros((0, 3)), np.zeros(0))
