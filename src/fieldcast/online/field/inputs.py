"""The inputs that a forecast takes from the sites' memory: features, and risks.

Features predict the change from the present, and are in the variable's unit. Risks predict the
size of the forecast's error, and have no unit.
"""

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.compiled import inner, leaf
from fieldcast.online.field.cycles import GROUPS
from fieldcast.online.field.memory import ANOMALY, CHANGES, Memory
from fieldcast.online.field.neighbours import Neighbours

RISK_WEIGHTS = (0.0, 0.2, 0.3, 0.0, -0.2, 0.0, 0.0, 0.0)
"""The weights of the risks before any is learned."""
RELATIVE_ERROR, HEIGHT = 3, 5
"""These risks are the log of a site's usual error over the network's, and how high the field is
around the site, from -1 to 1."""
STIFFNESS = np.r_[
    np.repeat([3, 20, 40], CHANGES),  # the local, the smoothed and the network's changes
    np.full(6, 6),  # slopes
    np.full(37, 60),  # all that is not linear
    np.full(12, 20),  # cycles at the origin
]
"""For each feature, how many steps of evidence its prior weight is worth."""
_CORE = (0, 3, 5)
"""These changes are multiplied by the gates, which lets their weights vary with conditions."""
_SLOPED = (0, 4, ANOMALY)
"""These changes also give features by their slopes across the field."""
_UNREST = CHANGES
"""After the changes comes a site's recent error over its usual one."""


@inner
def compute_inputs(
    memory: Memory,
    neighbours: Neighbours,
    cycles: Array,
    trust: Array,
    features: Array,
    risks: Array,
) -> None:
    """Write the present step's `features` and `risks`, which have a row for each site.

    `cycles` has each cycle's part in each change, which is taken out as far as it is trusted.
    """
    count = len(features)
    own, means, mean_error = np.empty((count, CHANGES + 1)), np.zeros(CHANGES + 1), 0.0
    for site in range(count):
        for row in range(CHANGES):
            change = memory.past[0, site] - memory.past[row + 1, site]
            for group in range(2 * GROUPS):
                change -= trust[group] * cycles[row, site, group]
            own[site, row] = change
        own[site, _UNREST] = memory.errors[1, site] / memory.errors[0, site]
        for row in range(CHANGES + 1):
            means[row] += own[site, row] / count
        mean_error += (memory.errors[0, site] + 1e-3 * memory.spread[site]) / count

    around = np.empty((3, CHANGES + 1))
    for site in range(count):
        _surroundings(neighbours, site, own, means, around)
        usual, spread, silence = memory.errors[0, site], memory.spread[site], memory.silence[site]
        risk = risks[site]
        risk[0] = 1
        risk[1] = np.log(0.3 + 0.7 * own[site, _UNREST])
        risk[2] = np.log(0.2 + 0.8 * around[0, _UNREST])
        risk[RELATIVE_ERROR] = np.log((usual + 1e-3 * spread) / mean_error)
        risk[4] = silence / (silence + 2)
        risk[HEIGHT] = np.tanh(around[0, ANOMALY] / (2 * spread))
        risk[6] = np.tanh(abs(own[site, 4] - around[0, 4]) / (2 * usual))
        risk[7] = 1 / (1 + memory.readings[site] / 4)
        # Dynamics differ when values are high, unsettled or rising, and where they were filled in.
        gates = (
            float(risk[HEIGHT]) * 1.0,
            np.tanh(0.4 * risk[1] + 0.6 * risk[2]),
            np.tanh(means[0] / usual),
            min(silence, 1.0),
        )
        at = _write_features(own[site], around, means, gates, usual, features[site])
        for row in (0, ANOMALY):
            for group in range(2 * GROUPS):
                at = _put(features[site], at, cycles[row, site, group])


@leaf
def _surroundings(
    neighbours: Neighbours, site: int, own: Array, means: Array, around: Array
) -> None:
    """Write each change's local mean, and its slopes east and north, as the rows of `around`.

    A site with no neighbours is surrounded by the network's `means`.
    """
    is_alone = neighbours.sites.shape[1] == 0 or neighbours.weights[site, 0, 0] == 0
    for row in range(CHANGES + 1):
        around[0, row] = means[row] if is_alone else 0.0
        around[1, row] = around[2, row] = 0.0
    for at in range(0 if is_alone else neighbours.sites.shape[1]):
        other, weight = neighbours.sites[site, at], neighbours.weights[site, 0, at]
        if weight > 0:
            for row in range(CHANGES + 1):
                around[0, row] += weight * own[other, row]
        for row in _SLOPED:
            around[1, row] += neighbours.weights[site, 1, at] * own[other, row]
            around[2, row] += neighbours.weights[site, 2, at] * own[other, row]


@leaf
def _write_features(
    own: Array, around: Array, means: Array, gates: tuple[float, ...], usual: float, features: Array
) -> int:
    """Write one site's features in the order of `STIFFNESS`, and return how many they are."""
    for row in range(CHANGES):
        features[row] = own[row] - around[0, row]
        features[CHANGES + row] = around[0, row]
        features[2 * CHANGES + row] = means[row]
    at = 3 * CHANGES
    for row in _SLOPED:
        at = _put(features, _put(features, at, around[1, row]), around[2, row])
    for gate in gates:
        for row in _CORE:
            at = _put(features, at, gate * own[row])
        for row in _CORE:
            at = _put(features, at, gate * around[0, row])
        at = _put(features, at, gate * features[ANOMALY])
    at = _put(features, at, 2 * usual * np.tanh(own[0] / (2 * usual)))
    for row in _SLOPED:
        at = _put(features, at, 2 * usual * np.tanh(features[row] / (2 * usual)))
    for row in (0, ANOMALY, CHANGES, CHANGES + ANOMALY):
        at = _put(features, at, abs(features[row]) * 1.0)
    return _put(features, at, usual)


@leaf
def _put(features: Array, at: int, value: float) -> int:
    features[at] = value
    return at + 1
