"""The trivial methods that every score stands beside."""

from collections.abc import Callable

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import mean_of_readings

NEAREST_KM = 0.1
"""Stations closer than this count as this far apart, so that their weight stays finite."""


def inverse_distance(values: Array, distances: Array) -> Array:
    """Return each station's mean plus the others' anomalies, by inverse squared distance."""
    means = mean_of_readings(values, axis=1)[:, None]
    weights = np.nan_to_num(np.maximum(distances, NEAREST_KM) ** -2.0)
    np.fill_diagonal(weights, 0)
    estimate = means + np.nan_to_num(weighted_readings(values - means, weights))
    return np.where(np.isnan(values), estimate, values)


def station_means(values: Array) -> Array:
    return np.broadcast_to(mean_of_readings(values, axis=1)[:, None], values.shape)


def round_the_circle(average: Callable[[Array], Array], degrees: Array) -> Array:
    north, east = (average(part(np.radians(degrees))) for part in (np.cos, np.sin))
    return np.degrees(np.arctan2(east, north))


def last_readings(values: Array) -> Array:
    """Return each station's latest reading at each step, or NaN before its first."""
    latest = np.maximum.accumulate(np.isfinite(values) * np.arange(values.shape[1]), axis=1)
    return np.take_along_axis(values, latest, axis=1)


def means_so_far(values: Array) -> Array:
    counts = np.isfinite(values).cumsum(axis=1)
    return np.nancumsum(values, axis=1) / np.where(counts > 0, counts, np.nan)


def weighted_readings(values: Array, weights: Array) -> Array:
    """Return places by steps from weights of places by stations, or NaN with no reading."""
    total = weights @ np.isfinite(values)
    return weights @ np.nan_to_num(values) / np.where(total > 0, total, np.nan)


def nearest_readings(values: Array, distances: Array) -> Array:
    """Return the reading of the nearest running station, for each place and step."""
    observed, steps = np.isfinite(values), np.arange(values.shape[1])
    orders = np.argsort(distances, axis=1, kind="stable")
    return np.array([values[order[observed[order].argmax(axis=0)], steps] for order in orders])
