"""Random kernels, and slow, obvious ways to use one."""

import numpy as np

from fieldcast import kernels
from fieldcast.gp.exact.points import Points
from fieldcast.kernels.components import FORMS

NAMES = list(FORMS)


def random_kernel(name, seed=0, count=3, tasks=3, dimensions=1):
    rng = np.random.default_rng(seed)
    shape = (count, tasks, dimensions) if name == "mosm" else (count, dimensions)
    weights = rng.uniform(0.3, 2, count)
    means, variances = rng.uniform(-0.1, 0.4, shape), rng.uniform(0.05, 0.2, shape) ** 2
    delays, phases = rng.normal(size=(2, *shape))
    factors = np.tril(rng.normal(size=(count, tasks, tasks)))
    mixture, length = (weights, means, variances), rng.uniform(0.7, 2)
    turns = np.exp(1j * rng.normal(size=(count, tasks, 1)) * (np.arange(tasks) > 0)[:, None])
    makers = {
        "sm": lambda: kernels.sm(*mixture, tasks=tasks),
        "gcsm": lambda: kernels.gcsm(*mixture, delays, phases, tasks=tasks),
        "se-lmc": lambda: kernels.se_lmc(weights[0], length, factors[0], dimensions),
        "matern-lmc": lambda: kernels.matern_lmc(weights[0], length, factors[0], dimensions),
        "sm-lmc": lambda: kernels.sm_lmc(*mixture, factors),
        "csm": lambda: kernels.csm(means, variances, factors[:, :, :1] * turns),
        "mosm": lambda: kernels.mosm(factors[:, :, 0], means, variances, delays, phases[:, :, 0]),
        "gcsm-c": lambda: kernels.gcsm_c(*mixture, delays, phases, factors[0]),
        "gcsm-cc": lambda: kernels.gcsm_cc(*mixture, delays, phases, factors),
    }
    return makers[name]()


def random_points(count, seed=0, tasks=3, dimensions=1, regular=False, span=20):
    rng = np.random.default_rng(seed)
    inputs = rng.uniform(0, span, (count, dimensions))
    return Points(np.round(inputs * 2) / 2 if regular else inputs, np.arange(count) % tasks)


def dense_covariance(kernel, rows, columns):
    return np.array(
        [
            kernel.covariance(x - columns.inputs)[np.arange(len(columns)), task, columns.tasks]
            for x, task in zip(rows.inputs, rows.tasks, strict=True)
        ]
    )


def assert_gradient(function, vector, seed=0):
    """Against central differences: at each entry of a short vector, else in random directions."""
    gradient = function(vector)[1]
    random = np.random.default_rng(seed).normal(size=(12, len(vector)))
    directions = np.eye(len(vector)) if len(vector) <= 40 else random
    slopes = [
        (function(vector + 1e-6 * way)[0] - function(vector - 1e-6 * way)[0]) / 2e-6
        for way in directions
    ]
    np.testing.assert_allclose(directions @ gradient, slopes, atol=2e-6 * np.abs(slopes).max())
