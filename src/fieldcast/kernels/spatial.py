"""Correlation between stations as a function of their distance."""

import numpy as np

from fieldcast.data.arrays import Array

RANGES = 6


def spatial_kernels(distances: Array) -> Array:
    """A constant, then exponential kernels from the stations' spacing to the network's width.

    A positive mixture of them stands in for a variogram model, so there is no range to search.
    A station of unknown position (NaN distances) is correlated only through the constant.
    """
    kernels = [np.ones(distances.shape)]
    apart = np.where(distances > 0, distances, np.inf)
    nearest = apart.min(axis=1)
    if np.isfinite(nearest).sum() >= 4:
        spacing = np.median(nearest[np.isfinite(nearest)])
        for reach in np.geomspace(spacing / 2, np.nanmax(distances), RANGES):
            kernel = np.nan_to_num(np.exp(-distances / reach))
            np.fill_diagonal(kernel, 1)
            kernels.append(kernel)
    return np.array(kernels)
