"""Simple fills, which the Gaussian process must beat to be used."""

import numpy as np

from fieldcast.data.arrays import Array
from fieldcast.data.gaps import mean_of_readings

FEWEST_SHARED_STEPS = 10
MOST_NEIGHBOURS = 5


def neighbour_regression(values: Array) -> Array:
    """Fill each cell by a straight-line fit to the most correlated station that has a reading.

    A cell that none of a station's best neighbours can fill stays NaN.
    """
    observed = np.isfinite(values).astype(float)
    means = np.nan_to_num(mean_of_readings(values, axis=1))[:, None]
    centred = np.nan_to_num(values - means)
    counts = np.maximum(observed @ observed.T, 1)
    # Entry [i, j] describes station i over the steps that it shares with station j.
    shared_means = centred @ observed.T / counts
    variances = centred**2 @ observed.T / counts - shared_means**2
    covariances = centred @ centred.T / counts - shared_means * shared_means.T
    varies = variances > 1e-12 * (centred**2).mean(axis=1, keepdims=True)
    is_usable = (counts >= FEWEST_SHARED_STEPS) & varies & varies.T
    np.fill_diagonal(is_usable, False)
    strengths = np.where(is_usable, covariances**2, 0) / np.where(
        is_usable, variances * variances.T, 1
    )

    filled = values.copy()
    for row, own in enumerate(filled):
        for other in np.argsort(-strengths[row], kind="stable")[:MOST_NEIGHBOURS]:
            if is_usable[row, other]:
                gaps, slope = np.isnan(own), covariances[row, other] / variances[other, row]
                theirs = values[other, gaps] - means[other] - shared_means[other, row]
                own[gaps] = means[row] + shared_means[row, other] + slope * theirs
    return filled
