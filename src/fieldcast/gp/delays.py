"""Whole-step delays between stations. The phases of the bands carry only what is left."""

import numpy as np
from scipy import fft, ndimage
from scipy.sparse import csgraph

from fieldcast.data.arrays import Array, Indices
from fieldcast.data.gaps import interpolate

LONGEST_SHARE = 0.1  # of the record
SIGNIFICANCE = 6.0  # standard deviations


def find_delays(anomalies: Array) -> Indices:
    """Steps by which each station lags the earliest; zero unless the evidence is plain."""
    stations, steps = anomalies.shape
    reach = int(LONGEST_SHARE * steps)
    delays = np.zeros(stations, int)
    if stations < 2 or reach < 3:
        return delays
    length = fft.next_fast_len(steps + reach, real=True)
    whitened = _whiten(anomalies, length)
    lags = np.arange(-reach, reach + 1)
    behind = np.zeros((stations, stations), int)
    strength = np.zeros((stations, stations))
    for first in range(stations - 1):
        later = slice(first + 1, None)
        cross = whitened[later] * whitened[first].conj()
        correlation = fft.irfft(cross, length, axis=1)[:, lags]
        peak = correlation.max(axis=1)
        undelayed = correlation[:, reach]
        chance = np.sqrt(2 * np.sum(np.abs(cross) ** 2, axis=1)) / length
        plain = peak - undelayed > SIGNIFICANCE * chance
        behind[first, later] = np.where(plain, lags[correlation.argmax(axis=1)], 0)
        strength[first, later] = np.where(plain, peak, undelayed)
    behind -= behind.T

    # Chain the best-matched pairs: along a river, only neighbours resemble each other.
    tree = csgraph.minimum_spanning_tree(np.triu(1 + strength.max() - strength, 1))
    order, parents = csgraph.breadth_first_order(tree, 0, directed=False)
    for station in order[1:]:
        delays[station] = delays[parents[station]] + behind[parents[station], station]
    delays -= delays.min()
    return delays


def _whiten(anomalies: Array, length: int) -> Array:
    """Flatten each spectrum, so that a cycle cannot pass for a delay one period off."""
    steps = anomalies.shape[1]
    # Tapered ends, or the record's edges would match at lag zero.
    taper = np.minimum(1, 20 * np.sin(np.pi * (np.arange(steps) + 0.5) / steps) / np.pi)
    coefficients = fft.rfft(interpolate(anomalies) * taper, length, axis=1)
    power = ndimage.convolve1d(np.abs(coefficients) ** 2, np.full(5, 0.2), axis=1)
    # Slow changes travel furthest, and fast ones are mostly each sensor's own noise.
    emphasis = (np.arange(coefficients.shape[1]) + 10.0) ** -0.3
    return coefficients * emphasis / np.sqrt(power + 1e-30)
