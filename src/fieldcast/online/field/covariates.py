"""How a field depends on covariates such as elevation, judged from the field itself."""

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.online.field.sites import nearest_others

NEIGHBOURS = 8


def covariate_slopes(fields: Array, points: Array, covariates: Array) -> Array:
    """Return the slopes of `fields` (rows by sites) on `covariates` (sites by covariates).

    Each site is compared with those around it, so that a gradient across the region does not pass
    for an effect. Slopes that chance could explain are shrunk to zero.
    """
    sites, count = covariates.shape
    if sites < count + 3:
        return np.zeros((len(fields), count))
    around, chords = nearest_others(points, points, np.arange(sites), NEIGHBOURS)
    weights = 1 / (chords + np.median(chords[:, 0]) + 1e-12)
    weights /= weights.sum(axis=1, keepdims=True)
    contrasts = covariates - np.einsum("sn,snc->sc", weights, covariates[around])
    departures = fields - np.vecdot(fields[:, around], weights)
    slopes = np.linalg.lstsq(contrasts, departures.T)[0].T
    explained = np.sum((slopes @ contrasts.T) ** 2, axis=1)
    unexplained = np.sum(departures**2, axis=1) - explained
    chance = count * unexplained / (sites - 1 - count)
    return slopes * np.maximum(1 - chance / (explained + 1e-300), 0)[:, None]
